"""From an examined picture to what a GeoPackage keeps of it, and to what its user should know."""

import hashlib
import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np

from geofacade.errors import GeofacadeWarning
from geofacade.facades.anomalies import Anomaly
from geofacade.facades.conditions import Conditions
from geofacade.facades.drawing import face_on
from geofacade.facades.files.thermogram import Thermogram, WallPicture
from geofacade.facades.scan import Examined
from geofacade.store.rows import Row
from geofacade.store.schema import PHOTOGRAPH, VIEWS
from geofacade.store.views import FrameView, WallView

_LEAST_EXAMINED = 0.2
_COARSEST_M, _COARSEST_PHOTO_M = 0.05, 0.002
_SPARE_LENGTH = 1.25


def as_view(done: Examined, method: str, conditions: Conditions) -> WallView:
    """Return a picture's rows. Only our own method looks for every kind of anomaly, and so can call a wall sound."""
    picture, plane = done.subject.picture, done.subject.plane
    if isinstance(picture, Thermogram):
        is_clear = method == "default" and conditions.can_show_defects and (plane.pixel_m or 0) <= _COARSEST_M
    else:
        method, is_clear = PHOTOGRAPH, (plane.pixel_m or 1) <= _COARSEST_PHOTO_M
    stated = conditions.record | (asdict(picture.optics) if picture.optics else {})
    members = [
        (_row(each.subject.picture, stated | {"drift_k": each.drift_k}), each.homography, each.subject.picture.size)
        for each in done.subject.members
    ]
    row = _row(
        picture, stated | {"registered": done.is_registered, **done.subject.notes}, [own for own, _, _ in members]
    )
    row |= {
        "examined_fraction": round(done.examined_share, 3),
        "conclusive": is_clear and done.examined_share >= _LEAST_EXAMINED,
    }
    kept, temperatures = face_on(done)
    return WallView(
        row=row,
        homography=plane.homography,
        unit=plane.unit,
        shown=plane.shown,
        picture=kept,
        temperatures=temperatures,
        is_located=done.subject.is_located,
        members=[FrameView(*each) for each in members],
        findings=[_finding(anomaly, method, degrees=picture.degrees) for anomaly in done.anomalies],
        outlines=np.array([anomaly.outline for anomaly in done.anomalies], object),
    )


def _row(picture: WallPicture, stated: Mapping[str, object], members: Sequence[Row] = ()) -> Row:
    shot = {name: value for name, value in asdict(picture.shot).items() if name in VIEWS.fields}
    content = [each["file_hash"] for each in members] or picture.content
    return {
        "source": picture.path.stem if members else picture.path.name,
        "kind": picture.kind,
        **shot,
        "conditions": json.dumps({k: v for k, v in stated.items() if v is not None or k in Conditions().record}),
        "file_hash": hashlib.sha256(str(content).encode()).hexdigest()[:24],
        # A picture that was exported again is known by its name. A hash, since folders tell of the sender's computer.
        "place_hash": hashlib.sha256(
            ascii((picture.path.resolve(), picture.sheet, picture.size, shot)).encode()
        ).hexdigest()[:24],
    }


def _finding(anomaly: Anomaly, method: str, *, degrees: bool) -> Row:
    mean, reference = round(anomaly.mean, 2), round(anomaly.reference, 2)
    measures = {"mean_c": mean, "reference_c": reference, "delta_k": mean - reference, "peak_k": anomaly.peak}
    return {
        "class": anomaly.name,
        "component": anomaly.component,
        "method": method,
        "confidence": anomaly.confidence and round(anomaly.confidence, 3),
        **{name: round(value, 2) + 0.0 if degrees else None for name, value in measures.items()},  # SQLite has no -0
    }


def warn_of(done: Examined, length_m: float | None, said: set[str]) -> None:
    """Say what a picture could not give, unless that was `said`. `length_m` is its wall's, if it is to fit one."""
    picture, plane, notes = done.subject.picture, done.subject.plane, []
    if isinstance(picture, Thermogram) and not picture.degrees:
        notes.append(f"A file has no degrees, so its anomalies are only relative: {picture.why_relative}.")
    if done.examined_share < _LEAST_EXAMINED / 4:
        notes.append(f"Next to no wall was recognised in {picture.path}. Outline it, and give that as --components.")
    if (
        length_m
        and not done.subject.members
        and plane.pixel_m
        and (reach_m := plane.outline.bounds[2]) > _SPARE_LENGTH * length_m + 1
    ):
        notes.append(
            f"{picture.path} reaches {reach_m:.1f} m along a wall of {length_m:.1f} m. What lies beyond is put at the "
            "wall's end. Check the scale and --origin."
        )
    for note in notes:
        if note not in said:
            warnings.warn(note, GeofacadeWarning, stacklevel=2)
    said.update(notes)
