"""The parts of a facade, written as a file that can be corrected and given to `facade` or to `train`."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely
from PIL import Image

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.facades.components import NUMBERED
from geofacade.facades.files.opening import Kind
from geofacade.facades.files.photographs import Photograph
from geofacade.facades.files.radiometry import Reading
from geofacade.facades.looking import colours_of, parts_of, recogniser, view_of
from geofacade.facades.methods.view import WALL
from geofacade.facades.models import Networks
from geofacade.facades.plane import Scaling
from geofacade.facades.recognition import numbers_of
from geofacade.facades.subject import Subject, tiles_of
from geofacade.files import replacing
from geofacade.geo.outlines import regions, trace
from geofacade.jobs.options import PathLike, as_path, as_paths, maybe_path, worker_count
from geofacade.jobs.subjects import Files, warn_of_unregistered
from geofacade.networks.runtime import Device

_MOST_PIXELS = 500_000_000
_LEAST_PX = 30
_COLOURS = bytes.fromhex("000000 d9b38c 2f7fd1 b5399a 3fa34d bfe6ff 7a5c3c c0392b")


@dataclass(frozen=True)
class Parts:
    """A file of components."""

    path: Path
    kind: str
    """What the picture is, in words."""
    shares: dict[str, float]
    """Of the picture, for each class that it shows."""


def components(
    image: PathLike,
    output: PathLike,
    *,
    visible: PathLike | None = None,
    kind: Kind = "auto",
    models: PathLike | Sequence[PathLike] = (),
    device: Device = "auto",
) -> Parts:
    """Tell the wall from its windows, doors, plants and the rest, in a photograph or a thermogram.

    Parameters
    ----------
    image
        One frame or mosaic.
    output
        A new file: a PNG mask, or LabelMe's JSON.
    visible, kind, models, device
        As for `facade`.

    Returns
    -------
    Parts
        The file, and the share of each class.

    Raises
    ------
    InputError
        If the picture cannot be used, or the output exists, since it may hold corrections.
    """
    source, target = as_path(image), as_path(output)
    if target.suffix.lower() not in (".png", ".json"):
        raise InputError(f"{target} must end in .png for a mask, or in .json for LabelMe.")
    if target.exists():
        raise InputError(f"{target} exists, and may hold corrections. Delete it, or give another name.")
    if source.is_dir():
        raise InputError(f"{source} is a folder. Name one picture.")
    networks = Networks(as_paths(models), device=device, workers=worker_count(None))
    files = Files.of([source], None, maybe_path(visible))
    (subject,) = files.subjects(Reading(), kind, Scaling())
    numbers, picture = _numbers(subject, networks), subject.picture
    networks.warn_of_unused()
    size = (picture.shown_size or picture.size) if subject.is_frame else numbers.shape[::-1]
    with replacing(target) as partial:
        if target.suffix.lower() == ".png":
            mask = Image.fromarray(cv2.resize(numbers, size, interpolation=cv2.INTER_NEAREST_EXACT))
            mask.putpalette(_COLOURS)
            mask.save(partial, "PNG")
        else:
            full, folder = picture.path.resolve(), target.resolve().parent
            name = Path(os.path.relpath(full, folder) if full.anchor == folder.anchor else full).as_posix()
            partial.write_text(json.dumps(_labelme(numbers, picture.shown_size or picture.size, name)))
    counts = cv2.calcHist([numbers], [0], None, [len(NUMBERED)], [0, len(NUMBERED)]).ravel() / numbers.size
    shares = {name: round(share, 3) for name, share in zip(NUMBERED, counts.tolist(), strict=True) if share >= 0.0005}
    return Parts(target, picture.kind, shares)


def _numbers(subject: Subject, networks: Networks) -> Array:
    """Return each pixel's place in `NUMBERED`, in the reduced picture."""
    width, height = (side // subject.reduction for side in subject.picture.size)
    if width * height > _MOST_PIXELS:
        raise InputError(f"{subject.picture.path} is past the limit of {_MOST_PIXELS:,} pixels for a mask. Split it.")
    numbers, recognise = np.zeros((height, width), np.uint8), recogniser(subject, networks)
    for tile in tiles_of(subject):
        if isinstance(subject.picture, Photograph):
            rgb, shown = colours_of(tile)
            parts, is_registered = recognise(rgb)
        elif (shown := (view := view_of(tile, 0)).valid).any():
            parts, is_registered = parts_of(view, recognise)
        else:
            continue
        warn_of_unregistered([subject.picture.path.name] * (is_registered is False))
        names = (WALL if name == "filler" else name for name in parts)
        table = np.array([NUMBERED.index(name) if name in NUMBERED else 0 for name in names], np.uint8)
        (x, y, _, _), (left, top, right, bottom) = tile.window, tile.tiling.cores[tile.index]
        own = table[numbers_of(parts, (shown.shape[1], len(shown)))] * shown
        numbers[top:bottom, left:right] = own[top - y : bottom - y, left - x : right - x]
    return numbers


def _labelme(numbers: Array, size: tuple[int, int], name: str) -> dict[str, object]:
    """LabelMe's polygons have no holes, so what lies in a hole is drawn on top."""
    zoom, shapes = np.divide(size, numbers.shape[::-1]), []
    for number, label in enumerate(("other", *NUMBERED[1:])):
        for part in shapely.get_parts(trace(regions(numbers == number, _LEAST_PX))):
            points = (shapely.get_coordinates(part.exterior.simplify(1))[:-1] * zoom).round(1).tolist()
            shape = {"label": label, "points": points, "group_id": None, "shape_type": "polygon", "flags": {}}
            shapes += [shape] * (len(points) > 2)
    picture = {"imagePath": name, "imageData": None, "imageWidth": size[0], "imageHeight": size[1]}
    return {"version": "5.0.0", "flags": {}, "shapes": shapes, **picture}
