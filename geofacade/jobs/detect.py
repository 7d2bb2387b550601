"""Any model over any raster."""

import geopandas

from geofacade.geo.outlines import multipolygons
from geofacade.geo.raster import open_raster
from geofacade.inference.layout import Scale
from geofacade.inference.loop import Scanner
from geofacade.jobs.options import PathLike, as_path, as_source, check_confidence, worker_count
from geofacade.jobs.saving import recorded
from geofacade.networks.runtime import Device, Precision, load_model
from geofacade.progress import Progress, silent
from geofacade.store.frames import to_frame
from geofacade.store.rerun import Batch, save
from geofacade.store.runs import Run
from geofacade.store.schema import DETECT_LAYERS, DETECTIONS
from geofacade.store.transaction import check_output, writing


def detect(
    raster: PathLike,
    output: PathLike,
    *,
    model: PathLike,
    tile: int | None = None,
    overlap: int | None = None,
    resolution: float | None = None,
    conf: float | None = None,
    device: Device = "auto",
    precision: Precision = "auto",
    workers: int | None = None,
    progress: Progress = silent,
) -> geopandas.GeoDataFrame:
    """Run a model over a raster, and save each object once and whole in the layer ``detections``.

    Parameters
    ----------
    raster
        A georeferenced raster, a folder of its sheets, or the URL of a cloud-optimised GeoTIFF.
    output
        The GeoPackage. In one that exists, only untouched detections of this model's classes are replaced.
    model
        A bundled model's name, or an Ultralytics model for boxes or masks, as ``.onnx`` or ``.pt``.
    tile, overlap
        In the raster's own pixels. A tile is scaled to the model's input. The overlap is by default a fifth of it, or
        a tenth for RoofNet.
    resolution
        In place of ``tile``, the metres a pixel that the model sees. With neither, a model sees the resolution that it
        states, or else the raster's own pixels.
    conf
        The least confidence of an object. By default the model's own, or 0.25.
    device, precision, workers, progress
        As for `survey`.

    Returns
    -------
    geopandas.GeoDataFrame
        The layer ``detections`` as it was saved, without those that a review has rejected.

    Raises
    ------
    InputError, OutputError
        As for `survey`.
    """
    check_confidence(conf)
    scale = Scale(tile_px=tile, overlap_px=overlap, resolution_m=resolution)
    workers, output = worker_count(workers), as_path(output)
    source = open_raster(as_source(raster))
    check_output(output, [source.path], DETECT_LAYERS, source.grid.crs)
    loaded = load_model(model, device=device, precision=precision, workers=workers)
    classes = loaded.runtime.spec.classes
    grid, tiling = scale.lay_out(source, loaded.runtime.spec)

    scanner = Scanner(runtime=loaded.runtime, workers=workers, confidence=conf, progress=progress)
    scan = scanner.scan(source, grid, tiling)
    found, coverage = scan.findings, scan.coverage
    rows = [
        {"class": classes[label], "confidence": score}
        for label, score in zip(found.labels.tolist(), found.scores.round(4).tolist(), strict=True)
    ]
    outlines = multipolygons(grid.to_map(found.outlines))
    run = Run(
        command="detect",
        inputs=[source.path],
        models={loaded.name: loaded.sha256},
        settings=scanner.settings(grid) | {"tile": tile, "overlap": overlap},
        flight=(coverage, scan.thumbnail),
    )

    progress("Saving", 0, 1)
    with writing(output, DETECT_LAYERS, grid.crs) as package:
        with recorded(package, run):
            save(package, Batch(layer=DETECTIONS, rows=rows, outlines=outlines, ground=coverage, classes=classes))
        progress("Saving", 1, 1)
        return to_frame(package, DETECTIONS)
