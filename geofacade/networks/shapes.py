"""The bridge paper's network. With two inputs and one hidden layer, NumPy runs it sooner than a runtime could start."""

import os
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import numpy_helper

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.networks.runtime import model_path, sha256_of
from geofacade.networks.spec import ModelSpec

ARCHITECTURE = "perceptron"


@dataclass(frozen=True)
class ShapeModel:
    """A model from `train bridges`."""

    name: str
    sha256: str
    weights: tuple[Array, ...]

    @classmethod
    def load(cls, name: str | os.PathLike[str]) -> ShapeModel:
        """Read a bundled model or a file."""
        path = model_path(name)
        try:
            model = onnx.load_from_string(path.read_bytes())
        except Exception as error:  # protobuf's own error, which is no dependency of ours
            raise InputError(
                f"{path} cannot be read as an ONNX model. Give one from `geofacade train bridges`."
            ) from error
        if ModelSpec.from_metadata({entry.key: entry.value for entry in model.metadata_props}, path).task != "shapes":
            raise InputError(f"{path} does not judge shapes. Give a model from `geofacade train bridges`.")
        tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        return cls(
            path.name, sha256_of(path), tuple(tensors[key] for key in ("0.weight", "0.bias", "2.weight", "2.bias"))
        )

    def __call__(self, features: Array) -> Array:
        """Return, for rows of F1 and F2, the chance that each shape is a thermal bridge."""
        first, first_bias, second, second_bias = self.weights
        return _sigmoid(_sigmoid(features @ first.T + first_bias) @ second[0] + second_bias)


def _sigmoid(values: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(values / 2))
