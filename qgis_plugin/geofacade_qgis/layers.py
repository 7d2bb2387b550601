"""The layers of a survey in the project: finding, loading, saving and reloading them."""

from __future__ import annotations

import json
import os
from itertools import chain
from pathlib import Path
from typing import Any

from qgis.core import (
    NULL,
    QgsExpression,
    QgsFeatureRequest,
    QgsProcessingException,
    QgsProject,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsRelation,
    QgsRuleBasedRenderer,
    QgsVectorLayer,
)

from .words import language, term, tr

# From the top of the legend down. The first three are loaded even when empty, so that people can draw in them.
_ALWAYS = ("facade_anomalies", "roof_damage", "buildings")
_ORDER = (
    *("facade_anomalies", "views", "register", "facades", "roof_damage", "roof_parts"),
    *("changes", "detections", "buildings", "coverage"),
)
_GROUP_MARK = "geofacade/file"

Row = dict[str, Any]


def place_of(layer: Any) -> tuple[str, str]:
    """Return a layer's file, and its name within that."""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return str(parts.get("path") or ""), str(parts.get("layerName") or "")


def same_file(first: str, second: str) -> bool:
    """Return whether two names are those of one file."""
    return os.path.normcase(os.path.realpath(first)) == os.path.normcase(os.path.realpath(second))


def layers_in(path: str) -> list[Any]:
    """Return the project's layers that come from a GeoPackage, or from any in a folder."""
    layers = (layer for layer in QgsProject.instance().mapLayers().values() if layer.providerType() == "ogr")
    files = ((layer, place_of(layer)[0]) for layer in layers)
    return [layer for layer, file in files if same_file(file, path) or same_file(str(Path(file).parent), path)]


def loaded(path: str, name: str) -> Any:
    """Return a survey's layer from the project, or None."""
    return next((layer for layer in layers_in(path) if place_of(layer)[1] == name), None)


def opened(path: str, name: str) -> Any:
    """Open a survey's layer with its stored style. Unlike the project's, it has no filter."""
    return QgsVectorLayer(f"{path}|layername={name}", term(name), "ogr")


def surveys() -> list[str]:
    """Return the files of the project's layers that geofacade wrote."""
    layers = (layer for layer in QgsProject.instance().mapLayers().values() if layer.providerType() == "ogr")
    places = (place_of(layer) for layer in layers if "generated_hash" in layer.fields().names())
    return sorted({file for file, name in places if name in _ALWAYS})


def rows_of(layer: Any, fids: list[int] | None = None, **equal: object) -> list[Row]:
    """Return features as plain values, with `fid` and `geometry`."""
    request = QgsFeatureRequest() if fids is None else QgsFeatureRequest().setFilterFids(fids)
    for name, value in equal.items():
        request.combineFilterExpression(QgsExpression.createFieldEqualityExpression(name, value))
    names = [name.lower() for name in layer.fields().names()]
    return [
        {name: None if value == NULL else value for name, value in zip(names, feature.attributes())}
        | {"fid": feature.id(), "geometry": feature.geometry()}
        for feature in (layer.getFeatures(request) if layer.isValid() else ())
    ]


def save_edits(paths: list[str]) -> None:
    """Save what people have changed in some files, so that the engine sees it."""
    for layer in chain.from_iterable(map(layers_in, paths)):
        if layer.isModified() and not layer.commitChanges(False):
            cause = " ".join(layer.commitErrors())
            raise QgsProcessingException(
                tr("The edits of {layer} could not be saved: {cause}", layer=layer.name(), cause=cause)
            )


def reload(paths: list[str]) -> None:
    """Show what the engine has written."""
    for layer in chain.from_iterable(map(layers_in, paths)):
        layer.reload()
        layer.updateFields()
        layer.updateExtents()
        layer.triggerRepaint()


def load(path: str, ortho: str | None = None) -> None:
    """Add those of a file's layers that the project lacks to its group, over the orthophoto."""
    project = QgsProject.instance()
    present = {each.name() for each in QgsProviderRegistry.instance().querySublayers(path)}
    wanted = (opened(path, name) for name in _ORDER if name in present and loaded(path, name) is None)
    layers = [layer for layer in wanted if layer.featureCount() or place_of(layer)[1] in _ALWAYS]
    for layer in layers:
        _translate_legend(layer)
    rasters = (layer for layer in project.mapLayers().values() if layer.providerType() == "gdal")
    if ortho and Path(ortho).is_file() and not any(same_file(place_of(layer)[0], ortho) for layer in rasters):
        layers.append(QgsRasterLayer(ortho, Path(ortho).stem))
    for layer in layers:
        group = _group(path)
        above = [node for node in group.findLayers() if node.layer() and _height(node.layer()) <= _height(layer)]
        project.addMapLayer(layer, False)
        node = group.insertLayer(min(len(above), len(group.children())), layer)
        node.setExpanded(place_of(layer)[1] in ("buildings", "roof_damage", "changes"))
    for name in _ALWAYS[:2]:
        _relate(loaded(path, "buildings"), loaded(path, name))


def ortho_beside(path: str) -> str | None:
    """Return the orthophoto of a survey's last run, if it lies in the same folder."""
    for run in rows_of(opened(path, "runs"), command="survey")[-1:]:
        return str(Path(path).with_name(Path(json.loads(run["inputs"])[0]).name))
    return None


def _translate_legend(layer: Any) -> None:
    if language() != "en" and isinstance(layer.renderer(), QgsRuleBasedRenderer):
        for rule in layer.renderer().rootRule().children():
            if (word := term(key := rule.label().lower().replace(" ", "_"))) != key.replace("_", " "):
                rule.setLabel(word)


def _height(layer: Any) -> int:
    name = place_of(layer)[1]
    return _ORDER.index(name) if name in _ORDER else len(_ORDER)


def _group(path: str) -> Any:
    root = QgsProject.instance().layerTreeRoot()
    for layer in layers_in(path):  # wherever the user has moved it
        node = root.findLayer(layer)
        if node and node.parent().customProperty(_GROUP_MARK):
            return node.parent()
    group = root.insertGroup(0, Path(path).stem)
    group.setCustomProperty(_GROUP_MARK, True)
    return group


def _relate(buildings: Any, findings: Any) -> None:
    """Make a building's form list its findings."""
    manager = QgsProject.instance().relationManager()
    if buildings is None or findings is None or manager.relation(f"geofacade_{findings.id()}").isValid():
        return
    relation = QgsRelation()
    relation.setId(f"geofacade_{findings.id()}")
    relation.setName(findings.name())
    relation.setReferencedLayer(buildings.id())
    relation.setReferencingLayer(findings.id())
    relation.addFieldPair("building_id", "building_id")
    manager.addRelation(relation)
