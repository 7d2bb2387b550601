"""What DamageNet should give for a board, and its loss."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from geofacade.training.chips import Chip

_USUAL_MARK_PX = 600


class RegionLoss:
    """Cross-entropy in which a small mark counts for nearly as much as a large one, plus Dice for each kind of mark."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._labels = {name: label for label, name in enumerate(classes, 1)}

    def __call__(self, network: nn.Module, images: Tensor, chips: Sequence[Chip]) -> Tensor:
        labels, weights = [], []
        for chip in chips:
            table = np.array([0, *(self._labels[name] for name in chip.classes)])
            areas = np.bincount(chip.numbers.ravel(), minlength=len(table)).clip(1)
            merit = np.where(table > 1, np.sqrt(_USUAL_MARK_PX / areas).clip(0.8, 3), np.where(table, 1, 0.5))
            cells = np.stack([chip.numbers[::2, ::2], chip.numbers[1::2, 1::2]])  # two of the four pixels of each
            labels.append(table[cells])
            weights.append(merit.astype(np.float32)[cells])
        truth, weight = (torch.from_numpy(np.stack(each)).to(images.device) for each in (labels, weights))
        logs = functional.log_softmax(network(images).float().contiguous(), dim=1)
        entropy = -(logs.gather(1, truth) * weight).mean()
        chances, count = logs.exp(), logs.shape[1]
        right = torch.zeros(count, device=images.device).index_add(
            0, truth.ravel(), chances.gather(1, truth).ravel() / 2
        )
        totals = chances.sum(dim=(0, 2, 3)) + torch.bincount(truth.ravel(), minlength=count) / 2
        return 3 * entropy + (1 - (2 * right + 30) / (totals + 30))[2:].mean() / 2
