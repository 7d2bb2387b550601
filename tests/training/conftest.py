import pytest
import shapely
from PIL import Image
from walls import CRACK, DAMP, PATCH, photograph, wall, with_window, write_labelme, write_tiff

WINDOW = shapely.box(260, 40, 360, 180)


@pytest.fixture(scope="module")
def thermograms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("thermograms")
    for seed in range(10):
        write_tiff(folder / f"{seed}.tif", with_window(wall([(PATCH, 2), (DAMP, -2)], seed=seed), WINDOW))
        write_labelme(folder / f"{seed}.json", [("Window", WINDOW), ("hollow", PATCH), ("water seepage", DAMP)])
    return folder


@pytest.fixture(scope="module")
def photographs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photographs")
    for seed in range(10):
        rgb = photograph(seed=seed)
        rgb[250:390, 20:110] = 30, 40, 60
        Image.fromarray(rgb).save(folder / f"{seed}.jpg")
        write_labelme(folder / f"{seed}.json", [("window", shapely.box(20, 250, 110, 390)), ("crack", CRACK.buffer(3))])
    return folder
