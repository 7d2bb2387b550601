"""What a training leaves: the model's card and scores, and its plots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure
lazy from matplotlib.font_manager import get_font_names

from geofacade.networks.spec import ModelSpec


@dataclass(frozen=True)
class Trained:
    """A finished model."""

    model: Path
    card: Mapping[str, Any]
    """Its `scores` are from ground that it was neither trained nor tuned on."""
    plots: Path
    """The folder of its plots."""


def terms(sources: Sequence[str], start: ModelSpec | None) -> dict[str, str]:
    """Return a card's licence, and its credit to the data, the starting model's included."""
    credits = dict.fromkeys([start.card.get("credit", "") if start else "", *sources])
    return {"licence": "AGPL-3.0"} | ({"credit": " ".join(filter(None, credits))} if any(credits) else {})


def plot_loss(losses: Sequence[float], checks: Sequence[tuple[int, float]], folder: Path, score: str = "mAP50") -> None:
    """Draw the training loss, smoothed, beside the score on the tuning ground."""
    axes, span = _axes("Step", "Training loss"), max(len(losses) // 100, 1)
    axes.plot(np.arange(span, len(losses) + 1), np.convolve(losses, np.ones(span) / span, "valid"))
    twin = axes.twinx()
    twin.plot(*zip(*checks, strict=True), "o-", color="tab:orange")
    twin.set_ylabel(f"{score} on the tuning ground", color="tab:orange")
    axes.figure.savefig(folder / "loss.png")


def plot_precision(curves: Mapping[str, Sequence[float]], folder: Path) -> None:
    """Draw each class's precision at evenly spread recalls."""
    axes = _axes("Recall", "Precision")
    lines = [axes.plot(np.linspace(0, 1, len(curve)), curve)[0] for curve in curves.values()]
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    axes.legend(lines, [_plain(name) for name in curves], loc="lower left", prop={"family": _fonts()})
    axes.figure.savefig(folder / "precision-recall.png")


def plot_confusion(confusion: Mapping[str, Mapping[str, int]], folder: Path) -> None:
    """Draw the counts by true and found class."""
    axes, counts = _axes("Found", "True"), np.array([list(row.values()) for row in confusion.values()])
    axes.imshow(counts, cmap="Blues")
    axes.set_xticks(range(len(counts)), [_plain(name) for name in confusion], rotation=30, ha="right", family=_fonts())
    axes.set_yticks(range(len(counts)), [_plain(name) for name in confusion], family=_fonts())
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, count, ha="center", va="center", color="white" if count > counts.max() / 2 else "black")
    axes.figure.savefig(folder / "confusion.png")


def _axes(x: str, y: str) -> Any:

    return Figure(figsize=(6.4, 4.8), layout="constrained").add_subplot(xlabel=x, ylabel=y)


def _fonts() -> list[str]:
    """Matplotlib's own font has no Chinese or Japanese, in which classes may well be named."""

    usual = {"Microsoft YaHei", "PingFang SC", "Hiragino Sans GB", "Noto Sans CJK JP", "WenQuanYi Zen Hei"}
    return ["DejaVu Sans", *sorted(usual.intersection(get_font_names()))]


def _plain(text: str) -> str:
    return text.replace("$", r"\$")  # or Matplotlib reads a formula
