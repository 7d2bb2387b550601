"""The two-stage paper's losses, on labels that may allow several classes."""

from collections.abc import Collection, Sequence
from functools import partial

import cv2
import numpy as np
import torch
from skimage.segmentation import slic
from torch import Tensor, nn
from torch.nn import functional

from geofacade.arrays import Array
from geofacade.networks.segmenters import laplacian
from geofacade.training.chips import Chip
from geofacade.training.facades.legend import Legend
from geofacade.training.losses.criterion import Criterion

_DICE_CELLS = (1, 2, 4)
_BOUNDARY_WEIGHT = 3.0
_SUPERPIXEL_WEIGHT = 0.5
_SUPERPIXEL_CELLS = 40  # the paper's 650 pixels of a whole frame, which is answered at a quarter of its size
_COMPACTNESS = 0.6  # the paper's 60, on levels from 0 to 100


def class_loss(legend: Legend, without: Collection[str]) -> Criterion:
    """Return cross-entropy and, unless left out: multi-scale Dice, the boundary loss and agreement in superpixels."""
    return Criterion(partial(_targets, without), partial(_loss, torch.from_numpy(legend.weights), without))


def _targets(without: Collection[str], chips: Sequence[Chip]) -> list[Array]:
    codes = np.stack([chip.numbers for chip in chips])
    if "superpixels" in without:
        return [codes]
    return [codes, np.stack([superpixels(chip.rgb, len(chip.rgb) // 2) for chip in chips])]


def _loss(table: Tensor, without: Collection[str], network: nn.Module, images: Tensor, targets: list[Array]) -> Tensor:
    codes, *regions = (torch.from_numpy(each).to(images.device) for each in targets)
    table, chances = table.to(images.device), network(images).float().contiguous().softmax(dim=1)
    step = images.shape[-1] // chances.shape[-1]
    with torch.autocast(images.device.type, enabled=False):
        weights = table.T[:, codes[:, step // 2 :: step, step // 2 :: step].long()].transpose(0, 1).contiguous()
        fits = (weights * chances).sum(dim=1)
        surprise, usual = -(fits + 1e-7).log(), weights.floor()
        loss: Tensor = surprise.mean()
        if "dice" not in without:
            counted = usual.sum(dim=1, keepdim=True) * (weights == 0) + usual
            loss = loss + _dice(chances * counted, usual)
        if "boundary" not in without:
            edges = (laplacian(usual).abs() > 0.5).any(dim=1)
            loss = loss + _BOUNDARY_WEIGHT * (surprise * edges).mean()
        if regions:
            cells = functional.interpolate(regions[0][:, None].float(), chances.shape[2:]).long()
            loss = loss + _SUPERPIXEL_WEIGHT * disagreement(chances, cells)
    return loss


def _dice(chances: Tensor, truth: Tensor) -> Tensor:
    """Over the whole batch, and over the classes that it shows."""
    is_shown, losses = truth.sum(dim=(0, 2, 3)) > 0, []
    for cell in _DICE_CELLS:
        found, true = (functional.avg_pool2d(each, cell) if cell > 1 else each for each in (chances, truth))
        shared, both = ((a * b).sum(dim=(0, 2, 3)) for a, b in ((found, true), (found + true, found + true)))
        scores = (2 * shared + 1) / (both - 2 * shared + 1)
        losses.append(((1 - scores) * is_shown).sum() / is_shown.sum().clamp(min=1))
    return torch.stack(losses).mean()


def superpixels(rgb: Array, side_px: int) -> Array:
    """Return the number of each pixel's SLIC region, in a chip that is reduced to some size."""
    levels = cv2.resize(rgb[..., 0], (side_px, side_px), interpolation=cv2.INTER_AREA)
    count = side_px**2 // _SUPERPIXEL_CELLS
    return np.asarray(slic(levels, count, _COMPACTNESS, max_num_iter=3, channel_axis=None, start_label=0), np.int16)


def disagreement(chances: Tensor, regions: Tensor) -> Tensor:
    """Return how far the chances stray from their mean within each region."""
    flat, index = chances.flatten(2), regions.flatten(1)[:, None].expand(-1, chances.shape[1], -1)
    blank = flat.new_zeros(*flat.shape[:2], int(regions.max()) + 1)
    means = blank.scatter_add(2, index, flat.detach()) / blank.scatter_add(2, index, torch.ones_like(flat)).clamp(min=1)
    return (flat - means.gather(2, index)).square().sum(dim=1).mean()
