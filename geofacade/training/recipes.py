"""The recipes, their presets, and a user's changes to them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from geofacade.errors import InputError

Recipe = Literal["bridges", "buildings", "damage", "objects", "style"]
Preset = Literal["default", "paper"]

SCRATCH, IMAGENET = "scratch", "imagenet"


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


def _village_paper(recipe: Recipe, architecture: str, batch: int, epochs: int) -> Settings:
    """Its patience counts epochs, so a check follows each."""
    fixed = Settings(recipe=recipe, chip_px=640, minutes=None, optimiser="sgd", learning_rate=0.01, patience=90)
    return replace(fixed, architecture=architecture, batch=batch, epochs=epochs, precipitation=0.1)


PRESETS: dict[tuple[Recipe, Preset], Settings] = {
    ("bridges", "default"): Settings(recipe="bridges", steps=3000, minutes=None, patience=10),
    ("buildings", "default"): Settings(recipe="buildings"),
    ("buildings", "paper"): _village_paper("buildings", "yolov8s", 32, 500),
    ("damage", "default"): Settings(recipe="damage", batch=4, precipitation=0.02),
    ("damage", "paper"): _village_paper("damage", "yolov8n-seg-faster", 16, 400),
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
