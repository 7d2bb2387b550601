"""The radiometric files of cameras: FLIR's and DJI's JPEGs, and those that only their makers' software reads."""

import importlib.util
import io
import struct
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, JpegImagePlugin
lazy import dji_thermal_cli as dji
lazy import flyr
lazy from dji_thermal_cli.tsdk.errors import TsdkError

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.facades.files.radiometry import ZERO_C_IN_K, Optics, Reading, as_celsius
from geofacade.facades.files.shot import DAMAGE, read_shot
from geofacade.facades.files.thermogram import NotThermalError, Thermogram, upright

_TESTO = "Testo's", "In IRSoft, export its temperatures as XLSX."
CLOSED_FORMATS = {
    ".bmt": _TESTO,
    **dict.fromkeys([".is2", ".is3"], ("Fluke's", "In SmartView, export its temperatures as text or CSV.")),
    **dict.fromkeys(
        [".seq", ".csq", ".fff"], ("FLIR's", "In Thermal Studio, save a frame as radiometric JPEG or CSV.")
    ),
    ".irb": ("InfraTec's", "In IRBIS, export it as ASCII."),
    ".ravi": ("Optris's", "In PIX Connect, save a snapshot as CSV."),
    ".sis": ("SATIR's", "Export its temperatures as CSV."),
}
"""By ending: whose format it is, and the export to use."""

_MOST_BYTES = 2**26
_DJI_SENSORS = {height * width: (height, width) for height, width in ((512, 640), (1024, 1280), (256, 336), (120, 160))}
_DJI_RELATIVE = 'degrees from DJI\'s files need the dji extra: pip install ".[dji]"'


def read_camera_file(path: Path, reading: Reading) -> Thermogram | None:
    """Read a radiometric JPEG. Any other file gives None, unless it is in a closed format."""
    with path.open("rb") as file:
        data = file.read(_MOST_BYTES) if file.peek(2)[:2] in (b"\xff\xd8", b"BM") else b""
    if closed := CLOSED_FORMATS.get(path.suffix.lower()) or (b"<ToFo version" in data and _TESTO):
        raise NotThermalError(f"{path} is in {closed[0]} own format, which only its software reads. {closed[1]}")
    if not data.startswith(b"\xff\xd8"):
        return None
    try:
        image = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
        if any(name == "APP1" and block.startswith(b"FLIR\0") for name, block in image.applist):
            return _flir(path, data, image, reading)
    except DAMAGE as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Copy it from the camera again.") from error
    counts = b"".join(block for name, block in image.applist if name == "APP3")
    return _dji(path, counts, image.size, reading) if len(counts) / 2 in _DJI_SENSORS else None


def _flir(path: Path, data: bytes, image: Image.Image, reading: Reading) -> Thermogram:

    frame, shot = flyr.unpack(io.BytesIO(data)), read_shot(path)
    stated = frame.metadata
    reflected = stated["reflected_apparent_temperature"] - ZERO_C_IN_K
    optics = reading.corrected(Optics(stated["emissivity"], reflected, stated["object_distance"]))
    frame.adjust_metadata(
        in_place=True,
        emissivity=optics.emissivity,
        reflected_apparent_temperature=optics.reflected + ZERO_C_IN_K,
        object_distance=optics.distance,
    )
    with np.errstate(all="ignore"):  # a clear sky may be colder than the calibration reaches
        celsius = frame.celsius
    turns = _turns(celsius, image)
    celsius = upright(np.rot90(celsius, turns), shot)
    size = image.size[::-1] if shot.orientation > 4 else image.size
    fields = {"optics": optics, "shot": shot, "shown_size": size}
    photo = None
    if (optical := frame.optical) is not None:
        # A photograph that is kept as a PNG is in YCbCr.
        if struct.pack(">4sIIBB", b"IHDR", optical.shape[1], len(optical), 8, 2) in data:
            optical = cv2.cvtColor(optical[..., [0, 2, 1]].copy(), cv2.COLOR_YCrCb2RGB)
        photo = partial(upright, np.ascontiguousarray(np.rot90(optical, turns)), shot)
    return Thermogram.of(celsius, path=path, kind="FLIR radiometric JPEG", photo=photo, **fields)


def _turns(celsius: Array, image: Image.Image) -> int:
    """A camera that is held upright turns its picture and not its data, and does not say which way."""
    if (celsius.shape[1] - celsius.shape[0]) * (image.width - image.height) >= 0:
        return 0
    grey = cv2.resize(np.asarray(image.convert("L")), celsius.shape, interpolation=cv2.INTER_AREA).ravel()
    return max((1, -1), key=lambda turns: abs(np.corrcoef(np.nan_to_num(np.rot90(celsius, turns)).ravel(), grey)[0, 1]))


def _dji(path: Path, counts: bytes, size: tuple[int, int], reading: Reading) -> Thermogram:
    fields = {"path": path, "kind": "DJI radiometric JPEG", "shot": read_shot(path), "shown_size": size}
    if importlib.util.find_spec("dji_thermal_cli") is None:
        values = np.frombuffer(counts, "<u2").reshape(_DJI_SENSORS[len(counts) // 2])
        return Thermogram.of(values, why_relative=_DJI_RELATIVE, least_contrast=4, **fields)

    distance = "lrf" if reading.distance is None else reading.distance
    try:
        settings = dji.Settings(emissivity=reading.emissivity, reflected_temp=reading.reflected, distance=distance)
        measured = dji.measure(path, settings)
    except (TsdkError, ValueError) as error:
        raise InputError(f"{path} cannot be measured: {error}. Check the corrections, or copy it again.") from error
    optics = Optics(*(measured.params[name] for name in ("emissivity", "reflection", "distance")))
    return Thermogram.of(as_celsius(measured.temperature, (1, 0)), optics=optics, **fields)
