"""Labels on the map: any GIS layer, or the reviewed findings of a survey."""

from dataclasses import dataclass
from pathlib import Path

import geopandas
import numpy as np
import shapely
from pyproj import CRS

from geofacade.arrays import Array, Geometries
from geofacade.errors import InputError
from geofacade.geo.measure import area_m2
from geofacade.geo.outlines import multipolygons
from geofacade.geo.vectors import in_layer, layer_name, polygon_layers, read_layer, read_polygons, source_file
from geofacade.store.edits import vouched
from geofacade.store.rows import is_rejected
from geofacade.store.schema import BUILDINGS, DETECTIONS, LAYERS
from geofacade.store.transaction import reading

_USUAL_LAYERS = (BUILDINGS.name, DETECTIONS.name)
_NEAR_M = 12


@dataclass(frozen=True)
class Outlines:
    """Objects, each with its class ("" if it has none) and confidence."""

    shapes: Geometries
    classes: Array
    confidence: Array

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, which: Array) -> Outlines:
        return Outlines(self.shapes[which], self.classes[which], self.confidence[which])


@dataclass(frozen=True)
class MapLayer:
    """A layer's objects, and the ground on which it has them all, if it says."""

    outlines: Outlines
    area: shapely.Geometry | None
    crs: CRS


def read_map_layer(source: Path, crs: CRS | None, *, class_field: str | None = None, as_truth: bool) -> MapLayer:
    """Read a layer. Its ground is the file's layer `area` or `coverage`, or the file `NAME.area.geojson` beside it.

    As truth, a survey gives only what people have reviewed, and the ground close around that.
    """
    path, frame = source_file(source), read_layer(source, crs, layers=_USUAL_LAYERS)
    crs, fields = frame.crs, {name.lower(): name for name in frame.columns}
    if class_field and class_field.lower() not in fields:
        raise InputError(
            f"{path} has no field {class_field!r}. It has {', '.join(frame.columns.drop('geometry')) or 'none'}."
        )
    if as_truth and "generated_hash" in fields and path.suffix.lower() == ".gpkg":
        frame, area = _reviewed(source, crs)
    else:
        stated = [in_layer(path, name) for name in ("area", "coverage") if name in polygon_layers(path)]
        beside = path.with_name(f"{path.name.partition('.')[0]}.area.geojson")
        stated += [beside] * beside.exists()
        area = shapely.union_all(read_layer(stated[0], crs).geometry.to_numpy()) if stated else None
    names = frame.get(fields.get((class_field or "class").lower()), [None] * len(frame))
    confidence = frame.get(fields.get("confidence") or fields.get("score"), [None] * len(frame))
    try:
        confidence = np.nan_to_num(np.array(confidence, float), nan=1.0)
    except ValueError as error:
        raise InputError(
            f"{path} has a confidence that is not a number ({error}). Correct or rename the field."
        ) from error
    return MapLayer(
        Outlines(frame.geometry.to_numpy(), np.array([_text(n) for n in names], object), confidence), area, crs
    )


def read_area(source: Path, crs: CRS) -> shapely.Geometry:
    """Read the ground that a user says is labelled."""
    return shapely.union_all(read_polygons(source, crs, layers=["area"]))


def ground_near(shapes: Geometries, crs: CRS) -> shapely.Geometry:
    """Return the ground that someone who labelled these objects must have looked at, with the gaps between them."""
    unit = float(np.sqrt(shapely.area(shapes[:1]) / area_m2(shapes[:1], crs))[0])
    return shapely.union_all(shapely.buffer(shapes, 3 * _NEAR_M * unit, quad_segs=2)).buffer(-2 * _NEAR_M * unit)


def _text(value: object) -> str:
    if isinstance(value, float):  # a field of whole numbers becomes this once it has a NULL
        return "" if np.isnan(value) else f"{value:g}"
    return "" if value is None else str(value).strip()


def _reviewed(source: Path, crs: CRS) -> tuple[geopandas.GeoDataFrame, shapely.Geometry]:
    path, name = source_file(source), layer_name(source, _USUAL_LAYERS)
    layer = next((layer for layer in LAYERS if layer.name == name), BUILDINGS)
    with reading(path) as package:
        table = package.read(layer)
        frame = geopandas.GeoDataFrame(
            table.rows, geometry=multipolygons(table.geometries), crs=package.crs(layer)
        ).to_crs(crs)
        sure = np.logical_or(*vouched(package, layer, table))
    shapes, rejected = frame.geometry.to_numpy(), np.array([is_rejected(row) for row in table.rows], bool)
    sure &= ~shapely.is_empty(shapes)
    if not sure.any():
        raise InputError(
            f"Nothing in {path} has been reviewed, so it holds no labels. Accept, correct or draw some first."
        )
    unknown = shapely.union_all(shapes[~sure & ~rejected])
    return frame[sure], ground_near(np.concatenate([shapes[sure], shapes[rejected]]), crs).difference(unknown)
