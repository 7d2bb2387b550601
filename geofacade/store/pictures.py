"""The pictures that a GeoPackage carries."""

import io
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
import PIL.JpegImagePlugin
import shapely
from affine import Affine

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.geo.grid import transformed
from geofacade.store.package import Package
from geofacade.store.rows import Row
from geofacade.store.schema import BUILDINGS, PICTURES

_MAX_SIDE_PX = 192
_DAMAGED = "A picture in the GeoPackage is damaged. Go back to a copy of the file, or survey into a new one."


@dataclass(frozen=True)
class Picture:
    """A JPEG, and the transform from its pixels to the map."""

    jpeg: bytes
    transform: Affine

    @classmethod
    def of(cls, rgb: Array, transform: Affine, *, side_px: int = _MAX_SIDE_PX) -> Picture:
        """Shrink pixels to fit, and compress them."""
        (height, width), t = rgb.shape[:2], transform
        while max(rgb.shape) > side_px:
            shrink = min(max(rgb.shape) / side_px, 2)  # interpolation averages well only up to a factor of two
            rgb = cv2.resize(rgb, (max(round(rgb.shape[1] / shrink), 1), max(round(rgb.shape[0] / shrink), 1)))
        across, down = width / rgb.shape[1], height / rgb.shape[0]
        jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
        return cls(jpeg.tobytes(), Affine(t.a * across, t.b * down, t.c, t.d * across, t.e * down, t.f))

    @classmethod
    def stored(cls, row: Row) -> Picture:
        """Return a row of the table `pictures`."""
        return cls(row["picture"], from_text(row["transform"]))

    @property
    def fields(self) -> dict[str, object]:
        """As the table `pictures` has it."""
        return {"picture": self.jpeg, "transform": as_text(self.transform)}

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height."""
        try:
            return PIL.JpegImagePlugin.JpegImageFile(io.BytesIO(self.jpeg)).size
        except (OSError, SyntaxError) as error:
            raise InputError(_DAMAGED) from error

    @property
    def outline(self) -> shapely.Polygon:
        """The picture on the map."""
        return transformed(shapely.box(0, 0, *self.size), self.transform)

    @property
    def rgb(self) -> Array:
        """The decoded pixels."""
        return decoded(self.jpeg, cv2.IMREAD_COLOR_RGB)


def as_text(transform: Affine) -> str:
    """Return a transform as the file has it."""
    t = transform
    return json.dumps((t.a, t.b, t.c, t.d, t.e, t.f))


def from_text(text: str) -> Affine:
    """Undo `as_text`."""
    try:
        transform = Affine(*json.loads(text))
    except (ValueError, TypeError) as error:
        raise InputError(_DAMAGED) from error
    if not 0 < abs(transform.determinant) < math.inf:
        raise InputError(_DAMAGED)
    return transform


def decoded(image: bytes | None, flags: int) -> Array:
    """Return the pixels of a stored JPEG or PNG."""
    try:
        pixels = cv2.imdecode(np.frombuffer(image or b"", np.uint8), flags)
    except cv2.error as error:
        raise InputError(_DAMAGED) from error
    if pixels is None:
        raise InputError(_DAMAGED)
    return pixels


def read_pictures(package: Package) -> dict[str, Picture]:
    """Return each building's roof picture, by the building's id."""
    rows = package.read(PICTURES, kind="roof").rows
    return {row["building_id"]: Picture.stored(row) for row in rows if row["picture"] and row["transform"]}


def save_pictures(package: Package, pictures: Mapping[str, Picture]) -> None:
    """Set the roof pictures of some buildings, and drop those of buildings that are gone."""
    present = {row[0] for row in package.sql.execute(f"SELECT building_id FROM {BUILDINGS.name}")}
    wanted, outdated = {id_: picture.fields for id_, picture in pictures.items() if id_ in present}, []
    query = f"SELECT _rowid_, building_id, picture, transform FROM {PICTURES.name} WHERE kind = 'roof'"
    for fid, id_, jpeg, transform in package.sql.execute(query):
        if wanted.get(id_) == {"picture": jpeg, "transform": transform}:  # to write it again, it would wait in memory
            del wanted[id_]
        elif id_ in pictures or id_ not in present:
            outdated.append(fid)
    package.delete(PICTURES, outdated)
    fixed = {"kind": "roof", "run_id": package.token}
    package.insert(PICTURES, [{"building_id": id_, **fields, **fixed} for id_, fields in wanted.items()])
