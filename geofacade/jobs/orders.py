"""What a survey is asked for: its files, its models, and how to run those."""

import datetime
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from geofacade.geo.vectors import source_file
from geofacade.inference.loop import Scanner
from geofacade.jobs.options import PathLike, check_confidence
from geofacade.networks.runtime import Device, Model, Precision, load_model
from geofacade.progress import Progress, silent
from geofacade.roofs.inspection import Inspector
from geofacade.roofs.local_styles import BUNDLED, LocalStyles
from geofacade.store.schema import BUILDINGS


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The models of a survey by name, and how to run them. Each is as the option of `survey`."""

    building_model: PathLike = "buildings"
    roof_model: PathLike = "damage"
    style_model: PathLike | None = None
    resolution: float | None = None
    conf: float | None = None
    roof_resolution: float | None = None
    roof_conf: float | None = None
    device: Device = "auto"
    precision: Precision = "auto"
    learned: LocalStyles | None = None
    """The styles to name without `style_model`."""

    def __post_init__(self) -> None:
        check_confidence(self.conf)
        check_confidence(self.roof_conf, "--roof-conf")

    def models(self, workers: int, *, detects: bool) -> tuple[Model | None, Model, Model | None]:
        """Load, side by side, the models that a survey needs for buildings, for damage and for styles."""
        with ThreadPoolExecutor(min(workers, 3)) as pool:
            finder = pool.submit(self.finder, workers) if detects else None
            styler, roofer = pool.submit(self.styler, workers), pool.submit(self.roofer, workers)
        found = finder.result() if finder else None
        return found, roofer.result(), None if self.style_model is None and knows_styles(found) else styler.result()

    def finder(self, workers: int) -> Model:
        """Load the model for buildings. A process compiles each model once."""
        return load_model(self.building_model, device=self.device, precision=self.precision, workers=workers)

    def roofer(self, workers: int) -> Model:
        """Load the model for damage."""
        return load_model(self.roof_model, device=self.device, precision=self.precision, workers=workers)

    def styler(self, workers: int) -> Model:
        """Load the model for styles."""
        model = load_model(self.style_model or BUNDLED, precision=self.precision, workers=workers, for_styles=True)
        return self.learned.on(model) if self.learned else model

    def scanner(self, model: Model | None, workers: int, progress: Progress = silent) -> Scanner:
        """Return the first pass."""
        return Scanner(
            runtime=model.runtime if model else None, workers=workers, confidence=self.conf, progress=progress
        )

    def inspector(self, model: Model | None, workers: int, progress: Progress = silent) -> Inspector:
        """Return the second pass."""
        if model is None:
            return Inspector(runtime=None, workers=workers, progress=progress)
        return Inspector(
            runtime=model.runtime,
            workers=workers,
            confidence=self.roof_conf,
            pixel_m=self.roof_resolution,
            progress=progress,
        )


@dataclass(frozen=True, kw_only=True)
class Order:
    """What to survey, and where to save it. Each is as the option of `survey`."""

    output: Path
    village: str | None = None
    date: datetime.date | None = None
    area: Path | None = None
    footprints: Path | None = None
    register: Path | None = None
    id_field: str | None = None
    register_crs: str | None = None
    previous: Path | None = None
    choices: Choices = field(default_factory=Choices)

    @property
    def files(self) -> list[Path]:
        """What is read, besides the orthophoto and the models."""
        return [source_file(name) for name in (self.area, self.footprints, self.register, self.previous) if name]


def knows_styles(finder: Model | None) -> bool:
    """Return whether the classes of a model for buildings are roof styles."""
    classes = finder.runtime.spec.classes if finder else ()
    return len(classes) > 1 or any(name.lower() in BUILDINGS.classes for name in classes)
