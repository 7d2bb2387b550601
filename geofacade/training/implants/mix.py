"""What is painted on a roof, and how often."""

from collections.abc import Callable, Mapping

import numpy as np

from geofacade.training.implants import damage, decoys
from geofacade.training.implants.canvas import Canvas
from geofacade.training.implants.shapes import Family

_Painter = Callable[[Canvas, Family], None]

_DAMAGE: dict[_Painter, float] = {
    damage.tarpaulin: 4,
    damage.patch: 2,
    damage.missing_tiles: 4,
    damage.hole: 2.5,
    damage.roofless: 1.5,
    damage.growth: 2.5,
}
_ON_PITCHED_ROOFS = (damage.patch, damage.missing_tiles, damage.hole)
_DECOYS: dict[_Painter, float] = {
    decoys.graft: 3,
    decoys.stain: 2,
    decoys.panels: 1.5,
    decoys.skylights: 1,
    decoys.tanks: 1,
    decoys.pots: 0.7,
}


def implant(canvas: Canvas, shapes: Family, *, damaged: bool) -> None:
    """Paint decoys on a roof, with the same chances whether or not it also gets damage."""
    rng, pixels = canvas.rng, canvas.rgb[canvas.numbers == 1][::7]
    if not len(pixels):
        return
    # A terrace is cluttered, has no tiles to lose, and may well have a sound sheet roof over its stairs.
    plain = np.mean(np.abs(pixels - np.median(pixels, axis=0)).sum(axis=1) < 70) > 0.7
    if plain and len(canvas.classes) == 1 and rng.random() < 0.1:
        decoys.paint(canvas, shapes)
    if plain and rng.random() < 0.12:
        damage.court(canvas, shapes)
    for _ in range(rng.choice(3, p=[0.55, 0.35, 0.1])):
        _choose(_DECOYS, rng)(canvas, shapes)
    kinds = {painter: share for painter, share in _DAMAGE.items() if plain or painter not in _ON_PITCHED_ROOFS}
    for _ in range(damaged * rng.choice([1, 2, 3], p=[0.55, 0.3, 0.15])):
        _choose(kinds, rng)(canvas, shapes)
    for painter in (decoys.shadow, decoys.tree):
        if rng.random() < 0.1:
            painter(canvas, shapes)


def _choose(shares: Mapping[_Painter, float], rng: np.random.Generator) -> _Painter:
    weights = np.array(list(shares.values()))
    return list(shares)[rng.choice(len(weights), p=weights / weights.sum())]
