"""A network after YOLACT (Bolya et al. 2019): anchors on a feature pyramid, and masks mixed from prototypes.

It departs from the original in having three levels and not five, no semantic loss, and plain NMS in place of Fast NMS.
"""

from collections import OrderedDict
from collections.abc import Sequence

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import FeaturePyramidNetwork, box_convert, box_iou

from geofacade.arrays import Array

Targets = Sequence[tuple[Array, Array, Array]]
"""For each picture: boxes as centre and size from 0 to 1, their classes, and a small map of their numbers from 1."""

PROTOTYPES = 32

_STRIDES = (8, 16, 32)
_ASPECTS = (0.5, 1.0, 2.0)
_VARIANCES = (0.1, 0.1, 0.2, 0.2)
_BOX_WEIGHT, _MASK_WEIGHT = 1.5, 6.125
_NEGATIVES = 3


class Pyramid(nn.Module):
    """A ResNet under a feature pyramid. The small one has a narrow pyramid."""

    def __init__(self, resnet: str, stages: tuple[int, ...], *, pretrained: bool) -> None:
        super().__init__()
        self.out_channels, weights = (64, "tv_in1k") if resnet == "resnet18" else (256, "a1_in1k")
        self.body = timm.create_model(
            f"{resnet}.{weights}", pretrained=pretrained, features_only=True, out_indices=stages
        )
        self.fpn = FeaturePyramidNetwork(self.body.feature_info.channels(), self.out_channels)  # type: ignore[operator,union-attr]

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        maps = self.body((images - 0.45) / 0.225)
        levels: dict[str, Tensor] = self.fpn(OrderedDict((str(number), each) for number, each in enumerate(maps)))
        return levels


class Yolact(nn.Module):
    """It answers as a YOLO for masks does or, given targets, with its loss."""

    def __init__(self, class_count: int, resnet: str, *, pretrained: bool) -> None:
        super().__init__()
        self.backbone, self._sizes = Pyramid(resnet, (2, 3, 4), pretrained=pretrained), (4, class_count + 1, PROTOTYPES)
        width = self.backbone.out_channels

        def layer() -> list[nn.Module]:
            return [nn.Conv2d(width, width, 3, padding=1), nn.ReLU()]

        larger = nn.Upsample(scale_factor=2.0, mode="bilinear")
        self.prototypes = nn.Sequential(
            *layer(), *layer(), *layer(), larger, *layer(), nn.Conv2d(width, PROTOTYPES, 1), nn.ReLU()
        )
        self.head = nn.Sequential(*layer(), nn.Conv2d(width, len(_ASPECTS) * sum(self._sizes), 3, padding=1))

    def forward(self, images: Tensor, targets: Targets | None = None) -> Tensor | tuple[Tensor, Tensor]:
        levels = list(self.backbone(images).values())
        rows = [self.head(level).permute(0, 2, 3, 1).reshape(images.shape[0], -1, sum(self._sizes)) for level in levels]
        shifts, logits, mixes = torch.cat(rows, dim=1).float().split(self._sizes, dim=2)
        anchors, prototypes = _anchors(images), self.prototypes(levels[0]).float()
        shifts = shifts * shifts.new_tensor(_VARIANCES)
        if targets is not None:
            with torch.autocast(images.device.type, enabled=False):
                parts = zip(shifts, logits, mixes.tanh(), prototypes, targets, strict=True)
                losses, counts = zip(*(_loss(anchors, *each) for each in parts), strict=True)
                return torch.stack(losses).sum() / max(sum(counts), 1)
        centres, sizes = anchors[:, :2] + shifts[..., :2] * anchors[:, 2:], anchors[:, 2:] * shifts[..., 2:].exp()
        columns = (centres, sizes, logits.softmax(dim=2)[..., 1:], mixes.tanh())
        return torch.cat([each.transpose(1, 2) for each in columns], dim=1), prototypes


def _anchors(images: Tensor) -> Tensor:
    """Return the centre and size of each, in pixels."""
    height, width = int(images.shape[2]), int(images.shape[3])
    rows = [
        ((x + 0.5) * stride, (y + 0.5) * stride, 3 * stride * aspect**0.5, 3 * stride / aspect**0.5)
        for stride in _STRIDES
        for y in range(height // stride)
        for x in range(width // stride)
        for aspect in _ASPECTS
    ]
    return torch.tensor(rows, device=images.device)


def _loss(
    anchors: Tensor,
    shifts: Tensor,
    logits: Tensor,
    mixes: Tensor,
    prototypes: Tensor,
    target: tuple[Array, Array, Array],
) -> tuple[Tensor, int]:
    """Return one picture's loss, summed over the anchors that match an object, and their number."""
    boxes, labels, numbers = (torch.as_tensor(each, device=anchors.device) for each in target)
    as_ground = -logits.log_softmax(dim=1)[:, 0]
    if not len(boxes):
        return as_ground.topk(_NEGATIVES).values.sum(), 0
    boxes = boxes.float() * 4 * len(numbers)
    corners = box_convert(boxes, "cxcywh", "xyxy")
    overlaps = box_iou(corners, box_convert(anchors, "cxcywh", "xyxy"))
    overlaps[torch.arange(len(boxes)), overlaps.argmax(dim=1)] = 2  # every object gets its best anchor
    best, owners = overlaps.max(dim=0)
    matched = best > 0.5
    owners, own, count = owners[matched], anchors[matched], int(matched.sum())
    wanted = torch.cat([(boxes[owners, :2] - own[:, :2]) / own[:, 2:], (boxes[owners, 2:] / own[:, 2:]).log()], dim=1)
    scale = shifts.new_tensor(_VARIANCES)
    box_loss = functional.smooth_l1_loss(shifts[matched] / scale, wanted / scale, reduction="sum")
    hardest = as_ground[best < 0.4].topk(min(_NEGATIVES * count, int((best < 0.4).sum()))).values
    class_loss = functional.cross_entropy(logits[matched], labels[owners] + 1, reduction="sum") + hardest.sum()
    cells, (left, top, right, bottom) = (
        torch.arange(len(numbers), device=anchors.device),
        corners[owners].T[..., None] / 4,
    )
    inside = ((cells + 1 > top) & (cells < bottom))[:, :, None] & ((cells + 1 > left) & (cells < right))[:, None]
    masks, truth = torch.einsum("nk,kij->nij", mixes[matched], prototypes), numbers == owners[:, None, None] + 1
    errors = functional.binary_cross_entropy_with_logits(masks, truth.float(), reduction="none") * inside
    return _BOX_WEIGHT * box_loss + class_loss + _MASK_WEIGHT * (errors.sum((1, 2)) / inside.sum((1, 2))).sum(), count
