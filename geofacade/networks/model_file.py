"""Between torch and the model file: one ONNX graph, with its weights unfused and under torch's own names."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from geofacade.errors import InputError
from geofacade.networks.architectures import build_network, runnable
from geofacade.networks.checkpoint import load_checkpoint
from geofacade.networks.openvino_runtime import read_spec
from geofacade.networks.spec import PLAIN, ModelSpec

_TRAINING_ONLY = ("num_batches_tracked", "one2one_", "semseg")


def save_model(network: nn.Module, spec: ModelSpec, path: Path, *, fp16: bool = True, batch_size: int = 1) -> None:
    """Write a network and its description as one ONNX file."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer's notes on shapes, which are fixed here
        torch.onnx.export(
            network.eval(),
            (torch.zeros((batch_size, 2) if spec.task == "shapes" else (batch_size, 3, *spec.input_px)),),
            buffer,  # type: ignore[arg-type]
            input_names=["images"],
            opset_version=17,
            dynamo=False,
            do_constant_folding=False,  # folding fuses each batch norm into its convolution
            keep_initializers_as_inputs=True,  # or identical tensors are merged, and lose their names
        )
    model = onnx.load_from_string(buffer.getvalue())
    del model.graph.input[1:]
    if fp16:
        _halve(model.graph)
    helper.set_model_props(model, spec.to_metadata())
    path.write_bytes(model.SerializeToString())


def _halve(graph: onnx.GraphProto) -> None:
    """Store the kernels as fp16. Biases and statistics are few, and some overflow it."""
    widened = {}
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) > 1:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), tensor.name))
            widened[tensor.name] = f"{tensor.name}:f32"
    for node in graph.node:
        node.input[:] = [widened.get(name, name) for name in node.input]
    for name, wide in widened.items():
        graph.node.insert(0, helper.make_node("Cast", [name], [wide], to=onnx.TensorProto.FLOAT))


def load_network(path: Path) -> tuple[nn.Module, ModelSpec]:
    """Return the torch network of a checkpoint or a model file, ready to run."""
    if path.suffix.lower() == ".pt":
        return load_checkpoint(path)
    spec = read_spec(path)
    if spec.architecture == PLAIN:
        raise InputError(f"{path} is a plain ONNX export, which only runs, and only on the CPU. Give its .pt file.")
    network = build_network(spec.architecture, len(spec.classes))
    weights = {t.name: torch.tensor(numpy_helper.to_array(t)) for t in onnx.load(path).graph.initializer}
    missing = network.load_state_dict(weights, strict=False).missing_keys
    if lost := [name for name in missing if not any(part in name for part in _TRAINING_ONLY)]:
        raise InputError(f"{path} lacks weights of {spec.architecture}, such as {lost[0]}. Train or copy it again.")
    return runnable(network), spec
