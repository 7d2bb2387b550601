"""Buildings, from what a model found or from a user's footprints."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import shapely

from geofacade.arrays import Array, Geometries
from geofacade.geo.coverage import clip_to
from geofacade.geo.outlines import multipolygons, separate, without_specks
from geofacade.geo.squaring import squared
from geofacade.inference.loop import Scan
from geofacade.store.rows import Row, is_shown
from geofacade.store.schema import BUILDINGS
from geofacade.workers import in_parts

BUILDING_RESOLUTION_M = 0.2
"""The village paper's scale (2,560 pixels of 5 cm in a tile of 640), for models that do not state their own."""

GAP_M = 0.01
"""What is left between two buildings that share a wall."""

MIN_AREA_M2 = 4.0
_MIN_PART_M2 = 2.0
_EDGE_PX = 2


@dataclass(frozen=True)
class Buildings:
    """Outlines on the map, and their fields."""

    outlines: Geometries
    rows: Sequence[Row]

    def __getitem__(self, kept: Array) -> Buildings:
        return Buildings(self.outlines[kept], list(compress(self.rows, kept)))

    def within(self, area: shapely.Geometry | None) -> Buildings:
        """Keep, whole, the buildings whose middle lies in an area, so that areas that abut share none."""
        if area is None:
            return self
        shapely.prepare(area)
        return self[shapely.intersects(area, shapely.point_on_surface(self.outlines))]

    @property
    def shown(self) -> list[int]:
        """The buildings that the imagery shows the most of."""
        return [index for index, row in enumerate(self.rows) if is_shown(row)]

    def styled(self, names: Sequence[str]) -> Buildings:
        """Return the buildings with their roof styles as classes, given the style of each that is shown."""
        styles = dict(zip(self.shown, names, strict=True))
        return Buildings(self.outlines, [row | {"class": styles.get(index)} for index, row in enumerate(self.rows)])


def building_outlines(
    outlines: Geometries, scores: Array, pixel_m: float, *, boxes: bool = False, workers: int = 1
) -> Geometries:
    """Square traced outlines and part them from their neighbours. One too small for a building becomes empty."""
    outlines = without_specks(outlines, _MIN_PART_M2 / pixel_m**2)
    outlines = separate(outlines if boxes else in_parts(squared, outlines, workers), scores, gap=GAP_M / pixel_m)
    outlines = multipolygons(outlines, min_part_area=_MIN_PART_M2 / pixel_m**2)
    outlines[shapely.area(outlines) * pixel_m**2 < MIN_AREA_M2] = shapely.MultiPolygon()
    return outlines


def detected_buildings(scan: Scan, classes: Sequence[str] | None, *, boxes: bool, workers: int) -> Buildings:
    """Return the buildings of a scan. `classes` are the model's, if they are roof styles."""
    found = scan.findings
    styles = classes and [name.lower() if name.lower() in BUILDINGS.classes else name for name in classes]
    outlines = building_outlines(found.outlines, found.scores, scan.grid.resolution_m, boxes=boxes, workers=workers)
    # How much of a roof lies beyond the edge of the imagery cannot be known.
    rim = shapely.boundary(scan.seen)
    shapely.prepare(rim)
    cut = shapely.dwithin(rim, found.outlines, _EDGE_PX)
    kept = np.flatnonzero(~shapely.is_empty(outlines))
    rows = [
        {
            "class": styles[found.labels[i]] if styles else None,
            "confidence": round(float(found.scores[i]), 4),
            "seen_fraction": None if cut[i] else 1.0,
        }
        for i in kept
    ]
    return Buildings(multipolygons(scan.grid.to_map(outlines[kept])), rows)


def given_buildings(footprints: Geometries, scan: Scan) -> Buildings:
    """Return footprints as they are, with the share of each that the imagery shows."""
    in_pixels = multipolygons(scan.grid.to_pixels(footprints))
    shares = (shapely.area(clip_to(in_pixels, scan.seen)) / shapely.area(in_pixels)).round(4).tolist()
    return Buildings(footprints, [{"class": None, "confidence": None, "seen_fraction": share} for share in shares])
