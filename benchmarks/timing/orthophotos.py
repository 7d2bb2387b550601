"""Orthophotos for timing, made once from the real ones: large, ten times as large, in many formats, and as villages."""

import os
from xml.etree import ElementTree

import cv2
import numpy as np
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio.enums import Resampling
from rasterio.windows import Window

LARGE_PX, HUGE_PX, CUT_PX, VILLAGE_PX = 26_000, 82_000, 10_000, 1250
_ZOOM, _BLOCK_PX = 2.65, 512
_TILED = {"tiled": True, "blockxsize": _BLOCK_PX, "blockysize": _BLOCK_PX, "num_threads": "all_cpus"}
_DEFLATE = {**_TILED, "compress": "deflate", "predictor": 2, "zlevel": 1}
_PLACE = {"crs": "EPSG:32654", "transform": Affine(0.0625, 0, 400_000, 0, -0.0625, 3_600_000)}
_DEGREES = {"crs": "EPSG:4326", "transform": Affine(6.67e-7, 0, 130.8, 0, -5.64e-7, 32.8)}

FORMATS = {
    "Tiled DEFLATE": ("deflate.tif", _DEFLATE),
    "The same with overviews": ("cog.tif", {"driver": "COG", "compress": "deflate", "level": 1, "predictor": "yes"}),
    "Striped LZW": ("striped.tif", {"compress": "lzw", "predictor": 2}),
    "Band by band": ("bands.tif", {"compress": "deflate", "zlevel": 1, "interleave": "band"}),
    "TIFF in JPEG": ("ycbcr.tif", {**_TILED, "compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 90}),
    "Plain JPEG": ("plain.jpg", {"driver": "JPEG", "quality": 90}),
    "JPEG 2000": ("wavelets.jp2", {"driver": "JP2OpenJPEG", "quality": 10}),
    "16 bits": ("sixteen.tif", {**_DEFLATE, "photometric": "rgb"}),
    "Degrees": ("degrees.tif", {**_DEFLATE, **_DEGREES}),
    "Nine tenths empty": ("empty.tif", {**_DEFLATE, "photometric": "rgb", "alpha": "yes"}),
}


def write_large(source, path):
    """Enlarge a real orthophoto to pixels of 5 cm, as RGBA in tiled DEFLATE."""
    with rasterio.open(source) as file:
        picture = np.ascontiguousarray(file.read().transpose(1, 2, 0))
    # Light noise keeps the enlarged picture from compressing better than a real one.
    noise = np.random.default_rng(0).integers(0, 4, (_BLOCK_PX, LARGE_PX, 1), dtype="uint8").repeat(3, 2)
    place = "EPSG:32645", Affine(0.05, 0, 353_000, 0, -0.05, 3_058_000)
    layout = {**_DEFLATE, "bigtiff": "yes", "alpha": "yes", "photometric": "rgb"}
    with rasterio.open(path, "w", "GTiff", LARGE_PX, LARGE_PX, 4, *place, "uint8", **layout) as file:
        for top in range(0, LARGE_PX, _BLOCK_PX):
            rows = min(_BLOCK_PX, LARGE_PX - top)
            enlarge = np.array([[_ZOOM, 0, 0], [0, _ZOOM, -top]])
            band = cv2.warpAffine(picture, enlarge, (LARGE_PX, rows), borderMode=cv2.BORDER_REFLECT)
            band = cv2.cvtColor(cv2.add(band, noise[:rows]), cv2.COLOR_RGB2RGBA)
            file.write(band.transpose(2, 0, 1), window=((top, top + rows), (0, LARGE_PX)))


def write_with_overviews(large, path):
    """Give the same file a second name, with overviews beside it."""
    os.link(large, path)
    options = {"COMPRESS_OVERVIEW": "DEFLATE", "PREDICTOR_OVERVIEW": 2, "ZLEVEL_OVERVIEW": 1}
    options |= {"TIFF_USE_OVR": True, "GDAL_NUM_THREADS": "ALL_CPUS", "GDAL_TIFF_OVR_BLOCKSIZE": _BLOCK_PX}
    with rasterio.Env(**options), rasterio.open(path, "r+") as file:
        file.build_overviews([2, 4, 8], Resampling.average)


def write_huge(large, path):
    """Lay the large orthophoto side by side in a VRT, as gdalbuildvrt would lay sheets."""
    rasterio.shutil.copy(large, path, driver="VRT")
    tree = ElementTree.parse(path)
    tree.getroot().attrib |= {"rasterXSize": str(HUGE_PX), "rasterYSize": str(HUGE_PX)}
    for band in tree.findall("VRTRasterBand"):
        band.attrib = {name: value for name, value in band.attrib.items() if not name.startswith("block")}
        band.remove(first := band.find("SimpleSource"))
        for top in range(0, HUGE_PX, LARGE_PX):
            for left in range(0, HUGE_PX, LARGE_PX):
                band.append(source := ElementTree.fromstring(ElementTree.tostring(first)))
                source.find("DstRect").attrib |= {"xOff": str(left), "yOff": str(top)}
    tree.write(path)


def write_formats(town, folder):
    """Write the middle of a real orthophoto in each of `FORMATS`."""
    folder.mkdir()
    with rasterio.open(town) as file:
        pixels = file.read(window=Window((file.width - CUT_PX) // 2, (file.height - CUT_PX) // 2, CUT_PX, CUT_PX))
    shown = np.zeros((1, CUT_PX, CUT_PX), np.uint8)
    shown[:, CUT_PX // 3 : CUT_PX * 13 // 20, CUT_PX // 3 : CUT_PX * 13 // 20] = 1
    others = {
        "sixteen.tif": lambda: pixels * np.uint16(256) + np.random.default_rng(0).integers(0, 256, CUT_PX, np.uint16),
        "empty.tif": lambda: np.concatenate([pixels * shown, 255 * shown]),
    }
    for name, options in FORMATS.values():
        bands = others[name]() if name in others else pixels
        shape = {"width": CUT_PX, "height": CUT_PX, "count": len(bands), "dtype": bands.dtype}
        with rasterio.open(folder / name, "w", **{"driver": "GTiff"} | shape | _PLACE | options) as file:
            file.write(bands)


def write_villages(town, folder, count=50):
    """Cut a town into villages."""
    folder.mkdir()
    with rasterio.open(town) as source:
        across = source.width // VILLAGE_PX
        for number in range(count):
            window = Window(number % across * VILLAGE_PX, number // across * 1100, VILLAGE_PX, VILLAGE_PX)
            place = {"width": VILLAGE_PX, "height": VILLAGE_PX, "transform": source.window_transform(window)}
            with rasterio.open(folder / f"{number}.tif", "w", **source.profile | place) as village:
                village.write(source.read(window=window))
