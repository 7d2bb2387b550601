"""The surveys that a map, a report, an export or a comparison is made from."""

from collections.abc import Collection, Sequence
from pathlib import Path

from geofacade.errors import InputError
from geofacade.geo.tables import read_sheet
from geofacade.jobs.batching.paths import SUMMARY
from geofacade.jobs.options import PathLike, as_paths
from geofacade.progress import Progress
from geofacade.store.contents import Contents
from geofacade.store.county import is_county
from geofacade.store.package import MAX_FEATURES, check_count
from geofacade.store.schema import BUILDINGS, Layer
from geofacade.store.transaction import reading


def survey_files(names: PathLike | Sequence[PathLike]) -> list[Path]:
    """Return each GeoPackage once. A folder gives its villages, and a county beside its villages is left out."""
    files = [file for path in as_paths(names) for file in (_villages_in(path) if path.is_dir() else [path])]
    files = list({file.resolve(): file for file in files}.values())
    if not files:
        raise InputError("There is no GeoPackage to read. Name one, or the folder of a batch.")
    counties = {file for file in files if len(files) > 1 and is_county(file)}
    folders = {file.resolve().parent for file in files if file not in counties}
    return [file for file in files if file not in counties or file.resolve().parent not in folders]


def _villages_in(folder: Path) -> list[Path]:
    """A batch's folder may also have the files of villages that it no longer lists."""
    if (folder / SUMMARY).is_file():
        missing = "no column of files. Run `batch` again"
        sheet = read_sheet(
            folder / SUMMARY, lambda row: {"file": row.index("file")} if "file" in row else {}, of="", missing=missing
        )
        names = [Path(row[sheet.columns["file"]]).name for row in sheet.rows.values()]
        return [folder / (name if (folder / name).exists() else name.removeprefix("'")) for name in names if name]
    # macOS leaves a ._NAME beside each file on another system's disk.
    return sorted(file for file in folder.iterdir() if file.suffix.lower() == ".gpkg" and file.name[0] != ".")


def read_surveys(
    names: PathLike | Sequence[PathLike],
    progress: Progress,
    *,
    reviewed_only: bool,
    without: Collection[Layer],
    most: int = MAX_FEATURES,
) -> list[Contents]:
    """Read surveys as they would be after `refresh`, unless they have more than `most` buildings in all."""
    files, surveys, count = survey_files(names), [], 0
    for file in files:
        with reading(file) as package:
            count += package.count(BUILDINGS)
    check_count(count, BUILDINGS, files[0] if len(files) == 1 else f"{files[0]} with the other surveys", most)
    for done, file in enumerate(files):
        progress("Reading", done, len(files))
        surveys.append(Contents.read(file, reviewed_only=reviewed_only, without=without))
    return surveys
