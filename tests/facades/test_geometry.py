"""What holds for any wall, picture and lens."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import CRS
from shapely import affinity

from geofacade.facades.files.thermogram import WallPicture
from geofacade.facades.methods.pixels import warped
from geofacade.facades.mosaic import solving
from geofacade.facades.mosaic.frames import mapped
from geofacade.facades.mosaic.lens import Lens
from geofacade.facades.plane import Scaling
from geofacade.facades.wall import building_behind, side_of
from geofacade.geo.measure import length_m, reprojected

PICTURE = WallPicture(path=Path("a.jpg"), kind="", size=(640, 512))
RECTANGLE = np.array([[150.0, 400], [500, 400], [500, 100], [150, 100]])  # from the lower left, anticlockwise
UTM = CRS("EPSG:32650")

shifts = st.lists(st.floats(-60, 60), min_size=8, max_size=8).map(lambda values: np.reshape(values, (4, 2)))
metres = st.floats(3, 40)


@given(shifts, st.permutations(range(4)), metres, metres, st.floats(-20, 20), st.booleans())
def test_four_corners_in_any_order_become_their_rectangle(shift, order, width, height, left, inside):
    corners, size, origin = RECTANGLE + shift, np.array([width, height]), np.array([left, 1.5])
    plane = Scaling(corners=corners[order].ravel(), size_m=size, origin_m=origin, mirrored=inside).plane_of(PICTURE)
    shares = np.array([[1, 0], [0, 0], [0, 1], [1, 1]] if inside else [[0, 0], [1, 0], [1, 1], [0, 1]])
    assert mapped(plane.homography, corners) == pytest.approx(origin + shares * size, abs=1e-3)
    assert plane.shown.contains(shapely.Polygon(corners))
    assert plane.outline.is_valid
    assert 1 < plane.outline.area / size.prod() < 50


@given(st.floats(1e-4, 0.5), st.booleans())
def test_a_known_pixel_keeps_areas_and_starts_at_the_foot(pixel_m, inside):
    plane = Scaling(pixel_m=pixel_m, mirrored=inside).plane_of(PICTURE)
    assert (plane.pixel_m, *plane.outline.bounds) == pytest.approx((pixel_m, 0, 0, 640 * pixel_m, 512 * pixel_m))
    assert mapped(plane.homography, np.array([640.0 * inside, 512])) == pytest.approx((0, 0), abs=1e-9)


@settings(max_examples=40)
@given(metres, metres, st.floats(0, 360), st.floats(-35, 35), st.booleans(), st.sampled_from([32650, 4326, 3857, 4548]))
def test_the_side_of_any_house_faces_that_way_with_the_house_behind_it(width, depth, facing, off, clockwise, code):
    house = affinity.rotate(shapely.box(-width / 2, -depth, width / 2, 0, ccw=not clockwise), -facing, origin=(0, 0))
    (outline,) = reprojected(np.array([affinity.translate(house, 500_000, 3_320_000)]), UTM, crs := CRS(code))
    foot = side_of(outline, (facing + off) % 360, crs, "it")
    left, right = shapely.get_coordinates(reprojected(np.array([foot]), crs, UTM)) - (500_000, 3_320_000)
    leftward = np.array([np.cos(np.radians(facing)), -np.sin(np.radians(facing))])
    assert (*left, *right) == pytest.approx((*leftward * width / 2, *-leftward * width / 2), abs=0.01)
    assert (length_m(foot, crs), building_behind(foot, np.array([outline]), crs)) == (pytest.approx(width, 1e-3), 0)


@settings(max_examples=30)
@given(shifts)
def test_pixels_and_points_move_alike_under_a_homography(shift):
    homography, point = cv2.findHomography(RECTANGLE, RECTANGLE + shift)[0], np.array([300.25, 240.75])
    assert centre_of(warped(spot(point), homography, (512, 640))) == pytest.approx(mapped(homography, point), abs=0.1)
    assert mapped(np.linalg.inv(homography), mapped(homography, RECTANGLE)) == pytest.approx(RECTANGLE)


@settings(max_examples=30)
@given(st.floats(-0.25, 0.15), st.floats(-0.005, 0.005), st.floats(100, 540), st.floats(80, 430), st.floats(0.5, 4))
def test_pixels_and_points_are_straightened_alike_at_any_size(radial, tangential, x, y, zoom):
    size, distortion = (round(640 * zoom), round(512 * zoom)), np.array([radial, 0.05, tangential, -tangential, 0])
    lens, point = Lens(Path(), size, (760 * zoom, 765 * zoom), (326 * zoom, 250 * zoom), distortion), np.array([x, y])
    straight = lens.straight_points(point[None], (640, 512))[0]
    assert centre_of(np.nan_to_num(lens.straightened(spot(point)))) == pytest.approx(straight, abs=0.1)


@settings(max_examples=10)
@given(st.integers(0, 999), st.sampled_from([30, 900]))
def test_small_and_large_normal_equations_are_solved(seed, count):
    rng = np.random.default_rng(seed)
    roots, unknowns = (
        rng.normal(size=(count, 3, 3)),
        (np.arange(count)[:, None] + rng.integers(0, 5, (count, 3))) % count,
    )
    blocks, truth = roots @ roots.transpose(0, 2, 1), rng.normal(size=count)
    pulls = np.bincount(unknowns.ravel(), np.einsum("nij,nj->ni", blocks, truth[unknowns]).ravel(), count) + truth
    assert solving.solved(blocks, unknowns, np.ones(count), pulls) == pytest.approx(truth)


def test_least_misfits_keep_to_their_bounds():
    found = solving.least(lambda v: np.array([v[0] - 3, 10 * (v[1] - v[0] ** 2)]), np.zeros(2), np.array([1.0, 5]))
    assert found == pytest.approx((1, 1), abs=1e-3)


def spot(point):
    rows, columns = np.ogrid[0.5:512, 0.5:640]
    return np.exp(-((columns - point[0]) ** 2 + (rows - point[1]) ** 2) / 8).astype(np.float32)


def centre_of(pixels):
    moments = cv2.moments(pixels)
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
