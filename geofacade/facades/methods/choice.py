"""The methods by their names, and what each needs."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, get_args

from geofacade.errors import InputError
from geofacade.facades.files.thermogram import Thermogram, WallPicture
from geofacade.facades.methods import learned, thresholds
from geofacade.facades.methods.bridges import bridges
from geofacade.facades.methods.view import Marked
lazy from geofacade.networks.shapes import ShapeModel

MethodName = Literal["default", "whole-image", "component", "bridge", "hollow", "two-stage", "hollow-network"]


@dataclass(frozen=True)
class Choice:
    """A method for thermograms."""

    name: MethodName
    mark: Callable[..., Marked]
    """Takes a view and, if the method has a `recipe`, that network."""
    recipe: str | None = None
    recognises: bool = False
    """Whether networks tell the parts where the user has not."""
    hashes: Mapping[str, str] = field(default_factory=dict)
    """Of the bridge paper's network, if it uses that."""

    @classmethod
    def of(cls, name: MethodName, bridge_model: str | os.PathLike[str] | None) -> Choice:
        """Read a user's options."""
        if name not in get_args(MethodName):
            raise InputError(f"--method is {name!r}. Choose from {', '.join(get_args(MethodName))}.")
        if name == "bridge":
            network = ShapeModel.load(bridge_model or "bridges")
            return cls(name, partial(bridges, chances=network), hashes={network.name: network.sha256})
        if bridge_model is not None:
            raise InputError("--bridge-model is the network of the bridge paper's method. Give --method bridge too.")
        return {
            "default": cls(name, learned.default, "defects", recognises=True),
            "two-stage": cls(name, learned.by_network, "defects", recognises=True),
            "hollow-network": cls(name, learned.by_network, "hollows", recognises=True),
            "whole-image": cls(name, thresholds.whole_image),
            "component": cls(name, thresholds.per_component, recognises=True),
            "hollow": cls(name, thresholds.hollows),
        }[name]

    def check(self, picture: WallPicture) -> None:
        """Refuse a picture that the method cannot take."""
        if not isinstance(picture, Thermogram):
            if self.name != "default":
                raise InputError(
                    f"{picture.path} is a photograph, and --method {self.name} is for thermograms. Leave it out."
                )
        elif self.name == "hollow" and not picture.degrees:
            raise InputError(
                f"The hollow paper's 1 K needs degrees. {picture.path} has none, since {picture.why_relative}."
            )
