"""What each arithmetic costs the bundled networks in accuracy, and saves in time. See docs/performance.md.

With ONEDNN_MAX_CPU_ISA=AVX2, a newer processor runs f32 and the kernels of 7 bits as an older one would.
"""

import os
import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from tables import table

from geofacade.labels.flags import Trial
from geofacade.labels.roofs import Inspected
from geofacade.labels.samples import run_on, with_shared_classes
from geofacade.labels.scores import class_scores, overall
from geofacade.labels.splits import read_splits
from geofacade.networks import openvino_runtime
from geofacade.networks.runtime import bundled_models
from geofacade.training.implants.shapes import TESTING
from geofacade.training.implants.trial import implanted
from geofacade.workers import cores

SPLITS = Path(__file__).parents[1] / "training_data/splits.toml"
ARITHMETIC = {"f32": ("f32", None), "int8, kernels of 7 bits": ("f32", 7)}
if "ONEDNN_MAX_CPU_ISA" not in os.environ and openvino_runtime.fastest_arithmetic()[0] == "bf16":
    ARITHMETIC |= {"bf16": ("bf16", None), "int8": ("bf16", 8)}


def runtimes(model):
    for arithmetic in ARITHMETIC.values():
        with patch.object(openvino_runtime, "fastest_arithmetic", return_value=arithmetic):
            yield openvino_runtime.OpenVinoRuntime(bundled_models()[model], f32=False, streams=cores())


def milliseconds(runtime):
    pictures = np.random.default_rng(0).integers(0, 255, (runtime.batch_size, *runtime.spec.input_px, 3), np.uint8)
    times = []
    for _ in range(15):
        start = time.perf_counter()
        runtime(pictures)
        times.append(time.perf_counter() - start)
    return f"{1000 * statistics.median(times):.1f}"


def map50(samples):
    return overall(class_scores(samples, confidence=1.0)).map50


def main(folder):
    sites, rows = read_splits(SPLITS), {}
    roofs = [Inspected.of(site) for site in read_splits(SPLITS, roofs=True) if site.role == "score"]
    simulated = implanted(roofs, TESTING, 0.125, folder / "implanted.tif")
    for runtime in runtimes("buildings"):
        for role in ("score", "tune", "train"):
            own = [site for site in sites if site.role == role and len(site.labels) and not site.merged]
            samples = [run_on(site, runtime, resolution_m=0.2, workers=cores()) for site in own]
            name = f"`buildings`, {sum(len(sample.truth) for sample in samples):,} real labels ({role})"
            rows.setdefault(name, []).append(map50(with_shared_classes(samples, ignore_classes=True)))
    rows["`damage`, simulated"] = [
        map50([Trial.run(simulated, runtime, workers=cores()).sample]) for runtime in runtimes("damage")
    ]
    table(["Mask mAP50", *ARITHMETIC], [(name, *scores) for name, scores in rows.items()])
    names = [name for name in bundled_models() if name != "bridges"]
    table(["Milliseconds a pass", *ARITHMETIC], [(f"`{name}`", *map(milliseconds, runtimes(name))) for name in names])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
