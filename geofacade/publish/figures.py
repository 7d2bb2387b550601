"""Roofs and walls as SVG, with their findings outlined. No text of a user enters it."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import cv2
import numpy as np
import shapely
from affine import Affine

from geofacade.arrays import Array, Geometries
from geofacade.facades.colours import colour_range, coloured, from_png
from geofacade.facades.files.palettes import usual_palettes
from geofacade.geo.grid import transformed
from geofacade.geo.outlines import multipolygons
from geofacade.publish.texts import Texts
from geofacade.store.pictures import Picture, decoded
from geofacade.store.rows import Row, is_reviewed, word
from geofacade.store.schema import Layer
from geofacade.store.styles import PLAIN_COLOUR

_WALL_WIDTH = 640
_BAR_WIDTH = 84


@dataclass(frozen=True)
class Mark:
    """A finding on a picture."""

    outline: shapely.Geometry
    colour: str
    is_reviewed: bool

    @classmethod
    def of(cls, layer: Layer, row: Row, outline: shapely.Geometry) -> Mark:
        """Return a finding in the colour that QGIS gives it."""
        return cls(outline, colour_of(layer, row["class"]), is_reviewed(row))


def colour_of(layer: Layer, name: object) -> str:
    """Return the colour of a class."""
    return layer.classes.get(word(name), PLAIN_COLOUR)


def rings_of(outlines: Geometries) -> list[list[Array]]:
    """Return the corners of each ring of each outline, without the last, which is the first again."""
    parts, owners = shapely.get_parts(multipolygons(outlines), return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    xy, ends = shapely.get_coordinates(rings), np.cumsum(shapely.get_num_coordinates(rings)).tolist()
    result: list[list[Array]] = [[] for _ in outlines]
    for owner, start, end in zip(owners[part].tolist(), [0, *ends], ends, strict=False):
        result[owner].append(xy[start : end - 1])
    return result


def path_data(rings: Sequence[Array]) -> str:
    """Return rings as SVG writes them."""
    return "".join("M" + " ".join(map(str, ring.round(1).ravel().tolist())) + "Z" for ring in rings)


def data_url(jpeg: bytes) -> str:
    """Return a picture as text."""
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()


def roof_svg(picture: Picture, rings: Sequence[Array], marks: Sequence[Mark]) -> str:
    """Return a roof with its outline, whose rings are on the map, and its damage."""
    (width, height), to_pixels = picture.size, ~picture.transform
    matrix, unit = np.reshape(to_pixels[:6], (2, 3)), max(width, height) / 300
    outline = path_data([ring @ matrix[:, :2].T + matrix[:, 2] for ring in rings])
    body = f'<path d="{outline}" fill="none" stroke="#fff" stroke-width="{1.2 * unit:.2f}"/>'
    return _svg(width, height, _image(picture.jpeg, width, height) + body + _marked(marks, to_pixels, unit))


def wall_svg(stored: Row, marks: Sequence[Mark], texts: Texts, *, is_thermal: bool) -> str:
    """Return a row of `pictures` with its anomalies and, for a thermogram, a scale."""
    picture, labels = Picture.stored(stored), [texts("wall.warmer"), texts("wall.colder")]
    jpeg, (columns, rows) = picture.jpeg, picture.size
    if stored["temperatures"]:  # coloured again, so that the scale is this very picture's
        decoded(stored["temperatures"], cv2.IMREAD_UNCHANGED)  # which names a damaged one
        celsius = from_png(stored["temperatures"])
        low, high = colour_range(celsius)
        jpeg, labels = (
            cv2.imencode(".jpg", coloured(celsius))[1].tobytes(),
            [f"{c:.1f} °C" for c in np.linspace(high, low, 5)],
        )
    scale = _WALL_WIDTH / max(columns, rows)
    width, height = columns * scale, rows * scale
    body = _image(jpeg, width, height) + _marked(marks, Affine.scale(scale) @ ~picture.transform, 1.4)
    if not is_thermal:
        return _svg(width, height, body)
    return _svg(width + _BAR_WIDTH, max(height, 110), body + _bar(width + 8, max(height, 110), labels))


def _bar(left: float, height: float, labels: Sequence[str]) -> str:
    ramp = np.ascontiguousarray(usual_palettes()["iron"][::-1, None, ::-1])
    bar = _image(
        cv2.imencode(".jpg", ramp.repeat(8, axis=1), [cv2.IMWRITE_JPEG_QUALITY, 98])[1].tobytes(), 14, height - 16
    )
    ticks = (
        f'<text x="18" y="{y + 5:.1f}" font-size="14">{escape(label)}</text>'
        for y, label in zip(np.linspace(0, height - 16, len(labels)), labels, strict=True)
    )
    frame = f'<rect width="14" height="{height - 16:.1f}" fill="none" stroke="#555"/>'
    return f'<g transform="translate({left:.1f} 8)">{bar}{frame}{"".join(ticks)}</g>'


def _marked(marks: Sequence[Mark], to_pixels: Affine, unit: float) -> str:
    """Outline each finding, dashed unless it is reviewed, and number it."""
    if not marks:
        return ""
    outlines, drawn = multipolygons(transformed(np.array([mark.outline for mark in marks], object), to_pixels)), []
    for number, (mark, outline, rings) in enumerate(zip(marks, outlines, rings_of(outlines), strict=True), 1):
        if not rings:
            continue
        dashes = "" if mark.is_reviewed else f' stroke-dasharray="{5 * unit:.1f} {3 * unit:.1f}"'
        path, spot = (
            f'<path d="{path_data(rings)}" fill="none" stroke-linejoin="round"{dashes}',
            outline.point_on_surface(),
        )
        drawn.append(
            f'{path} stroke="#fff" stroke-width="{3.2 * unit:.2f}"/>{path} stroke="{mark.colour}" '
            f'stroke-width="{1.8 * unit:.2f}"/><text x="{spot.x:.1f}" y="{spot.y + 4 * unit:.1f}" fill="#fff" '
            f'font-size="{12 * unit:.1f}" font-weight="bold" text-anchor="middle" stroke="#000" paint-order="stroke" '
            f'stroke-width="{2.5 * unit:.1f}">{number}</text>'
        )
    return "".join(drawn)


def _image(jpeg: bytes, width: float, height: float) -> str:
    return f'<image width="{width:.1f}" height="{height:.1f}" preserveAspectRatio="none" href="{data_url(jpeg)}"/>'


def _svg(width: float, height: float, body: str) -> str:
    box = f'viewBox="0 0 {width:.1f} {height:.1f}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {box} font-family="sans-serif">{body}</svg>'
