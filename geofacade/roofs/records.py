"""The pictures, parts and damage of a survey's buildings, from the imagery into the GeoPackage."""

from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import shapely

from geofacade.arrays import Geometries
from geofacade.geo.coverage import clip_to
from geofacade.geo.outlines import multipolygons
from geofacade.geo.raster import Raster
from geofacade.roofs.damage import Roofs
from geofacade.roofs.inspection import Inspector
from geofacade.store.package import Package
from geofacade.store.pictures import Picture, save_pictures
from geofacade.store.rerun import Batch, save
from geofacade.store.rows import is_shown
from geofacade.store.schema import BUILDINGS, ROOF_DAMAGE, ROOF_PARTS


@dataclass
class Records:
    """All outlines that were looked at so far. Most are known before the file is locked, but not those of people."""

    inspector: Inspector
    raster: Raster
    sharp_ground: shapely.Geometry
    """Where there is imagery in which damage can be judged."""
    _places: dict[bytes, int] = field(default_factory=dict)
    _pictures: list[Picture] = field(default_factory=list)
    _roofs: Roofs = field(default_factory=Roofs.none)

    def pictures(self, outlines: Geometries) -> list[Picture]:
        """Return the picture of each outline, inspecting those that are new."""
        return [self._pictures[place] for place in self._look_at(outlines)]

    def _look_at(self, outlines: Geometries) -> list[int]:
        keys = shapely.to_wkb(outlines).tolist()
        if new := {key: outline for key, outline in zip(keys, outlines, strict=True) if key not in self._places}:
            pictures, roofs = self.inspector.inspect(self.raster, np.array(list(new.values())))
            roofs = replace(
                roofs, owners=roofs.owners + len(self._places), outlines=clip_to(roofs.outlines, self.sharp_ground)
            )
            self._roofs = Roofs.joined([self._roofs, roofs[~shapely.is_empty(roofs.outlines)]])
            self._places |= {key: place for place, key in enumerate(new, len(self._places))}
            self._pictures += pictures
        return [self._places[key] for key in keys]

    def save(self, package: Package, ground: shapely.Geometry) -> None:
        """Give each of a file's buildings on some ground what its outline, as it stands there, shows."""
        table = package.read(BUILDINGS).counted
        outlines = multipolygons(table.geometries)
        shapely.prepare([ground, self.sharp_ground])
        shown = shapely.intersects(ground, shapely.point_on_surface(outlines))
        shown &= np.array([is_shown(row) for row in table.rows], bool)
        shown |= np.array([key in self._places for key in shapely.to_wkb(outlines)], bool)
        ids = [row["building_id"] for row in compress(table.rows, shown)]
        places = np.array(self._look_at(outlines[shown]), int)
        save_pictures(package, {id_: self._pictures[place] for id_, place in zip(ids, places.tolist(), strict=True)})

        starts, ends = (np.searchsorted(self._roofs.owners, places, side) for side in ("left", "right"))
        own = np.array([index for span in zip(starts, ends, strict=True) for index in range(*span)], int)
        roofs = replace(self._roofs[own], owners=np.repeat(np.array(ids, object), ends - starts))
        judged = set(compress(ids, shapely.intersects(self.sharp_ground, outlines[shown])))
        parts, damage = roofs[~roofs.is_damage], roofs[roofs.is_damage]
        rows = [{"building_id": id_, "class": name} for id_, name in zip(parts.owners, parts.classes, strict=True)]
        save(
            package,
            Batch(layer=ROOF_PARTS, rows=rows, outlines=parts.outlines, ground=judged, classes=ROOF_PARTS.classes),
        )
        rows = [
            {"building_id": id_, "class": name, "confidence": score}
            for id_, name, score in zip(damage.owners, damage.classes, damage.scores.round(4).tolist(), strict=True)
        ]
        # With no classes, so that damage which a person rejected does not come back under another name.
        save(package, Batch(layer=ROOF_DAMAGE, rows=rows, outlines=damage.outlines, ground=judged))
