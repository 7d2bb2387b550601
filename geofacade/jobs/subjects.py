"""From the files that a user names to pictures, each with its components and its photograph."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import get_args

from geofacade.arrays import Array
from geofacade.errors import GeofacadeWarning, InputError
from geofacade.facades.files.opening import Kind, frames_in, open_frames
from geofacade.facades.files.pairs import Photos, pairs_among
from geofacade.facades.files.photographs import Photograph, read_photograph
from geofacade.facades.files.radiometry import Reading
from geofacade.facades.files.thermogram import Thermogram
from geofacade.facades.plane import Scaling
from geofacade.facades.subject import Subject
from geofacade.geo.vectors import source_file
from geofacade.labels.components import files_by_frame, read_components

_PHOTO_PX = 900


@dataclass(frozen=True)
class Files:
    """The frames of a run, each as its files in order of merit, and what belongs to them."""

    sources: list[Path]
    frames: list[list[Path]]
    masks: dict[Path, Path]
    photos: dict[Path, Path]
    visible: Path | None

    @classmethod
    def of(cls, sources: list[Path], components: Path | None, visible: Path | None) -> Files:
        """List them. Nothing is opened yet."""
        frames, masks = _with_masks(frames_in(sources), components)
        if visible is None:
            folders = {frame[0].parent for frame in frames if frame[0].parent.is_dir()}
            pairs = {file: own for folder in folders for file, own in pairs_among(list(folder.iterdir())).items()}
            photos = {file: pairs[file][0] for frame in frames for file in frame if file in pairs}
            return cls(sources, frames, masks, photos, None)
        if not visible.exists():
            raise InputError(f"{visible} does not exist. Check the name and the folder.")
        if not visible.is_dir():
            frames = list(filter(None, ([f for f in frame if f.resolve() != visible.resolve()] for frame in frames)))
            if len(frames) != 1:
                raise InputError(f"{visible} fits one frame. For several, give a folder with a file named after each.")
            return cls(sources, frames, masks, dict.fromkeys(frames[0], visible), visible)
        given = Photos(file.resolve() for file in visible.iterdir())
        photos = {file: own[0] for frame in frames for file in frame if (own := given.of(file.resolve()))}
        if not photos:
            raise InputError(
                f"{visible} has no photograph that is named after a frame, such as {frames[0][0].stem}.jpg."
            )
        return cls(sources, frames, masks, photos, visible)

    @property
    def inputs(self) -> list[Path]:
        """All that is read."""
        return [source_file(file) for file in (*self.sources, *self.masks.values(), *self.photos.values())]

    def subjects(self, reading: Reading, kind: Kind, scaling: Scaling) -> Iterator[Subject]:
        """Open each picture in turn."""
        if kind not in get_args(Kind):
            raise InputError(f"--kind is {kind!r}. Choose from {', '.join(get_args(Kind))}.")
        for picture in open_frames(self.frames, self.sources, reading, kind):
            mask = self.masks.get(picture.path)
            subject = Subject(picture, scaling.plane_of(picture), read_components(mask, picture) if mask else None)
            if isinstance(picture, Thermogram) and subject.is_frame:
                subject = Subject(picture, subject.plane, subject.components, self._photo_of(picture))
            elif self.visible and not self.visible.is_dir():
                raise InputError(
                    f"--visible is for a thermal frame, and {picture.path} is a "
                    f"{'photograph' if isinstance(picture, Photograph) else 'mosaic'}. Leave it out."
                )
            yield subject

    def _photo_of(self, picture: Thermogram) -> Callable[[], Array | None] | None:
        return partial(self._read, path) if (path := self.photos.get(picture.path)) else picture.photo

    def _read(self, path: Path) -> Array | None:
        """A photograph that nobody asked for does not stop a run."""
        try:
            return read_photograph(path).whole(_PHOTO_PX)
        except InputError:
            if self.visible:
                raise
            return None


def warn_of_unregistered(names: list[str]) -> None:
    """Say that some frames were examined without their photographs."""
    if names:
        message = (
            f"The photographs of {len(names)} of the frames could not be laid on them, and were not used. "
            f"The first is that of {names[0]}."
        )
        warnings.warn(message, GeofacadeWarning, stacklevel=2)


def _with_masks(frames: list[list[Path]], components: Path | None) -> tuple[list[list[Path]], dict[Path, Path]]:
    """Return the frames, and the file of components for each of their files that has one."""
    if components is None:
        return frames, {}
    files = [source_file(file) for frame in frames for file in frame]
    masks = (
        files_by_frame(components, [f for f in files if f.is_file()])
        if components.is_dir()
        else dict.fromkeys(files, components)
    )
    # Masks may lie among the frames, and even have their names.
    beside = {m.resolve() for m in masks.values() if m == components or m.suffix.lower() == ".png" or "_mask" in m.stem}
    frames = list(filter(None, ([file for file in frame if file.resolve() not in beside] for frame in frames)))
    if not components.is_dir() and len(frames) != 1:
        raise InputError(f"{components} fits one picture. For several, give a folder with a file named after each.")
    bare = [frame[0].name for frame in frames if source_file(frame[0]) not in masks]
    if len(bare) == len(frames):
        raise InputError(
            f"{components} has no file that is named after a frame, such as {Path(bare[0]).stem}.json or .png."
        )
    if bare:
        message = f"{components} has no components for {len(bare)} of the frames, the first of them {bare[0]}."
        warnings.warn(message, GeofacadeWarning, stacklevel=2)
    return frames, masks
