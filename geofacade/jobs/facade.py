"""Anomalies on thermograms and photographs of walls."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

import geopandas

from geofacade.errors import InputError
from geofacade.facades.conditions import Conditions, Weather
from geofacade.facades.drawing import Drawings
from geofacade.facades.files.opening import Kind
from geofacade.facades.files.radiometry import Reading, Unit
from geofacade.facades.flights import USUAL_HEIGHT_M
from geofacade.facades.looking import Looking
from geofacade.facades.methods.choice import Choice, MethodName
from geofacade.facades.models import Networks
from geofacade.facades.mosaic.lens import Lens
from geofacade.facades.plane import Scaling
from geofacade.facades.scan import examine
from geofacade.facades.subject import Subject
from geofacade.geo.measure import length_m
from geofacade.jobs.flight import Flight
from geofacade.jobs.gathering import gathered
from geofacade.jobs.joining import Joiner
from geofacade.jobs.options import PathLike, as_path, as_paths, maybe_path, worker_count
from geofacade.jobs.placing import Numbers, place_wall, ruler_of
from geofacade.jobs.saving import recorded
from geofacade.jobs.subjects import Files
from geofacade.networks.runtime import Device
from geofacade.progress import Progress, silent
from geofacade.store.frames import anomalies_frame
from geofacade.store.runs import Run
from geofacade.store.schema import WALL_LAYERS
from geofacade.store.transaction import check_output, map_crs, writing
from geofacade.store.walls import save_views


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
    matches = len(frames) > 1 and method == "default" and not separate
    joins = matches and not (components or visible)
    if not joins and (calibration or ruler.needs_a_mosaic or (len(frames) > 1 and ruler.fits_one)):
        raise InputError(
            "--calibration, --control, --length and --frame need frames that are joined, and --corners and --origin "
            "place one picture. Leave them out, or run each picture on its own."
        )
    stored_crs = map_crs(output)
    placed, own_crs = place_wall(output, stored_crs, wall=wall, crs=crs, building=building, side=side)
    check_output(output, files.inputs, WALL_LAYERS, own_crs)
    flight = Flight(output, stored_crs, wall_height) if stored_crs and not (placed or inside) else None
    lens = Lens.read(as_path(calibration)) if calibration else None
    joiner = Joiner(ruler=ruler, lens=lens, paints=joins, workers=workers, progress=progress)
    networks = Networks(as_paths(models), device=device, workers=workers)
    looking = Looking(choice=Choice.of(method, bridge_model), conditions=survey, networks=networks)

    def on_its_wall(subject: Subject) -> Subject:
        looking.prepare(subject)
        sighting = flight.sighting(subject.picture) if flight else None
        return replace(subject, wall=sighting.wall if sighting else placed, sighting=sighting)

    scaling = Scaling(pixel_m=pixel_size, mirrored=inside) if joins else ruler.scaling
    pictures = map(on_its_wall, files.subjects(reading, kind, scaling))
    subjects = joiner.subjects(pictures) if matches else (subject.alone for subject in pictures)
    wall_m = length_m(placed.foot, own_crs) if placed and len(frames) == 1 else None
    with closing(examine(subjects, len(frames), looking, workers=workers, progress=progress)) as examined:
        views = gathered(examined, looking, wall_m, None if plots is None else Drawings(as_path(plots)), workers)
    joiner.warn(is_one_wall=bool(placed))
    if flight:
        flight.warn()
    networks.warn_of_unused()
    survey.warn_of_limits()

    progress("Saving", 0, 1)
    settings = {"method": method, **{name: value for name, value in asdict(reading).items() if value is not None}}
    rows = ([each.row for each in view.members] or [view.row] for own in views.values() for view in own)
    inputs = [Path(row["source"]) for own in rows for row in own]
    hashes = {**looking.choice.hashes, **networks.hashes}
    with writing(output, WALL_LAYERS, own_crs) as package:
        with recorded(package, Run(command="facade", inputs=inputs, models=hashes, settings=settings)):
            ids = [id_ for on, own in views.items() for id_ in save_views(package, own, on)]
        progress("Saving", 1, 1)
        return anomalies_frame(package, ids)
