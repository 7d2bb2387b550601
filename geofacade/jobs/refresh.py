"""Totals, condition and priority again, after people's edits."""

from dataclasses import asdict

import geopandas

from geofacade.jobs.options import PathLike, as_path
from geofacade.store.condition import ConditionRule
from geofacade.store.derive import RULE_SETTING, derive
from geofacade.store.frames import to_frame
from geofacade.store.schema import BUILDINGS
from geofacade.store.transaction import editing


def refresh(
    gpkg: PathLike, *, moderate: float | None = None, major: float | None = None, major_collapse: float | None = None
) -> geopandas.GeoDataFrame:
    """Derive areas, damage, condition and priority from what a GeoPackage now holds. No imagery is needed.

    Parameters
    ----------
    gpkg
        A GeoPackage that geofacade wrote.
    moderate, major
        The damaged share of a roof from which it is CC2, and CC3. At first 0.05 and 0.25.
    major_collapse
        The collapsed share from which it is CC3. At first 0.02. The file keeps all three for later runs.

    Returns
    -------
    geopandas.GeoDataFrame
        The layer ``buildings``, without those that a review has rejected.

    Raises
    ------
    InputError, OutputError
        As for `survey`.
    """
    options = {"moderate": moderate, "major": major, "major_collapse": major_collapse}
    with editing(as_path(gpkg)) as package:
        if changes := {name: value for name, value in options.items() if value is not None}:
            package.keep_setting(RULE_SETTING, asdict(ConditionRule(**(package.setting(RULE_SETTING) or {}) | changes)))
        derive(package)
        return to_frame(package, BUILDINGS)
