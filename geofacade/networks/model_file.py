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
from geofacade.networks.openvino_runtime import read_spec
from geofacade.networks.roofnet import RoofNet
from geofacade.networks.spec import ModelSpec


def save_model(network: nn.Module, spec: ModelSpec, path: Path, *, fp16: bool = True) -> None:
    """Write a network and its description as one ONNX file."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer's notes on shapes, which are fixed here
        torch.onnx.export(
            network.eval(),
            (torch.zeros(1, 3, *spec.input_px),),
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
    """Rebuild the torch network of a model file, for CUDA or for more training."""
    spec = read_spec(path)
    if spec.architecture != "roofnet":
        raise InputError(f"{path} is a plain ONNX export, which runs on the CPU only. For CUDA, give its .pt file.")
    network = RoofNet()
    weights = {t.name: torch.tensor(numpy_helper.to_array(t)) for t in onnx.load(path).graph.initializer}
    counters = {name: value for name, value in network.state_dict().items() if name.endswith("num_batches_tracked")}
    network.load_state_dict(counters | weights)
    return network.eval(), spec
