"""What an orthophoto is good enough for."""

import warnings

import shapely

from geofacade.errors import GeofacadeWarning, InputError
from geofacade.geo.raster import Raster

_COARSE_FACTOR = 2.5
_TOO_COARSE_FACTOR = 5.5
_COARSEST_FOR_STYLES_M = 0.31
_COARSEST_FOR_DAMAGE = 1.5  # times the roof model's pixel


def check_for_buildings(raster: Raster, wanted_m: float | None) -> None:
    """Refuse a raster in which no roof could be seen. `wanted_m` is the building model's pixel, if one is to run."""
    if all(sheet.bands.is_measurement for sheet in raster.sheets):
        raise InputError(
            f"{raster.path} has one band of measurements, as an elevation model has. Give the colour orthophoto."
        )
    if wanted_m is None:
        return
    pixel_m = raster.grid.resolution_m
    sizes = f"{raster.path} has pixels of {pixel_m:.3g} m, and the model looks at pixels of {wanted_m:.3g} m"
    if pixel_m > _TOO_COARSE_FACTOR * wanted_m:
        raise InputError(
            f"{sizes}, so it could not see buildings. Use sharper imagery, or check the coordinate system."
        )
    if pixel_m > _COARSE_FACTOR * wanted_m:
        warnings.warn(f"{sizes}, so it will miss small buildings and join close ones.", GeofacadeWarning, stacklevel=3)


def shows_styles(raster: Raster) -> bool:
    """Return whether roof styles can be told, and warn if not."""
    has_colour = any(len(sheet.bands.colours) == 3 or sheet.bands.palette is not None for sheet in raster.sheets)
    if has_colour and raster.grid.resolution_m <= _COARSEST_FOR_STYLES_M:
        return True
    message = f"Roof styles need colour, and pixels of 0.3 m or finer, so `class` is left empty for {raster.path}."
    warnings.warn(message, GeofacadeWarning, stacklevel=3)
    return False


def ground_for_damage(raster: Raster, wanted_m: float) -> tuple[shapely.Geometry, str | None]:
    """Return the ground on which damage can be judged and, with a warning, why the rest cannot be."""
    coarsest_m, fit, reason = _COARSEST_FOR_DAMAGE * wanted_m, [], None
    for sheet in raster.sheets:
        pixel_m, name = max(sheet.grid.pixel_size_m), sheet.path.name
        if len(sheet.bands.colours) < 3 and sheet.bands.palette is None:
            reason = f"Roof damage needs colour, and {name} is grey"
        elif pixel_m > coarsest_m:
            reason = f"Roof damage needs pixels of {coarsest_m:.3g} m or finer, and those of {name} are {pixel_m:.3g} m"
        else:
            fit.append(sheet.grid.outline)
    if reason:
        where = " on such sheets" if fit else ""
        warnings.warn(f"{reason}, so `roof_condition` is left empty{where}.", GeofacadeWarning, stacklevel=3)
    return shapely.union_all(fit), reason
