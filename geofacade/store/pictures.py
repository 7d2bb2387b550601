"""The pictures that a GeoPackage carries."""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
import PIL.Image
import shapely
from affine import Affine

from geofacade.arrays import Array
from geofacade.geo.grid import transformed
from geofacade.store.layers import is_ours
from geofacade.store.package import Package, Row
from geofacade.store.schema import BUILDINGS, PICTURES

_MAX_SIDE_PX = 192


@dataclass(frozen=True)
class Picture:
    """A JPEG, and the transform from its pixels to the map."""

    jpeg: bytes
    transform: Affine

    @classmethod
    def of(cls, rgb: Array, transform: Affine, *, side_px: int = _MAX_SIDE_PX) -> "Picture":
        """Shrink pixels to fit, and compress them."""
        (height, width), t = rgb.shape[:2], transform
        while max(rgb.shape) > side_px:
            shrink = min(max(rgb.shape) / side_px, 2)  # interpolation averages well only up to a factor of two
            rgb = cv2.resize(rgb, (max(round(rgb.shape[1] / shrink), 1), max(round(rgb.shape[0] / shrink), 1)))
        across, down = width / rgb.shape[1], height / rgb.shape[0]
        jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
        return cls(jpeg.tobytes(), Affine(t.a * across, t.b * down, t.c, t.d * across, t.e * down, t.f))

    @classmethod
    def stored(cls, row: Row) -> "Picture":
        """Return a row of the table `pictures`."""
        return cls(row["picture"], Affine(*json.loads(row["transform"])))

    @property
    def fields(self) -> dict[str, object]:
        """As the table `pictures` has it."""
        return {"picture": self.jpeg, "transform": json.dumps(tuple(self.transform)[:6])}

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height."""
        return PIL.Image.open(io.BytesIO(self.jpeg), formats=["JPEG"]).size

    @property
    def outline(self) -> shapely.Polygon:
        """The picture on the map."""
        return transformed(shapely.box(0, 0, *self.size), self.transform)

    @property
    def rgb(self) -> Array:
        """The decoded pixels."""
        return np.asarray(cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR_RGB))


def read_pictures(package: Package) -> dict[str, Picture]:
    """Return each building's roof picture, by the building's id."""
    rows = package.read(PICTURES, kind="roof").rows if is_ours(package, PICTURES) else []
    return {row["building_id"]: Picture.stored(row) for row in rows}


def save_pictures(package: Package, pictures: Mapping[str, Picture]) -> None:
    """Set the roof pictures of some buildings, and drop those of buildings that are gone."""
    table = package.read(PICTURES, kind="roof")
    present = {row[0] for row in package.sql.execute(f"SELECT building_id FROM {BUILDINGS.name}")}
    outdated = [
        fid
        for fid, row in zip(table.fids, table.rows, strict=True)
        if row["building_id"] in pictures or row["building_id"] not in present
    ]
    package.delete(PICTURES, outdated)
    fixed = {"kind": "roof", "run_id": package.token}
    rows = [{"building_id": id_, **picture.fields, **fixed} for id_, picture in pictures.items() if id_ in present]
    package.insert(PICTURES, rows)
