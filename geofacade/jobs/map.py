"""A web map of one village or many."""

from collections.abc import Sequence

import numpy as np
import shapely

from geofacade.errors import InputError, OutputError
from geofacade.geo.measure import WGS84
from geofacade.jobs.options import PathLike, as_sources, maybe_path, worker_count
from geofacade.jobs.reading import read_surveys
from geofacade.progress import Progress, silent
from geofacade.publish.imagery import find_imagery
from geofacade.publish.mapdata import chosen_fields, map_data
from geofacade.publish.pyramid import write_pyramid
from geofacade.publish.texts import Texts
from geofacade.publish.webmap import WebMap, check_map
from geofacade.store.contents import Contents
from geofacade.store.joining import joined
from geofacade.store.schema import BUILDINGS, FACADE_ANOMALIES, ROOF_PARTS

MAX_BUILDINGS = 500_000


def map(
    gpkg: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    reviewed_only: bool = False,
    fields: str | Sequence[str] | None = None,
    title: str | None = None,
    attribution: str | None = None,
    ortho: PathLike | Sequence[PathLike] = (),
    language: str = "en",
    progress: Progress = silent,
) -> WebMap:
    """Make a web map that opens with no network. Notes, assessors and paths stay out of it.

    Parameters
    ----------
    gpkg
        Surveys, or the folder of a batch.
    output
        The page. Its imagery and pictures go into ``NAME_files`` beside it. Without it, nothing is saved yet.
    reviewed_only
        Show only what a person has accepted or graded.
    fields
        The fields of a building's popup, in place of the usual ones.
    title, attribution
        Plain text for the map's head, and for its credit line.
    ortho
        The orthophotos, or a folder that has them, if they are no longer where they were.
    language
        ``en``, ``zh``, or a translation file.
    progress
        As for `survey`.

    Returns
    -------
    folium.Map
        To add to. Its ``save`` writes the page with its folder, under any name.

    Raises
    ------
    InputError, OutputError
        As for `survey`.
    """
    texts, page = Texts.of(language), maybe_path(output)
    if page:
        check_map(page)
    surveys = read_surveys(gpkg, progress, reviewed_only=reviewed_only, without=[ROOF_PARTS], most=MAX_BUILDINGS)
    if unplaced := [each for each in surveys if each.crs.geodetic_crs is None]:
        raise InputError(
            f"{unplaced[0].path} is in a site grid, which has no place on a web map. Make a report, or survey an "
            "orthophoto that is in a national or global coordinate system."
        )
    whole = joined(surveys, WGS84)
    shown, bounds = chosen_fields(whole, fields), _bounds(whole)
    imagery, title = (
        find_imagery(surveys, as_sources(ortho)),
        title or texts("map.title", place=texts.place(whole.villages)),
    )
    made = WebMap(title, page and next(folder for folder in page.absolute().parents if folder.exists()))
    try:
        made.describe(map_data(whole, shown, texts, made.folder, progress))
        pyramids = [
            write_pyramid(each, made.folder / "tiles" / str(number), workers=worker_count(None), progress=progress)
            for number, each in enumerate(imagery)
        ]
        sections = ("map.", "layer.", "state.")
        words = {key.partition(".")[2]: phrase for key, phrase in texts.phrases.items() if key.startswith(sections)}
        made.describe({"title": title, "attribution": attribution, "language": texts("language"), "words": words})
        made.describe({"imagery": pyramids, "bounds": bounds, "notice": reviewed_only and words["reviewed_only"]})
        if page:
            made.save(page)
    except BaseException as error:
        made.discard()
        if isinstance(error, OSError):
            raise OutputError(f"{page or 'The map'} could not be saved ({error}). Check the free space.") from error
        raise
    return made


def _bounds(survey: Contents) -> list[list[float]]:
    shapes = np.concatenate([survey[BUILDINGS].geometries, survey[FACADE_ANOMALIES].geometries, [survey.ground]])
    if not np.isfinite(shapely.bounds(shapes)).any():
        raise InputError(f"{survey.path} has no buildings and no placed walls to show. Name the file of a survey.")
    corners: list[list[float]] = shapely.total_bounds(shapes).reshape(2, 2)[:, ::-1].tolist()
    return corners
