"""What a model file says about itself."""

import ast
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, cast

from geofacade.errors import InputError

FORMAT = 3
MAX_INPUT_PX = 4096
METADATA_KEY = "geofacade"
PLAIN = "ultralytics"
"""The architecture of an export from elsewhere, which torch cannot rebuild."""

Task = Literal["maps", "regions", "classes", "segment", "detect", "style", "shapes"]
"""A roof map and an edge map; a map for each class, of which the first is the surface that the others lie on; a map
for each class of a wall's picture; Ultralytics' masks; Ultralytics' boxes; feature maps that describe one roof; the
chance that a shape is a thermal bridge."""

_THRESHOLDS: dict[Task, tuple[str, ...]] = {
    "maps": ("confidence", "seed", "roof"),
    "regions": ("confidence",),
    "classes": (),
    "segment": ("confidence", "nms_iou"),
    "detect": ("confidence", "nms_iou"),
    "style": (),
    "shapes": (),
}


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """How to feed a network and how to read its answer."""

    task: Task
    architecture: str
    classes: tuple[str, ...]
    recipe: str = ""
    """Of a network for `facade`: the recipe that made it, and so what it must be shown."""
    masked: bool = False
    """Whether it sees only the wall of a thermogram."""
    input_px: tuple[int, int] = (640, 640)
    """Height and width."""
    resolution_m: float | None = None
    """The ground resolution that it was trained at, if known."""
    thresholds: Mapping[str, float] = field(default_factory=lambda: {"confidence": 0.25, "nms_iou": 0.7})
    corner_boxes: bool = False
    """Whether boxes come as two corners, and not as a centre and a size."""
    head: Sequence[Sequence[float]] = ()
    """For styles: each class's weights on the pooled features, and then its bias."""
    ranges: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """The least and the greatest input of each convolution that may run in 8 bits."""
    card: Mapping[str, Any] = field(default_factory=dict)
    """Training data, measured scores and licence."""

    @property
    def tile_px(self) -> int:
        """The side of the largest square tile that fits the input."""
        return min(self.input_px)

    def confidence(self, chosen: float | None = None) -> float:
        """Return the least score of a finding: a user's choice, or else the model's own."""
        return self.thresholds["confidence"] if chosen is None else chosen

    def check_for_maps(self) -> None:
        """Refuse a network for walls."""
        if self.recipe:
            raise InputError(f"That model, from `train {self.recipe}`, is for pictures of walls. Give it to `facade`.")

    def to_metadata(self) -> dict[str, str]:
        """Return the ONNX metadata that `from_metadata` reads."""
        return {METADATA_KEY: json.dumps({"format": FORMAT, **asdict(self)}, ensure_ascii=False)}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], path: Path) -> ModelSpec:
        """Read the metadata of our own model files, or of Ultralytics' exports."""
        try:
            spec = cls._own(metadata, path) if METADATA_KEY in metadata else cls._ultralytics(metadata, path)
            spec._check()
        except (
            LookupError,
            ValueError,
            SyntaxError,
            TypeError,
            AttributeError,
            OverflowError,
            RecursionError,
        ) as error:
            raise InputError(
                f"{path} lacks the metadata that names its task and classes. Use the file as geofacade wrote it, or "
                "as Ultralytics did (yolo export format=onnx)."
            ) from error
        if max(spec.input_px) > MAX_INPUT_PX:
            raise InputError(
                f"{path} takes pictures of {max(spec.input_px):,} pixels a side, and the limit is {MAX_INPUT_PX:,}. "
                "Export it with a smaller imgsz."
            )
        return spec

    def _check(self) -> None:
        """Raise for what no writer of models would say."""
        (height, width), shares = self.input_px, [self.thresholds[name] for name in _THRESHOLDS[self.task]]
        if not (
            all(type(side) is int and side > 0 for side in (height, width))
            and all(isinstance(word, str) for word in (self.architecture, self.recipe, *self.classes))
            and all(0 <= share <= 1 for share in shares)
            and (self.resolution_m is None or 1e-6 < self.resolution_m < 1e4)
            and all(-math.inf < low <= high < math.inf for low, high in self.ranges.values())
            and (self.classes or self.task in ("style", "shapes"))
        ):
            raise ValueError("a field is out of its range")

    @classmethod
    def _own(cls, metadata: Mapping[str, str], path: Path) -> ModelSpec:
        fields = json.loads(metadata[METADATA_KEY])
        if fields.pop("format") > FORMAT:
            raise InputError(f"{path} was made by a newer geofacade. Upgrade geofacade to use it.")
        return cls(**fields | {name: tuple(fields[name]) for name in ("classes", "input_px", "head")})

    @classmethod
    def _ultralytics(cls, metadata: Mapping[str, str], path: Path) -> ModelSpec:
        task = checked_task(metadata["task"], metadata.get("head", ""), int(metadata.get("channels", 3)), path)
        names, (height, width) = ast.literal_eval(metadata["names"]), ast.literal_eval(metadata["imgsz"])
        with_nms = ast.literal_eval(metadata.get("args", "{}")).get("nms")
        return cls(
            task=task,
            architecture=PLAIN,
            classes=tuple(str(names[index]) for index in range(len(names))),
            input_px=(int(height), int(width)),
            corner_boxes=bool(with_nms) or metadata.get("end2end") == "True",
        )


def checked_task(task: str, head: str, channels: int, path: Path) -> Task:
    """Return an Ultralytics task, if it is one that can be run."""
    if task not in ("segment", "detect") or "RTDETR" in head:
        raise InputError(f"{path} is a {head or task} model. Use a YOLO model that finds boxes or masks.")
    if channels != 3:
        raise InputError(f"{path} takes {channels} channels. Use a model that was trained on RGB pictures.")
    return cast(Task, task)
