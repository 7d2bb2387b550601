"""One anomaly as several frames show it, where they overlap and yet are examined apart."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import shapely

from geofacade.arrays import Array
from geofacade.facades.anomalies import Anomaly
from geofacade.geo.grid import projected
from geofacade.store.views import WallView

_COVERED = 0.6
_SLACK_PX = 4


@dataclass(frozen=True)
class Sight:
    """An anomaly in the plane that its frame shares with the others of a group."""

    group: int
    is_warm: bool
    outline: shapely.Geometry
    reach: shapely.Geometry
    """With some room for the error of the frames' places."""

    @classmethod
    def of(cls, anomaly: Anomaly, group: int, homography: Array) -> Sight:
        """Place an anomaly. One that reaches the plane's horizon is nowhere."""
        shapes = np.array([anomaly.outline, anomaly.outline.buffer(_SLACK_PX, 2)])
        depths = shapely.get_coordinates(shapes[1]) @ homography[2, :2] + homography[2, 2]
        is_before = depths.min() * depths.max() > 0
        outline, reach = shapely.make_valid(projected(shapes, homography)) if is_before else [shapely.Polygon()] * 2
        return cls(group, anomaly.mean > anomaly.reference, outline, reach)


def without_twins(views: Mapping[str, WallView], sights: Mapping[str, list[Sight]]) -> list[WallView]:
    """Keep each anomaly in the frame that shows most of it. Both go by their pictures' hashes."""
    kinds: dict[tuple[int, bool], list[tuple[str, int, Sight]]] = defaultdict(list)
    for name in filter(sights.__contains__, views):
        for number, sight in enumerate(sights[name]):
            kinds[sight.group, sight.is_warm].append((name, number, sight))
    kept = {name: np.ones(len(view.findings), bool) for name, view in views.items()}
    for own in kinds.values():
        own.sort(key=lambda each: -each[2].outline.area)
        tree = shapely.STRtree([sight.reach for _, _, sight in own])
        for place, (name, number, sight) in enumerate(own):
            larger = (own[other] for other in tree.query(sight.outline) if other < place)
            cover = shapely.union_all([each.reach for on, at, each in larger if on != name and kept[on][at]])
            kept[name][number] = (sight.outline & cover).area <= _COVERED * sight.outline.area
    return [
        replace(view, findings=list(compress(view.findings, kept[name])), outlines=view.outlines[kept[name]])
        for name, view in views.items()
    ]
