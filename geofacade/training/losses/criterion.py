"""The form of every loss."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from torch import Tensor, nn

from geofacade.training.chips import Chip


class Criterion(NamedTuple):
    """A loss, in two parts."""

    targets: Callable[[Sequence[Chip]], Any]
    """Runs where the chips are drawn, so it holds nothing of the network."""
    loss: Callable[[nn.Module, Tensor, Any], Tensor]
