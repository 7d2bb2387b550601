"""Scores of results, or of a model, against labels."""

import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import geopandas
import numpy as np
import shapely
from affine import Affine
from pyproj import CRS

from geofacade.errors import GeofacadeWarning, InputError
from geofacade.geo.grid import transformed
from geofacade.geo.outlines import multipolygons
from geofacade.geo.vectors import source_file
from geofacade.jobs.options import PathLike, as_path, as_paths, check_confidence, maybe_path, worker_count
from geofacade.labels.confusion import Outcome, confusion_matrix, outcomes
from geofacade.labels.data import read_data
from geofacade.labels.flags import Flags, Trial, flags_by_class
from geofacade.labels.importers import holds_photos, read_photos
from geofacade.labels.layers import read_area, read_map_layer
from geofacade.labels.photos import Photo
from geofacade.labels.roofs import Inspected, as_roofs
from geofacade.labels.samples import Sample, run_on, with_shared_classes
from geofacade.labels.scores import Scores, class_scores, overall
from geofacade.labels.sites import PICTURE_CRS, photo_outlines, photo_sites
from geofacade.networks.runtime import Device, Runtime, bundled_models, load_model
from geofacade.networks.spec import PLAIN
from geofacade.progress import Progress, silent
from geofacade.roofs.buildings import BUILDING_RESOLUTION_M
from geofacade.roofs.damage import CLASSES
from geofacade.store.schema import ERRORS
from geofacade.store.transaction import check_output, writing


@dataclass(frozen=True)
class Evaluation:
    """Scores at IoU 0.5, unless named otherwise."""

    overall: Scores
    boxes: Scores
    """The same for the upright boxes around the outlines."""
    classes: dict[str, Scores]
    sites: dict[str, Scores]
    """For each orthophoto, if there are several."""
    confusion: dict[str, dict[str, int]]
    """Counts by true class, then by found class."""
    errors: geopandas.GeoDataFrame
    """Misses, false alarms and wrong classes."""
    flags: dict[str, Flags]
    """For a roof model: the buildings that were flagged for `any` damage, and for each class of it."""


@dataclass(frozen=True)
class _Gathered:
    samples: list[Sample]
    systems: list[CRS]
    """The CRS of each sample. It is empty for pictures."""
    only_boxes: bool = False
    confidence: float = 0.0
    trials: Sequence[Trial] = ()


def evaluate(
    found: PathLike,
    truth: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    area: PathLike | None = None,
    class_field: str | None = None,
    ignore_classes: bool = False,
    conf: float | None = None,
    resolution: float | None = None,
    pixel_size: float | None = None,
    device: Device = "auto",
    progress: Progress = silent,
) -> Evaluation:
    """Score results, or a model, against labels.

    Parameters
    ----------
    found
        A GIS layer of results; predictions for pictures, in any label format or as COCO results; or a model.
    truth
        A GIS layer or labelled pictures. For a model, anything that `train` takes as data.
    output
        A GeoPackage to receive the layer ``evaluation_errors``.
    area
        A file of polygons within which the labels are complete. By default the layer ``area`` beside them.
    class_field, ignore_classes
        The labels' field of classes, if not ``class``; or count every object as of one class.
    conf
        The least confidence that counts towards precision, recall and the errors. By default all results count, and a
        model's findings from its own threshold.
    resolution, pixel_size
        For a model: the metres a pixel that it sees, by default its own or 0.2; and those of the pictures, if known.
    device, progress
        As for `survey`.

    Returns
    -------
    Evaluation
        The scores, the confusion matrix and the errors.
    """
    check_confidence(conf)
    truths = as_paths(truth)
    source, region = as_path(found), maybe_path(area)
    if str(found) in bundled_models() or source.suffix.lower() in (".onnx", ".pt"):
        runtime = load_model(found, device=device, workers=worker_count(None)).runtime
        gathered = _from_model(runtime, truths, region, class_field, (resolution, pixel_size), progress)
    elif len(truths) != 1:
        raise InputError(
            f"{source} is not a model, so it is compared with one file or folder of labels. Give only one."
        )
    elif holds_photos(truths[0]):
        gathered = _from_pictures(source, truths[0])
    else:
        gathered = _from_map(source, truths[0], region, class_field)
    samples = with_shared_classes(gathered.samples, ignore_classes=ignore_classes)
    if not any(len(sample.truth) for sample in samples):
        raise InputError(f"No label of {truths[0]} lies on the ground of {source}. Check that they are of one place.")
    boxes, confidence = [sample.as_boxes() for sample in samples], gathered.confidence if conf is None else conf
    samples = boxes if gathered.only_boxes else samples
    classes = class_scores(samples, confidence=confidence)
    paired = [list(outcomes(sample, confidence=confidence)) for sample in samples]
    errors = _errors(paired, gathered.systems)
    if output is not None:
        check_output(as_path(output), [source_file(path) for path in (source, *truths)], [ERRORS], errors.crs)
        with writing(as_path(output), [ERRORS], errors.crs) as package:
            package.delete(ERRORS, package.read(ERRORS).fids)
            rows = errors.drop(columns="geometry").astype(object).where(errors.notna(), None).to_dict("records")
            package.insert(ERRORS, rows, errors.geometry.to_numpy())
    return Evaluation(
        overall(classes),
        overall(class_scores(boxes, confidence=confidence)),
        classes,
        {s.name: overall(class_scores([s], confidence=confidence)) for s in samples if len(gathered.systems) > 1},
        confusion_matrix([(each.true_class, each.found_class) for listed in paired for each in listed]),
        errors,
        flags_by_class(gathered.trials, confidence),
    )


def _from_map(source: Path, truth: Path, area: Path | None, class_field: str | None) -> _Gathered:
    found = read_map_layer(source, None, as_truth=False)
    labels = read_map_layer(truth, found.crs, class_field=class_field, as_truth=True)
    ground = read_area(area, found.crs) if area else labels.area
    beyond = (
        ~shapely.intersects(found.outlines.shapes, shapely.box(*shapely.total_bounds(labels.outlines.shapes)))
        if len(labels.outlines)
        else []
    )
    if ground is None and 2 * sum(beyond) > len(beyond):
        message = f"Most of {source} lies away from the labels, and counts as false alarms. See --area."
        warnings.warn(message, GeofacadeWarning, stacklevel=3)
    return _Gathered(
        [Sample(truth.stem, found.outlines, labels.outlines).within(ground).within(found.area)], [found.crs]
    )


def _from_pictures(source: Path, truth: Path) -> _Gathered:
    labelled, predicted = read_photos(truth), read_photos(source, like=truth)

    def key(photo: Photo) -> tuple[str, str]:  # folders such as train and val may each have a 1.jpg
        return Path(photo.name).stem.casefold(), str(photo.picture) if len(stems) < len(labelled) else ""

    stems = {Path(photo.name).stem.casefold() for photo in labelled}
    by_key, samples = {key(photo): photo for photo in predicted}, []
    if not by_key.keys() & map(key, labelled):
        raise InputError(f"{source} and {truth} have no picture in common. Their files must have the same names.")
    for photo in labelled:
        labels, ground = photo_outlines(photo, photo.size)
        found = photo_outlines(by_key.get(key(photo), replace(photo, shapes=[])), photo.size)[0]
        samples.append(Sample(photo.name, found, labels).within(ground))
    drawn = [[shape.is_box for photo in side for shape in photo.shapes] for side in (labelled, predicted)]
    return _Gathered(samples, [], any(side and all(side) for side in drawn))


def _from_model(
    runtime: Runtime,
    truths: list[Path],
    area: Path | None,
    class_field: str | None,
    scale: tuple[float | None, float | None],
    progress: Progress,
) -> _Gathered:
    spec, workers = runtime.spec, worker_count(None)
    for_roofs = spec.architecture != PLAIN and spec.classes[: len(CLASSES)] == CLASSES  # as `train damage` writes them
    data, trials = read_data(truths, area=area, class_field=class_field, roofs=for_roofs), []
    if data.sites and data.photos:
        raise InputError("Orthophotos and pictures cannot be scored together. Evaluate each kind on its own.")
    resolution_m, samples = scale[0] or spec.resolution_m or BUILDING_RESOLUTION_M, []
    with tempfile.TemporaryDirectory() as folder:
        sites = [site for site in data.sites if site.role == "score"] or data.sites
        sites += photo_sites(
            data.photos, Path(folder), resolution_m=resolution_m, long_side_px=spec.tile_px, pixel_m=scale[1]
        )
        for site in sites:
            if for_roofs:
                roofs = Inspected.of(as_roofs(site, site.photo.source) if site.photo else site)
                trials.append(Trial.run(roofs, runtime, workers=workers, pixel_m=resolution_m))
            sample = trials[-1].sample if trials else run_on(site, runtime, resolution_m=resolution_m, workers=workers)
            if site.photo:  # back to the picture's own pixels
                back = Affine.scale(
                    *np.divide(site.photo.size, (site.raster.grid.width, site.raster.grid.height)) / resolution_m
                )
                sample = Sample(
                    site.name, *(replace(s, shapes=transformed(s.shapes, back)) for s in (sample.found, sample.truth))
                )
            samples.append(sample)
            progress("Scoring", len(samples), len(sites))
    systems = [site.raster.grid.crs for site in sites if not site.photo]
    return _Gathered(samples, systems, data.only_boxes or spec.task == "detect", spec.thresholds["confidence"], trials)


def _errors(paired: list[list[Outcome]], systems: list[CRS]) -> geopandas.GeoDataFrame:
    """Put all errors in the first sample's CRS. Those of pictures are in pixels, with y upward."""
    crs, rows, shapes = systems[0] if systems else CRS(PICTURE_CRS), [], []
    for index, listed in enumerate(paired):
        wrong = [each for each in listed if each.error]
        outlines = geopandas.GeoSeries([each.outline for each in wrong], crs=systems[index] if systems else crs)
        shapes += list(outlines if outlines.crs == crs else outlines.to_crs(crs))
        rows += [(e.error, e.true_class, e.found_class, e.confidence, round(float(e.iou), 3), e.source) for e in wrong]
    return geopandas.GeoDataFrame(
        rows, columns=list(ERRORS.fields), geometry=multipolygons(np.array(shapes, object)), crs=crs
    )
