"""The layers and fields of a geofacade GeoPackage. A writer adds those that a file lacks."""

from collections.abc import Mapping
from dataclasses import dataclass, field

FORMAT = 1

REVIEWS = ("unreviewed", "accepted", "rejected")
CONDITIONS = {"CC0": "no symptoms", "CC1": "minor symptoms", "CC2": "moderate symptoms", "CC3": "major symptoms"}
ROOFING, ATRIUM = "roofing", "atrium"
MATCHED, NOT_FOUND, NOT_SEEN = "matched", "not_found", "not_seen"
WALL_CRS = 'LOCAL_CS["Wall plane, as seen from outside",UNIT["metre",1],AXIS["x",EAST],AXIS["y",NORTH]]'


@dataclass(frozen=True)
class Layer:
    """A layer's name, geometry and fields with their SQL types."""

    name: str
    geometry: str | None
    fields: Mapping[str, str]
    id_field: str | None = None
    derived: tuple[str, ...] = ()
    """The fields that `refresh` computes, which are nobody's edits."""
    classes: Mapping[str, str] = field(default_factory=dict)
    """The usual values of `class_field`, with their colours on the map."""
    class_field: str = "class"
    on_map: bool = True
    optional: tuple[str, ...] = ()
    """The fields that stored files may lack."""
    encoded: Mapping[str, type | int] = field(default_factory=dict)
    """The fields that hold JSON, each with its type or its count of numbers."""


def _fields(text: str) -> dict[str, str]:
    """Read `name` as text and `name:TYPE` as that type."""
    return {name: kind or "TEXT" for name, _, kind in (entry.partition(":") for entry in text.split())}


_FINDING = "review note run_id generated_hash"
_ANOMALIES = {
    "thermal_bridge": "#e6550d",
    "air_leak": "#3182bd",
    "hollow": "#fdae6b",
    "seepage": "#17becf",
    "crack": "#54278f",
    "detachment": "#a50f15",
    "warm": "#fb6a4a",
    "cold": "#9ecae1",
}

BUILDINGS = Layer(
    "buildings",
    "MultiPolygon",
    _fields(
        "building_id village register_id class confidence:REAL area_m2:REAL seen_fraction:REAL damage_m2:REAL "
        "damage_fraction:REAL roof_condition facade_condition assessed_condition condition risk_score:REAL "
        f"priority:MEDIUMINT action assessor {_FINDING}"
    ),
    id_field="building_id",
    derived=(
        *("area_m2", "damage_m2", "damage_fraction"),
        *("roof_condition", "facade_condition", "condition", "risk_score", "priority"),
    ),
    classes={"traditional": "#ff7f00", "modern": "#4dd2ff"},
)
ROOF_PARTS = Layer(
    "roof_parts",
    "MultiPolygon",
    _fields(f"part_id building_id class area_m2:REAL {_FINDING}"),
    id_field="part_id",
    derived=("building_id", "area_m2"),
    optional=("part_id", "review", "note", "generated_hash"),
    classes={ROOFING: "#d9a066", ATRIUM: "#66c2a5"},
)
ROOF_DAMAGE = Layer(
    "roof_damage",
    "MultiPolygon",
    _fields(f"damage_id building_id class confidence:REAL area_m2:REAL {_FINDING}"),
    id_field="damage_id",
    derived=("building_id", "area_m2"),
    classes={"collapse": "#d7191c", "deficiency": "#fdae61", "plant": "#00f5b4", "addition": "#c51b8a"},
)
ON_ROOFS = (ROOF_PARTS, ROOF_DAMAGE)
REGISTER = Layer(
    "register",
    "Point",
    _fields("register_id status building_id distance_m:REAL note run_id generated_hash"),
    derived=("status", "building_id", "distance_m"),
    classes={MATCHED: "#1a9850", NOT_FOUND: "#d7191c", NOT_SEEN: "#bbbbbb"},
    class_field="status",
)
FACADES = Layer(
    "facades",
    "LineString",
    _fields("facade_id building_id azimuth_deg:REAL unit anchored:BOOLEAN run_id"),
    id_field="facade_id",
    optional=("anchored",),
)
PHOTOGRAPH = "photograph"
"""The `kind` of a view that is no thermogram."""

_OF_A_VIEW = _fields(
    "view_id kind longitude:REAL latitude:REAL altitude_m:REAL heading_deg:REAL pitch_deg:REAL bounds "
    "examined_fraction:REAL conclusive:BOOLEAN file_hash place_hash mosaic_id"
)
VIEWS = Layer(
    "views",
    "Point",
    _fields("facade_id source camera time conditions homography run_id") | _OF_A_VIEW,
    optional=tuple(_OF_A_VIEW),
    encoded={"conditions": dict, "homography": 9, "bounds": 4},
)
FACADE_ANOMALIES = Layer(
    "facade_anomalies",
    "Point Z",
    _fields(
        "anomaly_id facade_id building_id class component method confidence:REAL area_m2:REAL height_m:REAL "
        f"mean_c:REAL reference_c:REAL delta_k:REAL peak_k:REAL view_id {_FINDING}"
    ),
    id_field="anomaly_id",
    optional=("peak_k", "view_id"),
    classes=_ANOMALIES,
)
FACADE_OUTLINES = Layer(
    "facade_outlines",
    "MultiPolygon",
    _fields("anomaly_id facade_id class review generated_hash"),
    classes=_ANOMALIES,
    on_map=False,
    optional=("review", "generated_hash"),
)
DETECTIONS = Layer(
    "detections",
    "MultiPolygon",
    _fields(f"detection_id class confidence:REAL area_m2:REAL {_FINDING}"),
    id_field="detection_id",
    derived=("area_m2",),
)
COMPARED = _fields(
    "building_id class condition roof_condition facade_condition area_m2:REAL damage_m2:REAL damage_fraction:REAL "
    "anomalies:MEDIUMINT anomaly_m2:REAL"
)
"""What `changes` has of each survey, after `old_` and `new_`."""
CHANGES = Layer(
    "changes",
    "MultiPolygon",
    _fields("change_id change reason village register_id")
    | {f"{age}_{name}": kind for name, kind in COMPARED.items() for age in ("old", "new")}
    | _fields(_FINDING),
    id_field="change_id",
    classes={
        "gone": "#d7191c",
        "worse": "#fd8d3c",
        "class_changed": "#c51b8a",
        "new": "#2b83ba",
        "better": "#1a9850",
        "unchanged": "#f0f0f0",
        "not_seen": "#737373",
    },
    class_field="change",
)
COVERAGE = Layer("coverage", "MultiPolygon", _fields("run_id area_m2:REAL"), derived=("area_m2",))
ERRORS = Layer(
    "evaluation_errors",
    "MultiPolygon",
    _fields("class true_class found_class confidence:REAL iou:REAL source"),
    classes={"miss": "#d7191c", "false_alarm": "#2b83ba", "wrong_class": "#fdae61"},
)
PICTURES = Layer(
    "pictures",
    None,
    _fields("kind building_id facade_id view_id transform run_id picture:BLOB temperatures:BLOB"),
    optional=("view_id",),
    encoded={"transform": 6},
)
RUNS = Layer(
    "runs",
    None,
    _fields(
        "run_id format_version:MEDIUMINT software_version command run_time:DATETIME village survey_date:DATE "
        "inputs models settings"
    ),
    encoded={"inputs": list, "models": dict, "settings": dict},
)
STYLES = Layer(
    "layer_styles",
    None,
    _fields(
        "f_table_catalog f_table_schema f_table_name f_geometry_column styleName styleQML styleSLD "
        "useAsDefault:BOOLEAN description owner ui update_time:DATETIME"
    ),
)

WALL_LAYERS = (FACADES, VIEWS, FACADE_ANOMALIES, FACADE_OUTLINES, PICTURES, RUNS)
SURVEY_LAYERS = (BUILDINGS, ROOF_PARTS, ROOF_DAMAGE, *WALL_LAYERS, COVERAGE)
DETECT_LAYERS = (DETECTIONS, COVERAGE, RUNS)
LAYERS = (*SURVEY_LAYERS, REGISTER, DETECTIONS, CHANGES, ERRORS)

# These are not listed in gpkg_contents, so that GIS programs do not offer them as layers.
BOOKKEEPING = (
    "geofacade_generated (layer TEXT, id TEXT, class TEXT, outline BLOB, PRIMARY KEY (layer, id))",
    "geofacade_flights (run_id TEXT PRIMARY KEY, transform TEXT, thumbnail BLOB)",
    "geofacade_links (register_id TEXT, building_id TEXT, PRIMARY KEY (register_id, building_id))",
    "geofacade_settings (name TEXT PRIMARY KEY, value TEXT)",
)
