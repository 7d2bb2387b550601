"""The network that a training starts from."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from geofacade.errors import InputError
from geofacade.networks.architectures import BRANCHES, DAMAGENET, DEEPLAB, FINE_UNET, ROOFNET, UNET, build_network
from geofacade.networks.model_file import load_network
from geofacade.networks.runtime import model_path
from geofacade.networks.spec import PLAIN, ModelSpec
from geofacade.training.recipes import IMAGENET, SCRATCH, Settings

_LEAST_REUSED = 0.5
_USUAL = {"buildings": ROOFNET, "damage": DAMAGENET}
_BUNDLED = {architecture: name for name, architecture in _USUAL.items()}
_FOR_WALLS = {
    "components": UNET,
    "interference": DEEPLAB,
    "defects": "yolo11n",
    "hollows": "yolov8n-seg-psa34",
    "cracks": FINE_UNET,
}


@dataclass(frozen=True)
class Start:
    """An architecture, and the weights to begin with."""

    architecture: str
    origin: str
    weights: nn.Module | None = None
    spec: ModelSpec | None = None

    @classmethod
    def of(cls, settings: Settings, *, only_boxes: bool) -> Start:
        """Follow the user's choices. With none, a recipe that has a bundled model refines it."""
        usual = "yolov8n" if only_boxes else (_USUAL | _FOR_WALLS).get(settings.recipe, "yolov8n-seg")
        architecture = (settings.architecture or "").removesuffix(".yaml")
        is_own = _FOR_WALLS.get(settings.recipe) == (architecture or usual)
        start = settings.start or (settings.recipe if is_own else _BUNDLED.get(architecture or usual, SCRATCH))
        if (architecture or usual) == DEEPLAB and set(BRANCHES) & set(settings.without):
            architecture = DEEPLAB + "".join(f"-no-{name}" for name in BRANCHES if name in settings.without)
        if start in (SCRATCH, IMAGENET):
            return cls(architecture or usual, str(start))
        weights, spec = load_network(model_path(start))
        if spec.task == "style":
            raise InputError(f"{start} tells roof styles apart. Start from a model that finds objects.")
        defined = Path(getattr(weights, "yaml", {}).get("yaml_file", "")).stem
        return cls(
            architecture or (defined if spec.architecture == PLAIN else spec.architecture),
            Path(start).name,
            weights,
            spec,
        )

    def network(self, class_count: int, seed: int) -> nn.Module:
        """Build the network, with every starting weight that fits: another number of classes changes only the last."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            network = build_network(self.architecture, class_count, pretrained=self.origin == IMAGENET)
        if self.weights:
            own = network.state_dict()
            fitting = {k: v for k, v in self.weights.state_dict().items() if k in own and v.shape == own[k].shape}
            if len(fitting) < _LEAST_REUSED * len(own):
                raise InputError(
                    f"{self.origin} is not a {self.architecture}, or was fused. Name its own --architecture."
                )
            network.load_state_dict(fitting, strict=False)
        return network
