"""Simulated flights over drawn houses, and the poses that real drones wrote."""

import math

import numpy as np
import pytest
import shapely
from damage_scenes import write_scene
from editing import at
from frames import FOCAL_PX, SIZE, SPOT, Camera, drawn_wall, write_frames
from pyproj import Geod, Transformer
from scenes import EAST, NORTH, UTM, read

import geofacade
from geofacade import GeofacadeWarning
from geofacade.facades.files.opening import open_thermogram
from geofacade.facades.files.radiometry import Reading
from geofacade.facades.flights import Village
from geofacade.geo.measure import WGS84

HOUSE, BEHIND = shapely.box(20, 20, 32, 32), shapely.box(18, 5, 34, 12)
TO_DEGREES = Transformer.from_crs(UTM, 4326, always_xy=True).transform


def recorded(corner, heading_deg, error_m=0.0):
    """Return what a drone notes of a camera before the wall that has its left end at a corner of the scene."""
    turn, rng = math.radians(heading_deg), np.random.default_rng(0)
    forward, right = np.array([math.sin(turn), math.cos(turn)]), np.array([math.cos(turn), -math.sin(turn)])

    def tags(camera):
        place = (
            (EAST + corner[0], NORTH - corner[1]) + camera.x * right - camera.out * forward + rng.normal(0, error_m, 2)
        )
        pose = {
            "heading_deg": (heading_deg + camera.yaw_deg) % 360,
            "pitch_deg": camera.pitch_deg,
            "height_m": camera.y,
        }
        lens = {"geofacade": "temperatures", "focal_mm": FOCAL_PX * 43.27 / math.hypot(*SIZE)}
        return dict(zip(("longitude", "latitude"), TO_DEGREES(*place), strict=True)) | pose | lens

    return tags


def test_frames_go_to_the_walls_that_they_face(tmp_path, stand_ins, out):
    geofacade.survey(write_scene(tmp_path / "village.tif", [HOUSE, BEHIND], size_m=(60, 50)), out, **stand_ins)
    folder, row = tmp_path / "flight", [Camera(x, 4, 7, 8 - 2 * x, -8, x / 5) for x in np.linspace(2, 10, 6)]
    write_frames(folder, row, prefix="south", tags=recorded((20, 32), 0, error_m=0.2))
    write_frames(folder, [Camera(5, 3, 8, 10)], drawn_wall(1), prefix="east", tags=recorded((32, 32), 270))
    write_frames(folder, [Camera(6, 12, 3, 0, -45)], drawn_wall(2, spot_k=0), prefix="roof", tags=recorded((20, 32), 0))
    write_frames(folder, [Camera(6)], drawn_wall(3, spot_k=0), prefix="away", tags=recorded((32, 45), 180))
    for _ in range(2):
        with pytest.warns(GeofacadeWarning) as said:
            found = geofacade.facade(folder, out, conditions="heating")
    assert "stay unplaced: away00.tif, roof00.tif" in " ".join(str(each.message) for each in said)
    walls = {row["facade_id"]: row for row in read(out, "facades")}
    faces = {row["source"][:4]: walls[row["facade_id"]]["azimuth_deg"] for row in read(out, "views")}
    assert faces == {"sout": pytest.approx(180, abs=1), "east": pytest.approx(90, abs=1), "roof": None, "away": None}
    assert (len(walls), len(read(out, "views"))) == (4, 10)
    spots = found[found["delta_k"] > 1.5].sort_values("source")
    assert set(spots["building_id"]) == {at(out, HOUSE)["building_id"]}
    places = shapely.get_coordinates(spots.geometry, include_z=True) - (EAST, NORTH, 0)
    assert places == pytest.approx(np.array([[32, -32 + 5.9, 2.9], [25.9, -32, 2.9]]), abs=0.35)
    assert list(spots["area_m2"]) == pytest.approx([SPOT.area] * 2, rel=0.15)


def test_a_wall_that_a_person_chose_is_not_overruled(tmp_path, stand_ins, out):
    geofacade.survey(write_scene(tmp_path / "village.tif", [HOUSE, BEHIND], size_m=(60, 50)), out, **stand_ins)
    frames = write_frames(tmp_path / "flight", [Camera(6)], tags=recorded((20, 32), 0))
    geofacade.facade(frames, out, building=at(out, BEHIND)["building_id"], side="S")
    assert set(geofacade.facade(frames, out)["building_id"]) == {at(out, BEHIND)["building_id"]}


def test_the_poses_of_real_drones(real_data):
    pictures = {path.stem: open_thermogram(path, Reading()) for path in (real_data / "data/thermal/dji").iterdir()}
    poses = {name: (each.shot.heading_deg, each.shot.pitch_deg, each.shot.height_m) for name, each in pictures.items()}
    assert poses == {"M2EA_IR": (338.7, -42.5, 25.63), "M30T_IR": (170.4, -4.7, 29.046), "M3T_IR": (9.9, -31.8, 10.351)}

    # This drone's laser measured the point that it looked at. A block is drawn with its north wall through that point.
    picture, (lon, lat, up) = pictures["M30T_IR"], (4.3627441, 50.8499506, 25.368)
    block = np.array([shapely.MultiPolygon([shapely.box(lon - 0.0003, lat - 0.0002, lon + 0.0003, lat)])])
    assert Village(["block"], block, WGS84, 7).sighting(picture) is None  # it looks over a low house
    sighting = Village(["block"], block, WGS84, 35).sighting(picture)
    x, y, depth = sighting.plane.homography @ (320, 256, 1)
    assert (x / depth, y / depth) == pytest.approx(
        (Geod(ellps="WGS84").inv(lon, lat, lon + 0.0003, lat)[2], up), abs=0.3
    )
