"""The timing of `train` beside Ultralytics' own trainer, on the same network and pictures."""

import shutil
import tempfile

from tables import table

from timing.runs import Target, script, self_timed
from timing.steps import BATCH, SIDE_PX, STEPS

TRAINERS = {"stock": "Ultralytics, stock", "tuned": "Ultralytics, on all cores and from memory", "geofacade": "`train`"}


def training(inputs):
    data, runs = inputs.made("cracks", shutil.copytree, inputs.data / "data/facade/cracks"), {}  # the peer writes there
    for trainer in TRAINERS:
        with tempfile.TemporaryDirectory() as folder:
            runs[trainer] = self_timed(*script("steps.py", trainer, data, folder))
    stock = runs["stock"].seconds
    rows = [
        (TRAINERS[name], f"{BATCH * STEPS / seconds:.1f}", f"{stock / seconds:.1f}", f"{peak_gb:.2f}")
        for name, (seconds, peak_gb, _) in runs.items()
    ]
    table([f"YOLOv8n-seg, {BATCH} pictures of {SIDE_PX} px", "Pictures a second", "Times stock", "Peak GB"], rows)
    yield Target("Training on a CPU", stock / runs["geofacade"].seconds, "times stock Ultralytics", least=1.5)
