"""Each kind of parameter: how Processing asks for it, and how it becomes words for the engine."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsFeatureRequest,
    QgsProcessing,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProcessingUtils,
    QgsVectorFileWriter,
)

from ..layers import place_of
from ..words import term, tr

_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
_FILES = (*_TABLES, ".gpkg", ".shp", ".geojson", ".json", ".fgb", ".kml")


@dataclass(frozen=True)
class Call:
    """One run of an algorithm."""

    algorithm: Any
    values: dict[str, Any]
    context: Any
    feedback: Any

    def read(self, kind: str, name: str) -> Any:
        """Return a value through one of Processing's `parameterAs…`."""
        return getattr(self.algorithm, f"parameterAs{kind}")(self.values, name, self.context)


@dataclass(frozen=True)
class Text:
    """A line of text. Its option is its name in lower case."""

    name: str
    label: str
    is_required: bool = False
    is_advanced: bool = False
    is_argument: bool = False
    """Whether the engine takes it by its place, and not as an option."""
    detail: Any = None
    """A file filter, or a list of choices."""

    def definition(self) -> Any:
        """Return the parameter for Processing."""
        made = self._made()
        flags = QgsProcessingParameterDefinition.Flag
        for flag, is_set in ((flags.FlagOptional, not self.is_required), (flags.FlagAdvanced, self.is_advanced)):
            if is_set:
                made.setFlags(made.flags() | flag)
        return made

    def words(self, call: Call) -> list[str]:
        """Return what to give the engine. With `=`, no text can pass for an option."""
        values = [value for value in self.values(call) if value]
        return values if self.is_argument else [f"{self._option}={value}" for value in values]

    @property
    def _option(self) -> str:
        return "--" + self.name.lower().replace("_", "-")

    def _made(self) -> Any:
        return QgsProcessingParameterString(self.name, self.label)

    def values(self, call: Call) -> Sequence[str]:
        """Return the value, or the values, as text."""
        return [call.read("String", self.name).strip()]


class Number(Text):
    """A number. Left empty, it is the engine's default."""

    def _made(self) -> Any:
        return QgsProcessingParameterNumber(self.name, self.label, QgsProcessingParameterNumber.Type.Double)

    def values(self, call: Call) -> Sequence[str]:
        return [f"{call.read('Double', self.name):.12g}"] if call.read("String", self.name) else []


class Switch(Text):
    """Yes or no. `detail` is the default."""

    def definition(self) -> Any:
        return QgsProcessingParameterBoolean(self.name, self.label, bool(self.detail))

    def words(self, call: Call) -> list[str]:
        return [self._option] * call.read("Boolean", self.name)


class Choice(Text):
    """One of some words, the first by default."""

    def definition(self) -> Any:
        labels = [term(each) if each else tr("Not stated") for each in self.detail]
        return QgsProcessingParameterEnum(self.name, self.label, labels, defaultValue=0)

    def values(self, call: Call) -> Sequence[str]:
        return [self.detail[call.read("Enum", self.name)]]


class Crs(Text):
    """A coordinate system."""

    def _made(self) -> Any:
        return QgsProcessingParameterCrs(self.name, self.label)

    def values(self, call: Call) -> Sequence[str]:
        crs = call.read("Crs", self.name)
        return [crs.authid() if crs.authid().startswith("EPSG:") else crs.toWkt()] if crs.isValid() else []


class File(Text):
    """A file."""

    def _made(self) -> Any:
        return QgsProcessingParameterFile(self.name, self.label, fileFilter=self.detail or tr("All files") + " (*)")

    def values(self, call: Call) -> Sequence[str]:
        return [call.read("File", self.name)]


class Survey(File):
    """A GeoPackage of ours. The modeler may give one of its layers."""

    def _made(self) -> Any:
        return QgsProcessingParameterFile(self.name, self.label, fileFilter="GeoPackage (*.gpkg)")

    def values(self, call: Call) -> Sequence[str]:
        return [call.read("File", self.name).partition("|layername=")[0]]


class Folder(File):
    """A folder."""

    def _made(self) -> Any:
        return QgsProcessingParameterFile(self.name, self.label, QgsProcessingParameterFile.Behavior.Folder)


class Files(Text):
    """Several files."""

    def _made(self) -> Any:
        return QgsProcessingParameterMultipleLayers(self.name, self.label, QgsProcessing.SourceType.TypeFile)

    def values(self, call: Call) -> Sequence[str]:
        return list(call.read("FileList", self.name))


def _is_file(value: object) -> bool:
    return isinstance(value, str) and os.path.isabs(value) and os.path.exists(value)  # noqa: PTH110, PTH117


class _RasterOrFile(QgsProcessingParameterRasterLayer):
    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        return _is_file(value) or bool(super().checkValueIsAcceptable(value, context))


class Raster(Text):
    """A raster layer that is a file, or a GeoTIFF on the web.

    A path goes to the engine unopened. QGIS would first sample its values, and cannot say what is wrong with one.
    """

    def _made(self) -> Any:
        return _RasterOrFile(self.name, self.label)

    def values(self, call: Call) -> Sequence[str]:
        if _is_file(value := call.values.get(self.name)):
            return [str(value)]
        if (layer := call.read("RasterLayer", self.name)) is None:
            return []
        if layer.providerType() != "gdal":
            raise QgsProcessingException(tr("{layer} is a web map. Give an orthophoto's own file.", layer=layer.name()))
        return [re.sub(r"^/vsicurl/", "", layer.source())]


class Vector(Text):
    """Any vector layer. One that the engine could not read as QGIS shows it is written to a temporary file."""

    def _made(self) -> Any:
        kinds = [self.detail or QgsProcessing.SourceType.TypeVectorPolygon]
        return QgsProcessingParameterFeatureSource(self.name, self.label, kinds)

    def values(self, call: Call) -> Sequence[str]:
        if (source := call.read("Source", self.name)) is None:
            return []
        layer = call.read("VectorLayer", self.name)
        if layer is not None and layer.providerType() == "ogr" and not (layer.isModified() or layer.subsetString()):
            path, name = place_of(layer)
            ending, is_whole = Path(path).suffix.lower(), source.featureCount() == layer.featureCount()
            is_as_shown = is_whole and layer.crs() == layer.dataProvider().crs()
            if ending in _FILES and Path(path).is_file() and (is_as_shown or ending in _TABLES):
                return [f"{path}|layername={name}" if name and ending not in _TABLES[:3] else path]
        return [_written(source, self.name.lower(), call)]


def _written(source: Any, name: str, call: Call) -> str:
    path, fields = QgsProcessingUtils.generateTempFilename(f"{name}.gpkg"), source.fields()
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.layerOptions = ["FID=geofacade_row"]  # a field named fid may repeat
    writer = QgsVectorFileWriter.create(
        path, fields, source.wkbType(), source.sourceCrs(), call.context.transformContext(), options
    )
    skip = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks  # the engine mends them
    if writer.hasError() or not all(map(writer.addFeature, source.getFeatures(QgsFeatureRequest(), skip))):
        raise QgsProcessingException(writer.errorMessage())
    del writer  # which closes the file
    return str(path)


class Output(Text):
    """The file to write or, with no filter, the folder."""

    def definition(self) -> Any:
        if self.detail is None:
            return QgsProcessingParameterFolderDestination(self.name, self.label)
        return QgsProcessingParameterFileDestination(self.name, self.label, self.detail)

    def values(self, call: Call) -> Sequence[str]:
        return [call.read("FileOutput", self.name)]
