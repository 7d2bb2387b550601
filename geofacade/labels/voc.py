"""Pascal VOC, as LabelImg writes it: one XML file of boxes for each picture."""

from pathlib import Path
from xml.etree import ElementTree

import shapely

from geofacade.labels.limits import label_bytes
from geofacade.labels.photos import Photo, Pictures, blaming, checked, picture_size


def read_voc(path: Path, pictures: Pictures) -> Photo | None:
    """Read a file, or return None if it is XML of another kind."""
    with blaming(path):
        root = ElementTree.fromstring(label_bytes(path))
        if root.tag != "annotation":
            return None
        named = (root.findtext("filename") or path.name).strip()
        picture = pictures.find(path, path.name, named)
        size = picture_size(
            picture, (float(root.findtext("size/width") or 0), float(root.findtext("size/height") or 0))
        )
    shapes = []
    for number, entry in enumerate(root.findall("object"), 1):
        with blaming(path, f"object {number}"):
            sides = {side.tag: side.text or "" for side in entry.findall("bndbox/*")}
            box = shapely.box(*(float(sides[side]) for side in ("xmin", "ymin", "xmax", "ymax")))
            shapes.append(checked(entry.findtext("name"), box, size, is_box=True))
    return Photo(name=picture.name if picture else named, source=path, picture=picture, size=size, shapes=shapes)
