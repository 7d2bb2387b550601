"""A VRT gives the pixels that GDAL gives, whether or not it is read as its files."""

import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import EAST, NORTH, UTM, write_raster

from geofacade.geo.raster import open_raster
from geofacade.geo.reader import read_tiles

SIDE, EXTENT = 40, 100


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("sheets"), np.random.default_rng(0)
    for name in ("a", "宏 b"):
        write_raster(folder / f"{name}.tif", rng.integers(1, 255, (3, SIDE, SIDE), np.uint8))
    write_raster(folder / "unplaced.tif", rng.integers(1, 255, (3, SIDE, SIDE), np.uint8), False, None)
    return folder


def source(name, x, y, *, taken=(0, 0, SIDE, SIDE), more=""):
    box = 'xOff="{}" yOff="{}" xSize="{}" ySize="{}"'.format
    return (
        f'<ComplexSource><SourceFilename relativeToVRT="1">{name}.tif</SourceFilename><SourceBand>BAND</SourceBand>'
        f"<SrcRect {box(*taken)}/><DstRect {box(x, y, *taken[2:])}/>{more}</ComplexSource>"
    )


def as_gdal_reads_it(folder, sources, order=(1, 2, 3)):
    """Return the number of sheets."""
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}"><ColorInterp>{colour}</ColorInterp>'
        f"{''.join(sources).replace('BAND', str(taken))}</VRTRasterBand>"
        for band, colour, taken in zip((1, 2, 3), ("Red", "Green", "Blue"), order, strict=True)
    )
    place = f"<SRS>{UTM}</SRS><GeoTransform>{EAST},.2,0,{NORTH},0,-.2</GeoTransform>"
    path = folder / "mosaic.vrt"
    path.write_text(f'<VRTDataset rasterXSize="{EXTENT}" rasterYSize="{EXTENT}">{place}{bands}</VRTDataset>', "utf-8")
    raster = open_raster(path)
    (tile,) = read_tiles(raster, raster.grid, np.array([[0, 0, EXTENT, EXTENT]]))
    with rasterio.open(path) as file:
        expected = file.read().transpose(1, 2, 0)
    assert np.array_equal(tile.rgb if tile.valid is None else tile.rgb * (tile.valid[..., None] > 0), expected)
    assert str(path) in raster.sheets[0].files  # by which a batch notices a change
    return len(raster.sheets)


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.sampled_from(["a", "宏 b"]), st.integers(-20, 90), st.integers(-20, 90)), min_size=1, max_size=5
    )
)
def test_a_plain_mosaic_is_read_as_its_files(folder, places):
    assert as_gdal_reads_it(folder, [source(*each) for each in places]) == len(places)


def test_a_file_may_be_cut_by_the_edge_of_the_mosaic(folder):
    assert as_gdal_reads_it(folder, [source("a", 0, 0, taken=(10, 5, 30, 35)), source("a", 50, 50)]) == 2


@pytest.mark.parametrize(
    ("other", "order"),
    [
        (source("a", 50, 50, taken=(10, 5, 20, 20)), (1, 2, 3)),
        (source("a", 50, 50, more="<ScaleRatio>0.5</ScaleRatio>"), (1, 2, 3)),
        (source("unplaced", 50, 50), (1, 2, 3)),
        (source("a", 50, 50), (3, 2, 1)),
    ],
    ids=["a part of a file", "other values", "a file with no place", "other bands"],
)
def test_a_vrt_that_does_more_is_left_to_gdal(folder, other, order):
    assert as_gdal_reads_it(folder, [source("a", 0, 0), other], order) == 1
