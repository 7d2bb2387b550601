"""The bundled networks for buildings and for damage: the first three stages of ResNet-18 under a light decoder."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

_BACKBONE = "resnet18.tv_in1k"


def resnet_stages(*, pretrained: bool, light: bool = False) -> nn.Module:
    """Return ResNet-18's features at a quarter, an eighth and a sixteenth. A `light` one has one block a stage."""
    backbone: nn.Module = timm.create_model(_BACKBONE, pretrained=pretrained, features_only=True, out_indices=(1, 2, 3))
    for stage in ("layer1", "layer2", "layer3") if light else ():
        del getattr(backbone, stage)[1]
    return backbone


def conv_unit(inputs: int, outputs: int, size: int = 3, dilation: int = 1) -> nn.Sequential:
    """Return a convolution with its batch norm and ReLU."""
    convolution = nn.Conv2d(inputs, outputs, size, padding=dilation * (size // 2), dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class RoofNet(nn.Module):
    """From RGB in 0 to 1, two maps of logits at half the size: "is roof" and "is a roof's edge".

    Maps, unlike boxes, can learn from labels that are right about roofs but wrong about the walls between them.
    """

    def __init__(self, *, pretrained: bool = False, maps: int = 2, width: int = 48, light: bool = False) -> None:
        super().__init__()
        self.backbone = resnet_stages(pretrained=pretrained, light=light)
        self.narrow = conv_unit(256, 128, 1)
        # These see as far as ResNet's last stage would, with a thirtieth of its weights.
        self.context = nn.ModuleList([conv_unit(128, 128, dilation=2), conv_unit(128, 128, dilation=4)])
        wide = 2 * width
        self.down8, self.side8, self.mix8 = conv_unit(128, wide, 1), conv_unit(128, wide, 1), conv_unit(wide, wide)
        self.down4, self.side4, self.mix4 = conv_unit(wide, width, 1), conv_unit(64, width, 1), conv_unit(width, width)
        self.head = nn.Conv2d(width, 4 * maps, 3, padding=1)

    def forward(self, images: Tensor) -> Tensor:
        by4, by8, by16 = self.backbone((images - 0.45) / 0.225)
        x = self.narrow(by16)
        for block in self.context:
            x = x + block(x)
        x = self.mix8(functional.interpolate(self.down8(x), scale_factor=2.0) + self.side8(by8))
        x = self.mix4(functional.interpolate(self.down4(x), scale_factor=2.0) + self.side4(by4))
        return torch.pixel_shuffle(self.head(x), 2)


class DamageNet(RoofNet):
    """At half the size, each pixel's chance to be of no class, and to be of each. In training these are logits.

    It keeps one block of each stage, which halves its cost.
    """

    def __init__(self, class_count: int, *, pretrained: bool = False) -> None:
        super().__init__(pretrained=pretrained, maps=class_count + 1, width=32, light=True)

    def forward(self, images: Tensor) -> Tensor:
        logits = super().forward(images)
        return logits if self.training else logits.softmax(dim=1)
