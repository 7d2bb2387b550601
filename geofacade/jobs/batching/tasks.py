"""From what is asked for a village to what remains to be done for it."""

import functools
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from geofacade.geo.measure import area_m2
from geofacade.geo.raster import Raster, open_raster
from geofacade.geo.vectors import source_file
from geofacade.jobs.batching.records import Record, signature, stamps, village_files, with_sidecars
from geofacade.jobs.batching.territory import Territory
from geofacade.jobs.batching.villages import Village, WallJob
from geofacade.jobs.orders import Order
from geofacade.networks.runtime import check_model
from geofacade.version import __version__

_LARGE_M2, _LARGE_PX = 1.7e6, 5e8
_MODELS = ("building_model", "roof_model", "style_model")


@dataclass(frozen=True, kw_only=True)
class Task:
    """All that a worker needs for one village."""

    order: Order
    record: Record
    raster: Raster | None = None
    territory: Territory | None = None
    survey: str | None = None
    """The signature of the survey's inputs."""
    walls: dict[str, WallJob]
    """By their signatures."""
    ground_m2: float = 0.0

    @property
    def needs_survey(self) -> bool:
        """Whether the file lacks the survey of these inputs."""
        return self.raster is not None and self.survey != self.record.survey

    @property
    def is_done(self) -> bool:
        """Whether the file has all that is asked, and no wall that is no longer asked."""
        return not self.needs_survey and set(self.walls) == set(self.record.walls)

    @property
    def is_large(self) -> bool:
        """Whether the survey is long enough to be done in parts."""
        return self.raster is not None and self.ground_m2 > min(_LARGE_M2, _LARGE_PX * self.raster.grid.resolution_m**2)


class Planner:
    """The options that all villages share."""

    def __init__(self, shared: Order) -> None:
        self._shared, settings = shared, asdict(shared.choices)
        settings["style_model"] = settings["style_model"] or "style"
        hashes = {name: check_model(settings[name], for_styles=name == "style_model") for name in _MODELS}
        self._settings = settings | hashes | {"device": None}

    def task(self, village: Village, path: Path, record: Record) -> Task:
        """Open a village's orthophoto, and sign its inputs."""
        earlier = self._shared.previous and self._earlier(self._shared.previous, path, village)
        order = replace(self._shared, output=path, village=village.name, previous=earlier)
        order = replace(order, **village.options)
        task = Task(order=order, record=record, walls={_signed(wall): wall for wall in village.walls})
        if village.ortho is None:
            return task
        raster = village.ortho if isinstance(village.ortho, Raster) else open_raster(village.ortho)
        ground, boundaries = raster.outline, None
        if territory := village.territory:
            raster, ground = raster.near(territory.neighbourhood), ground.intersection(territory.ground)
            boundaries = territory.own, shapely.to_wkb(territory.grounds).tolist()
        sheets = [
            (tuple(sheet.grid.transform), sheet.grid.crs.to_wkt(), sheet.stamp or stamps(map(Path, sheet.files)))
            for sheet in raster.sheets
        ]
        layers = [
            source and (source.name, stamps(with_sidecars(source_file(source))))
            for source in (order.area, order.footprints, order.register, order.previous)
        ]
        options = order.village, order.date, order.id_field, order.register_crs, self._settings
        return replace(
            task,
            order=order if order.register else replace(order, id_field=None, register_crs=None),
            raster=raster,
            territory=territory,
            survey=signature(__version__, options, sheets, layers, boundaries),
            ground_m2=float(area_m2(np.array([ground]), raster.grid.crs)[0]),
        )

    def _earlier(self, folder: Path, path: Path, village: Village) -> Path | None:
        """Return the village's file in an earlier batch, which may have had its villages in another order."""
        namesakes = self._previous.get(village.name.casefold(), {})
        own = namesakes.get(signature(village.mark)) or (len(namesakes) == 1 and next(iter(namesakes.values())))
        return own or (folder / path.name if (folder / path.name).is_file() else None)

    @functools.cached_property
    def _previous(self) -> dict[str, dict[str, Path]]:
        files: dict[str, dict[str, Path]] = {}
        for path, record in village_files(self._shared.previous).items() if self._shared.previous else ():
            files.setdefault(record.name.casefold(), {})[record.mark] = path
        return files


def _signed(wall: WallJob) -> str:
    files = [*wall.pictures, *(value for value in wall.options.values() if isinstance(value, Path))]
    options = {name: value for name, value in wall.options.items() if not isinstance(value, Path)}
    return signature(__version__, options, [file.name for file in files], stamps(map(source_file, files)))
