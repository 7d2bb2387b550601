"""A frozen test: held-out sound roofs with decoys, half of them with damage of shapes that training never draws."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import rasterio
import shapely
from affine import Affine

from geofacade.geo.outlines import multipolygons, trace
from geofacade.geo.raster import open_raster
from geofacade.geo.reader import EMPTY_GREY
from geofacade.inference.boards import pack
from geofacade.labels.roofs import Inspected
from geofacade.labels.sites import PICTURE_CRS
from geofacade.roofs.damage import Roofs
from geofacade.store.schema import ROOFING
from geofacade.training.implants.canvas import Canvas
from geofacade.training.implants.mix import implant
from geofacade.training.implants.shapes import Family
from geofacade.training.roof_chips import cut_roofs, stock_of

_SIDE_PX = 2048
_MOST_ROOFS = 1000
_MIN_MARK_M2 = 0.3


def implanted(sites: Sequence[Inspected], shapes: Family, resolution_m: float, path: Path) -> Inspected:
    """Write the implanted roofs side by side as an orthophoto, and return it with its truth."""
    roofs = [roof for site in sites for roof in cut_roofs(site, resolution_m)]
    stock = stock_of(roofs, resolution_m)
    sound = [
        roof for roof in roofs if not roof.is_ground and not roof.is_damaged and max(roof.numbers.shape) < _SIDE_PX
    ]
    sound = sound[:: len(sound) // _MOST_ROOFS + 1]
    boards, boxes = pack([roof.rgb for roof in sound], _SIDE_PX)
    boxes[:, 1::2] += boards[:, None] * _SIDE_PX
    picture = np.full((boxes[:, 3].max(), _SIDE_PX, 3), EMPTY_GREY, np.uint8)
    outlines, owners, names, patches = [], [], [], []
    for index, (roof, (left, top, right, bottom)) in enumerate(zip(sound, boxes.tolist(), strict=True)):
        rng = np.random.default_rng([2027, index])
        canvas = Canvas(roof.rgb.astype(np.float32), roof.numbers.copy(), list(roof.classes), resolution_m, stock, rng)
        implant(canvas, shapes, damaged=index % 2 == 0)
        picture[top:bottom, left:right] = canvas.rgb.clip(0, 255)
        outlines.append(shapely.MultiPolygon([shapely.Polygon(ring + (left, top)) for ring in roof.rings]))
        for number, name in enumerate(canvas.classes[1:], 2):
            if (mask := canvas.numbers == number).sum() * resolution_m**2 >= _MIN_MARK_M2:
                owners.append(index)
                names.append(name)
                patches.append((mask.view(np.uint8), left, top))
    place = Affine.scale(resolution_m, -resolution_m)
    with rasterio.open(path, "w", "GTiff", _SIDE_PX, len(picture), 3, PICTURE_CRS, place, "uint8") as file:
        file.write(picture.transpose(2, 0, 1))
    raster = open_raster(path)
    marks = Roofs(
        np.array(owners, int),
        np.array(names, object),
        np.ones(len(names)),
        raster.grid.to_map(trace(patches, simplify=False)),
    )
    kinds = np.full(len(sound), ROOFING, object)
    return Inspected("implanted", raster, multipolygons(raster.grid.to_map(np.array(outlines))), kinds, marks)
