import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from rasterio.features import rasterize
from scenes import iou
from shapely import affinity

from geofacade.geo.outlines import multipolygons, separate, trace
from geofacade.geo.squaring import squared

MASKS = arrays(
    np.uint8, st.tuples(st.integers(1, 14), st.integers(1, 14)), elements=st.integers(0, 1), fill=st.nothing()
)


@given(MASKS)
def test_an_exact_trace_covers_the_masks_pixels_and_no_others(mask):
    (outline,) = trace([(mask, 5, 7)], simplify=False)
    rows, columns = np.indices(mask.shape)
    assert outline.is_valid
    assert outline.area == mask.sum()
    assert np.array_equal(shapely.contains_xy(outline, columns + 5.5, rows + 7.5), mask)


@given(MASKS)
def test_any_mask_gives_a_valid_outline_before_and_after_squaring(mask):
    outlines = trace([(np.kron(mask, np.ones((3, 3), np.uint8)), 0, 0)])
    for outline in (outlines[0], squared(outlines)[0]):
        assert outline.is_valid
        assert outline.geom_type == "MultiPolygon"


def traced(shape):
    """As a network gives it: in pixels, and with its corners rounded."""
    return trace([(rasterize([shape.buffer(-2).buffer(4).buffer(-2)], (400, 400), dtype="uint8"), 0, 0)])


def corner_angles(outline):
    rings = [shapely.get_coordinates(ring) @ (1, 1j) for ring in shapely.get_rings(shapely.get_parts(outline))]
    return np.concatenate([np.abs(np.angle(np.diff(ring) / np.roll(np.diff(ring), 1), deg=True)) for ring in rings])


PLANS = {
    "block": (shapely.box(0, 0, 60, 35), 4),
    "shed": (shapely.box(0, 0, 16, 13), 4),
    "range": (shapely.box(0, 0, 260, 25), 4),
    "L": (shapely.box(0, 0, 90, 70) - shapely.box(35, 30, 90, 70), 6),
    "U": (shapely.box(0, 0, 90, 70) - shapely.box(25, 30, 65, 70), 8),
    "courtyard": (shapely.box(0, 0, 100, 90) - shapely.box(30, 30, 70, 60), 8),
}


@pytest.mark.parametrize("name", PLANS)
def test_square_plans_get_square_corners_and_nearly_always_no_extra_one(name):
    (plan, corners), exact = PLANS[name], []
    for turn, shift in np.random.default_rng(0).uniform(0, (180, 1), (200, 2)):
        shape = affinity.translate(affinity.rotate(plan, turn), 200 - plan.centroid.x + shift, 200 - plan.centroid.y)
        (outline,) = squared(traced(shape))
        assert corner_angles(outline) == pytest.approx(90, abs=0.01)
        assert shapely.hausdorff_distance(outline.boundary, shape.boundary) < 2.2
        exact.append(len(corner_angles(outline)) == corners)
    assert np.mean(exact) >= 0.98


@given(turn=st.floats(0, 90))
def test_tracing_alone_removes_the_pixels_stairs(turn):
    shape = affinity.rotate(shapely.box(100, 100, 220, 160), turn)
    (outline,) = traced(shape)
    assert shapely.get_num_coordinates(outline) <= 30  # of up to 500 along the pixels' edges
    assert iou(outline, shape) > 0.96


def test_a_slanting_wall_stays_slanting():
    shape = shapely.Polygon([(100, 100), (200, 100), (160, 170), (100, 170)])
    (outline,) = squared(traced(shape))
    assert sorted(corner_angles(outline)) == pytest.approx([60, 90, 90, 120], abs=2.5)


def test_a_round_house_stays_round():
    shape = shapely.Point(200, 200).buffer(18)
    assert iou(squared(traced(shape))[0], shape) > 0.9


@given(st.integers(0, 2**32))
def test_separated_outlines_never_overlap_and_the_surest_stays_whole(seed):
    rng = np.random.default_rng(seed)
    shapes = [
        affinity.rotate(shapely.box(x, y, x + 40, y + 30), rng.uniform(0, 90)) for x, y in rng.uniform(0, 150, (14, 2))
    ]
    outlines, rank = multipolygons(np.array(shapes)), rng.random(14)
    result = separate(outlines, rank, gap=0.05)
    assert shapely.is_valid(result).all()
    assert not np.triu(shapely.intersects(result[:, None], result), 1).any()
    assert result[rank.argmax()].equals(outlines[rank.argmax()])
    assert shapely.union_all(result).area > 0.97 * shapely.union_all(outlines).area
