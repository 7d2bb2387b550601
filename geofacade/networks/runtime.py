"""What the tile loop needs of a loaded model, and how a name becomes one."""

import ctypes
import hashlib
import importlib.util
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, get_args

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.networks import openvino_runtime
from geofacade.networks.converted import converted
from geofacade.networks.spec import ModelSpec

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "f32"]

_BUNDLED = Path(__file__).with_name("bundled")
_TORCH_REMEDY = 'Install the torch extra (pip install ".[torch]" in geofacade\'s folder)'


class Runtime(Protocol):
    """A network, ready to run from several threads at once."""

    spec: ModelSpec
    batch_size: int
    description: str
    """The device and the precision, for the record of a run."""

    def __call__(self, pictures: Array) -> list[Array]:
        """Take up to `batch_size` RGB pictures as bytes. The outputs last until the same thread calls again."""


@dataclass(frozen=True)
class Model:
    """A runtime, and where it came from."""

    name: str
    sha256: str
    runtime: Runtime


def bundled_models() -> dict[str, Path]:
    """Return the models that ship with the package, by name."""
    return {path.stem: path for path in sorted(_BUNDLED.glob("*.onnx"))}


def model_path(name: str | os.PathLike[str]) -> Path:
    """Return the file of a bundled model or of the user's own. Nothing is ever downloaded."""
    path = bundled_models().get(str(name), Path(name).expanduser())
    if not path.is_file():
        raise InputError(
            f"The model {name} is neither a file nor a bundled model ({', '.join(bundled_models())}). "
            "Give the path of an .onnx or .pt file."
        )
    return path


def load_model(
    name: str | os.PathLike[str], *, device: Device = "auto", precision: Precision = "auto", workers: int
) -> Model:
    """Load a model on the best device that can run it."""
    for option, value, allowed in (("device", device, get_args(Device)), ("precision", precision, get_args(Precision))):
        if value not in allowed:
            raise InputError(f"The {option} {value!r} is unknown. Choose from {', '.join(allowed)}.")
    path = model_path(name)
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    is_checkpoint = path.suffix.lower() == ".pt"
    if device == "cuda" and not _has_cuda():
        remedy = "Check the NVIDIA driver and torch's CUDA build" if _has_torch() else _TORCH_REMEDY
        raise InputError(f"CUDA was asked for, but cannot be used here. {remedy}, or use --device cpu.")
    if device == "cuda" or (
        device == "auto"
        and _has_cuda()
        and (is_checkpoint or openvino_runtime.read_spec(path).architecture == "roofnet")
    ):
        from geofacade.networks.torch_runtime import TorchRuntime

        return Model(path.name, sha256, TorchRuntime(path, "cuda", half=precision == "auto"))
    if is_checkpoint and not _has_torch():
        raise InputError(f"{path} needs torch to be read. {_TORCH_REMEDY}, or export the model as ONNX.")
    onnx_path = converted(path, sha256) if is_checkpoint else path
    return Model(
        path.name, sha256, openvino_runtime.OpenVinoRuntime(onnx_path, f32=precision == "f32", streams=workers)
    )


def _has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None and importlib.util.find_spec("ultralytics") is not None


def _has_cuda() -> bool:
    """Ask the driver first, since importing torch takes seconds that a machine with no GPU should not pay."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    if not _has_torch() or driver.cuInit(0) != 0:
        return False
    import torch

    return torch.cuda.is_available()
