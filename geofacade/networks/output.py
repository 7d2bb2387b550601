"""Putting a finished model file in its place."""

from collections.abc import Sequence
from pathlib import Path

lazy import onnx

from geofacade.errors import InputError
from geofacade.files import replacing
from geofacade.networks.openvino_runtime import read_spec
from geofacade.networks.spec import PLAIN, ModelSpec


def check_model_output(path: Path, inputs: Sequence[Path]) -> None:
    """Refuse, before any training, a name that would overwrite anything but an earlier model of ours."""
    if path.suffix.lower() == ".pt":
        raise InputError(f"{path} would be an ONNX file under a checkpoint's name. End the name in .onnx.")
    if not path.exists():
        return
    try:
        is_ours = path.is_file() and read_spec(path).architecture != PLAIN
    except InputError:
        is_ours = False
    if not is_ours or any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(
            f"{path} is an input, or not a model from geofacade, and was left as it is. Give another name."
        )


def save_with_spec(source: Path, spec: ModelSpec, path: Path) -> None:
    """Copy a model file under another description, without torch."""

    model = onnx.load_from_string(source.read_bytes())
    onnx.helper.set_model_props(model, spec.to_metadata())
    with replacing(path) as partial:
        partial.write_bytes(model.SerializeToString())
