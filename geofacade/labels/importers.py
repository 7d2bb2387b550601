"""From a file or a folder of labelled pictures, in any of the known formats, to photos."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from geofacade.errors import InputError
from geofacade.labels import masks, yolo
from geofacade.labels.coco import read_coco
from geofacade.labels.labelme import read_labelme
from geofacade.labels.limits import label_bytes
from geofacade.labels.photos import LABEL_FOLDERS, PICTURE_ENDINGS, Photo, Pictures, blaming, is_mask
from geofacade.labels.voc import read_voc

LABEL_ENDINGS = {".json", ".xml", ".yaml", ".yml", ".txt"}


def holds_photos(path: Path) -> bool:
    """Whether a name is of labelled pictures, and not of map data."""
    if path.suffix.lower() == ".json" and path.is_file():
        return not isinstance(content := _json(path), dict) or "type" not in content  # GeoJSON has one
    return path.is_dir() or path.suffix.lower() in LABEL_ENDINGS


def read_photos(path: Path, *, like: Path | None = None) -> list[Photo]:
    """Read labelled pictures. Predictions may lack pictures and class names, which are then taken from `like`."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the name and the folder.")
    around = _around(path)
    borrowed = _around(like) if like else []
    own = around if path.is_dir() or path.suffix.lower() in (".yaml", ".yml") else [path]
    pictures = Pictures(around + borrowed)
    photos: list[Photo] = []
    for file in own:
        if file.suffix.lower() == ".json":
            photos += _from_json(file, pictures, like)
        elif file.suffix.lower() == ".xml" and (photo := read_voc(file, pictures)):
            photos.append(photo)
    if not photos:
        names = yolo.class_names(sorted(around, key=lambda file: file != path) + borrowed)
        texts = [file for file in own if _is_yolo(file, pictures)]
        photos = yolo.read_yolo(texts, pictures, names, complete=like is None and own is around) if texts else []
        photos = photos or masks.read_masks([file for file in own if is_mask(file)], pictures, names)
    if not photos:
        raise InputError(f"{path} holds no labels as LabelMe, Pascal VOC, COCO, YOLO or PNG masks. Name their folder.")
    # A set that was converted holds each picture's labels twice.
    return list({photo.picture or (photo.source, photo.name): photo for photo in photos}.values())


def _files(folder: Path, pattern: str = "**/*") -> list[Path]:
    """List files, but neither hidden ones nor the predictions that Ultralytics leaves in `runs`."""
    found = {path: path.relative_to(folder).parts for path in folder.glob(pattern) if path.is_file()}
    return sorted(
        path for path, parts in found.items() if not any(p[0] == "." or p in ("__MACOSX", "runs") for p in parts)
    )


def _around(path: Path) -> list[Path]:
    """Return the files that may belong to a data set. Labels in a folder of their own have pictures beside it."""
    folder = path.absolute() if path.is_dir() else path.absolute().parent
    if path.is_dir() or path.suffix.lower() in (".yaml", ".yml"):
        files = _files(folder)
    else:  # a file may lie in a home folder, which must not be searched to the bottom
        files = [path.absolute(), *(file for pattern in ("*", "*/*") for file in _files(folder, pattern))]
    if folder.name.lower() in LABEL_FOLDERS:
        beside = (file for pattern in ("*", "*/*", "images/*/*") for file in _files(folder.parent, pattern))
        lists = (".yaml", ".yml")
        files += [
            f for f in beside if f.suffix.lower() in (*PICTURE_ENDINGS, *lists) or f.name.lower() in yolo.NAME_LISTS
        ]
    return list(dict.fromkeys(files))


def _is_yolo(file: Path, pictures: Pictures) -> bool:
    if file.suffix.lower() != ".txt" or file.name.lower() in yolo.NAME_LISTS:
        return False
    return "labels" in file.parts[-3:-1] or pictures.find(file, file.name) is not None


def _json(path: Path) -> Any:
    with blaming(path):
        return json.loads(label_bytes(path))


def _from_json(path: Path, pictures: Pictures, like: Path | None) -> Sequence[Photo]:
    content = _json(path)
    if isinstance(content, list) and like and like.is_file():  # COCO's results name pictures and classes by number
        with blaming(like):
            content = _json(like) | {"annotations": content}
    if isinstance(content, dict) and "shapes" in content:
        return [read_labelme(path, content, pictures)]
    return read_coco(path, content, pictures) if isinstance(content, dict) and "annotations" in content else []
