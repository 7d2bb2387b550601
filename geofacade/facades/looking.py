"""What is done with one tile: tell its parts, run a method on it, and measure what that marks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import shapely

from geofacade.arrays import Array
from geofacade.facades import recognition
from geofacade.facades.anomalies import Piece, measured
from geofacade.facades.conditions import Conditions
from geofacade.facades.files.photographs import Photograph
from geofacade.facades.files.thermogram import Thermogram
from geofacade.facades.methods.choice import Choice
from geofacade.facades.methods.pixels import grown, padded
from geofacade.facades.methods.plainness import without_plain_patches
from geofacade.facades.methods.softness import soft_patches
from geofacade.facades.methods.view import WALL, Method, View
from geofacade.facades.models import Networks
from geofacade.facades.recognition import CRACK, SPALLING, Parts
from geofacade.facades.subject import Subject, Tile
from geofacade.geo.outlines import painted
from geofacade.geo.reader import EMPTY_GREY
from geofacade.inference.pictures import objects, resized
from geofacade.networks.runtime import Runtime

_CLASSES = {CRACK: "crack", SPALLING: "detachment", "detachment": "detachment"}
_LEAST_ON_WALL = 0.5
_PERHAPS_WALL = 0.45  # a badly damaged wall looks less like one

Recogniser = Callable[[Array], tuple[Parts, bool | None]]
"""From RGB, or a thermogram at the networks' size, to its parts and to whether its photograph could be used."""


@dataclass(frozen=True)
class Seen:
    """What a tile showed."""

    pieces: list[Piece]
    shown: Array
    examined: Array
    is_registered: bool | None = None
    """Of a thermogram that has a photograph: whether that could be used."""


@dataclass(frozen=True, kw_only=True)
class Looking:
    """A method for thermograms, and all that it needs."""

    choice: Choice
    conditions: Conditions
    networks: Networks

    def prepare(self, subject: Subject) -> None:
        """Refuse a picture that the method cannot take, and begin to load the networks that it will need."""
        self.choice.check(subject.picture)
        is_photo = isinstance(subject.picture, Photograph)
        parts, defects = ("components", "cracks") if is_photo else ("interference", self.choice.recipe)
        for recipe in filter(None, (parts * self._is_unaided(subject), defects)):
            self.networks.prepare(recipe)

    def at(self, subject: Subject) -> Callable[[Tile], Seen]:
        """Load what a picture needs, and return what any thread may then do with its tiles."""
        recognise = recogniser(subject, self.networks) if self._is_unaided(subject) else None
        if isinstance(subject.picture, Photograph):
            return partial(_photograph, cracks=self.networks["cracks"], recognise=recognise)
        mark, recipe = self.choice.mark, self.choice.recipe
        method = partial(mark, network=self.networks[recipe]) if recipe else mark
        return partial(_thermogram, method=method, recognise=recognise, loss_sign=self.conditions.loss_sign)

    def _is_unaided(self, subject: Subject) -> bool:
        return self.choice.recognises and subject.components is None


def recogniser(subject: Subject, networks: Networks) -> Recogniser:
    """Load the networks that tell a picture's parts."""
    if isinstance(subject.picture, Photograph):
        components = networks["components"]
        return lambda rgb: (recognition.in_photograph(components, rgb), None)
    interference = networks["interference"]
    if (rgb := subject.photo() if subject.photo else None) is None:
        return lambda small: (recognition.in_thermogram(interference, small), False if subject.photo else None)
    components = networks["components"]

    def with_photo(small: Array) -> tuple[Parts, bool]:
        own, carried = recognition.in_thermogram(interference, small), recognition.carried_over(components, rgb, small)
        return (recognition.joined(own, carried), True) if carried else (own, False)

    return with_photo


def parts_of(view: View, recognise: Recogniser) -> tuple[Parts, bool | None]:
    """Tell a thermogram's parts. Plain patches and soft patterns, which mislead the network, are wall."""
    parts, is_registered = recognise(view.small)
    if (flattened := without_plain_patches(view, recognition.certainty_of(parts))) is not None:
        parts, is_registered = recognise(flattened)
    soft, parts = soft_patches(view, recognition.certainty_of(parts)), dict(parts)
    parts["window"] = parts["window"] + parts.pop("opening")  # air leaks along a round one too
    return {name: np.where(soft, np.float32(name == WALL), chance) for name, chance in parts.items()}, is_registered


def view_of(tile: Tile, loss_sign: int) -> View:
    """Return a thermogram's tile as methods take it."""
    picture = tile.subject.picture
    assert isinstance(picture, Thermogram)
    return View(
        values=tile.values,
        degrees=picture.degrees,
        least_contrast=picture.least_contrast,
        components=tile.components,
        loss_sign=loss_sign,
        zoom=tile.subject.zoom,
    )


def colours_of(tile: Tile) -> tuple[Array, Array]:
    """Return the RGB of a photograph's tile, and where it shows something."""
    rgb, shown = cv2.cvtColor(tile.values, cv2.COLOR_RGBA2RGB), tile.values[..., 3] == 255
    rgb[~shown] = EMPTY_GREY
    return rgb, shown


def _thermogram(tile: Tile, *, method: Method, recognise: Recogniser | None, loss_sign: int) -> Seen:
    view, is_registered = view_of(tile, loss_sign), None
    if np.count_nonzero(view.valid) < 256:
        return Seen([], view.valid, np.zeros_like(view.valid))
    if recognise:
        parts, is_registered = parts_of(view, recognise)
        view = recognition.with_parts(view, parts)
    marked = method(view)
    return Seen(measured(view, marked, tile.window[:2]), view.valid, marked.examined, is_registered)


def _photograph(tile: Tile, *, cracks: Runtime, recognise: Recogniser | None) -> Seen:
    (rgb, shown), masks = colours_of(tile), tile.components or {}
    if not shown.any():
        return Seen([], shown, shown)
    if recognise:
        # Also as if from twice as far, since the network has learned mostly from whole facades.
        (height, width), half = shown.shape, resized(rgb, 0.5)
        wider = cv2.copyMakeBorder(half, 0, len(half), 0, half.shape[1], cv2.BORDER_REFLECT)
        near, far = (recognise(each)[0][WALL] for each in (rgb, wider))
        far = far[: len(far) // 2, : far.shape[1] // 2]
        near, far = (cv2.resize(each, (width, height)) for each in (near, far))
        masks = {WALL: (near + far) / 2 > _PERHAPS_WALL}
    view = View(values=shown, degrees=False, components=masks)
    wall = view.wall & grown(shown, -3)
    # A plain YOLO has learned from whole pictures, each reduced to its input.
    seen = rgb if cracks.spec.recipe else resized(rgb, cracks.spec.tile_px / max(rgb.shape))
    found, pieces = objects(cracks, seen), []
    outlines = shapely.transform(found.outlines, lambda xy: xy * np.divide(rgb.shape[1::-1], seen.shape[1::-1]))
    for outline, label, score in zip(outlines, found.labels, found.scores.tolist(), strict=True):
        inside, where = padded(painted(outline, shown.shape), 0, shown.shape)
        name = _CLASSES.get(cracks.spec.classes[label].lower())
        if name and np.count_nonzero(wall[where] & inside) > _LEAST_ON_WALL * np.count_nonzero(inside):
            piece = Piece(
                outline=shapely.transform(outline, lambda xy: xy + tile.window[:2]),
                component=view.surface_under(inside, where),
                confidence=score,
                claim=name,
                label=int(name == "crack"),
            )
            pieces.append(piece)
    return Seen(pieces, shown, wall)
