"""Chips as Ultralytics' losses take them."""

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import shapely
import torch
from torch import Tensor

from geofacade.arrays import Array
from geofacade.geo.grid import transformed
from geofacade.networks.architectures import is_yolo
from geofacade.networks.checkpoint import ultralytics
from geofacade.training.chips import Chip
from geofacade.training.losses.criterion import Criterion

_MASK_STRIDE = 4
_MIN_SIDE_PX = 2
_MIN_SHARE = 0.1


def yolo_loss(network: Any, classes: Sequence[str]) -> Criterion:
    """Return the network's own loss: a YOLO's of any generation, or that of one which works it out itself."""
    labels = {name: label for label, name in enumerate(classes)}
    if not is_yolo(network):
        return Criterion(lambda chips: [yolo_targets(chip, labels) for chip in chips], operator.call)
    network.args = ultralytics().utils.DEFAULT_CFG
    return Criterion(partial(_targets, labels), partial(_loss, network.init_criterion()))


def _targets(numbers: dict[str, int], chips: Sequence[Chip]) -> dict[str, Array]:
    boxes, labels, masks = zip(*(yolo_targets(chip, numbers) for chip in chips), strict=True)
    return {
        "batch_idx": np.repeat(np.arange(len(chips)), [len(each) for each in labels]),
        "cls": np.concatenate(labels)[:, None],
        "bboxes": np.concatenate(boxes),
        "masks": np.stack(masks),
        "sem_masks": np.stack([np.append(0, each)[mask] for each, mask in zip(labels, masks, strict=True)]),
    }


def _loss(criterion: Any, network: Any, images: Tensor, targets: dict[str, Array]) -> Tensor:
    tensors = {name: torch.from_numpy(values).float().to(images.device) for name, values in targets.items()}
    outputs = _in_full_precision(network(images))
    with torch.autocast(images.device.type, enabled=False):  # bf16 cannot tell neighbouring pixels' coordinates apart
        total: Tensor = criterion(outputs, tensors | {"img": images})[0].sum()
    return total / len(images)


def yolo_targets(chip: Chip, labels: dict[str, int]) -> tuple[Array, Array, Array]:
    """Return a chip's boxes as centre and size from 0 to 1, their classes, and a small map of their numbers."""
    side, shapes = len(chip.rgb), transformed(chip.shapes, chip.placement)
    near = np.flatnonzero(shapely.intersects(shapely.envelope(shapes), frame := shapely.box(0, 0, side, side)))
    seen = shapely.intersection(shapely.make_valid(shapes[near]), frame)
    low, high = np.hsplit(shapely.bounds(seen), 2)
    enough = np.minimum(_MIN_SHARE * shapely.area(shapes[near]), 0.01 * side**2)
    kept = (shapely.area(seen) > enough) & (high - low >= _MIN_SIDE_PX).all(axis=1)
    renumbered = np.zeros(2**16, np.int32)
    renumbered[near[kept] + 1] = np.arange(1, kept.sum() + 1)
    mask = renumbered[chip.numbers[_MASK_STRIDE // 2 :: _MASK_STRIDE, _MASK_STRIDE // 2 :: _MASK_STRIDE]]
    boxes = np.hstack([(low + high) / 2, high - low])[kept] / side
    return boxes, np.array([labels[name] for name in chip.classes[near[kept]]], int), mask


def _in_full_precision(outputs: Any) -> Any:
    if isinstance(outputs, dict):
        return {name: _in_full_precision(value) for name, value in outputs.items()}
    if isinstance(outputs, list | tuple):
        return type(outputs)(map(_in_full_precision, outputs))
    return outputs.float()
