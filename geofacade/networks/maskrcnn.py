"""torchvision's Mask R-CNN, with answers in the form of a YOLO's, so that one decoder reads both."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.ops import box_convert

from geofacade.networks.yolact import PROTOTYPES, Pyramid, Targets

_MASK_STRIDE = 4


class MaskRcnn(nn.Module):
    """It finds up to 32 objects in a tile, each with a prototype of its own. Given targets, it returns its loss."""

    def __init__(self, class_count: int, resnet: str, *, pretrained: bool) -> None:
        super().__init__()
        self.backbone, self._class_count = Pyramid(resnet, (1, 2, 3, 4), pretrained=pretrained), class_count
        width = self.backbone.out_channels
        whole = MaskRCNN(
            self.backbone,
            class_count + 1,
            rpn_anchor_generator=AnchorGenerator(((16,), (32,), (64,), (128,)), ((0.5, 1.0, 2.0),) * 4),
            rpn_pre_nms_top_n_train=300,
            rpn_post_nms_top_n_train=200,
            rpn_pre_nms_top_n_test=200,
            rpn_post_nms_top_n_test=100,
            box_batch_size_per_image=64,
            box_detections_per_img=PROTOTYPES,
            mask_head=MaskRCNNHeads(width, (width,) * 4, 1),
        )
        self.rpn, self.roi_heads = whole.rpn, whole.roi_heads
        self.roi_heads.mask_predictor = MaskRCNNPredictor(width, width, class_count + 1)

    def forward(self, images: Tensor, targets: Targets | None = None) -> Tensor | tuple[Tensor, Tensor]:
        size = int(images.shape[2]), int(images.shape[3])
        sizes = [size] * int(images.shape[0])
        wanted = None if targets is None else [_target(*each, images) for each in targets]
        features = {name: level.float() for name, level in self.backbone(images).items()}
        with torch.autocast(images.device.type, enabled=False):
            proposals, first = self.rpn(ImageList(images, sizes), features, wanted)
            found, second = self.roi_heads(features, proposals, sizes, wanted)
        if targets is not None:
            return torch.stack([*first.values(), *second.values()]).sum()
        rows, prototypes = zip(*(self._as_yolo(each, size) for each in found), strict=True)
        return torch.cat([torch.stack(part) for part in zip(*rows, strict=True)], dim=1), torch.stack(prototypes)

    def _as_yolo(self, found: dict[str, Tensor], size: tuple[int, int]) -> tuple[list[Tensor], Tensor]:
        def filled(values: Tensor, *shape: int) -> Tensor:
            blank = torch.zeros(PROTOTYPES, *shape, device=values.device)
            return torch.cat([values.float(), blank])[:PROTOTYPES].reshape(PROTOTYPES, *shape)

        boxes, masks = box_convert(filled(found["boxes"], 4), "xyxy", "cxcywh"), filled(found["masks"], 1, 28, 28)
        numbers = torch.arange(1, self._class_count + 1, device=boxes.device)[:, None]
        scores = (filled(found["labels"]) == numbers) * filled(found["scores"])
        down, across = ((torch.arange(side // _MASK_STRIDE, device=boxes.device) + 0.5) * _MASK_STRIDE for side in size)
        places = torch.stack(torch.meshgrid(across, down, indexing="xy"), dim=2)
        within = 2 * (places - boxes[:, None, None, :2]) / (boxes[:, None, None, 2:] + 1e-3)
        prototypes = functional.grid_sample(masks, within.clamp(-2, 2), align_corners=False)[:, 0] - 0.5
        return [boxes.T, scores, torch.eye(PROTOTYPES, device=boxes.device)], prototypes


def _target(boxes: object, labels: object, numbers: object, images: Tensor) -> dict[str, Tensor]:
    sides, classes, small = (torch.as_tensor(each, device=images.device) for each in (boxes, labels, numbers))
    whole = small.repeat_interleave(_MASK_STRIDE, 0).repeat_interleave(_MASK_STRIDE, 1)
    masks = whole == torch.arange(1, len(classes) + 1, device=images.device)[:, None, None]
    corners = box_convert(sides.float().reshape(-1, 4) * images.shape[-1], "cxcywh", "xyxy")
    return {"boxes": corners, "labels": classes.long() + 1, "masks": masks.to(torch.uint8)}
