"""On a GPU: whether its findings are the CPU's, and its time beside SAHI's on the same GPU."""

import sys

import geopandas
import numpy as np
import shapely
from tables import table

from geofacade.geo.outlines import one_to_one, overlaps
from timing.runs import EVERY, Target, measure, side_by_side
from timing.surveys import PAPER, detect, peer, survey

DEVICE = "cuda"
_PROBE = "import torch; print(torch.cuda.get_device_name() if torch.cuda.is_available() else '')"


def _agreement(job, layer):
    """Return both counts, the share of the CPU's findings that the GPU has, and the median gaps between twins."""
    found = []
    for options in ({"device": "cpu", "precision": "f32"}, {"device": DEVICE}):
        (each := job(**options)).run()
        found.append(geopandas.read_file(each.output, layer=layer))
    cpu, gpu = (each.geometry.to_numpy() for each in found)
    twins = one_to_one(cpu, gpu, *overlaps(cpu, gpu))
    own, other = found[0][twins >= 0], found[1].iloc[twins[twins >= 0]]
    distances = shapely.hausdorff_distance(own.geometry.to_numpy(), other.geometry.to_numpy())
    scores = np.abs(own["confidence"].to_numpy() - other["confidence"].to_numpy())
    return len(cpu), len(gpu), float(np.mean(twins >= 0)), float(np.median(distances)), float(np.median(scores))


def cuda(inputs):
    if not (card := measure(sys.executable, "-c", _PROBE).printed):
        print("\nThere is no GPU here, so CUDA is unmeasured.")
        return
    town, stock = inputs.ortho("mashiki"), {"model": inputs.checkpoint}
    checks = {
        "`detect`, stock model": (lambda **how: detect(inputs, town, tile=2040, **stock, **how), "detections"),
        "`survey`: buildings": (lambda **how: survey(inputs, town, **how), "buildings"),
        "`survey`: damage": (lambda **how: survey(inputs, town, **how), "roof_damage"),
    }
    rows = [(name, *_agreement(*check)) for name, check in checks.items()]
    table(["Mashiki", "CPU in f32", card, "Share found by both", "Map units apart", "Scores apart"], rows)
    lines = {
        "SAHI on the GPU": peer(inputs, inputs.large, 2560, inputs.checkpoint, DEVICE),
        "`detect --device cuda`": detect(inputs, inputs.large, EVERY[:2], **PAPER, **stock, device=DEVICE),
        "`detect --device cpu`": detect(inputs, inputs.large, **PAPER, device="cpu"),
    }
    theirs, ours, _ = side_by_side(f"26,000 px, {card}", lines)
    yield Target("CUDA: the CPU's findings", 100 * min(row[3] for row in rows), "% found", least=98)
    yield Target("CUDA: `detect`", theirs.seconds / ours.seconds, "times the peer's speed", least=4)
