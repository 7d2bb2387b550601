"""The networks that give each pixel of a facade a class. Their decoders are segmentation-models-pytorch's."""

import torch
from segmentation_models_pytorch.decoders.deeplabv3.decoder import DeepLabV3PlusDecoder
from segmentation_models_pytorch.decoders.unet.decoder import UnetDecoder
from torch import Tensor, nn
from torch.nn import functional

from geofacade.networks.roofnet import conv_unit, resnet_stages

_MODULATION = 0.5


class Segmenter(nn.Module):
    """From RGB in 0 to 1, each pixel's chance to be of each class. In training these are logits."""

    def logits(self, images: Tensor) -> Tensor:
        """Return the logits for normalised images."""
        raise NotImplementedError

    def forward(self, images: Tensor) -> Tensor:
        logits = self.logits((images - 0.45) / 0.225)
        return logits if self.training else logits.softmax(dim=1)


class UNet(Segmenter):
    """It answers at half the size or, if `fine`, at full size from a backbone of half the cost."""

    def __init__(self, class_count: int, *, fine: bool, pretrained: bool) -> None:
        super().__init__()
        self.backbone = resnet_stages(pretrained=pretrained, light=fine)
        widths, self._cell = ((64, 48), 4) if fine else ((96, 48), 2)
        self.decoder = UnetDecoder((3, 64, 128, 128), (*widths, 16), n_blocks=3)
        del self.decoder.blocks[-1]  # the head enlarges far more cheaply
        self.decoder.center = nn.Sequential(
            conv_unit(256, 128, 1), conv_unit(128, 128, dilation=2), conv_unit(128, 128, dilation=4)
        )
        self.head = nn.Conv2d(widths[-1], class_count * self._cell**2, 3, padding=1)

    def logits(self, images: Tensor) -> Tensor:
        return torch.pixel_shuffle(self.head(self.decoder([images, *self.backbone(images)])), self._cell)


class DeepLab(Segmenter):
    """DeepLabV3+ with the two-stage paper's branches after its decoder. It answers at half the size."""

    def __init__(self, class_count: int, *, features: bool, attention: bool, pretrained: bool) -> None:
        super().__init__()
        self.backbone = resnet_stages(pretrained=pretrained)
        self.decoder = DeepLabV3PlusDecoder(
            encoder_channels=(3, 0, 64, 128, 256),
            encoder_depth=4,
            out_channels=96,
            atrous_rates=(2, 4, 6),
            output_stride=16,
            aspp_separable=False,
            aspp_dropout=0.1,
        )
        self.decoder.up.align_corners = False  # or the answer would shift with the size of the picture
        self.head = nn.Conv2d(96, class_count, 1)
        self.features = BoundaryFeatures(class_count) if features else nn.Identity()
        self.attention = BoundaryAttention() if attention else nn.Identity()

    def logits(self, images: Tensor) -> Tensor:
        logits = self.attention(self.features(self.head(self.decoder([images, images, *self.backbone(images)]))))
        return functional.interpolate(logits, scale_factor=2.0, mode="bilinear")


class BoundaryFeatures(nn.Sequential):
    """Widen the logits to 64 channels, refine them, and add the result back."""

    def __init__(self, class_count: int) -> None:
        super().__init__(conv_unit(class_count, 64), conv_unit(64, 64), nn.Conv2d(64, class_count, 1))

    def forward(self, input: Tensor) -> Tensor:
        result: Tensor = input + super().forward(input)  # type: ignore[no-untyped-call]
        return result


class BoundaryAttention(nn.Sequential):
    """Strengthen the logits where the greatest chance changes fast: the paper's equations 1 to 4."""

    def __init__(self) -> None:
        super().__init__(nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 1, 3, padding=1), nn.Sigmoid())

    def forward(self, input: Tensor) -> Tensor:
        edges = laplacian(input.softmax(dim=1).amax(dim=1, keepdim=True)).abs()
        edges = edges / (edges.amax(dim=(2, 3), keepdim=True) + 1e-3)
        attention: Tensor = super().forward(edges)  # type: ignore[no-untyped-call]
        return input + _MODULATION * input * attention


def laplacian(maps: Tensor) -> Tensor:
    """Return eight times each value, less its eight neighbours."""
    return 9 * (maps - functional.avg_pool2d(maps, 3, stride=1, padding=1, count_include_pad=False))
