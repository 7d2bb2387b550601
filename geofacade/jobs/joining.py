"""The pictures of a run of `facade`, with the frames that overlap joined, and those of a drone on their walls."""

import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import cv2
import numpy as np
import shapely

from geofacade.arrays import Array
from geofacade.errors import GeofacadeWarning, InputError
from geofacade.facades.files.photographs import Photograph
from geofacade.facades.files.thermogram import Thermogram
from geofacade.facades.flights import Sighting, Village
from geofacade.facades.mosaic.adjustment import arranged
from geofacade.facades.mosaic.frames import MAX_HELD_BYTES, Frame, held_bytes, is_joinable, mapped
from geofacade.facades.mosaic.joining import Mosaic, UnfitError, joined, keeps_its_frames, warn_if_askew
from geofacade.facades.mosaic.lens import Lens
from geofacade.facades.mosaic.scale import Metres, Ruler, similarity
from geofacade.facades.plane import METRES, Scaling
from geofacade.facades.subject import Member, Subject
from geofacade.geo.chunks import Box
from geofacade.geo.grid import projected
from geofacade.networks.runtime import sha256_of
from geofacade.progress import Progress
from geofacade.store.facades import Wall
from geofacade.workers import in_parallel

_BY_THE_DRONE = "the drone's position"


@dataclass(kw_only=True)
class Joiner:
    """How frames are to be joined and placed, and what became of them."""

    ruler: Ruler
    lens: Lens | None
    joins: bool
    wall: Wall | None
    village: Village | None
    placed_by_hand: Collection[str] = ()
    """The names of the frames that a person has put on a wall, which the drone's record does not overrule."""
    workers: int
    progress: Progress
    _mosaics: list[list[str]] = field(default_factory=list)
    _alone: list[str] = field(default_factory=list)
    _unplaced: list[str] = field(default_factory=list)
    _is_ruled: bool = False

    def subjects(self, pictures: Iterable[Subject]) -> Iterator[Subject]:
        """Yield what is to be examined. Frames are held only as far as memory allows."""
        walls: dict[Wall | None, list[tuple[Subject, Sighting | None]]] = defaultdict(list)
        held, files = 0, set()
        for subject in pictures:
            sighting = self._sighting(subject)
            subject = replace(subject, wall=sighting.wall if sighting else self.wall)
            if not (self.joins and is_joinable(subject)):
                yield self._by_itself(subject, sighting)
                continue
            if (content := (sha256_of(subject.picture.path), subject.picture.sheet)) in files:  # a copy of a frame
                continue
            files.add(content)
            walls[subject.wall].append((subject, sighting))
            if (held := held + held_bytes(subject)) > MAX_HELD_BYTES:
                yield from (each for wall in list(walls) for each in self._joined(walls.pop(wall)))
                held = 0
        yield from (each for wall in list(walls) for each in self._joined(walls.pop(wall)))
        if self.joins and self.ruler.fits_one and not self._is_ruled:
            raise InputError(
                "--corners, --origin, --length and --control place one picture or one mosaic, and these pictures do "
                "not overlap. Run each on its own."
            )

    def _sighting(self, subject: Subject) -> Sighting | None:
        picture = subject.picture
        if not self.village or picture.shot.pitch_deg is None or picture.path.name in self.placed_by_hand:
            return None
        if not (sighting := self.village.sighting(picture)):
            self._unplaced.append(picture.path.name)
        return sighting

    def _by_itself(self, subject: Subject, sighting: Sighting | None) -> Subject:
        if not sighting:
            return subject
        if subject.plane.unit == METRES:
            return replace(subject, notes={"placed_by": _BY_THE_DRONE})
        notes = dict.fromkeys(("placed_by", "scaled_by"), _BY_THE_DRONE)
        return replace(subject, plane=sighting.plane, is_located=True, notes=notes)

    def _joined(self, pictures: Sequence[tuple[Subject, Sighting | None]]) -> Iterator[Subject]:
        left = dict(enumerate(pictures))
        if len(pictures) > 1:
            frames = read_frames([subject for subject, _ in pictures], self.lens, self.workers, self.progress)
            groups = arranged(frames, self.workers, self.progress)
            for number, (group, places, links) in enumerate(self.ruler.its_own_first(frames, groups)):
                sightings = [sighting for index in group.tolist() if (sighting := left[index][1])]
                is_ruled = not self.ruler.fits_one or not (number or self._is_ruled)
                self._is_ruled |= is_ruled
                measure = partial(self._metres, sightings, is_ruled)
                try:
                    mosaic = joined([frames[index] for index in group], places, links, measure, workers=self.workers)
                except UnfitError:  # as when the frames show a street, and no one plane
                    if is_ruled and self.ruler.fits_one:
                        raise
                    continue
                if not (keeps_its_frames(mosaic) or (is_ruled and self.ruler.fits_one)):
                    continue
                if mosaic.metres and self.ruler.length is not None:
                    warn_if_askew(mosaic)
                left = {index: each for index, each in left.items() if index not in group}
                self._mosaics.append([frame.picture.path.name for frame in mosaic.frames])
                yield self._as_subject(mosaic, sightings, is_ruled)
        self._alone += [subject.picture.path.name for subject, _ in left.values()]
        yield from (self._by_itself(*each) for each in left.values())

    def _metres(
        self,
        sightings: Sequence[Sighting],
        is_ruled: bool,
        frames: Sequence[Frame],
        places: Array,
        size: tuple[int, int],
    ) -> Metres | None:
        if (metres := self.ruler.metres(frames, places, size) if is_ruled else None) or not sightings:
            return metres
        points = [shapely.get_coordinates(each.plane.shown) for each in sightings]
        found = np.concatenate([mapped(h @ f.from_own, own) for h, f, own in zip(places, frames, points, strict=True)])
        wanted = np.concatenate(
            [mapped(each.plane.homography, own) for each, own in zip(sightings, points, strict=True)]
        )
        # With no turn, since the wall's own lines know better what is level.
        pixel_m = np.hypot(*similarity(found * (1, -1), wanted)[:2, 0])
        x, y = np.median(wanted - found * (pixel_m, -pixel_m), axis=0)
        return Metres(np.array([[pixel_m, 0, x], [0, -pixel_m, y], [0, 0, 1]]), _BY_THE_DRONE, is_located=True)

    def _as_subject(self, mosaic: Mosaic, sightings: Sequence[Sighting], is_ruled: bool) -> Subject:
        first, picture = mosaic.frames[0].subject, _picture(mosaic)
        scaling = self.ruler.scaling if is_ruled else Scaling(mirrored=self.ruler.scaling.mirrored)
        if mosaic.transform:
            plane = scaling.placed(np.reshape(mosaic.transform, (3, 3)), shapely.box(0, 0, *picture.size), METRES)
        else:
            plane = scaling.plane_of(picture)
        if mosaic.metres and mosaic.metres.by == _BY_THE_DRONE:
            plane = replace(plane, shown=plane.shown & projected(sightings[0].reach, np.linalg.inv(plane.homography)))
        drifts = mosaic.drifts if picture.degrees else [None] * len(mosaic.frames)
        return Subject(
            picture,
            plane,
            wall=first.wall,
            is_located=bool(mosaic.metres and (mosaic.metres.is_located or scaling.origin_m is not None)),
            members=[
                Member(frame.subject, place @ frame.from_own, drift)
                for frame, place, drift in zip(mosaic.frames, mosaic.places, drifts, strict=True)
            ],
            notes={
                "placed_by": _BY_THE_DRONE if sightings else None,
                "scaled_by": mosaic.metres and mosaic.metres.by,
                "vignetting_k": mosaic.vignetting if picture.degrees else None,
            },
        )

    def warn(self) -> None:
        """Name the frames that stayed apart."""
        notes = []
        if self._mosaics and self._alone:
            notes.append(f"Frames that match no other were examined alone: {_some(self._alone)}.")
        if self.wall and len(self._mosaics) > 1:
            rest = [name for names in self._mosaics[1:] for name in names]
            notes.append(f"Frames that do not join the main mosaic may show another wall: {_some(rest)}.")
        if self._unplaced:
            notes.append(f"Frames that face no one wall stay unplaced: {_some(self._unplaced)}.")
        for note in notes:
            warnings.warn(note, GeofacadeWarning, stacklevel=3)


def read_frames(subjects: Sequence[Subject], lens: Lens | None, workers: int, progress: Progress) -> list[Frame]:
    """Read pictures, and find their features."""
    frames = []
    for frame in in_parallel(partial(Frame.of, lens=lens), subjects, workers):
        frames.append(frame)
        progress("Reading", len(frames), len(subjects))
    return frames


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + f" and {len(names) - 8} more" * (len(names) > 8)


def _picture(mosaic: Mosaic) -> Thermogram | Photograph:
    first, values = mosaic.frames[0].picture, mosaic.values
    path = first.path.with_name(f"{first.path.stem} and {len(mosaic.frames) - 1} more.mosaic")
    if isinstance(first, Thermogram):
        own = {name: getattr(first, name) for name in ("why_relative", "least_contrast", "optics")}
        return Thermogram.of(values, path=path, kind="mosaic", **own)

    def read(box: Box, factor: int) -> Array:
        left, top, right, bottom = (side * factor for side in box)
        return cv2.resize(
            values[top:bottom, left:right], (box[2] - box[0], box[3] - box[1]), interpolation=cv2.INTER_AREA
        )

    return Photograph(path=path, kind=first.kind, size=(values.shape[1], len(values)), read=read)
