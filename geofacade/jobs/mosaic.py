"""Overlapping frames of one wall as one face-on picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from geofacade.errors import InputError
from geofacade.facades.files.opening import Kind
from geofacade.facades.files.radiometry import Reading, Unit
from geofacade.facades.files.rasters import check_tiff, saving_tiff
from geofacade.facades.mosaic.adjustment import arranged
from geofacade.facades.mosaic.frames import MAX_HELD_BYTES, held_bytes, is_joinable, read_frames
from geofacade.facades.mosaic.joining import joined, warn_if_askew
from geofacade.facades.mosaic.lens import Lens
from geofacade.facades.mosaic.tiffs import write_mosaic
from geofacade.facades.plane import Scaling
from geofacade.jobs.options import PathLike, as_path, as_paths, worker_count
from geofacade.jobs.placing import Numbers, ruler_of
from geofacade.jobs.subjects import Files
from geofacade.progress import Progress, silent


@dataclass(frozen=True, kw_only=True)
class Joined:
    """A mosaic, what was removed from its frames, and how well they fit."""

    path: Path
    width: int
    height: int
    pixel_m: float | None
    scaled_by: str | None
    unit: str
    """Of the next four: `K`, `levels` of relative frames, or the `share` of a photograph's brightness."""
    drift: dict[str, float]
    """What was taken from each frame that is in the mosaic. The median is 0."""
    vignetting: float
    """How much higher the corners of a frame read than its middle."""
    overlap_before: float
    overlap_after: float
    """The median difference between frames where they overlap."""
    error_px: float
    control_error_m: float | None
    left_out: list[list[str]]
    """The other frames, in groups that overlap among themselves."""


def mosaic(
    images: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    calibration: PathLike | None = None,
    control: PathLike | None = None,
    corners: Numbers | None = None,
    size: Numbers | None = None,
    length: Numbers | None = None,
    frame: str | None = None,
    pixel_size: float | None = None,
    resolution: float | None = None,
    kind: Kind = "auto",
    emissivity: float | None = None,
    reflected: float | None = None,
    distance: float | None = None,
    scale: float | None = None,
    offset: float | None = None,
    unit: Unit | None = None,
    black_hot: bool = False,
    workers: int | None = None,
    progress: Progress = silent,
) -> Joined:
    """Join overlapping frames of one wall, thermal or visible, into one face-on TIFF.

    Parameters
    ----------
    images
        Frames, or folders of them. The largest group that overlaps is joined, or the one that the scale names.
    output
        The TIFF: float32 with NaN, or RGB with alpha.
    calibration
        The lens, as Metashape's XML or OpenCV's file.
    control
        A table of points with the columns ``image``, ``column``, ``row``, ``x``, ``y`` and, if surveyed, ``z``.
    corners, size
        Or the corners of a rectangle in pixels, and its width and height in metres.
    length
        Or two points in pixels and their distance in metres. The wall's own lines then make it face-on.
    frame
        The name of the frame whose pixels those are. By default they are those of the mosaic that has no scale.
    pixel_size
        Or the metres a pixel in the middle of the usual frame.
    resolution
        The metres a pixel of the output. By default like the frames'.
    kind, emissivity, reflected, distance, scale, offset, unit, black_hot, workers, progress
        As for `facade`.

    Returns
    -------
    Joined
        The file, the drift and vignetting that were removed, and the frames that were left out.

    Raises
    ------
    InputError, OutputError
        As for `survey`.
    """
    optics = {"emissivity": emissivity, "reflected": reflected, "distance": distance}
    reading = Reading(**optics, scale=scale, offset=offset, unit=unit, black_hot=black_hot)
    ruler = ruler_of(pixel_size=pixel_size, corners=corners, size=size, length=length, control=control, frame=frame)
    if resolution is not None and not (1e-4 <= resolution <= 1 and (ruler.fits_one or pixel_size)):
        raise InputError("--resolution is metres a pixel, such as 0.01, and needs --control, --corners or --length.")
    lens, target, workers = calibration and Lens.read(as_path(calibration)), as_path(output), worker_count(workers)
    sources = as_paths(images)
    check_tiff(target, sources, "mosaic")
    subjects, held = [], 0
    for subject in Files.of(sources, None, None).subjects(reading, kind, Scaling(pixel_m=pixel_size)):
        if is_joinable(subject):
            subjects.append(subject)
            if (held := held + held_bytes(subject)) > MAX_HELD_BYTES:
                raise InputError(f"A mosaic's limit is about {len(subjects):,} such frames. Join the wall in parts.")
        elif subject.picture.path in sources:
            raise InputError(f"{subject.picture.path} is a mosaic already. Name the camera's own frames.")
    frames = read_frames(subjects, lens or None, workers, progress)
    if len(frames) < 2 or not (groups := ruler.its_own_first(frames, arranged(frames, workers, progress))):
        raise InputError(
            "No two of the pictures could be matched. Frames should overlap by half, be sharp, and show the "
            "wall's texture or some edges."
        )
    (group, places, links), *others = groups
    progress("Saving", 0, 1)
    made = joined(
        [frames[index] for index in group], places, links, ruler.metres, workers=workers, resolution_m=resolution
    )
    with saving_tiff(target) as partial:
        write_mosaic(made, partial)
    progress("Saving", 1, 1)

    names = [each.picture.path.name for each in frames]
    if len(set(names)) < len(names):
        names = [str(each.picture.path) for each in frames]
    alone = sorted(set(range(len(frames))).difference(*(own.tolist() for own, _, _ in groups)))
    left_out = [[names[index] for index in own] for own, _, _ in others] + [[names[index]] for index in alone]
    warn_if_askew(made)
    return Joined(
        path=target,
        width=made.values.shape[1],
        height=len(made.values),
        pixel_m=made.transform and made.transform.a,
        scaled_by=made.metres.by if made.metres else None,
        unit={"degrees": "K", "relative": "levels", "photograph": "share"}[made.frames[0].family],
        drift=dict(zip((names[index] for index in group), made.drifts, strict=True)),
        vignetting=made.vignetting,
        overlap_before=round(made.levels.before, 3),
        overlap_after=round(made.levels.after, 3),
        error_px=round(made.error_px, 2),
        control_error_m=made.metres.error_m if made.metres else None,
        left_out=left_out,
    )
