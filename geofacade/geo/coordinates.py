"""Coordinates as people type them into a spreadsheet, and the headings that they give them."""

import re
import unicodedata
from typing import Literal

from pyproj import CRS
from pyproj.exceptions import CRSError

from geofacade.errors import InputError

Axis = Literal["lon", "lat", "x", "y", "wkt"]

_HEADINGS: dict[Axis, str] = {
    "lon": r"lon|lng|long|longitude|longitud|langengrad|经度|經度|経度|东经",
    "lat": r"lat|latitude|latitud|breitengrad|纬度|緯度|北纬",
    "x": r"x|east|easting|rechtswert|x坐标|x座標",
    "y": r"y|north|northing|hochwert|y坐标|y座標",
    "wkt": r"wkt|geometry|geom",
}
_NOISE = r"\(.*\)|\[.*\]|coordinates?|coord|point|gps|wgs ?84|decimal|degrees|deg|utm|(?<=[ _])(m|dd)$|[\W_]"
_LONGEST = 200
_FARTHEST = 1e9  # a Gauss-Krüger easting with its zone has eight digits
_NUMBER = r"\d+(?:[.,]\d+)?"
_ANGLE = re.compile(
    rf"([NSEW]|[东西]经|[南北]纬)?(-?)({_NUMBER})"
    rf"""(?:[°o度:d](?:({_NUMBER})(?:['′’分:](?:({_NUMBER})(?:["”秒]|''|′′|’’)?)?)?)?)?([NSEW])?"""
)


def axis_of(heading: str) -> Axis | None:
    """Return what a column holds, by its heading.

    >>> [axis_of(name) for name in (" Longitude (°E)", "POINT_Y", "纬度", "Easting m", "max", "Long wall")]
    ['lon', 'y', 'lat', 'x', None, None]
    """
    word = re.sub(_NOISE, "", unicodedata.normalize("NFKD", heading[:_LONGEST]).lower().strip())
    return next((axis for axis, names in _HEADINGS.items() if re.fullmatch(names, word)), None)


def coordinate(text: str) -> float:
    """Read a number with either decimal mark and any grouping, or degrees, minutes and seconds.

    >>> [round(coordinate(t), 3) for t in ("6 651 400,25", "6,651,400.25", "−3,5", "27°37'48\\" S", "E118.5")]
    [6651400.25, 6651400.25, -3.5, -27.63, 118.5]
    """
    bare = re.sub(r"\s", "", unicodedata.normalize("NFKC", text)).replace("−", "-").removeprefix("'").removesuffix("m")
    if len(bare) > _LONGEST or not abs(value := _value(bare)) < _FARTHEST:
        raise ValueError(bare[:40])
    return value


def _value(text: str) -> float:
    if angle := _ANGLE.fullmatch(text):
        before, minus, *parts, after = angle.groups("")
        degrees, minutes, seconds = (float(part.replace(",", ".") or 0) for part in parts)
        if max(minutes, seconds) > 60:
            raise ValueError(text)
        is_negative = minus or (before or after)[:1] in ("S", "W", "南", "西")
        return (degrees + minutes / 60 + seconds / 3600) * (-1 if is_negative else 1)
    if grouped := re.fullmatch(r"([+-]?\d{1,3}([.,'’])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?", text):
        return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    if not re.fullmatch(rf"[+-]?{_NUMBER}([eE][+-]?\d+)?", text):
        raise ValueError(text)
    return float(text.replace(",", "."))


def typed_crs(text: str | None, option: str) -> CRS | None:
    """Return the coordinate system that an option names, if it is given."""
    try:
        return None if text is None else CRS.from_user_input(str(text).strip()).to_2d()
    except CRSError as error:
        raise InputError(
            f"{option} is {text!r}, which is no coordinate system. Give a code such as EPSG:4326."
        ) from error
