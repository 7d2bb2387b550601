"""The villages that a batch's INPUT means: those of a folder, of a list, or of one raster."""

from pathlib import Path

from geofacade.errors import InputError
from geofacade.geo.raster import open_raster
from geofacade.geo.remote import Url
from geofacade.geo.tables import TABLE_ENDINGS
from geofacade.geo.vectors import source_file
from geofacade.jobs.batching.lists import in_list
from geofacade.jobs.batching.territory import read_territories
from geofacade.jobs.batching.villages import Village, check_counts, in_folder


def villages_of(source: Path | Url, boundaries: Path | None, name_field: str | None, folder: Path) -> list[Village]:
    """Read the input of a batch that writes into `folder`."""
    path = source.label if isinstance(source, Url) else source_file(source)
    is_list = isinstance(source, Path) and path.suffix.lower() in TABLE_ENDINGS
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder for the batch.")
    if (name_field and not boundaries) or (boundaries and is_list):
        raise InputError("--villages divides one raster, and --name-field is a field of it. A list needs neither.")
    if boundaries:
        raster = open_raster(source)
        villages = [
            Village(name=name, mark=territory.ground.centroid.wkt, ortho=raster, territory=territory)
            for name, territory in read_territories(boundaries, name_field, raster.grid)
        ]
    elif isinstance(source, Path) and (is_list or source.is_dir()):
        villages = in_list(source) if is_list else in_folder(source, folder)
    else:
        villages = [Village(name=path.stem, mark=path.name, ortho=open_raster(source))]
    check_counts(village.name for village in villages)
    return villages
