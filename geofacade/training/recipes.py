"""The recipes, their presets, and a user's changes to them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from geofacade.errors import InputError

FacadeRecipe = Literal["components", "interference", "defects", "hollows", "cracks"]
Recipe = Literal["bridges", "buildings", "damage", "objects", "style"] | FacadeRecipe
Preset = Literal["default", "paper"]

SCRATCH, IMAGENET = "scratch", "imagenet"

_ADDITIONS = {
    "interference": ("features", "attention", "dice", "boundary", "superpixels"),
    "defects": ("mask",),
    "hollows": ("mask",),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything that decides a training. What is None follows from the data and the starting model."""

    recipe: Recipe
    architecture: str | None = None
    start: str | Path | None = None
    resolution_m: float | None = None
    pixel_m: float | None = None
    """Of plain pictures, if it is known."""
    chip_px: int | None = None
    batch: int = 12
    steps: int | None = None
    epochs: int | None = None
    minutes: float | None = 40.0
    optimiser: Literal["adamw", "sgd"] = "adamw"
    learning_rate: float | None = None
    patience: int = 4
    precipitation: float = 0.0
    seed: int = 0
    without: tuple[str, ...] = ()
    """The additions of a paper that are switched off."""
    credit: str = ""

    def __post_init__(self) -> None:
        given = {
            "resolution": self.resolution_m,
            "pixel-size": self.pixel_m,
            "batch": self.batch,
            "steps": self.steps,
            "minutes": self.minutes,
        }
        for option, value in given.items():
            if value is not None and not 0 < value < 1e9:
                raise InputError(f"--{option} is {value}. Give a positive number.")
        if min(self.patience, self.seed) < 0:
            raise InputError("--patience and --seed cannot be negative.")
        if unknown := set(self.without) - set(additions := _ADDITIONS.get(self.recipe, ())):
            advice = f"Choose from {', '.join(additions)}" if additions else "Leave --without out"
            raise InputError(f"The recipe {self.recipe} has no {min(unknown)!r} to do without. {advice}.")


def _village_paper(recipe: Recipe, architecture: str, batch: int, epochs: int) -> Settings:
    """Its patience counts epochs, so a check follows each."""
    fixed = Settings(recipe=recipe, chip_px=640, minutes=None, optimiser="sgd", learning_rate=0.01, patience=90)
    return replace(fixed, architecture=architecture, batch=batch, epochs=epochs, precipitation=0.1)


def _facade_paper(recipe: Recipe, architecture: str, epochs: int, learning_rate: float) -> Settings:
    fixed = Settings(recipe=recipe, chip_px=320, minutes=None, optimiser="sgd", patience=0)
    return replace(fixed, architecture=architecture, epochs=epochs, learning_rate=learning_rate)


PRESETS: dict[tuple[Recipe, Preset], Settings] = {
    ("bridges", "default"): Settings(recipe="bridges", steps=3000, minutes=None, patience=10),
    ("buildings", "default"): Settings(recipe="buildings"),
    ("buildings", "paper"): _village_paper("buildings", "yolov8s", 32, 500),
    ("components", "default"): Settings(recipe="components", batch=8),
    ("cracks", "default"): Settings(recipe="cracks"),
    ("damage", "default"): Settings(recipe="damage", batch=4, precipitation=0.02),
    ("damage", "paper"): _village_paper("damage", "yolov8n-seg-faster", 16, 400),
    ("defects", "default"): Settings(recipe="defects", batch=8),
    ("defects", "paper"): _facade_paper("defects", "yolo11m", 300, 0.01),
    ("hollows", "default"): Settings(recipe="hollows", batch=8),
    ("hollows", "paper"): _facade_paper("hollows", "yolov8n-seg-psa34", 200, 0.02),
    ("interference", "default"): Settings(recipe="interference", batch=8),
    ("objects", "default"): Settings(recipe="objects", precipitation=0.03),
    ("objects", "paper"): _village_paper("objects", "yolov8n-seg", 16, 400),
    ("style", "default"): Settings(recipe="style"),
}


def settings_for(recipe: Recipe, preset: Preset, **changes: object) -> Settings:
    """Return a preset with the options that were given. A number of steps takes the place of its own length."""
    if (recipe, preset) not in PRESETS:
        known = ", ".join(name if kind == "default" else f"{name} --preset {kind}" for name, kind in PRESETS)
        raise InputError(f"There is no recipe {recipe!r} with the preset {preset!r}. Choose from: {known}.")
    given = {name: value for name, value in changes.items() if value is not None}
    length = {"minutes": None, "epochs": None} if "steps" in given else {}
    return replace(PRESETS[recipe, preset], **length | given)  # type: ignore[arg-type]
