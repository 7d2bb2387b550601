"""The whole job on the simulated sample village."""

import filecmp
import shutil
from dataclasses import dataclass
from pathlib import Path

import geopandas

from geofacade.errors import InputError
from geofacade.jobs.options import PathLike, as_path
from geofacade.jobs.survey import survey
from geofacade.networks.runtime import Device
from geofacade.progress import Progress, silent


@dataclass(frozen=True)
class Demo:
    """What the demo leaves."""

    orthophoto: Path
    geopackage: Path
    buildings: geopandas.GeoDataFrame


def demo(output: PathLike = "geofacade-demo", *, device: Device = "auto", progress: Progress = silent) -> Demo:
    """Survey the simulated sample village, and leave its orthophoto and GeoPackage in a folder.

    Parameters
    ----------
    output
        The folder, which is created if need be.
    device, progress
        As for `survey`.

    Returns
    -------
    Demo
        The paths of both files, and the buildings.
    """
    package = Path(__file__).parents[1]
    # A wheel carries the sample inside the package, and a checkout beside it.
    sample = next(path for root in (package, package.parent) if (path := root / "sample_data" / "village.tif").exists())
    folder = as_path(output)
    orthophoto, geopackage = folder / "simulated-village.tif", folder / "simulated-village.gpkg"
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder for the demo.")
    if not orthophoto.exists():
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(sample, orthophoto)
    elif not filecmp.cmp(sample, orthophoto, shallow=False):
        raise InputError(f"{orthophoto} is not this version's sample, and was left as it is. Name another folder.")
    buildings = survey(orthophoto, geopackage, village="Sample village (simulated)", device=device, progress=progress)
    return Demo(orthophoto, geopackage, buildings)
