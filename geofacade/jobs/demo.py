"""The whole job on the simulated sample village."""

import filecmp
import shutil
from dataclasses import dataclass
from pathlib import Path

import geopandas

from geofacade.errors import InputError
from geofacade.jobs.facade import facade
from geofacade.jobs.map import map as web_map
from geofacade.jobs.options import PathLike, as_path
from geofacade.jobs.refresh import refresh
from geofacade.jobs.report import report
from geofacade.jobs.survey import survey
from geofacade.networks.runtime import Device
from geofacade.progress import Progress, silent

_WALL = (700015.11, 2679863.66, 700025.5, 2679866.11)  # the south wall of a traditional house


@dataclass(frozen=True)
class Demo:
    """What the demo leaves."""

    orthophoto: Path
    geopackage: Path
    buildings: geopandas.GeoDataFrame
    thermogram: Path
    anomalies: geopandas.GeoDataFrame
    map: Path
    report: Path


def demo(output: PathLike = "geofacade-demo", *, device: Device = "auto", progress: Progress = silent) -> Demo:
    """Survey the simulated sample village and one of its walls, and leave the GeoPackage, map and report in a folder.

    Parameters
    ----------
    output
        The folder, which is created if need be.
    device, progress
        As for `survey`.

    Returns
    -------
    Demo
        The paths of the files, the buildings, and the wall's anomalies.
    """
    folder = as_path(output)
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder for the demo.")
    orthophoto, thermogram = (_copied(name, folder) for name in ("village.tif", "facade.tif"))
    geopackage = folder / "simulated-village.gpkg"
    survey(orthophoto, geopackage, village="Sample village (simulated)", device=device, progress=progress)
    anomalies = facade(
        thermogram,
        geopackage,
        wall=_WALL,
        conditions="heating",
        indoor=20,
        outdoor=0,
        wind=1,
        hours_since_sun=12,
        progress=progress,
    )
    page = folder / "map.html"
    web_map(geopackage, page, progress=progress)
    printed = report(geopackage, folder / "report.html", progress=progress)
    return Demo(orthophoto, geopackage, refresh(geopackage), thermogram, anomalies, page, printed)


def _copied(name: str, folder: Path) -> Path:
    package, copy = Path(__file__).parents[1], folder / f"simulated-{name}"
    # A wheel carries the samples inside the package, and a checkout beside it.
    sample = next(path for root in (package, package.parent) if (path := root / "sample_data" / name).exists())
    if not copy.exists():
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(sample, copy)
    elif not filecmp.cmp(sample, copy, shallow=False):
        raise InputError(f"{copy} is not this version's sample, and was left as it is. Name another folder.")
    return copy
