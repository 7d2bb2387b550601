import shutil

import pytest
import shapely
from counties import HOUSES, TEXT, write_village
from editing import edit, sql
from scenes import EAST, NORTH, write_polygons
from walls import wall, write_tiff

import geofacade


@pytest.fixture(scope="session")
def _reviewed(tmp_path_factory, stand_ins):
    """The first house has unreviewed damage, the second is graded, and the third has a wall with anomalies."""
    folder = tmp_path_factory.mktemp("published")
    ortho, path = write_village(folder / "private-folder/flight.tif", hole_m=4), folder / "village.gpkg"
    register = write_polygons(folder / "listed.gpkg", [HOUSES[1].centroid, shapely.Point(50, 30)], id=["=1+1", "007"])
    geofacade.survey(ortho, path, village=TEXT, date="2026-04-30", register=register, **stand_ins)
    thermogram, foot = write_tiff(folder / "mrs-wang.tif", wall()), (EAST + 10, NORTH - 34, EAST + 30, NORTH - 34)
    geofacade.facade(thermogram, path, wall=foot, pixel_size=0.01, conditions="heating", indoor=20, outdoor=3)
    sql(path, 'ALTER TABLE buildings ADD COLUMN "保护级别" TEXT')
    own = {"note": f"SECRET {TEXT}", "assessor": "SECRET é", "action": "SECRET", "保护级别": "SECRET 省级"}
    edit(path, HOUSES[1], assessed_condition="CC1", **own)
    sql(path, "UPDATE roof_damage SET note = 'SECRET'")
    sql(path, "UPDATE facade_anomalies SET note = 'SECRET'")
    return path


@pytest.fixture
def village(_reviewed, tmp_path):
    """A copy, whose last edits have not been through `refresh`."""
    return shutil.copy(_reviewed, tmp_path / "village.gpkg")


@pytest.fixture
def visit(browser):
    """Open a page, and fail if it has an error, misses a file, or reaches for any other place."""
    faults, contexts = [], []

    def visit(path, size=(1280, 800), **options):
        address = path if isinstance(path, str) else path.as_uri()
        home = address.rpartition("/")[0]
        contexts.append(browser.new_context(viewport={"width": size[0], "height": size[1]}, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith((home, "data:")) or faults.append(request.url))
        page.on("requestfailed", lambda request: "ABORTED" in request.failure or faults.append(request.url))
        page.on("response", lambda response: response.status < 400 or faults.append(response.url))
        page.goto(address)
        return page

    yield visit
    for context in contexts:
        assert context.pages[0].evaluate("window.hacked") is None
        context.close()
    assert faults == []
