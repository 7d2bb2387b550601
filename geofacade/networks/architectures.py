"""Untrained networks, by name."""

import re
from pathlib import Path
from typing import Any

import timm
from torch import Tensor, nn

from geofacade.errors import InputError
from geofacade.networks.checkpoint import for_running, ultralytics
from geofacade.networks.fasternet import SUFFIX, with_faster_blocks
from geofacade.networks.roofnet import DamageNet, RoofNet
from geofacade.networks.spec import Task, checked_task
lazy from geofacade.networks.maskrcnn import MaskRcnn
lazy from geofacade.networks.segmenters import DeepLab, UNet
lazy from geofacade.networks.yolact import Yolact

ROOFNET = "roofnet"
DAMAGENET = "damagenet"
STYLENET = "mobilenetv3"
UNET, FINE_UNET = "unet", "unet-fine"
DEEPLAB = "deeplab"
BRANCHES = ("features", "attention")
"""Of `deeplab`. `deeplab-no-features-no-attention` is the plain network."""

_COMPARISONS = re.compile(r"(maskrcnn|yolact)-(resnet18|resnet50)")
_DEEPLABS = re.compile(r"deeplab(-no-features)?(-no-attention)?")
_PSA = re.compile(r"(yolov8.+)-psa(3|4|34)")
_PSA_LAYERS = {"3": 4, "4": 6}


class StyleNet(nn.Module):
    """From RGB in 0 to 1, the feature maps of four stages of MobileNetV3: texture in the first, form in the last."""

    def __init__(self, *, pretrained: bool = False) -> None:
        super().__init__()
        name = "mobilenetv3_large_100.ra_in1k"
        self.backbone = timm.create_model(name, pretrained=pretrained, features_only=True, out_indices=(1, 2, 3, 4))

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.backbone((images - 0.45) / 0.225))


def build_network(architecture: str, class_count: int, *, pretrained: bool = False) -> nn.Module:
    """Build one of our own networks, or any that Ultralytics defines, such as `yolo11s-seg`."""
    if architecture in (ROOFNET, STYLENET):
        return (RoofNet if architecture == ROOFNET else StyleNet)(pretrained=pretrained)
    if architecture == DAMAGENET:
        return DamageNet(class_count, pretrained=pretrained)
    if task_of(architecture) == "classes":
        if architecture in (UNET, FINE_UNET):
            return UNet(class_count, fine=architecture == FINE_UNET, pretrained=pretrained)
        return DeepLab(class_count, **{name: name not in architecture for name in BRANCHES}, pretrained=pretrained)
    if named := _COMPARISONS.fullmatch(architecture):
        return (Yolact if named[1] == "yolact" else MaskRcnn)(class_count, named[2], pretrained=pretrained)
    if pretrained:
        raise InputError(f"{architecture} has no ImageNet backbone. Give --start scratch, or a .pt file of it.")
    tasks, config = ultralytics().nn.tasks, _config(architecture)
    kind = tasks.SegmentationModel if task_of(architecture) == "segment" else tasks.DetectionModel
    network: nn.Module = kind(config, nc=class_count, verbose=False)
    return with_faster_blocks(network) if architecture.endswith(SUFFIX) else network


def task_of(architecture: str) -> Task:
    """Return what an architecture gives."""
    if architecture in (ROOFNET, DAMAGENET):
        return "maps" if architecture == ROOFNET else "regions"
    if architecture in (UNET, FINE_UNET) or _DEEPLABS.fullmatch(architecture):
        return "classes"
    if _COMPARISONS.fullmatch(architecture):
        return "segment"
    config = _config(architecture)
    return checked_task(ultralytics().nn.tasks.guess_model_task(config), config["head"][-1][-2], 3, Path(architecture))


def runnable(network: nn.Module) -> nn.Module:
    """Set any of these networks to give the outputs that the decoders read."""
    ready: nn.Module = for_running(network) if is_yolo(network) else network.eval()
    return ready


def is_yolo(network: nn.Module) -> bool:
    """Whether a network is one of Ultralytics'."""
    return hasattr(network, "init_criterion")


def _config(architecture: str) -> Any:
    if named := _PSA.fullmatch(architecture):  # the hollow paper's attention, at P3, at P4 or at both
        config = _config(named[1])
        for level in named[2]:
            source, repeats, _, (channels, *_) = config["backbone"][_PSA_LAYERS[level]]
            config["backbone"][_PSA_LAYERS[level]] = [source, repeats, "C2fPSA", [channels]]
        return config
    # Only Ultralytics' own definitions: building evaluates parts of one, and the name may come from anybody's file.
    name = architecture.removesuffix(SUFFIX) if architecture.startswith("yolov8") else architecture
    unscaled = re.sub(r"(?<=\d)[nslmx]", "", name, count=1)
    for path in sorted(Path(ultralytics().__file__ or "").parent.glob("cfg/models/*/*.yaml")):
        if path.stem in (name, unscaled):
            return ultralytics().nn.tasks.yaml_model_load(path.with_stem(name))
    raise InputError(
        f"The architecture {architecture!r} is unknown. Name roofnet, damagenet, unet, unet-fine, deeplab, "
        "maskrcnn-resnet50, yolact-resnet50, or a YOLO such as yolo11n-seg, yolov8n-seg-faster or yolov8n-seg-psa34."
    )
