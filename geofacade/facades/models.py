"""The networks of one run: the bundled ones, or a user's in their place. Each is loaded when it is first needed."""

import warnings
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from geofacade.errors import GeofacadeWarning, InputError
from geofacade.facades.recognition import CRACK, SPALLING
from geofacade.networks.runtime import Device, Model, Runtime, load_model

_CRACK_NAMES = {CRACK, SPALLING, "detachment"}


class Networks:
    """They go by the names of their recipes."""

    def __init__(self, own: Sequence[str | Path], *, device: Device, workers: int) -> None:
        self._device, self._workers = device, workers
        self._models: dict[str, Model] = {}
        for name in own:
            model = load_model(name, workers=workers, device=device)
            spec = model.runtime.spec
            finds_cracks = spec.task != "regions" and _CRACK_NAMES & {c.lower() for c in spec.classes}
            if not (recipe := spec.recipe or ("cracks" if finds_cracks else "")):
                raise InputError(
                    f"{name} is not for pictures of walls. Give a model from train components, interference, defects, "
                    "hollows or cracks, or a YOLO that finds crack or spalling in photographs."
                )
            if recipe in self._models:
                raise InputError(f"{name} and {self._models[recipe].name} are both models of {recipe}. Give one.")
            self._models[recipe] = model
        self._own, self._used = set(self._models), set[str]()
        self._loader, self._coming = ThreadPoolExecutor(workers), dict[str, Future[Model]]()

    def prepare(self, recipe: str) -> None:
        """Begin to load a network, while pictures are still being read and joined."""
        if recipe not in self._models and recipe not in self._coming:
            self._coming[recipe] = self._loader.submit(load_model, recipe, workers=self._workers, device=self._device)

    def __getitem__(self, recipe: str) -> Runtime:
        """Return a network. Call this on the main thread first."""
        if recipe not in self._models:
            self.prepare(recipe)
            self._models[recipe] = self._coming.pop(recipe).result()
        self._used.add(recipe)
        return self._models[recipe].runtime

    @property
    def hashes(self) -> dict[str, str]:
        """Of the models that were used, by the names of their files."""
        return {self._models[recipe].name: self._models[recipe].sha256 for recipe in sorted(self._used)}

    def warn_of_unused(self) -> None:
        """Name the user's own models that nothing has called for."""
        for recipe in sorted(self._own - self._used):
            message = f"{self._models[recipe].name} was not used: neither the method nor a picture calls for {recipe}."
            warnings.warn(message, GeofacadeWarning, stacklevel=2)
