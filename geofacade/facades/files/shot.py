"""When, where and with what a picture was taken, from its EXIF and XMP."""

import math
import re
import struct
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

DAMAGE = (OSError, ValueError, TypeError, LookupError, SyntaxError, ArithmeticError, struct.error)
"""What Pillow and flyr raise over a damaged file."""

_MEASURES = ("longitude", "latitude", "altitude_m", "heading_deg", "pitch_deg", "height_m", "focal_mm")
_GLOBE = {"longitude": 180, "latitude": 90}


@dataclass(frozen=True, kw_only=True)
class Shot:
    """What a camera recorded. Its clock has no time zone."""

    camera: str | None = None
    time: str | None = None
    longitude: float | None = None
    latitude: float | None = None
    altitude_m: float | None = None
    heading_deg: float | None = None
    """Clockwise from north."""
    pitch_deg: float | None = None
    height_m: float | None = None
    """Above the point of take-off."""
    focal_mm: float | None = None
    """As on 35 mm film."""
    orientation: int = 1


def read_shot(path: Path) -> Shot:
    """Return what a file records. Its pixels may be sound where these notes are not, so they never stop a run."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            tags, xmp = image.getexif(), image.info.get("xmp", b"")
            details, gps = dict(tags.get_ifd(IFD.Exif)), dict(tags.get_ifd(IFD.GPSInfo))
            exif = {tag: tags.get(tag) for tag in (Base.Make, Base.Model, Base.Orientation)}
    except (*DAMAGE, Image.DecompressionBombError):
        return Shot()
    make, model = (" ".join(str(exif[tag] or "").strip("\0").split()) for tag in (Base.Make, Base.Model))
    longitude = _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef), 180)
    latitude = _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef), 90)
    has_fix = longitude is not None and latitude is not None and (longitude, latitude) != (0, 0)
    altitude, is_below = as_number(gps.get(GPS.GPSAltitude)), gps.get(GPS.GPSAltitudeRef) in (1, b"\1")
    headings = _noted(xmp, "GimbalYawDegree"), as_number(gps.get(GPS.GPSImgDirection))
    return Shot(
        camera=(model if make.partition(" ")[0].lower() in model.lower() else f"{make} {model}").strip() or None,
        time=_time(details.get(Base.DateTimeOriginal)),
        longitude=longitude if has_fix else None,
        latitude=latitude if has_fix else None,
        altitude_m=altitude and altitude * (-1 if is_below else 1) if has_fix else None,
        heading_deg=next((round(heading % 360, 2) for heading in headings if heading is not None), None),
        pitch_deg=_noted(xmp, "GimbalPitchDegree"),
        height_m=_noted(xmp, "RelativeAltitude"),
        focal_mm=as_number(details.get(Base.FocalLengthIn35mmFilm)),
        orientation=next((way for way in range(1, 9) if way == exif[Base.Orientation]), 1),
    )


def as_tags(shot: Shot) -> dict[str, str]:
    """Return the tags by which a TIFF of upright temperatures keeps all this."""
    return {name: str(value) for name, value in asdict(shot).items() if value is not None and name != "orientation"}


def from_tags(tags: Mapping[str, str]) -> Shot:
    """Undo `as_tags`."""
    numbers: dict[str, Any] = {name: as_number(tags.get(name)) for name in _MEASURES}
    if not all(numbers[name] is not None and abs(numbers[name]) <= most for name, most in _GLOBE.items()):
        numbers |= dict.fromkeys(_GLOBE)
    return Shot(camera=tags.get("camera"), time=_time(tags.get("time"), "%Y-%m-%dT%H:%M:%S"), **numbers)


def as_number(value: Any) -> float | None:
    """Return the finite number that a note holds, if it does."""
    try:
        return float(value) if math.isfinite(float(value)) else None
    except TypeError, ValueError, ZeroDivisionError:
        return None


def _degrees(parts: Any, side: Any, most: float) -> float | None:
    numbers = [as_number(part) for part in parts] if isinstance(parts, tuple) and parts else [None]
    angle = sum((number or 0) / 60**place for place, number in enumerate(numbers[:3]))
    return None if numbers[0] is None or not 0 <= angle <= most else -angle if str(side)[:1] in ("S", "W") else angle


def _noted(xmp: object, name: str) -> float | None:
    found = re.search(rf'{name}(?:="|>)([-+\d.]+)'.encode(), xmp) if isinstance(xmp, bytes) else None
    return as_number(found and found[1])


def _time(text: Any, form: str = "%Y:%m:%d %H:%M:%S") -> str | None:
    try:
        return datetime.strptime(str(text)[:19], form).isoformat()
    except ValueError:
        return None
