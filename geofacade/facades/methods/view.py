"""What a method is given, and what it gives back."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geofacade.arrays import Array
from geofacade.facades.methods.pixels import Where, blurred, continued, grown, middle, padded
from geofacade.geo.outlines import Patch
from geofacade.inference.pictures import resized

WALL = "wall"
OPENINGS = ("window", "door")

_NEAR_PX = 6


@dataclass(frozen=True, kw_only=True)
class View:
    """One tile of a thermogram."""

    values: Array
    """Float32, with NaN where the picture shows nothing."""
    degrees: bool
    least_contrast: float = 0.0
    components: Mapping[str, Array] | None = None
    """A mask for each component that is to be examined, if they are known."""
    certainty: Array | None = None
    """If the components are a network's, each pixel's chance to be wall."""
    zoom: float = 0.5
    """The size at which networks see it."""
    loss_sign: int = 0
    """1 where escaping heat, or the sun, makes a defect look warm; -1 where cold; 0 if that is not known."""

    @cached_property
    def valid(self) -> Array:
        """Where the picture shows something."""
        return np.asarray(np.isfinite(self.values))

    @cached_property
    def level(self) -> float:
        """The middle of the values."""
        return middle(self.values[self.valid])

    @cached_property
    def filled(self) -> Array:
        """The values about their middle, with each gap continued from its rim, so that filters find no edge there."""
        return continued(self.values - np.float32(self.level), self.valid)

    @cached_property
    def fine(self) -> Array:
        """`filled`, without the noise of single pixels."""
        return blurred(self.filled, 1.0)

    @cached_property
    def soft(self) -> Array:
        """`fine`, without the grain of bricks and tiles."""
        return blurred(self.fine, 1.7)

    @cached_property
    def small(self) -> Array:
        """`filled`, at the networks' size."""
        return resized(self.filled, self.zoom)

    def with_recognised(self, components: Mapping[str, Array], certainty: Array) -> View:
        """Return the view with a network's components, and with all that has been worked out."""
        view = copy.copy(self)
        view.__dict__.update(components=components, certainty=certainty)
        return view

    @property
    def surfaces(self) -> dict[str, Array]:
        """The components that are neither windows nor doors. With none given, all is wall."""
        given = {WALL: self.valid} if self.components is None else self.components
        return {name: mask & self.valid for name, mask in given.items() if name not in OPENINGS}

    @property
    def wall(self) -> Array:
        """All the surfaces as one mask."""
        return np.asarray(np.logical_or.reduce([np.zeros_like(self.valid), *self.surfaces.values()]))

    def along_openings(self, patch: Patch) -> float:
        """Return the share of a patch's edge that lies at a window or a door."""
        mask, where = padded(patch, _NEAR_PX + 1, self.values.shape)
        openings = [part[where] for name, part in (self.components or {}).items() if name in OPENINGS]
        edge = mask & ~grown(mask, -1)
        return float(grown(np.logical_or.reduce(openings), _NEAR_PX)[edge].mean()) if openings and edge.any() else 0.0

    def surface_under(self, mask: Array, where: Where) -> str:
        """Return the name of the surface on which most of a mask lies."""
        counts = {name: np.count_nonzero(surface[where] & mask) for name, surface in self.surfaces.items()}
        return max(counts, key=counts.__getitem__)


@dataclass(frozen=True)
class Mark:
    """An anomaly on a tile."""

    patch: Patch
    component: str
    confidence: float | None = None
    is_linear: bool | None = None
    """If the method itself says whether it has the shape of a thermal bridge."""
    claim: str | None = None
    """The class that a network gives it."""
    is_doubted: bool = False
    """Whether a network has looked there, and seen no defect."""


@dataclass(frozen=True, kw_only=True)
class Marked:
    """All that a method says of a tile."""

    marks: Sequence[Mark]
    reference: Array
    """What each pixel would be if it were sound, on the scale of `View.filled`."""
    examined: Array


Method = Callable[[View], Marked]
