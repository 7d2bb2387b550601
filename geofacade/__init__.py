"""Building surveys of villages from drone orthophotos, one GeoPackage for each."""

import importlib
from typing import TYPE_CHECKING

from geofacade.errors import GeofacadeError, GeofacadeWarning, InputError, OutputError
from geofacade.version import __version__

if TYPE_CHECKING:
    from geofacade.jobs.batch import batch
    from geofacade.jobs.compare import compare
    from geofacade.jobs.components import components
    from geofacade.jobs.demo import demo
    from geofacade.jobs.detect import detect
    from geofacade.jobs.evaluate import evaluate
    from geofacade.jobs.export import export
    from geofacade.jobs.facade import facade
    from geofacade.jobs.learn import learn
    from geofacade.jobs.map import map
    from geofacade.jobs.models import models
    from geofacade.jobs.mosaic import mosaic
    from geofacade.jobs.preview import preview
    from geofacade.jobs.refresh import refresh
    from geofacade.jobs.report import report
    from geofacade.jobs.survey import survey
    from geofacade.jobs.temperatures import temperatures
    from geofacade.training.train import train

__all__ = [
    "GeofacadeError",
    "GeofacadeWarning",
    "InputError",
    "OutputError",
    "__version__",
    "batch",
    "compare",
    "components",
    "demo",
    "detect",
    "evaluate",
    "export",
    "facade",
    "learn",
    "map",
    "models",
    "mosaic",
    "preview",
    "refresh",
    "report",
    "survey",
    "temperatures",
    "train",
]


def __getattr__(name: str) -> object:
    """Import a job when it is first used, so that `--help` does not wait for GDAL."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"geofacade.{'training' if name == 'train' else 'jobs'}.{name}"), name)


def __dir__() -> list[str]:
    return __all__
