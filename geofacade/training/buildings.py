"""The recipe of the building model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from geofacade.networks.roofnet import RoofNet
from geofacade.progress import Progress, silent
from geofacade.training.chips import Chips
from geofacade.training.sites import Site
from geofacade.training.trainer import Schedule, fit

RESOLUTION_M = 0.2
_BATCH = 12


def train_buildings(
    sites: Sequence[Site], schedule: Schedule, *, checkpoint: Path, pretrained: bool = True, progress: Progress = silent
) -> nn.Module:
    """Train a RoofNet on labelled sites, on CUDA if there is one. `pretrained` downloads the ImageNet backbone."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    chips = Chips(sites, RESOLUTION_M)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(schedule.seed)
        network = RoofNet(pretrained=pretrained).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss(network: nn.Module, rng: np.random.Generator) -> Tensor:
        pictures, targets, weights = (torch.from_numpy(part).to(device) for part in chips.batch(_BATCH, rng))
        return _map_loss(network(pictures.permute(0, 3, 1, 2) / 255).float(), targets, weights)

    return fit(network, loss, schedule, checkpoint=checkpoint, progress=progress).cpu()


def _map_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Cross-entropy plus Dice, for each map, where the labels are known."""
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, weights)
    known, chance, over = weights > 0, logits.sigmoid(), (0, 2, 3)
    dice = (2 * (chance * targets * known).sum(over) + 1) / (((chance + targets) * known).sum(over) + 1)
    return 2 * entropy + (1 - dice).mean()
