"""Draw the simulated sample village and its true labels: python sample_data/make_village.py [FOLDER]"""

import sys
from pathlib import Path

import cv2
import geopandas
import numpy as np
import rasterio
import shapely
from affine import Affine
from rasterio.features import rasterize

from geofacade.geo.grid import transformed
from geofacade.geo.outlines import filled, multipolygons, trace
from geofacade.training.implants import damage
from geofacade.training.implants.canvas import Canvas, Stock
from geofacade.training.implants.shapes import TRAINING
from geofacade.training.roof_painter import House, courtyard_wings, noise, paint_house, plain_wings, random_colour

SEED = 7
PIXEL_M = 0.1
WIDTH_M, HEIGHT_M = 220, 160
SHAPE = round(HEIGHT_M / PIXEL_M), round(WIDTH_M / PIXEL_M)
CRS = "EPSG:32650"
# Open water in the Taiwan Strait, so that nobody takes it for a real village.
TO_MAP = Affine(1, 0, 700_000, 0, -1, 2_680_000)
SUN = np.array([-0.3, -0.38])
TURN_DEG = -14
RED_TILES = [(176, 92, 62), (164, 86, 62), (186, 106, 74), (150, 84, 64)]
DAMAGE = {
    0: [damage.hole, damage.missing_tiles],
    2: [damage.tarpaulin],
    3: [damage.growth, damage.growth],
    5: [damage.missing_tiles],
    7: [damage.hole, damage.growth],
    9: [damage.tarpaulin, damage.missing_tiles],
    12: [damage.missing_tiles],
    20: [damage.tarpaulin],
    31: [damage.growth],
}

ROAD = shapely.LineString([(-5, 128), (50, 116), (110, 100), (165, 94), (225, 74)])
LANES = [
    shapely.LineString([(72, 110), (62, 66), (46, -5)]),
    shapely.LineString([(146, 96), (136, 52), (126, -5)]),
    shapely.LineString([(-5, 74), (62, 60), (135, 44), (176, 36)]),
    shapely.LineString([(98, 103), (110, 165)]),
]
POND = shapely.affinity.scale(shapely.Point(134, 128).buffer(10), 1.6, 1)
FIELDS = shapely.Polygon([(160, 104), (220, 86), (220, 160), (168, 160)]) | shapely.Polygon(
    [(178, 0), (220, 0), (220, 62), (192, 70)]
)


def lay(picture, shape, colour, rng, *, softness_m=0.2, mottle=0.05, stripes=0.0):
    """Cover a shape on the ground with a mottled colour."""
    cover = rasterize([shape], SHAPE, transform=Affine.scale(PIXEL_M), dtype="uint8").astype(np.float32)
    cover = cv2.GaussianBlur(cover, (0, 0), softness_m / PIXEL_M)
    cover = np.clip((cover - 0.5) * 2 + 0.5 + 0.9 * cover * (1 - cover) * noise(SHAPE, 9, rng), 0, 1)[..., None]
    tone = 1 + mottle * (noise(SHAPE, 70, rng) + 0.7 * noise(SHAPE, 12, rng) + 0.7 * noise(SHAPE, 2.5, rng)) + stripes
    picture += (tone[..., None] * np.array(colour, np.float32) - picture) * cover


def plan_houses(rng):
    """Return each house with its place and outline: courtyard houses first, then newer ones wherever they fit."""
    taken = shapely.union_all([ROAD.buffer(4.5), *shapely.buffer(LANES, 2.2), POND.buffer(3), FIELDS.buffer(2)])
    inside, houses = shapely.box(4, 4, WIDTH_M - 4, HEIGHT_M - 4), []
    for attempt in range(5000):
        if attempt < 1500 and len(houses) < 14:
            house = House(courtyard_wings(rng), "tile", RED_TILES[rng.integers(4)], False, rng.uniform(3.5, 4.5))
        else:
            cover = str(rng.choice(["tile", "sheet", "flat"], p=[0.2, 0.35, 0.45]))
            colour = RED_TILES[rng.integers(4)] if cover == "tile" else random_colour(cover, rng)
            house = House(plain_wings(rng), cover, colour, False, rng.uniform(6, 9) if cover == "flat" else 4)
        turn = TURN_DEG + rng.normal(0, 2.5) + (0 if len(house.wings) > 2 else 90 * rng.integers(2))
        place = rng.uniform(0, WIDTH_M), rng.uniform(0, HEIGHT_M), turn
        outline = house.outline(*place)
        if inside.contains(outline) and not taken.intersects(outline.convex_hull) and len(houses) < 56:
            houses.append((house, place, outline))
            taken = taken.union(outline.convex_hull.buffer(1.6))
    return houses, taken


def paint_ground(houses, rng):
    picture = np.zeros((*SHAPE, 3), np.float32)
    lay(picture, shapely.box(-9, -9, 300, 300), (98, 116, 68), rng, mottle=0.08)
    yards = shapely.union_all([outline.convex_hull.buffer(rng.uniform(1.5, 4)) for *_, outline in houses])
    lay(picture, yards.buffer(1.5).buffer(-1.5), (158, 144, 120), rng, softness_m=1.2)
    rows, columns = np.mgrid[: SHAPE[0], : SHAPE[1]].astype(np.float32)
    furrows = 0.07 * np.sin((rows * 0.97 + columns * 0.24) / 1.5)
    for top in range(-10, HEIGHT_M, 19):
        strip = shapely.affinity.rotate(shapely.box(140, top, 240, top + 17.5), TURN_DEG).intersection(FIELDS)
        if not strip.is_empty:
            crop = [(84, 122, 58), (118, 134, 70), (128, 108, 82), (70, 106, 60)][rng.integers(4)]
            lay(picture, strip, crop, rng, softness_m=0.4, stripes=furrows)
    lay(picture, POND.buffer(1), (128, 122, 100), rng, softness_m=0.6)
    lay(picture, POND, (58, 84, 72), rng, mottle=0.015)
    lay(picture, shapely.union_all(shapely.buffer(LANES, 1.6)), (172, 164, 148), rng, softness_m=0.4, mottle=0.03)
    lay(picture, ROAD.buffer(3.2), (124, 124, 122), rng, mottle=0.025)
    return picture.clip(0, 255).astype(np.uint8)


def paint_trees(picture, taken, rng):
    leaves = 1 + 0.16 * noise(SHAPE, 9, rng) + 0.16 * noise(SHAPE, 3.5, rng)
    ragged = 0.13 * noise(SHAPE, 11, rng)
    for _ in range(700):
        x, y, radius = rng.uniform(0, WIDTH_M), rng.uniform(0, HEIGHT_M), rng.uniform(1.5, 4)
        if taken.distance(shapely.Point(x, y)) < radius - 1.2:
            continue
        near = tuple(
            slice(max(int((c - 8) / PIXEL_M), 0), min(int((c + 8) / PIXEL_M), n))
            for c, n in zip((y, x), SHAPE, strict=True)
        )
        v, u = (np.mgrid[near] * PIXEL_M - np.array([y, x])[:, None, None]) / radius
        shade = np.clip((1 - np.hypot(u - SUN[0], v - SUN[1]) + ragged[near]) * 6, 0, 1)[..., None]
        crown = np.clip((1 - np.hypot(u, v) + ragged[near]) * 12, 0, 1)[..., None]
        tone = leaves[near] * (1.1 - 0.6 * (u * SUN[0] + v * SUN[1]) - 0.25 * (u**2 + v**2))
        green = np.array([58, 88, 44]) * rng.uniform(0.85, 1.25) * rng.uniform(0.92, 1.08, 3)
        picture[near] = (picture[near] * (1 - 0.4 * shade) * (1 - crown) + tone[..., None] * green * crown).clip(0, 255)


def paint_damage(picture, houses):
    """Damage some roofs. Returns the class and outline of each mark."""
    rng, marks = np.random.default_rng(SEED), []
    stock = Stock([picture[1140:1200, 1000:1060].copy()], [picture[:60, 2000:2060].copy()], [picture[:60, :60].copy()])
    for number, painters in DAMAGE.items():
        outline = houses[number][2]
        roof = rasterize([outline.buffer(-0.3)], SHAPE, transform=Affine.scale(PIXEL_M), dtype="uint16")
        x, y, width, height = cv2.boundingRect(roof.astype(np.uint8))
        near = np.s_[y - 10 : y + height + 10, x - 10 : x + width + 10]
        canvas = Canvas(picture[near].astype(np.float32), roof[near].copy(), ["roofing"], PIXEL_M, stock, rng)
        canvas.sun = SUN / PIXEL_M
        for painter in painters:
            painter(canvas, TRAINING)
        picture[near] = canvas.rgb.clip(0, 255)
        masks = [((canvas.numbers == n).view(np.uint8), x - 10, y - 10) for n in range(2, len(canvas.classes) + 1)]
        marks += zip(canvas.classes[1:], transformed(trace(masks), Affine.scale(PIXEL_M)), strict=True)
    return [(name, outline) for name, outline in marks if outline.area > 0.5]


def write_labels(path, labels):
    names, outlines = zip(*labels, strict=True)
    fields = {"class": names, "source": "simulated"}
    frame = geopandas.GeoDataFrame(fields, geometry=transformed(np.array(outlines), TO_MAP), crs=CRS)
    frame.to_crs(4326).to_file(path, RFC7946="YES", COORDINATE_PRECISION=8)


def main(folder):
    rng = np.random.default_rng(SEED)
    houses, taken = plan_houses(rng)
    picture = paint_ground(houses, rng)
    paint_trees(picture, taken, rng)
    for house, place, _ in sorted(houses, key=lambda entry: entry[0].height_m):
        paint_house(picture, PIXEL_M, house, place, SUN, rng)
    marks = paint_damage(picture, houses)

    transform = Affine(PIXEL_M, 0, TO_MAP.c, 0, -PIXEL_M, TO_MAP.f)
    layout = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 85}
    with rasterio.open(
        folder / "village.tif", "w", "GTiff", *SHAPE[::-1], 3, CRS, transform, "uint8", **layout
    ) as file:
        file.write(picture.transpose(2, 0, 1))
        file.update_tags(TIFFTAG_IMAGEDESCRIPTION="Simulated village, drawn by geofacade. Not a real place.")
    styles = [("traditional" if house.cover == "tile" else "modern", outline) for house, _, outline in houses]
    write_labels(folder / "village.buildings.geojson", styles)
    outlines = multipolygons(np.array([outline for _, outline in styles]))
    courts = [
        ("atrium", court) for court in shapely.get_parts(shapely.difference(filled(outlines), outlines)) if court.area
    ]
    write_labels(folder / "village.roofs.geojson", [*(("roofing", outline) for outline in outlines), *courts, *marks])


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
