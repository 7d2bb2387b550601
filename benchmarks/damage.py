"""Score roof models on the scoring ground: on real damage, and on the frozen implants. See docs/damage.md."""

import argparse
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import geopandas
import numpy as np
import rasterio
import shapely
import torch
from rasterio.enums import Resampling
from tables import table
from torch.utils.flop_counter import FlopCounterMode

import geofacade
from geofacade.geo.outlines import overlaps
from geofacade.geo.raster import open_raster
from geofacade.labels.flags import Flags, Trial, flags_by_class
from geofacade.labels.roofs import Inspected
from geofacade.labels.scores import class_scores, overall
from geofacade.labels.splits import read_splits
from geofacade.networks.architectures import build_network, runnable
from geofacade.networks.runtime import load_model
from geofacade.training.implants.shapes import TESTING
from geofacade.training.implants.trial import implanted
from geofacade.workers import cores

SPLITS = Path(__file__).parents[1] / "training_data/splits.toml"
FLAGS = ["Damaged, flagged", "Sound, flagged", "Precision"]


def counts(flags):
    return (
        f"{flags.damaged_flagged} of {flags.damaged} ({flags.recall:.0%})",
        f"{flags.sound_flagged} of {flags.sound} ({flags.false_alarm_rate:.1%})",
        flags.precision,
    )


def outline_scores(trials, confidence):
    classes = class_scores([trial.sample for trial in trials], confidence=confidence)
    return [
        (name, each.labels, each.precision, each.recall, each.map50, each.map50_95)
        for name, each in {**classes, "All": overall(classes)}.items()
    ]


def whole_survey(sites, model, folder):
    """With no outlines given, a damaged roof that the building model misses is not flagged either."""
    truths, flagged = [], []
    for site in sites:
        roofs, area, output = Inspected.of(site), folder / "area.gpkg", folder / f"{site.name}.gpkg"
        geopandas.GeoSeries([site.area], crs=site.raster.grid.crs).to_file(area)
        geofacade.survey(site.raster.path, output, area=area, roof_model=model)
        damage = geopandas.read_file(output, layer="roof_damage").geometry.to_numpy()
        mark, roof, shared = overlaps(damage, roofs.outlines)
        hit = roof[shared > 0.4 * np.minimum(shapely.area(damage[mark]), shapely.area(roofs.outlines[roof]))]
        truths.append(roofs.damaged[roofs.kinds == "roofing"])
        flagged.append(np.isin(np.flatnonzero(roofs.kinds == "roofing"), hit))
    return Flags.of(np.concatenate(truths), np.concatenate(flagged))


def coarser(site, pixel_m, folder):
    factor, path = pixel_m / site.raster.grid.resolution_m, folder / f"{site.name}-{pixel_m}.tif"
    grid = site.raster.grid.coarsened(factor, factor)
    with rasterio.open(site.raster.path) as source:
        shape = round(source.height / factor), round(source.width / factor)
        bands = source.read([1, 2, 3], out_shape=shape, resampling=Resampling.average)
        place = source.transform * source.transform.scale(source.width / shape[1], source.height / shape[0])
    with rasterio.open(path, "w", "GTiff", *shape[::-1], 3, grid.crs, place, "uint8", tiled=True) as file:
        file.write(bands)
    return replace(site, raster=open_raster(path))


def cost(runtime):
    """Return the parameters, and the GFLOPs and milliseconds of one pass over 640 × 640 pixels on one core."""
    network = runnable(build_network(runtime.spec.architecture, len(runtime.spec.classes)))
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        network(torch.zeros(1, 3, *runtime.spec.input_px))
    picture, times = np.random.default_rng(0).integers(0, 255, (1, *runtime.spec.input_px, 3), np.uint8), []
    for _ in range(40):
        start = time.perf_counter()
        runtime(picture)
        times.append(time.perf_counter() - start)
    parameters = sum(weights.numel() for weights in network.parameters())
    return f"{parameters:,}", f"{counter.get_total_flops() / 1e9:.1f}", f"{1000 * statistics.median(times):.0f}"


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["damage"], help="one in full, or several side by side")
    models = parser.parse_args().models
    sites = [site for site in read_splits(SPLITS, roofs=True) if site.role == "score"]
    real = [Inspected.of(site) for site in sites]
    simulated, rows = implanted(real, TESTING, 0.125, folder / "implanted.tif"), []
    for model in models:
        runtime = load_model(model, workers=cores()).runtime
        confidence = runtime.spec.thresholds["confidence"]
        implants, *trials = (Trial.run(site, runtime, workers=cores()) for site in (simulated, *real))
        flags, scores = flags_by_class(trials, confidence), outline_scores([implants], confidence)
        rows.append((runtime.spec.architecture, *cost(runtime), *scores[-1][-2:], *counts(flags["any"])))
    table(["Network", "Parameters", "GFLOPs", "CPU ms", "Implants: mAP50", "mAP50-95", *FLAGS], rows)
    if len(models) > 1:
        return
    outlines = ["Labels", "Precision", "Recall", "mAP50", "mAP50-95"]
    table(["Implanted", *outlines], scores)
    table(["Real", *outlines], outline_scores(trials, confidence))
    flags |= {trial.truth.name: flags_by_class([trial], confidence)["any"] for trial in trials}
    flags["whole survey"] = whole_survey(sites, model, folder)
    for pixel_m in (0.18, 0.25):
        blurred = [Trial.run(coarser(site, pixel_m, folder), runtime, workers=cores()) for site in real]
        flags[f"at {pixel_m} m"] = flags_by_class(blurred, confidence)["any"]
    table(["Real", *FLAGS], [(name, *counts(each)) for name, each in flags.items()])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
