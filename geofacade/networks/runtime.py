"""What the tile loop needs of a loaded model, and how a name becomes one."""

import ctypes
import functools
import hashlib
import importlib.util
import os
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, get_args

lazy import torch

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.networks import openvino_runtime
from geofacade.networks.converted import converted
from geofacade.networks.spec import PLAIN, ModelSpec
lazy from geofacade.networks.torch_runtime import TorchRuntime

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "f32"]

_BUNDLED = Path(__file__).with_name("bundled")
# Models load side by side, but torch's imports, and the classes that it lets a checkpoint name, are shared.
_TORCH = threading.Lock()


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


def sha256_of(path: Path) -> str:
    """Return what tells a file from any other."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def load_model(
    name: str | os.PathLike[str],
    *,
    workers: int,
    device: Device = "auto",
    precision: Precision = "auto",
    for_styles: bool = False,
) -> Model:
    """Load a model that finds objects, or one for roof styles, on the best device that can run it."""
    for option, value, allowed in (("device", device, get_args(Device)), ("precision", precision, get_args(Precision))):
        if value not in allowed:
            raise InputError(f"The {option} {value!r} is unknown. Choose from {', '.join(allowed)}.")
    path = model_path(name)
    sha256 = sha256_of(path)
    runtime = _runtime(path, sha256, "cpu" if for_styles else resolved(device, path), precision, workers)
    _check_kind(path, runtime.spec, for_styles=for_styles)
    return Model(path.name, sha256, runtime)


def check_model(name: str | os.PathLike[str], *, for_styles: bool) -> str:
    """Refuse a user's file that is no model of the right kind, without compiling it. Returns its SHA-256."""
    path = model_path(name)
    if path.suffix.lower() != ".pt" and str(name) not in (["style"] if for_styles else ["buildings", "damage"]):
        _check_kind(path, openvino_runtime.read_spec(path), for_styles=for_styles)
    return sha256_of(path)


def _check_kind(path: Path, spec: ModelSpec, *, for_styles: bool) -> None:
    if (spec.task == "style") != for_styles:
        kinds = ("finds objects", "tells roof styles apart")
        raise InputError(f"{path} is a model that {kinds[not for_styles]}. Give one that {kinds[for_styles]}.")


def resolved(device: Device, path: Path | None = None) -> Literal["cpu", "cuda"]:
    """Return the device to use, for a model if one is given. A plain ONNX export runs on the CPU alone."""
    if device == "cpu":
        return "cpu"
    if _has_cuda():
        is_plain = path and path.suffix.lower() != ".pt" and openvino_runtime.read_spec(path).architecture == PLAIN
        return "cpu" if is_plain and device == "auto" else "cuda"
    if device == "cuda":
        require_torch("CUDA")
        raise InputError("CUDA cannot be used here. Check the NVIDIA driver and torch's build, or use --device cpu.")
    return "cpu"


def require_torch(what: str) -> None:
    """Refuse work that the base install cannot do."""
    if not _has_torch():
        raise InputError(f'{what} needs torch. Install the torch extra: pip install ".[torch]" in geofacade\'s folder.')


@functools.lru_cache(maxsize=8)  # a script that surveys many villages compiles each model once
def _runtime(path: Path, sha256: str, device: str, precision: Precision, workers: int) -> Runtime:
    if device == "cuda":
        with _TORCH:
            return TorchRuntime.from_file(path, device, half=precision == "auto")
    if path.suffix.lower() == ".pt":
        require_torch(f"Reading {path}")
        path = converted(path, sha256)
    return openvino_runtime.OpenVinoRuntime(path, f32=precision == "f32", streams=workers)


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
    with _TORCH:
        return torch.cuda.is_available()
