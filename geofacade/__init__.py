"""Building surveys of villages from drone orthophotos, one GeoPackage for each."""

from geofacade.errors import GeofacadeError, GeofacadeWarning, InputError, OutputError
from geofacade.version import __version__
lazy from geofacade.jobs.batch import batch
lazy from geofacade.jobs.compare import compare
lazy from geofacade.jobs.components import components
lazy from geofacade.jobs.demo import demo
lazy from geofacade.jobs.detect import detect
lazy from geofacade.jobs.evaluate import evaluate
lazy from geofacade.jobs.export import export
lazy from geofacade.jobs.facade import facade
lazy from geofacade.jobs.learn import learn
lazy from geofacade.jobs.map import map
lazy from geofacade.jobs.models import models
lazy from geofacade.jobs.mosaic import mosaic
lazy from geofacade.jobs.preview import preview
lazy from geofacade.jobs.refresh import refresh
lazy from geofacade.jobs.report import report
lazy from geofacade.jobs.survey import survey
lazy from geofacade.jobs.temperatures import temperatures
lazy from geofacade.training.train import train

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
