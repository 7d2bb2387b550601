"""The bundled models."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geofacade.networks.openvino_runtime import read_spec
from geofacade.networks.runtime import bundled_models


@dataclass(frozen=True)
class ModelInfo:
    """A bundled model and its card: training data, measured scores and licence."""

    name: str
    path: Path
    architecture: str
    classes: tuple[str, ...]
    resolution_m: float | None
    card: Mapping[str, Any]


def models() -> list[ModelInfo]:
    """List the bundled models.

    Returns
    -------
    list of ModelInfo
        Each model, under the name that ``model`` and ``building_model`` take.
    """
    specs = ((name, path, read_spec(path)) for name, path in bundled_models().items())
    return [
        ModelInfo(name, path, spec.architecture, spec.classes, spec.resolution_m, spec.card)
        for name, path, spec in specs
    ]
