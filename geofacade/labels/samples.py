"""Findings beside the labels of the same ground."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from geofacade.errors import GeofacadeWarning
from geofacade.geo.coverage import clip_to
from geofacade.inference.layout import Scale
from geofacade.inference.loop import Scanner
from geofacade.labels.layers import Outlines
from geofacade.labels.names import spellings
from geofacade.labels.sites import Site
from geofacade.networks.runtime import Runtime
from geofacade.roofs.buildings import building_outlines

ANY_CLASS = "object"
LEAST_CONFIDENCE = 0.01
"""Average precision needs the doubtful findings too."""


@dataclass(frozen=True)
class Sample:
    """One site or picture, with findings and labels in one CRS."""

    name: str
    found: Outlines
    truth: Outlines

    def within(self, area: shapely.Geometry | None) -> Sample:
        """Keep, on both sides alike, the outlines that lie mostly in the labelled area, and cut them at its edge."""

        def inside(outlines: Outlines) -> Outlines:
            clipped = clip_to(outlines.shapes, area)
            return replace(outlines, shapes=clipped)[shapely.area(clipped) > shapely.area(outlines.shapes) / 2]

        return self if area is None else Sample(self.name, inside(self.found), inside(self.truth))

    def as_boxes(self) -> Sample:
        """Return the same sample with each outline's upright box."""
        return Sample(
            self.name, *(replace(side, shapes=shapely.envelope(side.shapes)) for side in (self.found, self.truth))
        )


def run_on(site: Site, runtime: Runtime, *, resolution_m: float, workers: int) -> Sample:
    """Run a model on a site. A building model's outlines are squared, as a survey gives them."""
    spec = runtime.spec
    grid, tiling = Scale(resolution_m=resolution_m).lay_out(site.raster, spec)
    scanner = Scanner(runtime=runtime, workers=workers, confidence=LEAST_CONFIDENCE)
    found = scanner.scan(site.raster, grid, tiling, site.area).findings
    shapes = building_outlines(found.outlines, found.scores, resolution_m) if spec.task == "maps" else found.outlines
    outlines = Outlines(grid.to_map(shapes), np.array(spec.classes, object)[found.labels], found.scores)
    return Sample(site.name, outlines, site.labels).within(site.area)


def with_shared_classes(samples: Sequence[Sample], *, ignore_classes: bool = False) -> list[Sample]:
    """Spell both sides' classes alike, or make them one where one side does not tell classes apart."""
    usual = spellings(name for sample in samples for side in (sample.truth, sample.found) for name in side.classes)
    found, truth = ({usual[name] for s in samples for name in getattr(s, side).classes} for side in ("found", "truth"))
    if ignore_classes or (found and not found & truth and min(len(found), len(truth)) <= 1) or found | truth <= {""}:
        named = [names for names in (truth - {""}, found - {""}) if len(names) == 1 and not ignore_classes]
        usual = dict.fromkeys(usual, named[0].pop() if named else ANY_CLASS)
    elif found and truth and not found & truth:
        message = (
            f"The findings' classes ({', '.join(sorted(found))}) and the labels' ({', '.join(sorted(truth))}) have no "
            "name in common, so nothing can match. Use --ignore-classes, or --class-field."
        )
        warnings.warn(message, GeofacadeWarning, stacklevel=2)

    def renamed(side: Outlines) -> Outlines:
        return replace(side, classes=np.array([usual[name] or "unnamed" for name in side.classes], object))

    return [Sample(sample.name, renamed(sample.found), renamed(sample.truth)) for sample in samples]
