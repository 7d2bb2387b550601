"""Files that are damaged at random give a result or a clear error. GEOFACADE_FUZZ sets the rounds for each."""

import io
import json
import math
import os
import random
import re
import warnings
from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from walls import wall, write_tiff

from geofacade import InputError
from geofacade.facades.files.opening import open_frames
from geofacade.facades.files.radiometry import Reading
from geofacade.facades.files.thermogram import Thermogram
from geofacade.facades.mosaic.control import Control
from geofacade.facades.mosaic.lens import Lens
from geofacade.facades.subject import reduced
from geofacade.facades.wall import bearing
from geofacade.geo.coordinates import axis_of, coordinate
from geofacade.jobs.placing import numbers
from geofacade.labels.components import read_components

ROUNDS = int(os.environ.get("GEOFACADE_FUZZ", "40"))
CELSIUS = wall()[:96:2, :128:2]
WORDS = [
    b"",
    b"nan",
    b"inf",
    b"-1",
    b"0",
    b"1e999",
    b"1e30",
    b"9" * 30,
    b"null",
    b"[]",
    b"{}",
    b'"',
    b"\0",
    b"\xff\xfe",
]


def damaged(data, rng):
    """Cut a file short, change some bytes, drop or repeat a piece, or put an odd word in a number's place."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 6])):
        at, how = int(len(data) * rng.random() ** rng.choice([1, 4])), rng.randrange(7)
        if how == 0:
            del data[at:]
        elif how == 1:
            data[at : at + rng.randrange(40)] *= rng.choice([0, 2])
        elif how < 4 and (found := re.compile(rb"-?\d[\d.]*").search(data, at)):
            data[found.start() : found.end()] = rng.choice(WORDS)
        else:
            data[at : at + 2] = rng.choice([b"\0\0", b"\xff\xff", b"\x7f\xff", rng.randbytes(2)])
    return bytes(data)


def drawn(form):
    exif, file = Image.Exif(), io.BytesIO()
    exif.update({Base.Make: "DJI", Base.Model: "M3T", Base.Orientation: 6})
    exif[IFD.Exif] = {Base.DateTimeOriginal: "2026:01:05 03:00:00", Base.FocalLengthIn35mmFilm: 40}
    exif[IFD.GPSInfo] = {GPS.GPSLatitude: (30.0, 1.0, 2.5), GPS.GPSLongitude: (118.0, 0.0, 1.0), GPS.GPSAltitude: 310.0}
    grey, xmp = np.uint8(CELSIUS * 24), b'<x GimbalYawDegree="+12.5" GimbalPitchDegree="-3" RelativeAltitude="4.0"/>'
    pixels = np.uint8(grey[..., None] * (1, 0.9, 0.8)) if form == "PNG" else grey
    Image.fromarray(pixels).save(file, form, exif=exif, xmp=xmp)
    return file.getvalue()


def tagged(path):
    tags = {"geofacade": "temperatures", "time": "2026-01-05T03:00:00", "longitude": 118, "latitude": 30}
    tags |= {"emissivity": 0.9, "reflected": 5, "distance": 9, "least_contrast": 4, "focal_mm": 40}
    return write_tiff(path, CELSIUS, tags=tags, units="degC").read_bytes()


def table(_):
    rows = (";".join(f"{value:.1f}" for value in row) for row in CELSIUS[:18, :18])
    return "\n".join(["Emissivity: 0.95", "Refl. temp.: 20.0 °C", "Distance: 2.0 m", *rows]).encode()


def opencv(path):
    file = cv2.FileStorage(path.suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    file.write("camera_matrix", np.array([[70.0, 0, 32], [0, 70, 24], [0, 0, 1]]))
    file.write("distortion_coefficients", np.array([[-0.2, 0.1, 0, 0, 0]]))
    file.write("image_width", 64)
    file.write("image_height", 48)
    return file.releaseAndGetString().encode()


def labelme(_):
    shapes = [{"label": "window", "points": [[5, 5], [30, 5.5], [30, 40]], "shape_type": "polygon"}]
    shapes += [{"label": "door", "points": [[40, 9], [50, 30]], "shape_type": kind} for kind in ("rectangle", "circle")]
    return json.dumps({"imageHeight": 48, "imageWidth": 64, "shapes": shapes}).encode()


def as_picture(path):
    (picture,) = open_frames([[path]], [path], Reading(), "auto")
    assert reduced(picture, 1).shape[1::-1] == picture.size
    assert abs(picture.shot.latitude or 0) <= 90
    json.dumps([vars(picture.shot), picture.optics and vars(picture.optics)], allow_nan=False)
    assert not picture.optics or 0 < picture.optics.emissivity <= 1


def as_lens(path):
    lens = Lens.read(path)
    lens.check((64, 48), path)
    assert np.isfinite(lens.straight_points(np.array([[9.0, 9]]), (64, 48))).all()
    assert lens.straightened(CELSIUS).shape == CELSIUS.shape


def as_control(path):
    control = Control.read(path)
    assert np.abs([*control.pixels.ravel(), *control.places.ravel()]).max() < 1e9


def as_components(path):
    read_components(path, Thermogram.of(CELSIUS, path=path, kind="")).masks((0, 0, 64, 48), 1)


FILES = {
    "grey.jpg": (lambda _: drawn("JPEG"), as_picture),
    "photo.png": (lambda _: drawn("PNG"), as_picture),
    "frame.tif": (tagged, as_picture),
    "table.csv": (table, as_picture),
    "lens.xml": (
        lambda _: b"<calibration><width>64</width><height>48</height><f>70</f><cx>1</cx><k1>-0.2</k1></calibration>",
        as_lens,
    ),
    "lens.yml": (opencv, as_lens),
    "lens.json": (opencv, as_lens),
    "points.csv": (lambda _: b"image,column,row,x,y\na,10,20,0,0.5\na,50,20,3.2,0\nb,9,40,1,2\n", as_control),
    "parts.json": (labelme, as_components),
    "parts.png": (lambda _: cv2.imencode(".png", 1 + np.uint8(CELSIUS > 7))[1].tobytes(), as_components),
}


def assert_only_clear_errors(path, data, read, rounds):
    path.write_bytes(data)
    read(path)
    for seed in range(rounds):
        path.write_bytes(damaged(data, random.Random(seed)))
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # Pillow's too
                read(path)
        except InputError as error:
            assert path.name in str(error), seed  # noqa: PT017 - a result is as good


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file(name, tmp_path):
    make, read = FILES[name]
    assert_only_clear_errors(tmp_path / name, make(tmp_path / name), read, ROUNDS)


@pytest.mark.parametrize("name", ["flir/e40bx.jpg", "flir/10 - IR_Fussbodenheizung.jpg", "dji/M2EA_IR.JPG"])
def test_a_damaged_camera_file(name, real_data, tmp_path):
    data = (real_data / "data/thermal" / name).read_bytes()
    assert_only_clear_errors(tmp_path / "frame.jpg", data, as_picture, ROUNDS // 3)


@given(st.text("0123456789.,'’\" °-−+eE度分NSEWm(x", max_size=14) | st.sampled_from(["1e999", "nan", "9" * 400]))
def test_typed_numbers_are_finite_or_refused(text):
    assert axis_of(text) in (None, "x")
    with suppress(ValueError):
        assert math.isfinite(coordinate(text))
    with suppress(InputError):
        assert 0 <= bearing(text) < 360
    with suppress(InputError):
        assert np.isfinite(numbers(text, "--size", "WIDTH,HEIGHT")).tolist() == [True, True]
