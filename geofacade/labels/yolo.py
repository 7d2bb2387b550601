"""YOLO: one text file of boxes or polygons for each picture, and the class names in `data.yaml` or `classes.txt`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import shapely
import yaml

from geofacade.labels.limits import MAX_SETTINGS_MB, label_bytes
from geofacade.labels.photos import Photo, Pictures, Shape, blaming, checked, picture_size, polygon

NAME_LISTS = ("classes.txt", "class_names.txt", "label_names.txt", "obj.names")
_SLACK = 0.1


def class_names(files: Sequence[Path]) -> dict[int, str] | None:
    """Return the classes by number, if one of the files lists them."""
    for path in files:
        with blaming(path):
            if path.name.lower() in NAME_LISTS:
                return dict(enumerate(line.strip() for line in _lines(path) if line.strip()))
            if path.suffix.lower() in (".yaml", ".yml"):
                try:  # every value as text, so that a class named `no` or `007` stays that
                    content = yaml.load(label_bytes(path, MAX_SETTINGS_MB), yaml.BaseLoader)
                except yaml.YAMLError as error:
                    raise ValueError(" ".join(str(error).split())) from error
                if isinstance(content, dict) and isinstance(names := content.get("names"), list | dict):
                    numbered = names if isinstance(names, dict) else dict(enumerate(names))
                    if not all(isinstance(name, str) for name in numbered.values()):
                        raise ValueError("its names must be a plain list of words")
                    return {int(number): name for number, name in numbered.items()}
    return None


def read_yolo(
    labels: Sequence[Path], pictures: Pictures, names: Mapping[int, str] | None, *, complete: bool
) -> list[Photo]:
    """Read the label files. In a `complete` data set, a picture without one shows nothing to find."""
    photos = []
    for path in labels:
        with blaming(path):
            picture, lines = pictures.find(path, path.name), _lines(path)
            size = picture_size(picture)
        shapes = []
        for number, line in enumerate(lines, 1):
            with blaming(path, f"line {number}"):
                shapes += [_shape(line.split(), size, names)] if line.strip() else []
        photos.append(
            Photo(name=picture.name if picture else path.name, source=path, picture=picture, size=size, shapes=shapes)
        )
    labelled = {photo.picture for photo in photos}
    for picture in pictures.all if complete else ():
        if picture not in labelled and "images" in picture.parts[-3:-1]:
            with blaming(picture):
                photos.append(
                    Photo(name=picture.name, source=picture, picture=picture, size=picture_size(picture), shapes=[])
                )
    return photos


def _lines(path: Path) -> list[str]:
    return label_bytes(path).decode("utf-8-sig").splitlines()


def _shape(words: list[str], size: tuple[int, int], names: Mapping[int, str] | None) -> Shape:
    label, *values = (float(word.replace(",", ".")) for word in words)  # some tools write the locale's decimal comma
    if not label.is_integer() or (names is not None and label not in names):
        raise ValueError(f"the class {words[0]} is not one of the {len(names or ())} that are named")
    confidence = values.pop() if len(values) % 2 and len(values) > 4 else 1.0  # predictions end with one
    if not all(-_SLACK <= value <= 1 + _SLACK for value in (*values, confidence)):
        raise ValueError("its numbers must be shares of the picture's width and height, from 0 to 1")
    xy = np.array(values[: len(values) // 2 * 2]).reshape(-1, 2) * size
    outline = shapely.box(*(xy[0] - xy[1] / 2), *(xy[0] + xy[1] / 2)) if len(values) == 4 else polygon(xy.tolist())
    return checked(
        names[int(label)] if names else int(label), outline, size, is_box=len(values) == 4, confidence=confidence
    )
