"""One village in many coordinate systems, through every command that reads a survey."""

import csv
import json
import re

import numpy as np
import pyogrio
import pytest
import shapely
from counties import HOUSES
from editing import sql
from pyproj import CRS, Transformer
from scenes import read

import geofacade
from geofacade.geo.measure import WGS84, reprojected, same_crs
from geofacade.jobs.saving import recorded
from geofacade.store.rerun import Batch, save
from geofacade.store.runs import Run
from geofacade.store.schema import BUILDINGS, COVERAGE, ROOF_DAMAGE, SURVEY_LAYERS
from geofacade.store.transaction import writing

pytestmark = pytest.mark.filterwarnings("ignore:The orthophoto")

NORTH, CHINA = (9, 60), (118.97, 24.22)
SYSTEMS = [
    ("EPSG:4326", NORTH),
    ("EPSG:3857", NORTH),
    ("+proj=utm +zone=32 +datum=WGS84 +units=ft", NORTH),
    ("EPSG:32632+5773", NORTH),
    ("EPSG:4549", CHINA),
    ("+proj=tmerc +lon_0=118.5 +x_0=50000 +ellps=GRS80", CHINA),
]


def write_survey(path, crs, place, hole_m):
    """The first house is a square of 10 m."""
    around = CRS(f"+proj=aeqd +lon_0={place[0]} +lat_0={place[1]} +datum=WGS84")

    def placed(*shapes):
        return reprojected(np.array([shapely.MultiPolygon([shape]) for shape in shapes]), around, crs)

    run = Run(command="survey", inputs=[path.with_suffix(".tif")], models={}, settings={})
    with writing(path, SURVEY_LAYERS, crs) as package, recorded(package, run):
        package.insert(COVERAGE, [{"run_id": package.token}], placed(shapely.box(0, 0, 100, 100)))
        for layer, name, shapes in (
            (BUILDINGS, "traditional", HOUSES),
            (ROOF_DAMAGE, "plant", [shapely.box(6, 6, 6 + hole_m, 6 + hole_m)]),
        ):
            save(
                package,
                Batch(layer=layer, rows=[{"class": name}] * len(shapes), outlines=placed(*shapes), ground=set()),
            )
    return Transformer.from_crs(around, WGS84, always_xy=True).transform


@pytest.mark.parametrize(("system", "place"), SYSTEMS)
def test_areas_and_places_are_true(tmp_path, system, place):
    crs, old, new = CRS(system), tmp_path / "old.gpkg", tmp_path / "new.gpkg"
    to_degrees = write_survey(new, crs, place, 6)
    write_survey(old, WGS84, place, 2)
    sql(new, "UPDATE buildings SET area_m2 = 0")
    assert geofacade.refresh(new)[["area_m2", "damage_m2"]].iloc[0].tolist() == pytest.approx([100, 36], abs=0.02)

    with geofacade.export(new, tmp_path / "a.csv").path.open(encoding="utf-8-sig") as file:
        first = next(csv.DictReader(file))
    assert (float(first["longitude"]), float(first["latitude"])) == pytest.approx(to_degrees(10, 10), abs=1e-6)
    exported = pyogrio.read_dataframe(geofacade.export(new, tmp_path / "a.shp").path)
    assert exported.geometry[0].equals(read(new)[0]["geometry"])
    back = Transformer.from_crs(exported.crs, WGS84, always_xy=True).transform
    assert back(*read(new)[0]["geometry"].centroid.coords[0]) == pytest.approx(to_degrees(10, 10), abs=1e-6)

    geofacade.map(new, tmp_path / "map.html")
    (first,) = re.findall(
        r'"buildings":\[\{"id":"[\w-]+","rings":\[(\[.*?\])', (tmp_path / "map.html").read_text("utf-8")
    )
    corners = np.reshape(json.loads(first), (-1, 2)).cumsum(axis=0) / 1e7
    assert corners.mean(axis=0)[::-1] == pytest.approx(to_degrees(10, 10), abs=1e-6)
    page = geofacade.report(new, tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("100.0 m²", "1.0 ha", f"{to_degrees(10, 10)[1]:.6f}, "))

    changes = geofacade.compare(old, new, tmp_path / "changes.gpkg")
    assert (changes["change"].tolist(), same_crs(changes.crs, crs)) == (["worse", "unchanged", "unchanged"], True)
    sql(old, "UPDATE buildings SET review = 'accepted'")
    assert geofacade.evaluate(new, old).overall.iou == pytest.approx(1, abs=0.001)
