"""The village paper's lighter YOLOv8: FasterNet's block in place of each bottleneck of C2f."""

import torch
from torch import Tensor, nn

from geofacade.networks.checkpoint import ultralytics

SUFFIX = "-faster"
_PARTIAL_RATIO = 4
_EXPANSION = 2


class FasterBlock(nn.Module):
    """A 3 × 3 convolution on a quarter of the channels, then two pointwise ones, added to the input."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self._part = channels // _PARTIAL_RATIO
        self.partial = nn.Conv2d(self._part, self._part, 3, padding=1, bias=False)
        self.expand = ultralytics().nn.modules.Conv(channels, _EXPANSION * channels, 1)
        self.project = nn.Conv2d(_EXPANSION * channels, channels, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        mixed = torch.cat([self.partial(x[:, : self._part]), x[:, self._part :]], dim=1)
        result: Tensor = x + self.project(self.expand(mixed))
        return result


def with_faster_blocks(network: nn.Module) -> nn.Module:
    """Replace the bottlenecks of every C2f in a YOLO."""
    for stage in [module for module in network.modules() if isinstance(module, ultralytics().nn.modules.C2f)]:
        stage.m = nn.ModuleList(FasterBlock(stage.c) for _ in stage.m)
    ultralytics().utils.torch_utils.initialize_weights(network)
    return network
