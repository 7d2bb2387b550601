"""The orthophotos that surveys were made from."""

import functools
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from geofacade.errors import GeofacadeWarning, InputError
from geofacade.geo.measure import reprojected
from geofacade.geo.outlines import multipolygons, near_pairs
from geofacade.geo.raster import Raster, open_raster
from geofacade.geo.remote import Url
from geofacade.store.contents import Contents
from geofacade.store.imagery import ortho_name, whereabouts
from geofacade.store.rows import Row
from geofacade.store.schema import BUILDINGS, COVERAGE

Source = Path | Url


@dataclass(frozen=True)
class Imagery:
    """An orthophoto, and the ground of it that was surveyed, in its own CRS."""

    raster: Raster
    ground: shapely.Geometry


def find_imagery(surveys: Sequence[Contents], given: Sequence[Source]) -> list[Imagery]:
    """Return the imagery that can be found. Each of `given` is a raster, or a folder that has them by their names."""
    opened, missing = functools.cache(open_raster), []
    grounds: dict[Source, list[shapely.Geometry]] = defaultdict(list)
    names = {ortho_name(run) for survey in surveys for run in survey.surveys}
    folders = [each for each in given if isinstance(each, Path) and any((each / name).exists() for name in names)]
    rasters = {each: opened(each) for each in given if each not in folders}
    for survey in surveys:
        for run, ground in _grounds(survey):
            name = ortho_name(run)
            sources: list[Source] = [folder / name for folder in folders if (folder / name).exists()]
            sources += sorted(rasters, key=lambda each: rasters[each].path.name != name)
            for source in filter(None, [*sources, whereabouts(survey.path, run)]):
                try:
                    raster = opened(source)
                except InputError:  # only one that nobody asked for can fail here
                    continue
                (own,) = multipolygons(reprojected(np.array([ground]), survey.crs, raster.grid.crs))
                if own.intersection(raster.outline).area > 0.5 * min(own.area, raster.outline.area):
                    grounds[source].append(own)
                    break
            else:
                missing.append(name)
    if stray := [raster.path for source, raster in rasters.items() if source not in grounds]:
        raise InputError(f"{stray[0]} shows none of the surveyed ground. Give --ortho the survey's own orthophoto.")
    if missing:
        listed = missing[0] + f" and {len(set(missing)) - 1} more" * (len(set(missing)) > 1)
        message = f"The orthophoto {listed} was not found, so the page lacks it. Name its place with --ortho."
        warnings.warn(message, GeofacadeWarning, stacklevel=3)
    return [Imagery(opened(source), functools.reduce(shapely.union, parts)) for source, parts in grounds.items()]


def _grounds(survey: Contents) -> list[tuple[Row, shapely.Geometry]]:
    """Return the ground of each run that no later one covers, with the buildings that reach out of it."""
    places, owners = survey.by(COVERAGE, "run_id"), survey.by(BUILDINGS, "run_id")
    runs = [run for run in survey.surveys if places[run["run_id"]]]
    grounds = multipolygons(survey[COVERAGE].geometries[[places[run["run_id"]][0] for run in runs]])
    pairs, _ = near_pairs(grounds)
    earlier, later = grounds[pairs].T
    is_again = shapely.equals_exact(earlier, later)
    is_again[~is_again] = shapely.covers(later[~is_again], earlier[~is_again])
    result = []
    for index in np.setdiff1d(np.arange(len(runs)), pairs[is_again, 0]).tolist():
        shapely.prepare(ground := grounds[index])
        outlines = multipolygons(survey[BUILDINGS].geometries[owners[runs[index]["run_id"]]])
        result.append((runs[index], ground.union(shapely.union_all(outlines[~shapely.covers(ground, outlines)]))))
    return result
