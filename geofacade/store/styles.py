"""The QGIS style and form that each layer carries, as QML."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, tostring

from geofacade.store.schema import BUILDINGS, CONDITIONS, COVERAGE, ON_ROOFS, REVIEWS, ROOF_PARTS, ROOFING, Layer

CONDITION_COLOURS = {"CC3": "#d7191c", "CC2": "#fd8d3c", "CC1": "#ffe34d", "CC0": "#1a9850"}
PLAIN_COLOUR = "#ffee00"
_NOT_ASSESSED = {"traditional": "#b39ddb", "modern": "#4dd2ff", "": "#cccccc"}  # none like the colour of a grade
_WRITTEN_BY_RUNS = ("confidence", "seen_fraction", "run_id", "generated_hash")


def style_qml(layer: Layer) -> str:
    """Return a layer's symbols, form and defaults."""
    root = Element("qgis", version="3.22.0", styleCategories="Symbology|Fields|Forms")
    _renderer(root, layer)
    _form(root, layer)
    return tostring(root, encoding="unicode")


def _rules(layer: Layer) -> list[tuple[str, str, str, int]]:
    """Return the label, filter, colour and fill opacity of each legend entry. Every feature meets exactly one."""
    if layer is COVERAGE:
        return [("Ground seen", "", "#ffffff", 0)]
    rules, rest = [], ["true"]
    if "review" in layer.fields:
        rules.append(("Rejected", "lower(trim(\"review\")) = 'rejected'", "#999999", 0))
        rest = ["lower(trim(coalesce(\"review\", ''))) <> 'rejected'"]
    if layer is BUILDINGS:
        for grade, colour in CONDITION_COLOURS.items():
            rules.append((f"{grade}: {CONDITIONS[grade]}", f"{rest[0]} AND \"condition\" = '{grade}'", colour, 120))
        rest.append('"condition" IS NULL')
    suffix, opacity = (", not assessed", 40) if layer is BUILDINGS else ("", 110)
    colours = _NOT_ASSESSED if layer is BUILDINGS else {**layer.classes, "": PLAIN_COLOUR}
    for name in layer.classes:
        label = name.replace("_", " ").capitalize() + suffix
        rules.append((label, " AND ".join([*rest, f"\"{layer.class_field}\" = '{name}'"]), colours[name], opacity))
    label = "Not assessed" if layer is BUILDINGS else "Other" if layer.classes else layer.name.capitalize()
    if layer.classes:
        rest.append(f"coalesce(\"{layer.class_field}\", '') NOT IN {tuple(layer.classes)}")
    return [*rules, (label, " AND ".join(rest), colours[""], 40)]


def _renderer(root: Element, layer: Layer) -> None:
    renderer = SubElement(root, "renderer-v2", type="RuleRenderer")
    rules, symbols = SubElement(renderer, "rules", key="root"), SubElement(renderer, "symbols")
    kind = {"MultiPolygon": "fill", "LineString": "line"}.get(layer.geometry or "", "marker")
    for number, (label, condition, colour, opacity) in enumerate(_rules(layer)):
        SubElement(rules, "rule", key=f"rule{number}", symbol=str(number), label=label, filter=condition)
        if layer is ROOF_PARTS and label.lower() == ROOFING:  # it would hide the colour of every building
            rules[-1].set("checkstate", "0")
        rgb = ",".join(str(byte) for byte in bytes.fromhex(colour[1:]))
        look = {
            "fill": {
                "color": f"{rgb},{opacity}",
                "outline_color": f"{rgb},255",
                "outline_width": "0.4",
                "outline_style": "solid" if opacity else "dash",
            },
            "line": {"line_color": f"{rgb},255", "line_width": "0.8"},
            "marker": {"color": f"{rgb},255", "outline_color": "35,35,35,255", "size": "2.6"},
        }[kind]
        symbol = SubElement(symbols, "symbol", name=str(number), type=kind, alpha="1")
        _options(drawn := SubElement(symbol, "layer", {"class": f"Simple{kind.capitalize()}", "enabled": "1"}), look)
        if layer in (BUILDINGS, *ON_ROOFS):
            _clear_from_close_up(drawn)


def _clear_from_close_up(fill: Element) -> None:
    """Whoever reviews a roof must see it."""
    collection = _options(SubElement(fill, "data_defined_properties"), {"name": "", "type": "collection"})
    rule = _options(SubElement(collection, "Option", name="properties", type="Map"), {"active": "true", "type": "3"})
    rule.set("name", "fillStyle")
    SubElement(
        rule,
        "Option",
        name="expression",
        type="QString",
        value="if(@map_scale > 1 AND @map_scale < 500, 'no', 'solid')",
    )


def _form(root: Element, layer: Layer) -> None:
    choices = {
        "review": {review: review for review in REVIEWS},
        "assessed_condition": {f"{grade}: {meaning}": grade for grade, meaning in CONDITIONS.items()},
    }
    widgets, editable = SubElement(root, "fieldConfiguration"), SubElement(root, "editable")
    for name in ("fid", *layer.fields):
        widget = SubElement(SubElement(widgets, "field", name=name), "editWidget", type="TextEdit")
        config = SubElement(widget, "config")
        if name in choices:
            widget.set("type", "ValueMap")
            _value_map(config, choices[name], nullable=name != "review")
        elif name == "class" and layer is BUILDINGS:  # offers the styles in use, and takes new ones for `learn`
            widget.set("type", "UniqueValues")
            _options(config, {"Editable": "true"})
        elif name == layer.class_field and layer.classes:
            widget.set("type", "ValueMap")
            _value_map(config, {value: value for value in layer.classes}, nullable=True)
        elif name in ("fid", "generated_hash"):
            widget.set("type", "Hidden")
        elif name == "note":
            _options(config, {"IsMultiline": "true"})
        locked = name in (*layer.derived, *_WRITTEN_BY_RUNS, layer.id_field)
        SubElement(editable, "field", name=name, editable=str(int(not locked)))
    if "review" in layer.fields:  # whoever draws a feature has looked at it
        SubElement(SubElement(root, "defaults"), "default", field="review", expression="'accepted'", applyOnUpdate="0")
    if layer.id_field:
        SubElement(root, "previewExpression").text = f'"{layer.id_field}"'


def _value_map(config: Element, values: Mapping[str, str], *, nullable: bool) -> None:
    entries = SubElement(_options(config, {}), "Option", name="map", type="List")
    null = {"(not set)": "{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"} if nullable else {}  # QGIS's word for NULL
    for label, value in {**null, **values}.items():
        _options(entries, {label: value})


def _options(parent: Element, values: Mapping[str, str]) -> Element:
    options = SubElement(parent, "Option", type="Map")
    for name, value in values.items():
        SubElement(options, "Option", name=name, value=value, type="QString")
    return options
