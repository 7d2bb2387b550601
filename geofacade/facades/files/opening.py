"""From names of files and folders to thermograms, with the user's corrections."""

import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from geofacade.errors import GeofacadeWarning, InputError
from geofacade.facades.files.cameras import CLOSED_FORMATS, read_camera_file
from geofacade.facades.files.radiometry import Optics, Reading
from geofacade.facades.files.rasters import read_raster
from geofacade.facades.files.tables import TABLE_ENDINGS, read_table
from geofacade.facades.files.thermogram import NotThermalError, Thermogram
from geofacade.geo.vectors import source_file

MAX_FILES = 10_000
DRAWING_MARK = ".anomalies"

# Where a folder holds one frame in several forms, the first of these is taken. A radiometric JPEG goes before all.
_ENDINGS = (".tif", ".tiff", *TABLE_ENDINGS, ".png", ".jpg", ".jpeg", ".bmp", ".webp", *CLOSED_FORMATS)
_NO_FRAME = re.compile(
    rf"(^DJI_.*_[VWZ]|\.VIS|\{DRAWING_MARK})$", re.IGNORECASE
)  # the photo of a pair, or our own plot


def open_thermogram(source: Path, reading: Reading) -> Thermogram:
    """Open one file of any kind."""
    path = source_file(source)
    if not path.is_file():
        raise InputError(
            f"{path} {'is a folder. Name one file' if path.exists() else 'does not exist. Check the name'}."
        )
    if not path.stat().st_size:
        raise InputError(f"{path} is empty (0 bytes). Copy or export it again.")
    camera = read_camera_file(path, reading)
    found = camera or (read_table if path.suffix.lower() in TABLE_ENDINGS else read_raster)(source, reading)
    if reading.conversion and (camera or not found.degrees):
        raise InputError(f"{path} is a {found.kind}, to which no scale or unit applies. Leave those options out.")
    if reading.corrections and not found.degrees:
        option = next(iter(reading.corrections))
        raise InputError(f"--{option} cannot correct {path}, which has no degrees, since {found.why_relative}.")
    return _corrected(found, reading) if reading.corrections and not camera else found


def _corrected(found: Thermogram, reading: Reading) -> Thermogram:
    if found.optics is None:
        if reading.reflected is None or reading.emissivity is None:
            raise InputError(
                f"{found.path} does not say how its temperatures were computed. Give both --emissivity and "
                "--reflected, or correct them in the camera's software."
            )
        message = "Files that state no emissivity were taken to hold apparent temperatures: emissivity 1, distance 0."
        warnings.warn(message, GeofacadeWarning, stacklevel=2)
    old = found.optics or Optics()
    new = reading.corrected(old)
    return replace(found, read=lambda box: old.recomputed(found.read(box), new), optics=new)


def frames_in(sources: Sequence[Path]) -> list[list[Path]]:
    """List each frame once, as its files in order of merit."""
    frames: dict[Path, list[Path]] = {}
    for source in sources:
        if not source.is_dir():
            frames.setdefault(source.resolve(), [source])
            continue
        files = [f for f in source.iterdir() if f.suffix.lower() in _ENDINGS and not f.name.startswith((".", "~$"))]
        files = [file for file in files if file.is_file() and not _NO_FRAME.search(file.stem)]
        if not (files := sorted(files, key=lambda f: (f.stem, _ENDINGS.index(f.suffix.lower())))):
            raise InputError(f"{source} holds no thermal files. Name the folder that has them directly in it.")
        for file in files:
            frames.setdefault(file.resolve().with_suffix(""), []).append(file)
    if not 0 < len(frames) <= MAX_FILES:
        raise InputError(f"There are {len(frames):,} pictures. Name 1 to {MAX_FILES:,} at a time.")
    return list(frames.values())


def open_frames(frames: Sequence[Sequence[Path]], named: Collection[Path], reading: Reading) -> Iterator[Thermogram]:
    """Open each frame's best file. Those that were not `named` one by one are passed over if they are not thermal."""
    refusals = []
    for files in frames:
        try:
            yield _best(files, reading)
        except NotThermalError as error:
            if files[0] in named:
                raise
            refusals.append(error)
    if len(refusals) == len(frames):
        raise refusals[0]
    if refusals:
        message = f"{len(refusals)} of the {len(frames)} files were left out. The first: {refusals[0]}"
        warnings.warn(message, GeofacadeWarning, stacklevel=2)


def _best(files: Sequence[Path], reading: Reading) -> Thermogram:
    jpegs = [file for file in files[1:] if file.suffix.lower() in (".jpg", ".jpeg") and not reading.conversion]
    camera = next(filter(None, (read_camera_file(file, reading) for file in jpegs)), None)
    if camera and camera.degrees:
        return camera
    try:
        found = open_thermogram(files[0], reading)
    except NotThermalError:
        if len(files) == 1:
            raise
        return _best(files[1:], reading)
    return replace(found, shot=camera.shot) if camera else found
