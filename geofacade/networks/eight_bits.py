"""Convolutions in 8 bits, which an x86 processor runs about twice as fast as its best floats."""

import importlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from geofacade.arrays import Array

_CLIPPED = 1e-5
_LEAST_CHANNELS = 16
_PICTURE = (-0.45 / 0.225, 0.55 / 0.225)
"""The range of the first convolution's input: each of our networks scales a picture alike."""


def _convolutions(network: Any) -> Iterator[Any]:
    """Yield those that see the picture, or have enough channels in and out to be worth it."""
    for node in network.get_ordered_ops():
        if node.get_type_name() == "Convolution" and (_is_first(node) or min(_channels(node)) >= _LEAST_CHANNELS):
            yield node


def _channels(convolution: Any) -> list[int]:
    return list(convolution.input(1).get_shape())[:2]


def _is_first(convolution: Any) -> bool:
    return _channels(convolution)[1] == 3


def input_ranges(ov: Any, network: Any, pictures: Iterable[Array]) -> dict[str, tuple[float, float]]:
    """Return the least and the greatest input of each convolution on some typical pictures, but for rare spikes."""
    nodes = list(_convolutions(network))
    probe = ov.Model([node.input_value(0) for node in nodes], network.get_parameters())
    compiled, seen = ov.Core().compile_model(probe, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}), []
    for rgb in pictures:
        inputs = compiled(rgb.transpose(2, 0, 1)[None] / np.float32(255)).to_tuple()
        seen.append([np.quantile(values.ravel()[::3], [_CLIPPED, 1 - _CLIPPED]) for values in inputs])
    lows, highs = np.min(seen, axis=0)[:, 0].round(4).tolist(), np.max(seen, axis=0)[:, 1].round(4).tolist()
    return {node.get_friendly_name(): (low, high) for node, low, high in zip(nodes, lows, highs, strict=True)}


def narrow(network: Any, ranges: Mapping[str, Sequence[float]], kernel_bits: int) -> None:
    """Round the inputs and the kernels of the convolutions that have a range. OpenVINO then runs them as integers."""
    ops = importlib.import_module("openvino.opset13")
    for node in list(_convolutions(network)):
        low, high = _PICTURE if _is_first(node) else ranges.get(node.get_friendly_name(), (0, 0))
        if high <= 0:
            continue
        source = node.input_value(0)
        if source.get_node().get_type_name() == "MaxPool":  # which then picks among bytes, with the same result
            source = source.get_node().input_value(0)
        if source.get_node().get_type_name() != "FakeQuantize":
            high, readers = max(high, -low), source.get_target_inputs()
            ends = np.array([-high * 128 / 127 if low < 0 else 0, high] * 2, np.float32)
            rounded = ops.fake_quantize(source, *ends, 256).output(0)
            for reader in readers:  # a shortcut reads the same bytes, which saves converting them back
                if reader.get_node().get_type_name() in ("Convolution", "Add", "MaxPool"):
                    reader.replace_source_output(rounded)
        stored = node.input_value(1).get_node()
        kernel = (stored if stored.get_type_name() == "Constant" else stored.input_value(0).get_node()).data.astype(
            np.float32
        )
        steps = np.abs(kernel).max(axis=(1, 2, 3), keepdims=True) / (2 ** (kernel_bits - 1) - 1) + 1e-12
        rounded = np.rint(kernel / steps) if kernel_bits == 8 else _balanced(kernel / steps)
        whole = ops.convert(ops.constant(rounded.astype(np.int8)), "f32")
        node.input(1).replace_source_output(ops.multiply(whole, steps).output(0))
    network.validate_nodes_and_infer_types()


def _balanced(kernel: Array) -> Array:
    """Round a few weights the other way, to keep each channel's and each filter's answer to a plain surface."""
    exact = kernel.reshape(*kernel.shape[:2], -1)
    errors = exact - np.rint(exact)
    lacking = np.diff(np.rint(errors.sum(axis=2).cumsum(axis=1)), prepend=np.float32(0))[..., None]
    ranks = np.argsort(np.argsort(-errors * np.sign(lacking)))
    return np.asarray(np.rint(exact) + np.sign(lacking) * (ranks < np.abs(lacking))).reshape(kernel.shape)
