"""The training loop: seeded, resumable, and the same on a CPU and on CUDA."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from geofacade.progress import Progress, silent

Loss = Callable[[nn.Module, np.random.Generator], Tensor]
"""Draws a batch with the generator, and returns the network's loss on it."""

_SAVE_EVERY = 200


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How long and how fast to learn."""

    steps: int
    learning_rate: float = 1.2e-3
    backbone_share: float = 0.3
    """The pretrained backbone learns this much as fast, so that it keeps what ImageNet taught it."""
    weight_decay: float = 0.05
    seed: int = 0


def fit(
    network: nn.Module, loss: Loss, schedule: Schedule, *, checkpoint: Path, progress: Progress = silent
) -> nn.Module:
    """Train a network, from `checkpoint` if that exists, and return the running average of its weights."""
    device = next(network.parameters()).device
    groups = [
        {"params": [p for name, p in network.named_parameters() if name.startswith("backbone.") == pretrained]}
        for pretrained in (True, False)
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=schedule.weight_decay, fused=True)
    decay = 1 - min(1.0, 20 / schedule.steps)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True)
    parts: dict[str, nn.Module | torch.optim.Optimizer] = {
        "network": network,
        "optimiser": optimiser,
        "average": average,
    }
    first = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        first = saved["step"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    network.train()
    for step in range(first + 1, schedule.steps + 1):
        done = step / schedule.steps
        rate = schedule.learning_rate * min(1, done / 0.03) * (0.51 + 0.49 * math.cos(math.pi * done))
        for group, share in zip(optimiser.param_groups, (schedule.backbone_share, 1), strict=True):
            group["lr"] = rate * share
        # Each step has its own generator, so that a resumed run sees the batches that an unbroken one would.
        with torch.autocast(device.type, torch.bfloat16, enabled=_has_bf16(device)):
            value = loss(network, np.random.default_rng([schedule.seed, step]))
        optimiser.zero_grad()
        value.backward()
        optimiser.step()
        average.update_parameters(network)
        if step % _SAVE_EVERY == 0 or step == schedule.steps:
            partial = checkpoint.with_suffix(".partial")
            torch.save({"step": step, **{name: part.state_dict() for name, part in parts.items()}}, partial)
            partial.replace(checkpoint)
        progress("Training", step, schedule.steps)
    return average.module.eval()


def _has_bf16(device: torch.device) -> bool:
    return torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
