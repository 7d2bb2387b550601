"""Every kind of raster gives the same roofs, or a message that names the cause."""

import sys
import warnings
from functools import partial

import numpy as np
import pyogrio
import pytest
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import CRS, Geod, Transformer
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp, Resampling
from scenes import (
    EAST,
    GREEN,
    NORTH,
    RED,
    ROOFS,
    UTM,
    assert_roofs,
    command,
    on_map,
    paint,
    paint_grid,
    place,
    read,
    write_raster,
)

import geofacade
from geofacade import GeofacadeWarning, InputError
from geofacade.geo.raster import open_raster

RGB = paint(ROOFS)
OPAQUE = np.full_like(RGB[:1], 255)


@pytest.fixture
def survey(stand_in, out):
    return lambda path, **options: geofacade.survey(path, out, building_model=stand_in, **options)


@pytest.fixture(params=["survey", "detect"])
def find(request, survey, stand_in, out):
    """Each command that takes a raster."""
    return (
        survey if request.param == "survey" else lambda path, **how: geofacade.detect(path, out, model=stand_in, **how)
    )


def with_nan(bands):
    bands[:, :20, 900:] = np.nan
    return bands


KINDS = {
    "RGB, striped": (RGB, {}),
    "one strip": (RGB, {"blockysize": 750, "compress": "lzw"}),
    "band by band": (RGB, {"interleave": "band", "tiled": True}),
    "BigTIFF": (RGB, {"bigtiff": "yes", "tiled": True, "compress": "deflate"}),
    "JPEG in YCbCr": (RGB, {"compress": "jpeg", "photometric": "ycbcr", "tiled": True}),
    "cloud-optimised": (RGB, {"driver": "COG"}),
    "JPEG 2000": (RGB, {"driver": "JP2OpenJPEG"}),
    "PNG with .aux.xml": (RGB, {"driver": "PNG"}),
    "RGBA": (np.concatenate([RGB, OPAQUE]), {"photometric": "RGB", "alpha": "YES"}),
    "12 bits in 16": (RGB * np.uint16(16), {}),
    "16 bits with alpha": (np.concatenate([RGB, OPAQUE]) * np.uint16(257), {"photometric": "RGB", "alpha": "YES"}),
    "float with NaN": (with_nan(RGB / np.float32(255)), {}),
    "reflectance with nodata": (np.nan_to_num(with_nan(RGB / np.float32(900)), nan=-10000), {"nodata": -10000}),
    "tagged BGR": (RGB[::-1], {"colorinterp": [ColorInterp.blue, ColorInterp.green, ColorInterp.red]}),
    "five named bands": (RGB[[2, 1, 0, 1, 1]], {"descriptions": ["Blue", "Green", "Red", "Red edge", "NIR"]}),
    "five bands, RGB first": (RGB[[0, 1, 2, 1, 1]], {"photometric": "RGB"}),
    "palette": ((RGB[:1] == RED[0]).astype(np.uint8), {"colormap": {0: GREEN, 1: RED}}),
    "nodata 255": (RGB, {"nodata": 255}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_bands_and_layouts(tmp_path, find, kind):
    bands, options = KINDS[kind]
    assert_roofs(find(write_raster(tmp_path / "a.tif", bands, **options)))


def test_five_bands_without_names_are_taken_in_order_with_a_warning(tmp_path, find):
    with pytest.warns(GeofacadeWarning, match="first three"):
        assert_roofs(find(write_raster(tmp_path / "a.tif", RGB[[0, 1, 2, 1, 1]] * np.uint16(16))))


def test_a_vrt(tmp_path, find, ortho):
    rasterio.shutil.copy(ortho, tmp_path / "a.vrt", driver="VRT")
    assert_roofs(find(tmp_path / "a.vrt"))


def test_a_folder_of_unlike_sheets_with_other_files_in_it(tmp_path, survey, stand_in, out):
    folder = tmp_path / "宏村 été"
    folder.mkdir()
    fine = paint(ROOFS, 0.07, (200.2, 150.5))
    write_raster(folder / "nw.tif", fine[:, :1000, :1400], place(0.07))
    write_raster(
        folder / "ne.TIF",
        np.concatenate([RGB, OPAQUE])[:, :350, 490:],
        Affine(0.2, 0, EAST + 98, 0, -0.2, NORTH),
        photometric="RGB",
        alpha="YES",
    )
    write_raster(folder / "s.jp2", RGB[:, 350:], Affine(0.2, 0, EAST, 0, -0.2, NORTH - 70), driver="JP2OpenJPEG")
    write_raster(folder / "dsm.tif", RGB[:1].astype(np.float32))
    write_raster(folder / "preview.png", RGB, False, None, "PNG")
    (folder / "._nw.tif").write_bytes(b"macOS")
    with pytest.warns(GeofacadeWarning, match="preview.png, dsm.tif"):
        found = survey(folder)
    with pytest.warns(GeofacadeWarning, match="preview.png, dsm.tif"):
        assert_roofs(geofacade.detect(folder, tmp_path / "found.gpkg", model=stand_in))
    assert_roofs(found)
    assert set(found["village"]) == {"宏村 été"}
    assert set(found["seen_fraction"]) == {1}
    assert read(out, "coverage")[0]["area_m2"] == pytest.approx(200 * 150, rel=0.002)


@pytest.mark.parametrize("pixel_m", [0.02, 0.063, 0.1, 0.3])
def test_any_resolution(tmp_path, find, pixel_m):
    roofs = [ROOFS[0], ROOFS[4]]
    assert_roofs(find(write_raster(tmp_path / "a.tif", paint(roofs, pixel_m, (66, 84)), place(pixel_m))), roofs, 0.92)


@settings(max_examples=12)
@given(turn=st.floats(-180, 180), across=st.floats(0.08, 0.25), down=st.floats(0.08, 0.25), south_up=st.booleans())
def test_any_transform(tmp_path_factory, stand_in, turn, across, down, south_up):
    folder, shape = tmp_path_factory.mktemp("turned"), (round(260 / down), round(260 / across))
    transform = (
        Affine.translation(EAST + 100, NORTH - 75)
        * Affine.rotation(turn)
        * Affine.scale(across, down if south_up else -down)
        * Affine.translation(-shape[1] / 2, -shape[0] / 2)
    )
    path = write_raster(folder / "a.tif", paint_grid([on_map(roof) for roof in ROOFS], transform, shape), transform)
    assert_roofs(geofacade.survey(path, folder / "a.gpkg", building_model=stand_in), least_iou=0.92)
    assert_roofs(geofacade.detect(path, folder / "b.gpkg", model=stand_in), least_iou=0.92)


@pytest.mark.parametrize(("pad", "workers"), [(37, 1), (37, 5), (301, 2)])
def test_another_grid_and_number_of_workers(tmp_path, find, pad, workers):
    bands = np.pad(RGB, ((0, 0), (pad, pad), (pad, pad)), mode="edge")
    shifted = Affine(0.2, 0, EAST - 0.2 * pad, 0, -0.2, NORTH + 0.2 * pad)
    assert_roofs(find(write_raster(tmp_path / "a.tif", bands, shifted), workers=workers))


def test_a_raster_smaller_than_the_model(tmp_path, find):
    roofs = [ROOFS[0], shapely.box(120, 50, 140, 70)]
    assert_roofs(find(write_raster(tmp_path / "a.tif", paint(roofs, size_m=(148, 74)))), roofs, 0.98)


SYSTEMS = {
    "UTM": (UTM, 9, 60),
    "degrees": ("EPSG:4326", 9, 60),
    "Web Mercator": ("EPSG:3857", 9, 60),
    "feet": ("EPSG:26734", -150, 60),
    "compound": ("EPSG:25832+5941", 9, 60),
    "Gauss-Krüger, northing first": ("EPSG:4548", 118.3, 24.7),
    "Gauss-Krüger with its zone": ("EPSG:4527", 118.3, 24.7),
    "a local grid": ("+proj=tmerc +lon_0=118.5 +x_0=50000 +y_0=-2700000 +ellps=GRS80 +units=m", 118.3, 24.7),
}


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_ten_metre_square_is_100_m2_in_any_crs(tmp_path, survey, stand_in, out, name):
    crs, lon, lat = CRS(SYSTEMS[name][0]), *SYSTEMS[name][1:]
    flat = crs.to_2d()
    to_map, geod = Transformer.from_crs(flat.geodetic_crs, flat, always_xy=True).transform, Geod(ellps="GRS80")
    corner, east, south = (
        np.array(to_map(*geod.fwd(lon, lat, way, m)[:2])) for way, m in ((0, 0), (90, 0.1), (180, 0.1))
    )
    (a, d), (b, e) = east - corner, south - corner
    path = write_raster(
        tmp_path / "a.tif", paint(ROOFS[:1], 0.1, (40, 40)), Affine(a, b, corner[0], d, e, corner[1]), crs.to_wkt()
    )
    for _ in range(2):  # the second run must know the CRS again
        found = survey(path)
    assert found["area_m2"].tolist() == pytest.approx([100], abs=0.5)
    assert geofacade.detect(path, out, model=stand_in)["area_m2"].tolist() == pytest.approx([100], abs=0.5)
    assert open_raster(path).grid.resolution_m == pytest.approx(0.1, rel=0.001)
    assert geofacade.refresh(out)["area_m2"].tolist() == found["area_m2"].tolist()
    saved = CRS(pyogrio.read_info(out, layer="buildings")["crs"]).to_2d()
    to_degrees = Transformer.from_crs(saved, flat.geodetic_crs, always_xy=True).transform
    assert geod.inv(lon, lat, *to_degrees(*read(out)[0]["geometry"].centroid.coords[0]))[2] == pytest.approx(
        21.21, abs=0.1
    )


def test_a_site_grid_in_feet(tmp_path, find, out):
    crs = 'LOCAL_CS["Site",UNIT["foot",0.3048],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'
    path = write_raster(tmp_path / "a.tif", paint(ROOFS[:1]), Affine(0.2 / 0.3048, 0, 900, 0, -0.2 / 0.3048, 900), crs)
    find(path)
    assert find(path)["area_m2"].tolist() == pytest.approx([100], abs=0.5)


def with_world_file(folder, prj=True):
    path = write_raster(folder / "a.jpg", RGB, False, None, "JPEG", quality=95)
    path.with_suffix(".jgw").write_text(f"0.2\r\n0\r\n0\r\n-0.2\r\n{EAST + 0.1}\r\n{NORTH - 0.1}\r\n")
    if prj:
        path.with_suffix(".prj").write_text(CRS(UTM).to_wkt("WKT1_ESRI"), encoding="utf-8-sig")
    return path


def test_a_world_file_with_a_prj(tmp_path, find):
    assert_roofs(find(with_world_file(tmp_path)))


@pytest.mark.parametrize("bend", [0, 4])
def test_control_points_only(tmp_path, find, bend):
    def bent(xy):
        return xy + np.column_stack([0 * xy[:, 0], bend * (xy[:, 0] / 100 - 1) ** 2])

    spots = np.mgrid[0:201:50, 0:151:50].reshape(2, -1).T
    points = [
        GroundControlPoint(y * 5, x * 5, EAST + u, NORTH - v) for (x, y), (u, v) in zip(spots, bent(spots), strict=True)
    ]
    found = find(write_raster(tmp_path / "a.tif", RGB, False, gcps=points))
    assert_roofs(found, [shapely.transform(shapely.segmentize(roof, 5), bent) for roof in ROOFS], 0.9)


@pytest.mark.parametrize("value", [0, 255])
def test_nothing_is_found_on_a_collar_and_a_cut_roof_says_so(tmp_path, survey, out, value):
    bands = RGB.copy()
    bands[:, :, 900:] = value
    found = survey(write_raster(tmp_path / "a.tif", bands))
    assert_roofs(found, [roof & shapely.box(0, 0, 180, 150) for roof in ROOFS])
    assert found["seen_fraction"].isna().sum() == 1
    assert read(out, "coverage")[0]["area_m2"] == pytest.approx(180 * 150, rel=0.002)


@pytest.mark.parametrize("options", [{}, {"nodata": 255}])
def test_a_pure_white_roof_is_not_a_collar(tmp_path, find, out, options):
    bands = RGB.copy()
    bands[:, 50:150, 300:450] = 255
    find(write_raster(tmp_path / "a.tif", bands, **options))
    assert read(out, "coverage")[0]["area_m2"] == pytest.approx(200 * 150, rel=0.002)


def with_overviews(path, **options):
    with rasterio.Env(**options), rasterio.open(path, "r+") as file:
        file.build_overviews([2, 4], Resampling.average)
    return path


def masked_before(path, bands, mask, **options):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=options.pop("inside")):
        return with_overviews(write_raster(path, bands, place(0.05), mask=mask, tiled=True), **options)


def masked_after(path, bands, mask):
    with rasterio.open(with_overviews(write_raster(path, bands, place(0.05))), "r+") as file:
        file.write_mask(mask)
    return path


def one_colour(path, bands, mask):
    with rasterio.open(
        write_raster(path, np.where(mask, bands, [[[250]], [[0]], [[1]]]).astype("uint8"), place(0.05)), "r+"
    ) as file:
        file.update_tags(NODATA_VALUES="250 0 1")
    return with_overviews(path)


MASKS = {
    "both inside": partial(masked_before, inside=True),
    "overviews outside": partial(masked_before, inside=True, TIFF_USE_OVR=True),
    "mask outside": partial(masked_before, inside=False),
    "mask added later": masked_after,
    "one colour": one_colour,
}


@pytest.mark.parametrize("kind", MASKS)
def test_nothing_is_found_under_a_mask_however_the_overviews_were_made(tmp_path, find, out, kind):
    bands = paint([ROOFS[0], shapely.box(40, 10, 50, 20)], 0.05, (60, 30))
    mask = np.broadcast_to(np.arange(1200) < 600, bands.shape[1:]).copy()
    assert_roofs(find(MASKS[kind](tmp_path / "a.tif", bands, mask)), ROOFS[:1])
    assert read(out, "coverage")[0]["area_m2"] == pytest.approx(30 * 30, rel=0.01)


def test_a_raster_with_no_imagery_says_so(tmp_path, find):
    with pytest.warns(GeofacadeWarning, match="shows no ground"):
        assert find(write_raster(tmp_path / "a.tif", 0 * RGB)).empty


def cut_short(folder, **options):
    noisy = RGB + np.random.default_rng(0).integers(0, 9, RGB.shape, np.uint8)
    path = write_raster(folder / "a.tif", noisy, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    return path


def holding(folder, content):
    (folder / "a.tif").write_bytes(content)
    return folder / "a.tif"


def vrt_without_its_source(folder):
    rasterio.shutil.copy(write_raster(folder / "a.tif", RGB), folder / "a.vrt", driver="VRT")
    (folder / "a.tif").unlink()
    return folder / "a.vrt"


def mixed_sheets(folder):
    write_raster(folder / "a.tif", RGB)
    write_raster(folder / "b.tif", RGB, crs="EPSG:32633")
    return folder


def enormous(folder, side=3_000_000):
    band = '<VRTRasterBand dataType="Byte" band="1"/>'
    size = f'rasterXSize="{side}" rasterYSize="{side}"'
    return holding(
        folder,
        f"<VRTDataset {size}><SRS>{UTM}</SRS><GeoTransform>0,.1,0,0,0,-.1</GeoTransform>{band}</VRTDataset>".encode(),
    )


def one_vast_block(folder):
    layout = {"dtype": "uint16", "blockysize": 20_000, "compress": "deflate", "sparse_ok": True}
    rasterio.open(folder / "a.tif", "w", "GTiff", 20_000, 20_000, 3, UTM, place(), **layout).close()
    return folder / "a.tif"


BROKEN = {
    "missing": (lambda folder: folder / "a.tif", "does not exist"),
    "empty": (lambda folder: holding(folder, b""), "0 bytes"),
    "text": (lambda folder: holding(folder, b"<html>404</html>"), "cannot be read as a raster"),
    "an empty folder": (lambda folder: folder, "no georeferenced rasters"),
    "cut short, raw": (cut_short, "cut short"),
    "cut short, tiled": (lambda folder: cut_short(folder, tiled=True, compress="deflate"), "cut short"),
    "cut short, JPEG tiles": (lambda folder: cut_short(folder, driver="COG", compress="jpeg"), "cut short"),
    "cut short, JPEG": (lambda folder: cut_short(folder, driver="JPEG"), "cut short"),
    "cut short, PNG": (lambda folder: cut_short(folder, driver="PNG"), "cut short"),
    "cut short, JPEG 2000": (lambda folder: cut_short(folder, driver="JP2OpenJPEG"), "cut short"),
    "a VRT without its source": (vrt_without_its_source, "a.tif"),
    "not placed": (lambda folder: write_raster(folder / "a.tif", RGB, False, None), "world file"),
    "no CRS": (lambda folder: with_world_file(folder, prj=False), r"a\.prj"),
    "metres called degrees": (
        lambda folder: write_raster(folder / "a.tif", RGB, crs="EPSG:4326"),
        "outside its coordinate",
    ),
    "sheets in two systems": (mixed_sheets, "different coordinate systems"),
    "heights": (lambda folder: write_raster(folder / "a.tif", RGB[:1].astype("float32")), "elevation model"),
    "a satellite picture": (lambda folder: write_raster(folder / "a.tif", RGB, place(10)), "sharper imagery"),
    "a speck": (lambda folder: write_raster(folder / "a.tif", RGB, place(1e-6)), "is only 1 × 1"),
    "past the limit": (enormous, "limit is 2,000,000"),
    "one vast block": (one_vast_block, "limit is 1 GB"),
}


@pytest.mark.parametrize("kind", BROKEN)
def test_bad_rasters_are_refused_with_the_cause(tmp_path, survey, stand_in, out, kind):
    make, cause = BROKEN[kind]
    path, detect = make(tmp_path), partial(geofacade.detect, output=out, model=stand_in)
    for run in [survey] if kind in ("heights", "a satellite picture") else [survey, detect]:  # `detect` takes any
        with pytest.raises(InputError, match=cause) as error:
            run(path)
        assert path.name in str(error.value)
        assert not out.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux, which can cap a process's memory")
@pytest.mark.parametrize("command_name", ["survey", "detect"])
def test_rasters_past_a_limit_are_refused_within_a_gigabyte(tmp_path, stand_in, out, command_name):
    import resource

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))

    model = ["--model" if command_name == "detect" else "--building-model", stand_in, "--workers", 1]
    for make, options in ((enormous, []), (one_vast_block, []), (partial(enormous, side=10**6), ["--resolution", 0.1])):
        done = command(command_name, make(tmp_path), "-o", out, *model, *options, preexec_fn=cap)
        assert (done.returncode, "the limit is" in done.stderr, out.exists()) == (2, True, False)


def test_findings_past_the_limit_are_refused(ortho, find, out, monkeypatch):
    monkeypatch.setattr("geofacade.inference.loop.MAX_FINDINGS", 3)
    with pytest.raises(InputError, match="more than 3 objects"):
        find(ortho)
    assert not out.exists()


@pytest.mark.parametrize("name", ["OAM-386690-220241-19", "cog_rgb", "cog_rgb_mask", "pix4d_alpha_nodata"])
@pytest.mark.filterwarnings("ignore:Roof styles need colour")
def test_files_from_other_software(real_data, out, name):
    path = real_data / "data/ortho-formats" / f"{name}.tif"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        with rasterio.open(path) as file:
            valid, bounds = file.dataset_mask() > 0, shapely.box(*file.bounds)
    geofacade.survey(path, out)
    (coverage,) = read(out, "coverage")
    assert coverage["geometry"].area / bounds.area == pytest.approx(valid.mean(), abs=0.02)
