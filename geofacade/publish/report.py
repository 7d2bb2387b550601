"""A condition report as one page of HTML that prints on A4."""

import datetime
import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import jinja2
import numpy as np
import shapely

from geofacade.geo.measure import WGS84, area_m2, reprojected
from geofacade.geo.raster import Raster
from geofacade.publish.figures import colour_of
from geofacade.publish.overview import overview, sharp_pictures
from geofacade.publish.pages import GENERATOR, PAGES
from geofacade.publish.subjects import subjects
from geofacade.publish.texts import Texts
from geofacade.store.condition import ConditionRule
from geofacade.store.contents import Contents
from geofacade.store.rows import is_reviewed, word
from geofacade.store.schema import BUILDINGS, FACADE_ANOMALIES, NOT_FOUND, NOT_SEEN, REGISTER, ROOF_DAMAGE, RUNS, VIEWS
from geofacade.store.styles import CONDITION_COLOURS
from geofacade.version import __version__

_MOST_SHARP = 500
_MOST_SHEETS = 2000  # which is already some 600 pages

_Bars = list[tuple[str, list[tuple[float, str]], str]]
"""Each has a label, its parts with their colours, and its figure."""


def report_page(survey: Contents, rasters: Sequence[Raster], texts: Texts, *, title: str, reviewed_only: bool) -> str:
    """Return the page. The rasters are in the survey's CRS."""
    buildings, walls = subjects(survey)
    flagged = [each for each in buildings if each.row["risk_score"]]
    sheets = flagged[:_MOST_SHEETS]
    outlines, ids = np.array([each.outline for each in sheets], object), [each.row["building_id"] for each in sheets]
    pictures = {ids[index]: picture for index, picture in sharp_pictures(outlines[:_MOST_SHARP], rasters).items()}
    pictures |= survey.roof_pictures(set(ids) - pictures.keys())
    on_sheets = {id(wall) for each in sheets for wall in each.walls}
    settings = [json.loads(run["settings"] or "{}") for run in survey.surveys]
    models = {
        name: str(hash_)[:8] for run in survey[RUNS].rows for name, hash_ in json.loads(run["models"] or "{}").items()
    }
    entries = survey.by(REGISTER, "status")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PAGES), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    return environment.get_template("report.html").render(
        t=texts,
        generator=GENERATOR,
        version=__version__,
        today=datetime.date.today().isoformat(),
        title=title,
        survey=survey,
        reviewed_only=reviewed_only,
        is_reviewed=is_reviewed,
        colours=CONDITION_COLOURS,
        overview=overview(survey, buildings, rasters),
        totals=_totals(survey, len(flagged), texts),
        charts=_charts(survey, texts),
        styles=[(texts.name("class", name), colour) for name, colour in BUILDINGS.classes.items()],
        missing={
            status: [survey[REGISTER].rows[index]["register_id"] for index in entries[status]]
            for status in (NOT_FOUND, NOT_SEEN)
        },
        flagged=flagged,
        sheets=sheets,
        listed=any(each.row["register_id"] for each in flagged),
        pictures=pictures,
        places=reprojected(shapely.point_on_surface(outlines), survey.crs, WGS84),
        other_walls=[wall for wall in walls if id(wall) not in on_sheets],
        method=_method(survey, texts),
        pixels_m=sorted({each["pixel_m"] for each in settings if "pixel_m" in each}),
        not_assessed=any("roofs_not_assessed" in each for each in settings),
        models=models,
    )


def _method(survey: Contents, texts: Texts) -> list[str]:
    """Return the paragraphs on the rule, with one for each that some villages have in its place."""

    def shares(rule: ConditionRule) -> dict[str, str]:
        return {name: f"{share * 100:g}%" for name, share in asdict(rule).items()}

    villages: dict[ConditionRule, set[str]] = defaultdict(set)
    for row in survey[BUILDINGS].rows if survey.rules.exceptions else ():
        villages[survey.rules[row["building_id"]]].add(row["village"] or "")
    return texts("report.method_text", **shares(survey.rules.usual)).splitlines() + [
        texts("report.other_rule", villages=", ".join(sorted(names)), **shares(rule))
        for rule, names in villages.items()
        if rule != survey.rules.usual
    ]


def _totals(survey: Contents, flagged: int, texts: Texts) -> list[tuple[str, str]]:
    rows, hectares = survey[BUILDINGS].rows, area_m2(np.array([survey.ground]), survey.crs)[0] / 10_000
    anomalies, listed = len(survey[FACADE_ANOMALIES].rows), sum(bool(word(row["register_id"])) for row in rows)
    totals = {
        "report.surveyed": f"{hectares:,.1f} ha",
        "layer.buildings": f"{len(rows):,}",
        "class.traditional": f"{sum(word(row['class']) == 'traditional' for row in rows):,}",
        "report.listed": f"{listed:,}" if listed or survey[REGISTER].rows else "–",
        "report.flagged": f"{flagged:,}",
        "condition.none": f"{sum(row['condition'] is None for row in rows):,}",
        "field.damage_m2": f"{sum(row['damage_m2'] or 0 for row in rows):,.0f} m²",
        "layer.facade_anomalies": f"{anomalies:,}" if anomalies or survey[VIEWS].rows else "–",
    }
    return [(texts(key), figure) for key, figure in totals.items()]


def _charts(survey: Contents, texts: Texts) -> Mapping[str, _Bars]:
    counts = Counter((row["condition"], colour_of(BUILDINGS, row["class"])) for row in survey[BUILDINGS].rows)
    conditions: _Bars = []
    for grade in (*CONDITION_COLOURS, None) if counts else ():
        parts = [
            (float(n), colour)
            for (own, colour), n in sorted(counts.items(), key=lambda c: c[0][1])[::-1]
            if own == grade
        ]
        conditions.append((texts.name("condition", grade), parts, f"{sum(n for n, _ in parts):,.0f}"))
    areas = Counter[str]()
    for row in survey[ROOF_DAMAGE].rows:
        areas[word(row["class"])] += row["area_m2"] or 0
    found = Counter(word(row["class"]) for row in survey[FACADE_ANOMALIES].rows)
    return {
        "report.by_condition": conditions,
        "report.damage_by_class": [
            (texts.name("class", name), [(area, colour_of(ROOF_DAMAGE, name))], f"{area:,.0f} m²")
            for name, area in areas.most_common()
        ],
        "report.anomalies_by_class": [
            (texts.name("class", name), [(count, colour_of(FACADE_ANOMALIES, name))], f"{count:,}")
            for name, count in found.most_common()
        ],
    }
