"""The pictures of a run of `facade`, with the frames that overlap joined."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from geofacade.arrays import Array
from geofacade.errors import GeofacadeWarning, InputError
from geofacade.facades.mosaic.adjustment import arranged
from geofacade.facades.mosaic.frames import MAX_HELD_BYTES, Frame, held_bytes, is_joinable, read_frames
from geofacade.facades.mosaic.joining import UnfitError, joined, keeps_its_frames, warn_if_askew
from geofacade.facades.mosaic.lens import Lens
from geofacade.facades.mosaic.scale import Metres, Ruler, by_the_drone
from geofacade.facades.mosaic.subjects import as_subject
from geofacade.facades.plane import Scaling
from geofacade.facades.subject import Subject
from geofacade.jobs.flight import some
from geofacade.progress import Progress
from geofacade.store.facades import Wall


@dataclass(kw_only=True)
class Joiner:
    """How frames are to be joined, and what became of them."""

    ruler: Ruler
    lens: Lens | None
    paints: bool
    """Whether frames may become a mosaic. If not, it is only found how they overlap."""
    workers: int
    progress: Progress
    _mosaics: list[list[str]] = field(default_factory=list)
    _alone: list[str] = field(default_factory=list)
    _groups: int = 0
    _is_ruled: bool = False

    def subjects(self, pictures: Iterable[Subject]) -> Iterator[Subject]:
        """Yield what is to be examined. Frames are held only as far as memory allows."""
        walls: dict[Wall | None, list[Subject]] = defaultdict(list)
        held, files = 0, set()
        for subject in pictures:
            if not is_joinable(subject):
                yield subject.alone
            elif subject.picture.content not in files:  # or it is a copy of a frame
                files.add(subject.picture.content)
                walls[subject.wall].append(subject)
                if (held := held + held_bytes(subject)) > MAX_HELD_BYTES:
                    yield from (each for wall in list(walls) for each in self._joined(walls.pop(wall)))
                    held = 0
        yield from (each for wall in list(walls) for each in self._joined(walls.pop(wall)))
        if self.ruler.fits_one and not self._is_ruled:
            raise InputError(
                "--corners, --origin, --length and --control place one picture or one mosaic, and these pictures do "
                "not overlap. Run each on its own."
            )

    def _joined(self, pictures: Sequence[Subject]) -> Iterator[Subject]:
        left = dict(enumerate(pictures))
        if len(pictures) > 1:
            frames = read_frames(pictures, self.lens, self.workers, self.progress)
            groups = arranged(frames, self.workers, self.progress)
            for group, places, links in self.ruler.its_own_first(frames, groups):
                self._groups += 1
                for index, place in zip(group.tolist(), places, strict=True):
                    left[index] = replace(left[index], shared=(self._groups, place @ frames[index].from_own))
                if not self.paints:
                    continue
                is_the_one = self.ruler.fits_one and not self._is_ruled
                is_ruled, self._is_ruled = is_the_one or not self.ruler.fits_one, True
                members, measure = [frames[index] for index in group], partial(self._metres, is_ruled)
                try:
                    mosaic = joined(members, places, links, measure, workers=self.workers)
                except UnfitError:  # as when the frames show a street, and no one plane
                    if is_the_one:
                        raise
                    continue
                if not (is_the_one or keeps_its_frames(mosaic)):
                    continue
                if mosaic.metres and self.ruler.length is not None:
                    warn_if_askew(mosaic)
                left = {index: each for index, each in left.items() if index not in group}
                self._mosaics.append([frame.picture.path.name for frame in members])
                scaling = self.ruler.scaling
                yield as_subject(mosaic, scaling if is_ruled else Scaling(mirrored=scaling.mirrored))
        self._alone += [subject.picture.path.name for subject in left.values() if not subject.shared]
        yield from (subject.alone for subject in left.values())

    def _metres(self, is_ruled: bool, frames: Sequence[Frame], places: Array, size: tuple[int, int]) -> Metres | None:
        return (self.ruler.metres(frames, places, size) if is_ruled else None) or by_the_drone(frames, places)

    def warn(self, *, is_one_wall: bool) -> None:
        """Name the frames that stayed apart."""
        notes = []
        if self._mosaics and self._alone:
            notes.append(f"Frames that match no other were examined alone: {some(self._alone)}.")
        if is_one_wall and len(self._mosaics) > 1:
            rest = [name for names in self._mosaics[1:] for name in names]
            notes.append(f"Frames that do not join the main mosaic may show another wall: {some(rest)}.")
        for note in notes:
            warnings.warn(note, GeofacadeWarning, stacklevel=3)
