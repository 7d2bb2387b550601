"""Ultralytics' `.pt` files, read without running anything that they hold.

A checkpoint is a pickle of whole objects. torch's restricted reader calls only the classes that it is given, and
those it is given here are inert: even a real layer's constructor could be made to evaluate text from the file.
"""

import functools
import importlib
import math
import os
import pickle
import sys
import tempfile
import zipfile
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn
from unittest.mock import patch

import cv2
import numpy as np
import torch
from PIL import Image
from torch import nn

from geofacade.errors import InputError
from geofacade.networks.spec import PLAIN, ModelSpec, checked_task

_LAYERS = ("torch.nn.modules.", "ultralytics.nn.")
# Settings, paths, scores and losses, which running a network never touches.
_TRAINING_LEFTOVERS = ("ultralytics.utils.", "numpy.", "pathlib.", "datetime.", "argparse.")
# Ultralytics' default, and the village paper's. Networks are often trained on chips smaller than what they run on.
_LEAST_INPUT_PX = 640


@functools.cache
def ultralytics() -> ModuleType:
    """Import Ultralytics with no analytics, installs or downloads, and away from the user's own settings for it."""
    threads = cv2.getNumThreads()
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false", "YOLO_CONFIG_DIR": folder}
        # These undo what the import does to the process. Its Image.open asks for another package on a damaged file.
        with (
            patch.dict(os.environ, quiet),
            patch.object(Image, "open", Image.open),
            patch.multiple(cv2, imread=cv2.imread, imwrite=cv2.imwrite),
            np.printoptions(),
        ):
            importlib.import_module("ultralytics.nn.tasks")
    cv2.setNumThreads(threads)
    return sys.modules["ultralytics"]


def load_checkpoint(path: Path) -> tuple[nn.Module, ModelSpec]:
    """Return a checkpoint's network, set to give its answers for every anchor, and its description."""
    saved = _unpickle(path)
    saved = saved if isinstance(saved, dict) else {}
    network: Any = saved.get("ema") or saved.get("model")
    if not isinstance(network, ultralytics().nn.tasks.BaseModel):
        raise InputError(f"{path} holds no Ultralytics model. Use the best.pt that its training saved.")
    for module in network.modules():
        module.__class__ = module.real_class
    head = network.model[-1]
    task = ultralytics().nn.tasks.guess_model_task(network)
    task = checked_task(task, type(head).__name__, network.yaml.get("channels", 3), path)
    size = (saved.get("train_args") or {}).get("imgsz", 640)
    stride = int(network.stride.max())
    side = math.ceil(max(_LEAST_INPUT_PX, *size if isinstance(size, list | tuple) else [size]) / stride) * stride
    spec = ModelSpec(
        task=task,
        architecture=PLAIN,
        classes=tuple(str(network.names[index]) for index in range(len(network.names))),
        input_px=(side, side),
        corner_boxes=bool(for_running(network).model[-1].end2end),
    )
    return network.float().eval().requires_grad_(False), spec


def for_running(network: Any) -> Any:
    """Set a YOLO to give its answers for every anchor, as plain tensors."""
    head = network.model[-1]
    if getattr(head, "cv2", None) is not None:
        head.end2end = False  # YOLO26's other head is the more exact, and overlapping tiles need NMS anyway
    head.export, head.format, head.dynamic, head.xyxy, head.shape = True, "onnx", False, False, None
    head.postprocess = lambda answers: answers.permute(0, 2, 1)  # in place of keeping the best 300
    return network.eval()


def _unpickle(path: Path) -> Any:
    ultralytics()
    try:
        if not zipfile.is_zipfile(path):
            raise ValueError("not a zip archive")
        stand_ins = [
            (_stand_in(name, path), name) for name in torch.serialization.get_unsafe_globals_in_checkpoint(path)
        ]
        with torch.serialization.safe_globals(stand_ins):  # type: ignore[arg-type]
            return torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, ValueError, EOFError) as error:
        raise InputError(
            f"{path} cannot be read safely as a checkpoint: it may be damaged, or hold more than a model. "
            "Copy it again, or export it as ONNX."
        ) from error


class _Leftover(nn.Module):
    """Takes the place of anything, and keeps nothing of it."""

    real_class = nn.Identity

    def __init__(self, *_: object) -> None:
        super().__init__()

    def __setstate__(self, state: object) -> None:
        super().__init__()


def _stand_in(name: str, path: Path) -> type:
    module, _, attribute = name.rpartition(".")
    if name.startswith(_TRAINING_LEFTOVERS):
        return type(attribute, (_Leftover,), {})
    real = getattr(sys.modules.get(module), attribute, None)  # only what is loaded already: importing runs code too
    if name.startswith(_LAYERS) and isinstance(real, type) and issubclass(real, nn.Module):
        return type(attribute, (real,), {"__init__": _refuse, "real_class": real})
    raise InputError(
        f"{path} names {name}, which is not a layer of torch or Ultralytics, so it was not loaded. "
        "Export the model as ONNX where that code is installed."
    )


def _refuse(*_: object) -> NoReturn:
    raise pickle.UnpicklingError("the checkpoint calls a constructor")
