"""Given a detector that is perfect inside each tile, every object comes back once and whole."""

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import assert_same
from shapely import affinity

from geofacade.geo.outlines import multipolygons
from geofacade.geo.tiles import plan_tiles
from geofacade.inference.findings import Findings
from geofacade.inference.stitch import stitch, without_duplicates


def findings(shapes, scores=None, labels=None):
    count = len(shapes)
    return Findings(
        multipolygons(np.array(shapes, object)), np.array(labels or [0] * count, int), np.array(scores or [0.9] * count)
    )


def seen_by_tiles(shapes, tiling, kind):
    """`masks` gives an object's share of a tile as one piece, `patches` each connected part, `boxes` its box."""
    pieces = {}
    for index, window in enumerate(shapely.box(*tiling.windows.T)):
        seen = multipolygons(shapely.intersection(np.array(shapes, object), window))
        seen = seen[shapely.area(seen) > 0]
        pieces[index] = findings(
            list({"masks": seen, "patches": shapely.get_parts(seen), "boxes": shapely.envelope(seen)}[kind])
        )
    return pieces


def stitched(shapes, kind, size=(2000, 1500), tile_px=640, overlap_px=128):
    tiling = plan_tiles(*size, tile_px=tile_px, overlap_px=overlap_px)
    return stitch(seen_by_tiles(shapes, tiling, kind), tiling, boxes=kind == "boxes").outlines


def random_village(rng, size, *, solid, gap):
    """Blocks, ranges longer than any tile, courtyards, Us, Ls and terraces that share walls, at any angle."""
    shapes, taken = [], shapely.Polygon()
    for _ in range(60):
        w, h = rng.uniform(15, 260, 2)
        block = shapely.box(0, 0, w, h)
        group = [
            [block],
            [shapely.box(0, 0, rng.uniform(400, 1500), rng.uniform(15, 60))],
            [block - shapely.box(w / 4, h / 4, 3 * w / 4, 3 * h / 4)],
            [block - shapely.box(w / 4, h / 4, 3 * w / 4, h)],
            [block - shapely.box(w / 3, h / 3, w, h)],
            [affinity.translate(block, n * w) for n in range(3)],
        ][rng.integers(2 if solid else 6)]
        turn, (x, y) = rng.choice([0, 90, rng.uniform(0, 360)]), rng.uniform(0, size)
        group = [affinity.translate(affinity.rotate(shape, turn, (0, 0)), x, y) for shape in group]
        room = shapely.union_all(shapely.envelope(group) if solid else group)
        if shapely.box(0, 0, *size).contains(room) and not taken.intersects(room):
            shapes, taken = shapes + group, taken | room.buffer(gap)
    return shapes


@pytest.mark.parametrize("kind", ["masks", "patches", "boxes"])
@settings(max_examples=120)
@given(
    seed=st.integers(0, 2**32),
    size=st.tuples(st.integers(200, 2200), st.integers(200, 1800)),
    tile_px=st.integers(160, 800),
    overlap=st.floats(0.1, 0.6),
)
def test_random_villages_on_random_grids(kind, seed, size, tile_px, overlap):
    shapes = random_village(np.random.default_rng(seed), size, solid=kind == "boxes", gap=0.5)
    found = stitched(shapes, kind, size, tile_px, round(tile_px * overlap))
    assert_same(found, shapely.envelope(shapes) if kind == "boxes" else shapes, 0.999)


def slanting(x, y, length=420):
    return affinity.translate(affinity.rotate(shapely.box(-length / 2, -20, length / 2, 20), 45), x, y)


CASES = {
    "across a seam": [shapely.box(300, 100, 900, 200)],
    "on a corner of four tiles": [shapely.box(480, 480, 680, 680)],
    "1,500 px long": [shapely.box(200, 550, 1700, 610)],
    "larger than a tile both ways": [shapely.box(100, 100, 1800, 1300)],
    "sharing a wall on the seam": [shapely.box(400, 100, 576, 200), shapely.box(576, 100, 750, 200)],
    "sharing a wall across the seam": [shapely.box(300, 100, 900, 160), shapely.box(300, 160, 900, 220)],
    "slanting, with boxes that overlap": [slanting(576, 220), slanting(576, 320)],
    "at the raster's corners": [shapely.box(0, 0, 700, 50), shapely.box(1300, 1400, 2000, 1500)],
}
MASK_CASES = {
    "a shed in a courtyard": [
        shapely.box(400, 400, 800, 800) - shapely.box(470, 470, 730, 730),
        shapely.box(550, 550, 600, 600),
    ],
    "cut in two by a tree": [shapely.box(300, 100, 560, 200) | shapely.box(600, 100, 900, 200)],
    "an L": [shapely.box(300, 300, 900, 360) | shapely.box(300, 300, 360, 900)],
}


@pytest.mark.parametrize("name", [*CASES, *MASK_CASES])
def test_known_traps_with_masks(name):
    shapes = (CASES | MASK_CASES)[name]
    assert_same(stitched(shapes, "masks"), shapes, 0.999)


@pytest.mark.parametrize("name", CASES)
def test_known_traps_with_boxes(name):
    assert_same(stitched(CASES[name], "boxes"), shapely.envelope(CASES[name]), 0.999)


@settings(max_examples=40)
@given(seed=st.integers(0, 2**32))
def test_a_detector_that_is_a_pixel_or_two_out(seed):
    rng = np.random.default_rng(seed)
    shapes = [s for s in random_village(rng, (2000, 1500), solid=False, gap=3) if s.area / s.length > 10]
    tiling = plan_tiles(2000, 1500, tile_px=640, overlap_px=128)
    pieces = {
        tile: findings(
            [affinity.translate(s.buffer(-rng.uniform(0, 1)), *rng.uniform(-1, 1, 2)) for s in seen.outlines]
        )
        for tile, seen in seen_by_tiles(shapes, tiling, "masks").items()
    }
    pieces = {tile: seen[shapely.area(seen.outlines) > 0] for tile, seen in pieces.items()}
    assert_same(stitch(pieces, tiling, boxes=False).outlines, shapes, 0.8)


def test_the_order_of_tiles_does_not_matter():
    tiling = plan_tiles(2000, 1500, tile_px=640, overlap_px=128)
    pieces = seen_by_tiles(random_village(np.random.default_rng(1), (2000, 1500), solid=False, gap=1), tiling, "masks")
    forward, backward = (stitch(p, tiling, boxes=False) for p in (pieces, dict(reversed(pieces.items()))))
    assert shapely.to_wkb(forward.outlines).tolist() == shapely.to_wkb(backward.outlines).tolist()


def test_tiles_that_disagree_on_the_class_give_one_object():
    tiling = plan_tiles(1152, 640, tile_px=640, overlap_px=128)
    pieces = {0: findings([shapely.box(100, 0, 640, 50)], labels=[1]), 1: findings([shapely.box(512, 0, 700, 50)])}
    found = stitch(pieces, tiling, boxes=False)
    assert (found.labels.tolist(), found.outlines[0].bounds) == ([1], (100, 0, 700, 50))


def test_nested_classes_stay_apart_across_a_seam():
    tiling = plan_tiles(1152, 640, tile_px=640, overlap_px=128)
    roof, patch = shapely.box(300, 100, 900, 200), shapely.box(450, 105, 700, 195)
    pieces = {
        n: findings([roof & view, patch & view], labels=[0, 1]) for n, view in enumerate(shapely.box(*tiling.windows.T))
    }
    assert_same(stitch(pieces, tiling, boxes=False).outlines, [roof, patch], 0.999)


def test_a_scrap_at_a_tiles_edge_that_its_neighbour_denies_is_dropped():
    tiling = plan_tiles(1152, 640, tile_px=640, overlap_px=128)
    assert not len(stitch({0: findings([shapely.box(570, 0, 640, 50)]), 1: findings([])}, tiling, boxes=False))


@pytest.mark.parametrize(
    ("shapes", "scores", "kept"),
    [
        pytest.param([(0, 0, 100, 100), (10, 0, 115, 100)], [0.9, 0.6], [0.9], id="NMS keeps the surer"),
        pytest.param([(0, 0, 100, 100), (10, 10, 40, 40)], [0.6, 0.9], [0.6], id="containment keeps the larger"),
        pytest.param([(0, 0, 100, 50), (0, 0, 48, 50), (52, 0, 100, 50)], [0.3, 0.8, 0.9], [0.8, 0.9], id="a pair"),
        pytest.param([(0, 0, 100, 9), (25, 0, 125, 9), (50, 0, 150, 9)], [0.9, 0.8, 0.7], [0.9, 0.7], id="a chain"),
    ],
)
def test_duplicates(shapes, scores, kept):
    assert without_duplicates(findings([shapely.box(*b) for b in shapes], scores), boxes=False).scores.tolist() == kept


def test_work_grows_with_the_number_of_objects_not_its_square(monkeypatch):
    compared = []
    intersection = shapely.intersection

    def count(side):
        shapes = [shapely.box(x, y, x + 50, y + 50) for x in range(0, side - 50, 60) for y in range(0, side - 50, 60)]
        tiling = plan_tiles(side, side, tile_px=640, overlap_px=128)
        pieces = seen_by_tiles(shapes, tiling, "masks")
        with monkeypatch.context() as patch:
            patch.setattr(shapely, "intersection", lambda a, b: compared.append(len(a)) or intersection(a, b))
            assert len(stitch(pieces, tiling, boxes=False)) == len(shapes)
        return sum(compared) / len(shapes)

    assert 0 < count(4200) < 1
