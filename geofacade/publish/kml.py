"""A layer as KML, coloured as in QGIS."""

import re
from collections.abc import Sequence
from html import escape
from itertools import chain
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import shapely

from geofacade.publish.figures import colour_of
from geofacade.store.rows import Row, Table
from geofacade.store.schema import BUILDINGS, Layer
from geofacade.store.styles import CONDITION_COLOURS

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_TYPES = {"REAL": "double", "MEDIUMINT": "int"}


def write_kml(path: Path, layer: Layer, table: Table, fields: Sequence[str], mark: str) -> None:
    """Write features that are in WGS 84, one at a time, since a tree of them all takes many times their memory."""
    colours, schema = [_colour(layer, row) for row in table.rows], Element("Schema", name=layer.name, id=layer.name)
    for name in fields:
        SubElement(schema, "SimpleField", name=_plain(name), type=_TYPES.get(layer.fields.get(name, ""), "string"))
    features = zip(table.rows, table.geometries, colours, strict=True)
    elements = chain(map(_style, dict.fromkeys(colours)), [schema], (_placemark(layer, fields, *f) for f in features))
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.write('<?xml version="1.0" encoding="utf-8"?>\n<kml xmlns="http://www.opengis.net/kml/2.2"><Document>')
        file.write(f"<name>{layer.name}</name><description>{mark}</description>\n")
        file.writelines(f"{tostring(element, 'unicode')}\n" for element in elements)
        file.write("</Document></kml>\n")


def _style(colour: str) -> Element:
    style, bgr = Element("Style", id=f"c{colour[1:]}"), colour[5:7] + colour[3:5] + colour[1:3]
    for kind, opacity in (("IconStyle", "ff"), ("LineStyle", "ff"), ("PolyStyle", "70")):
        _child(SubElement(style, kind), "color", opacity + bgr)
    # Left alone, Google Earth shows the name and each field as HTML.
    _child(SubElement(style, "BalloonStyle"), "text", "$[description]")
    return style


def _placemark(layer: Layer, fields: Sequence[str], row: Row, shape: shapely.Geometry | None, colour: str) -> Element:
    values, mark = {name: row[name.lower()] for name in fields if row[name.lower()] is not None}, Element("Placemark")
    _child(mark, "name", re.sub("[<>]", "", str(row[layer.id_field or fields[0]])))
    _child(mark, "description", "<br>".join(escape(f"{name}: {value}") for name, value in values.items()))
    _child(mark, "styleUrl", f"#c{colour[1:]}")
    data = SubElement(SubElement(mark, "ExtendedData"), "SchemaData", schemaUrl=f"#{layer.name}")
    for name, value in values.items():
        _child(data, "SimpleData", value, name=_plain(name))
    if shape:
        _geometry(mark, shape)
    return mark


def _colour(layer: Layer, row: Row) -> str:
    graded = layer is BUILDINGS and CONDITION_COLOURS.get(row["condition"])
    return graded or colour_of(layer, row.get(layer.class_field))


def _plain(value: object) -> str:
    return _NOT_XML.sub(" ", str(value))


def _child(parent: Element, tag: str, text: object, **attributes: str) -> None:
    SubElement(parent, tag, attributes).text = _plain(text)


def _geometry(parent: Element, shape: shapely.Geometry) -> None:
    if hasattr(shape, "geoms"):
        several = SubElement(parent, "MultiGeometry")
        for part in shape.geoms:
            _geometry(several, part)
    elif isinstance(shape, shapely.Polygon):
        polygon = SubElement(parent, "Polygon")
        for number, ring in enumerate([shape.exterior, *shape.interiors]):
            _geometry(SubElement(polygon, "innerBoundaryIs" if number else "outerBoundaryIs"), ring)
    else:
        element, xy = SubElement(parent, shape.geom_type), shapely.get_coordinates(shape, include_z=shape.has_z)
        if shape.has_z:
            _child(element, "altitudeMode", "relativeToGround")
        _child(element, "coordinates", " ".join(",".join(map(str, point)) for point in np.round(xy, 8).tolist()))
