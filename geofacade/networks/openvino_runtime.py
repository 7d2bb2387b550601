"""Networks on the CPU, through OpenVINO."""

import functools
import importlib
import sys
import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.networks.eight_bits import input_ranges, narrow
from geofacade.networks.spec import ModelSpec

_CONVERTER = "openvino.tools.ovc"
_STARTING = threading.Lock()


def openvino() -> ModuleType:
    """Return OpenVINO, ready for any number of threads."""
    with _STARTING:
        return _started()


@functools.cache
def _started() -> ModuleType:
    """Run the least of networks. The bindings set themselves up on first use, which two threads must not attempt."""
    ov, ops = _imported(), importlib.import_module("openvino.opset13")
    given = ops.parameter([1], np.float32)
    request = ov.Core().compile_model(ov.Model([ops.relu(given)], [given]), "CPU").create_infer_request()
    request.get_input_tensor().data[:] = ops.constant(np.zeros(1, np.float32)).data
    request.infer(share_outputs=True)
    return ov


def _imported() -> ModuleType:
    """Import OpenVINO without its converter, whose own import sends a usage event."""
    if "openvino" in sys.modules or _CONVERTER in sys.modules:
        return importlib.import_module("openvino")
    sys.modules[_CONVERTER] = None  # type: ignore[assignment]
    try:
        module = importlib.import_module("openvino")
    finally:
        del sys.modules[_CONVERTER]

    def convert_model(*args: Any, **kwargs: Any) -> Any:  # the user's own program may still want it
        return importlib.import_module(_CONVERTER).convert_model(*args, **kwargs)

    module.__dict__.setdefault("convert_model", convert_model)
    return module


def read_spec(path: Path) -> ModelSpec:
    """Return what an ONNX file says about itself."""
    return _read(path)[1]


def with_ranges(path: Path, pictures: Iterable[Array]) -> ModelSpec:
    """Return a model's description, with what lets it run in 8 bits on pictures like these."""
    network, spec = _read(path)
    return replace(spec, ranges=input_ranges(openvino(), network, pictures))


def _read(path: Path) -> tuple[Any, ModelSpec]:
    openvino()
    frontend = importlib.import_module("openvino.frontend").FrontEndManager().load_by_framework("onnx")
    try:
        network = frontend.convert(frontend.load(str(path)))
    except Exception as error:  # the frontend's own errors share no narrower base
        raise InputError(
            f"{path} cannot be read as an ONNX model: it may be damaged, cut short or of another kind. "
            "Copy or export it again."
        ) from error
    keys = network.get_rt_info(["framework"]).astype(dict) if network.has_rt_info(["framework"]) else {}
    return network, ModelSpec.from_metadata(
        {key: network.get_rt_info(["framework", key]).astype(str) for key in keys}, path
    )


def fastest_arithmetic() -> tuple[str, int | None]:
    """Return this processor's best floats, and the bits of an integer kernel unless it is to run none."""
    core = openvino().Core()
    if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        return "bf16", 8
    # An older x86 adds two products in 16 bits, which kernels of 8 would overflow. Integers on Arm are untried.
    return "f32", 7 if core.get_property("CPU", "DEVICE_ARCHITECTURE") == "intel64" else None


class OpenVinoRuntime:
    """One single-threaded stream for each worker, which is faster than all cores on one tile."""

    def __init__(self, path: Path, *, f32: bool, streams: int) -> None:
        ov = openvino()
        network, self.spec = _read(path)
        if self.spec.task == "shapes":
            raise InputError(f"{path} judges the shapes of thermal bridges. Give it to `facade` as --bridge-model.")
        batch = network.input().get_partial_shape()[0]
        self.batch_size: int = batch.get_length() if batch.is_static else 1
        network.reshape([self.batch_size, 3, *self.spec.input_px])
        if self.spec.task in ("segment", "detect"):
            network = _before_selection(network, self.spec, path)
        floats, kernel_bits = ("f32", None) if f32 else fastest_arithmetic()
        if kernel_bits and self.spec.ranges:
            narrow(network, self.spec.ranges, kernel_bits)
        steps = ov.preprocess.PrePostProcessor(network)
        steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
        steps.input().model().set_layout(ov.Layout("NCHW"))
        steps.input().preprocess().convert_element_type(ov.Type.f32).scale(255.0)
        # Convolutions leave their channels last. Putting them first again would cost a YOLO an eighth of its time.
        self._channels_last = [
            len(output.get_partial_shape()) == 4 and self.spec.task in ("segment", "style")
            for output in network.outputs
        ]
        for index, is_last in enumerate(self._channels_last):
            steps.output(index).tensor().set_element_type(ov.Type.f32)
            if is_last:
                steps.output(index).postprocess().convert_layout([0, 2, 3, 1])
        settings = {
            "INFERENCE_PRECISION_HINT": floats,
            "PERFORMANCE_HINT": "THROUGHPUT",
            "NUM_STREAMS": str(streams),
            "INFERENCE_NUM_THREADS": streams,
            "ENABLE_CPU_PINNING": False,  # the cores are shared with the threads that decode
        }
        self._compiled = ov.Core().compile_model(steps.build(), "CPU", settings)
        self._local = threading.local()
        self.description = f"cpu {'int8' if kernel_bits and self.spec.ranges else floats}"

    def __call__(self, pictures: Array) -> list[Array]:
        if not hasattr(self._local, "request"):
            self._local.request = self._compiled.create_infer_request()
        request = self._local.request
        np.copyto(request.get_input_tensor().data[: len(pictures)], pictures)
        request.infer(share_outputs=True)
        outputs = [tensor.data[: len(pictures)] for tensor in request.output_tensors]
        return [
            each.transpose(0, 3, 1, 2) if last else each
            for each, last in zip(outputs, self._channels_last, strict=True)
        ]


def _before_selection(network: Any, spec: ModelSpec, path: Path) -> Any:
    """End a YOLO at its answers for every anchor.

    Exports that select inside the graph (YOLO26, or `nms=True`) keep 300 objects at most, and a tile may hold more.
    """
    prototypes = [output for output in network.outputs if len(output.get_partial_shape()) == 4]
    rows = 4 + len(spec.classes) + sum(output.get_partial_shape()[1].get_length() for output in prototypes)
    candidates = [
        (shape[2].get_length(), order, node.output(0))
        for order, node in enumerate(network.get_ordered_ops())
        if node.get_type_name() == "Concat"
        and (shape := node.get_output_partial_shape(0)).is_static
        and len(shape) == 3
        and shape[1] == rows
    ]
    if not candidates or len(prototypes) != (spec.task == "segment"):
        raise InputError(f"{path} does not have the outputs of a YOLO v8, 11 or 26. Export it again from Ultralytics.")
    outputs = [max(candidates)[2], *(output.get_node().input_value(0) for output in prototypes)]
    return openvino().Model(outputs, network.get_parameters())
