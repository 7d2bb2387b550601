"""A condition report to hand in."""

from collections.abc import Sequence
from pathlib import Path

from geofacade.errors import InputError
from geofacade.files import replacing
from geofacade.geo.measure import same_crs
from geofacade.jobs.options import PathLike, as_path, as_sources
from geofacade.jobs.reading import read_surveys
from geofacade.progress import Progress, silent
from geofacade.publish.imagery import find_imagery
from geofacade.publish.pages import check_page
from geofacade.publish.report import report_page
from geofacade.publish.texts import Texts
from geofacade.store.joining import joined
from geofacade.store.schema import BUILDINGS, ROOF_PARTS, VIEWS

_MOST_VILLAGES_WITH_IMAGERY = 4


def report(
    gpkg: PathLike,
    output: PathLike,
    *,
    reviewed_only: bool = False,
    title: str | None = None,
    ortho: PathLike | Sequence[PathLike] = (),
    language: str = "en",
    progress: Progress = silent,
) -> Path:
    """Write a condition report as one HTML file, which a browser prints on A4.

    Parameters
    ----------
    gpkg
        A survey, or the folder of a batch.
    output
        The page.
    reviewed_only, title, ortho, language, progress
        As for `map`. Without the orthophoto, the report has the coarser pictures that the GeoPackage holds.

    Returns
    -------
    pathlib.Path
        The page.

    Raises
    ------
    InputError, OutputError
        As for `survey`.
    """
    texts, page = Texts.of(language), as_path(output)
    check_page(page)
    surveys = read_surveys(gpkg, progress, reviewed_only=reviewed_only, without=[ROOF_PARTS])
    whole = joined(surveys)
    if not {BUILDINGS.name, VIEWS.name} & set(whole.tables):
        raise InputError(f"{whole.path} has no buildings and no walls. Name a file that `survey` or `facade` wrote.")
    progress("Pictures", 0, 1)
    imagery = find_imagery(surveys, as_sources(ortho)) if len(whole.villages) <= _MOST_VILLAGES_WITH_IMAGERY else []
    rasters = [each.raster for each in imagery if same_crs(each.raster.grid.crs, whole.crs)]
    title = title or texts("report.title", place=texts.place(whole.villages))
    html = report_page(whole, rasters, texts, title=title, reviewed_only=reviewed_only)
    progress("Pictures", 1, 1)
    with replacing(page) as partial:
        partial.write_bytes(html.encode(errors="replace"))
    return page
