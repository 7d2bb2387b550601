"""Anomalies on thermograms and photographs of walls."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Literal, get_args

import geopandas

from geofacade.errors import GeofacadeWarning, InputError
from geofacade.facades.conditions import LIMITS, NOT_MET, Conditions, Weather
from geofacade.facades.drawing import Drawings
from geofacade.facades.files.opening import Kind
from geofacade.facades.files.photographs import Photograph
from geofacade.facades.files.radiometry import Reading, Unit
from geofacade.facades.flights import USUAL_HEIGHT_M
from geofacade.facades.looking import Looking
from geofacade.facades.methods import learned, thresholds
from geofacade.facades.methods.bridges import bridges
from geofacade.facades.methods.view import Method
from geofacade.facades.models import Networks
from geofacade.facades.mosaic.lens import Lens
from geofacade.facades.plane import Scaling
from geofacade.facades.records import as_view, warn_of
from geofacade.facades.scan import Examined, examine
from geofacade.facades.subject import Subject
from geofacade.geo.measure import length_m
from geofacade.jobs.joining import Joiner
from geofacade.jobs.options import PathLike, as_path, as_paths, maybe_path, worker_count
from geofacade.jobs.placing import Numbers, place_wall, ruler_of, village_of
from geofacade.jobs.saving import recorded
from geofacade.jobs.subjects import Files, warn_of_unregistered
from geofacade.networks.runtime import Device
from geofacade.progress import Progress, silent
from geofacade.store.facades import Wall
from geofacade.store.frames import anomalies_frame
from geofacade.store.runs import Run
from geofacade.store.schema import WALL_LAYERS
from geofacade.store.transaction import check_output, writing
from geofacade.store.views import WallView
from geofacade.store.walls import save_views
from geofacade.workers import in_parallel

MethodName = Literal["default", "whole-image", "component", "bridge", "hollow", "two-stage", "hollow-network"]

_RECOGNISING = ("default", "component", "two-stage", "hollow-network")


def facade(
    images: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    method: MethodName = "default",
    bridge_model: PathLike | None = None,
    models: PathLike | Sequence[PathLike] = (),
    components: PathLike | None = None,
    visible: PathLike | None = None,
    kind: Kind = "auto",
    conditions: Weather | None = None,
    inside: bool = False,
    indoor: float | None = None,
    outdoor: float | None = None,
    wind: float | None = None,
    hours_since_sun: float | None = None,
    pixel_size: float | None = None,
    corners: Numbers | None = None,
    size: Numbers | None = None,
    origin: Numbers | None = None,
    separate: bool = False,
    calibration: PathLike | None = None,
    control: PathLike | None = None,
    length: Numbers | None = None,
    frame: str | None = None,
    wall: Numbers | None = None,
    crs: str | None = None,
    building: str | None = None,
    side: str | float | None = None,
    wall_height: float = USUAL_HEIGHT_M,
    emissivity: float | None = None,
    reflected: float | None = None,
    distance: float | None = None,
    scale: float | None = None,
    offset: float | None = None,
    unit: Unit | None = None,
    black_hot: bool = False,
    plots: PathLike | None = None,
    device: Device = "auto",
    workers: int | None = None,
    progress: Progress = silent,
) -> geopandas.GeoDataFrame:
    """Find the anomalies on thermograms and photographs of walls, and save them in a GeoPackage.

    Parameters
    ----------
    images
        Frames, folders of frames, or mosaics.
    output
        The GeoPackage, which may be a village's survey. Only untouched findings of these pictures are replaced.
    method, bridge_model
        Our own, or a paper's method as published; and for ``bridge``, a model from `train`.
    models
        Networks from `train`, each of which takes the place of the bundled one of its recipe.
    components
        Outlines of the wall, windows and the rest: a LabelMe file, a mask or a layer, or a folder with one for each
        frame. Without them, networks tell wall from the rest.
    visible
        The photograph that was taken with a thermal frame, or a folder with one named after each. One that lies
        beside its frame under the camera's own name, or within its file, is found without this.
    kind
        ``thermal`` or ``photo``, for files that do not show which they are.
    conditions, inside
        ``heating``, ``cooling`` or ``sunlit``, without which anomalies are only warm or cold; and whether the camera
        stood indoors.
    indoor, outdoor, wind, hours_since_sun
        °C, °C, metres a second and hours, to be recorded and checked against the limits.
    pixel_size, corners, size, origin
        The scale: metres a pixel, or four corners in pixels with the width and height of their rectangle in metres.
        `origin` is where on the wall the lower left corner of that rectangle or picture lies; by default 0, 0.
    separate
        Examine each frame alone. By default, frames that overlap are joined, and each anomaly is reported once.
    calibration, control, length, frame
        As for `mosaic`, whose meaning `corners` then has too.
    wall, crs
        The two ends of the wall's foot, from left to right as seen from outside; by default in the output's CRS.
    building, side
        Or a building of the output, by its own id or the register's, and the way that its wall faces.
    wall_height
        With neither, a drone's frames go to the walls that they face, whose eaves are taken to be so many metres high.
    emissivity, reflected, distance, scale, offset, unit
        As for `temperatures`.
    black_hot
        Whether grey pictures show warmth as black.
    plots
        A folder for a PNG of each picture, with its anomalies outlined.
    device, workers, progress
        As for `survey`.

    Returns
    -------
    geopandas.GeoDataFrame
        The rows of ``facade_anomalies`` on these pictures, without those that a review has rejected. ``outline`` has
        each one's shape in the plane of its wall, and ``source`` its file's name. ``attrs["views"]`` lists the rows of
        ``views``.

    Raises
    ------
    InputError, OutputError
        As for `survey`.
    """
    survey = Conditions(
        weather=conditions, inside=inside, indoor=indoor, outdoor=outdoor, wind=wind, hours_since_sun=hours_since_sun
    )
    optics = {"emissivity": emissivity, "reflected": reflected, "distance": distance}
    reading = Reading(**optics, scale=scale, offset=offset, unit=unit, black_hot=black_hot)
    ruler = ruler_of(
        pixel_size=pixel_size,
        corners=corners,
        size=size,
        length=length,
        control=control,
        frame=frame,
        origin=origin,
        inside=inside,
    )
    sources, output, workers = as_paths(images), as_path(output), worker_count(workers)
    files = Files.of(sources, maybe_path(components), maybe_path(visible))
    frames = files.frames
    # The papers' methods, outlines of components and given photographs all belong to single frames.
    joins = len(frames) > 1 and method == "default" and not (separate or components or visible)
    if not joins and (calibration or ruler.needs_a_mosaic or (len(frames) > 1 and ruler.fits_one)):
        raise InputError(
            "--calibration, --control, --length and --frame need frames that are joined, and --corners and --origin "
            "place one picture. Leave them out, or run each picture on its own."
        )
    placed, map_crs = place_wall(output, wall=wall, crs=crs, building=building, side=side)
    check_output(output, files.inputs, WALL_LAYERS, map_crs)
    village, placed_by_hand = (None, set()) if placed or inside else village_of(output, wall_height)
    joiner = Joiner(
        ruler=ruler,
        lens=Lens.read(as_path(calibration)) if calibration else None,
        joins=joins,
        wall=placed,
        village=village,
        placed_by_hand=placed_by_hand,
        workers=workers,
        progress=progress,
    )
    networks = Networks(as_paths(models), device=device, workers=workers)
    marker, hashes = _method(method, bridge_model, networks)
    looking = Looking(method=marker, recognises=method in _RECOGNISING, conditions=survey, networks=networks)
    scaling = Scaling(pixel_m=pixel_size, mirrored=inside) if joins else ruler.scaling
    subjects = joiner.subjects(_checked(subject, method) for subject in files.subjects(reading, kind, scaling))
    drawings = None if plots is None else Drawings(as_path(plots))

    def finish(done: Examined) -> tuple[WallView, Examined]:
        return as_view(done, method, survey), done

    views: dict[Wall | None, dict[str, WallView]] = defaultdict(dict)
    said: set[str] = set()
    unregistered: list[str] = []
    with (
        closing(examine(subjects, len(frames), looking, workers=workers, progress=progress)) as examined,
        closing(in_parallel(finish, examined, workers)) as finished,
    ):
        for view, done in finished:
            warn_of(done, length_m(placed.foot, map_crs) if placed and len(frames) == 1 else None, said)
            views[done.subject.wall].setdefault(view.row["file_hash"], view)  # a copy of a frame shows nothing new
            unregistered += [done.subject.picture.path.name] * (done.is_registered is False)
            if drawings:
                drawings.add(done)
    joiner.warn()
    warn_of_unregistered(unregistered)
    networks.warn_of_unused()
    if unmet := [LIMITS[name] for name, state in survey.limits.items() if state == NOT_MET]:
        message = f"The survey did not have {' or '.join(unmet)}, so defects may be missed or mistaken."
        warnings.warn(message, GeofacadeWarning, stacklevel=2)

    progress("Saving", 0, 1)
    settings = {"method": method, **{name: value for name, value in asdict(reading).items() if value is not None}}
    rows = ([each.row for each in view.members] or [view.row] for own in views.values() for view in own.values())
    inputs = [Path(row["source"]) for own in rows for row in own]
    with writing(output, WALL_LAYERS, map_crs) as package:
        with recorded(
            package, Run(command="facade", inputs=inputs, models=hashes | networks.hashes, settings=settings)
        ):
            ids = [id_ for on, own in views.items() for id_ in save_views(package, list(own.values()), on)]
        progress("Saving", 1, 1)
        return anomalies_frame(package, ids)


def _method(
    name: MethodName, model: PathLike | None, networks: Networks
) -> tuple[Callable[[], Method], dict[str, str]]:
    """Return what makes a method, and the hash of the bridge paper's network if it uses that."""
    if name not in get_args(MethodName):
        raise InputError(f"--method is {name!r}. Choose from {', '.join(get_args(MethodName))}.")
    if name == "bridge":
        from geofacade.networks.shapes import ShapeModel  # only now, since importing ONNX takes as long as five frames

        network = ShapeModel.load(model or "bridges")
        return lambda: partial(bridges, chances=network), {network.name: network.sha256}
    if model is not None:
        raise InputError("--bridge-model is the network of the bridge paper's method. Give --method bridge too.")
    makers: dict[str, Callable[[], Method]] = {
        "default": lambda: partial(learned.default, network=networks["defects"]),
        "two-stage": lambda: partial(learned.by_network, network=networks["defects"]),
        "hollow-network": lambda: partial(learned.by_network, network=networks["hollows"]),
        "whole-image": lambda: thresholds.whole_image,
        "component": lambda: thresholds.per_component,
        "hollow": lambda: thresholds.hollows,
    }
    return makers[name], {}


def _checked(subject: Subject, method: MethodName) -> Subject:
    picture = subject.picture
    if isinstance(picture, Photograph):
        if method != "default":
            raise InputError(f"{picture.path} is a photograph, and --method {method} is for thermograms. Leave it out.")
    elif method == "hollow" and not picture.degrees:
        raise InputError(
            f"The hollow paper's 1 K needs degrees. {picture.path} has none, since {picture.why_relative}."
        )
    return subject
