"""The styles that a survey has learned. Its GeoPackage keeps them, for a rerun and for the next flight.

Every style model is the same fixed network under a head of its own, so the head is all that is kept.
"""

import copy
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

import numpy as np

from geofacade.errors import InputError
from geofacade.networks.runtime import Model, model_path, sha256_of
from geofacade.store.package import Package
from geofacade.store.transaction import map_crs, reading

BUNDLED = "style"
_SETTING = "styles"


@dataclass(frozen=True)
class LocalStyles:
    """A style model without its network."""

    name: str
    sha256: str
    classes: list[str]
    head: list[list[float]]

    @classmethod
    def kept_in(cls, *surveys: Path | None) -> LocalStyles | None:
        """Return those of the first GeoPackage that was ever given a style model, unless that was the bundled one."""
        for path in (path for path in surveys if path and map_crs(path)):
            with reading(path) as package:
                kept = package.setting(_SETTING)
            if kept and set(kept) != {each.name for each in fields(cls)}:
                raise InputError(f"The styles that {path} has learned cannot be read. Give --style-model.")
            if kept is not None:
                return cls(**kept) if kept else None
        return None

    def on(self, bundled: Model) -> Model:
        """Return the whole model."""
        runtime = copy.copy(bundled.runtime)
        if np.shape(self.head) != (len(self.classes), len(runtime.spec.head[0])):
            raise InputError(f"The styles from {self.name} do not fit the bundled network. Give --style-model.")
        runtime.spec = replace(runtime.spec, classes=tuple(self.classes), head=self.head)
        return Model(self.name, self.sha256, runtime)


def keep_styles(package: Package, model: Model) -> None:
    """Make a style model that of a GeoPackage's later surveys."""
    spec = model.runtime.spec
    own = LocalStyles(model.name, model.sha256, list(spec.classes), [list(row) for row in spec.head])
    package.keep_setting(_SETTING, {} if model.sha256 == sha256_of(model_path(BUNDLED)) else asdict(own))
