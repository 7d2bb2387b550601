"""The one training loop: seeded, resumable, bounded in steps or in time, and the same on a CPU and on CUDA."""

import copy
import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from geofacade.errors import GeofacadeError, InputError
from geofacade.files import replacing
from geofacade.progress import Progress, silent
from geofacade.training.supply import Draw, batches
from geofacade.workers import cores

_SAVE_EVERY_S = 60.0
_MOST_PROCESSES = 15


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How long and how fast to learn. Training ends at the first of `steps` and `minutes`."""

    steps: int | None
    minutes: float | None
    learning_rate: float
    optimiser: Literal["adamw", "sgd"] = "adamw"
    checks: int = 10
    """How often, evenly spread, the network is scored on the tuning ground."""
    patience: int = 4
    """Stop after this many checks with no gain, and keep the best. With 0, keep the last."""
    seed: int = 0

    def done(self, step: int, seconds: float) -> float:
        """Return the share of the training that is over."""
        return min(max(step / (self.steps or math.inf), seconds / 60 / (self.minutes or math.inf)), 1.0)


@dataclass
class History:
    """What happened so far."""

    losses: list[float] = field(default_factory=list)
    checks: list[tuple[int, float]] = field(default_factory=list)
    """The step and the score of each."""
    seconds: float = 0.0
    next_check: int = 1

    @property
    def checks_since_best(self) -> int:
        """The number of checks after the best. Of equal scores, the latest is the best."""
        return int(np.argmax([score for _, score in reversed(self.checks)])) if self.checks else 0


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """A network with what it learns from."""

    network: nn.Module
    draw: Draw
    """Makes a batch, ahead of its step. For a GPU, it is pickled and runs in several processes."""
    loss: Callable[[Any], Tensor]
    check: Callable[[nn.Module], float]
    """Scores a copy of the network on the tuning ground."""
    identity: str
    """The data and settings, which a checkpoint must share to be resumed."""


def fit(
    lesson: Lesson, schedule: Schedule, *, checkpoint: Path, progress: Progress = silent
) -> tuple[nn.Module, History]:
    """Train, from `checkpoint` if that exists. Returns the best running average of the network's weights."""
    network, device = lesson.network, next(lesson.network.parameters()).device
    optimiser, history, decay = _optimiser(network, schedule), History(), 0.0
    average = AveragedModel(network, multi_avg_fn=lambda *args: get_ema_multi_avg_fn(decay)(*args), use_buffers=True)
    best = copy.deepcopy(network)
    parts: dict[str, nn.Module | torch.optim.Optimizer] = {
        "network": network,
        "optimiser": optimiser,
        "average": average,
        "best": best,
    }
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        if saved["identity"] != lesson.identity:
            raise InputError(
                f"{checkpoint} is from an unfinished training with other data or settings. Repeat that command to "
                "finish it, delete the file, or give the output another name."
            )
        history = History(**saved["history"])
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    network.train()
    saved_s, spare = history.seconds, min(cores() - 1, _MOST_PROCESSES) if device.type == "cuda" else 0
    supply = batches(lesson.draw, schedule.seed, len(history.losses) + 1, processes=spare)
    with closing(supply):
        while history.next_check <= schedule.checks and not 0 < schedule.patience <= history.checks_since_best:
            step, start = len(history.losses) + 1, time.monotonic()
            done = schedule.done(step, history.seconds)
            rate = schedule.learning_rate * min(1, done / 0.03) * (0.51 + 0.49 * math.cos(math.pi * done))
            for group in optimiser.param_groups:
                group["lr"] = rate * group["share"]
            with torch.autocast(device.type, torch.bfloat16, enabled=_has_bf16(device)):
                loss = lesson.loss(next(supply))
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 10.0)
            optimiser.step()
            decay = max(1 - 20 * done / step, 0.0)  # the average spans a twentieth of the training
            average.update_parameters(network)
            history.losses.append(loss.item())
            if not math.isfinite(history.losses[-1]):
                raise GeofacadeError(f"Training diverged at step {step}. Try a larger --batch, or another --seed.")
            if done * schedule.checks >= history.next_check:
                history.next_check = int(done * schedule.checks) + 1
                history.checks.append((step, lesson.check(copy.deepcopy(average.module))))
                if not schedule.patience or not history.checks_since_best:
                    best.load_state_dict(average.module.state_dict())
            history.seconds += time.monotonic() - start
            if history.seconds - saved_s >= _SAVE_EVERY_S or done == 1:
                saved_s, states = history.seconds, {name: part.state_dict() for name, part in parts.items()}
                with replacing(checkpoint) as partial:
                    torch.save({"identity": lesson.identity, "history": asdict(history), **states}, partial)
            progress("Training", round(1000 * done), 1000)
    return best.cpu().eval(), history


def _optimiser(network: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    # A pretrained backbone learns more slowly, so that it keeps what ImageNet taught it.
    groups = [
        {
            "params": [p for name, p in network.named_parameters() if name.startswith("backbone.") == slow],
            "share": share,
        }
        for slow, share in ((True, 0.3), (False, 1.0))
    ]
    if schedule.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=0.937, nesterov=True, weight_decay=5e-4)
    return torch.optim.AdamW(groups, weight_decay=0.05, fused=True)


def _has_bf16(device: torch.device) -> bool:
    return torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
