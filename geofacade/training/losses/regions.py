"""What DamageNet should give for a board, and its loss."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from geofacade.arrays import Array
from geofacade.training.chips import Chip
from geofacade.training.losses.criterion import Criterion

_USUAL_MARK_PX = 600


def region_loss(classes: Sequence[str]) -> Criterion:
    """Return cross-entropy in which a small mark counts for nearly as much as a large one, plus Dice for each kind."""
    return Criterion(partial(_targets, {name: label for label, name in enumerate(classes, 1)}), _loss)


def _targets(numbers: dict[str, int], chips: Sequence[Chip]) -> tuple[Array, Array]:
    labels, weights = [], []
    for chip in chips:
        table = np.array([0, *(numbers[name] for name in chip.classes)], np.int16)
        areas = np.bincount(chip.numbers.ravel(), minlength=len(table)).clip(1)
        merit = np.where(table > 1, np.sqrt(_USUAL_MARK_PX / areas).clip(0.8, 3), np.where(table, 1, 0.5))
        cells = np.stack([chip.numbers[::2, ::2], chip.numbers[1::2, 1::2]])  # two of the four pixels of each
        labels.append(table[cells])
        weights.append(merit.astype(np.float32)[cells])
    return np.stack(labels), np.stack(weights)


def _loss(network: nn.Module, images: Tensor, targets: tuple[Array, Array]) -> Tensor:
    truth, weight = (torch.from_numpy(each).to(images.device) for each in targets)
    truth, logs = truth.long(), functional.log_softmax(network(images).float().contiguous(), dim=1)
    entropy = -(logs.gather(1, truth) * weight).mean()
    chances, count = logs.exp(), logs.shape[1]
    right = torch.zeros(count, device=images.device).index_add(0, truth.ravel(), chances.gather(1, truth).ravel() / 2)
    totals = chances.sum(dim=(0, 2, 3)) + torch.bincount(truth.ravel(), minlength=count) / 2
    return 3 * entropy + (1 - (2 * right + 30) / (totals + 30))[2:].mean() / 2
