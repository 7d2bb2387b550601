"""What RoofNet should give for a chip, and its loss."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from geofacade.arrays import Array
from geofacade.training.chips import MERGED, UNKNOWN, Chip
from geofacade.training.losses.criterion import Criterion

_EDGE = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


def map_loss() -> Criterion:
    """Return cross-entropy plus Dice, for each map, where the labels are known."""
    return Criterion(_targets, _loss)


def _targets(chips: Sequence[Chip]) -> Array:
    eighths = np.stack([np.concatenate(map_targets(chip.numbers)) for chip in chips]) * 8
    return np.asarray(eighths, np.uint8)  # exact, and quick to hand from process to process


def _loss(network: nn.Module, images: Tensor, eighths: Array) -> Tensor:
    targets, weights = (torch.from_numpy(eighths).to(images.device) / 8).chunk(2, dim=1)
    logits = network(images).float()
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, weights)
    known, chance, over = weights > 0, logits.sigmoid(), (0, 2, 3)
    dice: Tensor = (2 * (chance * targets * known).sum(over) + 1) / (((chance + targets) * known).sum(over) + 1)
    return 2 * entropy + (1 - dice).mean()


def map_targets(numbers: Array) -> tuple[Array, Array]:
    """Return, at half the size, the roof and edge maps and the weight of each value in them."""
    highest, lowest = cv2.dilate(numbers, _EDGE), cv2.erode(numbers, _EDGE)
    known, edge, roof = highest != UNKNOWN, highest != lowest, numbers > 0
    # Where two buildings nearly touch, a missed edge joins them, which costs two buildings.
    wide = np.ones((9, 9), np.uint8)
    between = edge & (cv2.dilate(numbers, wide) > cv2.erode(numbers - np.uint16(1), wide).astype(np.int32) + 1)
    edge_weight = known * (edge | (numbers < MERGED)) * (1 + 1.0 * edge + 1.5 * between)
    maps: Array = np.stack([roof, edge, known * (1 + 1.0 * between), edge_weight], axis=2).astype(np.float32)
    maps = cv2.resize(maps, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA).transpose(2, 0, 1)
    return maps[:2], maps[2:]
