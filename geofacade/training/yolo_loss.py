"""Chips as Ultralytics' losses take them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
import torch
from torch import Tensor

from geofacade.arrays import Array
from geofacade.geo.grid import transformed
from geofacade.networks.checkpoint import ultralytics
from geofacade.training.chips import Chip

_MASK_STRIDE = 4
_MIN_SIDE_PX = 2
_MIN_SHARE = 0.1


class YoloLoss:
    """The network's own loss, whichever generation it is."""

    def __init__(self, network: Any, classes: Sequence[str]) -> None:
        network.args = ultralytics().utils.DEFAULT_CFG
        self._criterion, self._labels = network.init_criterion(), {name: label for label, name in enumerate(classes)}

    def __call__(self, network: Any, images: Tensor, chips: Sequence[Chip]) -> Tensor:
        boxes, labels, masks = zip(*(yolo_targets(chip, self._labels) for chip in chips), strict=True)
        semantic = [np.append(0, each)[mask] for each, mask in zip(labels, masks, strict=True)]
        batch = {
            "batch_idx": np.repeat(np.arange(len(chips)), [len(each) for each in labels]),
            "cls": np.concatenate(labels)[:, None],
            "bboxes": np.concatenate(boxes),
            "masks": np.stack(masks),
            "sem_masks": np.stack(semantic),
        }
        tensors = {name: torch.from_numpy(values).float().to(images.device) for name, values in batch.items()}
        outputs = _in_full_precision(network(images))
        with torch.autocast(
            images.device.type, enabled=False
        ):  # bf16 cannot tell neighbouring pixels' coordinates apart
            total: Tensor = self._criterion(outputs, tensors | {"img": images})[0].sum()
        return total / len(chips)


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
