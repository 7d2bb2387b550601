"""From names of files and folders to thermograms and photographs, with the user's corrections."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from geofacade.errors import GeofacadeWarning, InputError
from geofacade.facades.files.cameras import CLOSED_FORMATS, read_camera_file
from geofacade.facades.files.pairs import is_named_thermal, pairs_among
from geofacade.facades.files.photographs import Photograph, is_from_a_camera, read_photograph
from geofacade.facades.files.radiometry import Optics, Reading
from geofacade.facades.files.rasters import read_raster
from geofacade.facades.files.tables import TABLE_ENDINGS, read_table
from geofacade.facades.files.thermogram import NotThermalError, PhotographError, Thermogram
from geofacade.geo.vectors import source_file

Kind = Literal["auto", "thermal", "photo"]

MAX_FILES = 10_000
DRAWING_MARK = ".anomalies"

# Where a folder holds one frame in several forms, the first of these is taken. A radiometric JPEG goes before all.
_ENDINGS = (".tif", ".tiff", *TABLE_ENDINGS, ".png", ".jpg", ".jpeg", ".bmp", ".webp", *CLOSED_FORMATS)


def _existing(source: Path) -> Path:
    path = source_file(source)
    if not path.is_file():
        raise InputError(
            f"{path} {'is a folder. Name one file' if path.exists() else 'does not exist. Check the name'}."
        )
    if not path.stat().st_size:
        raise InputError(f"{path} is empty (0 bytes). Copy or export it again.")
    return path


def open_thermogram(source: Path, reading: Reading, *, may_be_photo: bool = False) -> Thermogram:
    """Open one thermal file of any kind."""
    path = _existing(source)
    camera = read_camera_file(path, reading)
    read = read_table if path.suffix.lower() in TABLE_ENDINGS else partial(read_raster, may_be_photo=may_be_photo)
    found = camera or read(source, reading)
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
        files = [file for file in files if file.is_file() and not file.stem.lower().endswith(DRAWING_MARK)]
        paired = {photo for photos in pairs_among(files).values() for photo in photos}
        files = [file for file in files if file not in paired]
        if not (files := sorted(files, key=lambda f: (f.stem, _ENDINGS.index(f.suffix.lower())))):
            raise InputError(
                f"{source} holds no thermal files or photographs. Name the folder that has them directly in it."
            )
        for file in files:
            frames.setdefault(file.resolve().with_suffix(""), []).append(file)
    if not 0 < len(frames) <= MAX_FILES:
        raise InputError(f"There are {len(frames):,} pictures. Name 1 to {MAX_FILES:,} at a time.")
    return list(frames.values())


def open_frames(
    frames: Sequence[Sequence[Path]], named: Collection[Path], reading: Reading, kind: Kind
) -> Iterator[Thermogram | Photograph]:
    """Open each frame's best file. Those that were not `named` one by one are passed over if they are of no use."""
    refusals = []
    for files in frames:
        try:
            yield _photograph(files) if kind == "photo" else _either(files, reading, kind)
        except NotThermalError as error:
            if files[0] in named:
                raise
            refusals.append(error)
    if len(refusals) == len(frames):
        raise refusals[0]
    if refusals:
        message = f"{len(refusals)} of the {len(frames)} files were left out. The first: {refusals[0]}"
        warnings.warn(message, GeofacadeWarning, stacklevel=2)


def _photograph(files: Sequence[Path]) -> Photograph:
    if not (pictures := [file for file in files if file.suffix.lower() not in (*TABLE_ENDINGS, *CLOSED_FORMATS)]):
        raise NotThermalError(f"{files[0]} is no photograph. Leave out --kind photo.")
    return read_photograph(_existing(pictures[0]))


def _either(files: Sequence[Path], reading: Reading, kind: Kind) -> Thermogram | Photograph:
    # A photograph of concrete may be as grey as a thermogram.
    if kind == "auto" and is_from_a_camera(files[0]) and not read_camera_file(files[0], reading):
        return _photograph(files)
    try:
        return _best(files, reading, may_be_photo=kind == "auto" and not is_named_thermal(files[0]))
    except PhotographError:
        if kind == "thermal":
            raise
        return _photograph(files)


def _best(files: Sequence[Path], reading: Reading, *, may_be_photo: bool) -> Thermogram:
    jpegs = [file for file in files[1:] if file.suffix.lower() in (".jpg", ".jpeg") and not reading.conversion]
    camera = next(filter(None, (read_camera_file(file, reading) for file in jpegs)), None)
    if camera and camera.degrees:
        return camera
    try:
        found = open_thermogram(files[0], reading, may_be_photo=may_be_photo)
    except NotThermalError:
        if len(files) == 1:
            raise
        return _best(files[1:], reading, may_be_photo=may_be_photo)
    return replace(found, shot=camera.shot) if camera else found
