"""The DATA of a command: orthophotos with layers, lists of them, and folders of labelled pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from geofacade.errors import InputError
from geofacade.geo.raster import RASTER_ENDINGS
from geofacade.geo.vectors import source_file
from geofacade.labels.importers import holds_photos, read_photos
from geofacade.labels.layers import read_area
from geofacade.labels.names import spellings
from geofacade.labels.photos import Photo
from geofacade.labels.roofs import roof_site
from geofacade.labels.sites import Site, map_site
from geofacade.labels.splits import read_splits

_ORTHO_ENDINGS = (*RASTER_ENDINGS, ".vrt")
_LAYER_ENDINGS = (".gpkg", ".shp", ".geojson")


@dataclass(frozen=True)
class Data:
    """Everything that was read, and found sound."""

    sites: list[Site]
    photos: list[Photo]

    @property
    def only_boxes(self) -> bool:
        """Whether the labels give no true outlines."""
        return not self.sites and all(shape.is_box for photo in self.photos for shape in photo.shapes)


def read_data(
    paths: Sequence[Path],
    *,
    area: Path | None = None,
    class_field: str | None = None,
    styles: bool = False,
    roofs: bool = False,
) -> Data:
    """Read DATA. An orthophoto's labels are the layer named after it, or else the one of its own name beside it."""
    data, waiting = Data([], []), list(paths)
    while waiting:
        path = waiting.pop(0)
        if not source_file(path).exists():
            raise InputError(f"{path} does not exist. Check the name and the folder.")
        if path.suffix.lower() == ".toml":
            data.sites.extend(read_splits(path, styles=styles, roofs=roofs, class_field=class_field))
        elif path.suffix.lower() in _ORTHO_ENDINGS or (path.is_dir() and waiting and _is_layer(waiting[0])):
            beside = [layer for ending in _LAYER_ENDINGS if (layer := path.with_suffix(ending)).exists()]
            labels = waiting.pop(0) if waiting and _is_layer(waiting[0]) else next(iter(beside), None)
            if labels is None:
                raise InputError(
                    f"{path} has no labels. Name their layer right after it, or name a folder of labelled pictures."
                )
            if roofs:
                site = roof_site(path, labels, class_field=class_field)
                data.sites.append(site.part(read_area(area, site.raster.grid.crs), "train") if area else site)
            else:
                data.sites.append(map_site(path, labels, area=area, class_field=class_field, complete=not styles))
        elif holds_photos(path):
            data.photos.extend(read_photos(path))
        else:
            raise InputError(f"{path} has no imagery. Name its orthophoto right before it.")
    return data


def with_usual_names(sites: Sequence[Site]) -> list[Site]:
    """Give one spelling to class names that differ only in case or spaces."""
    usual = spellings(name for site in sites for name in site.labels.classes)
    return [
        replace(s, labels=replace(s.labels, classes=np.array([usual[n] for n in s.labels.classes], object)))
        for s in sites
    ]


def _is_layer(path: Path) -> bool:
    return not (path.suffix.lower() in (".toml", *_ORTHO_ENDINGS) or holds_photos(path))
