"""A mosaic that is in memory, as a picture to examine."""

from dataclasses import replace

import cv2
import numpy as np
import shapely

from geofacade.arrays import Array
from geofacade.facades.files.photographs import Photograph
from geofacade.facades.files.thermogram import Thermogram
from geofacade.facades.flights import BY_THE_DRONE
from geofacade.facades.mosaic.joining import Mosaic
from geofacade.facades.plane import METRES, Scaling
from geofacade.facades.subject import Member, Subject
from geofacade.geo.grid import Box, projected


def as_subject(mosaic: Mosaic, scaling: Scaling) -> Subject:
    """Return a mosaic with its plane, its frames and its notes."""
    picture, sighting = _picture(mosaic), mosaic.frames[0].subject.sighting
    if mosaic.transform:
        plane = scaling.placed(np.reshape(mosaic.transform, (3, 3)), shapely.box(0, 0, *picture.size), METRES)
    else:
        plane = scaling.plane_of(picture)
    if sighting and mosaic.metres and mosaic.metres.by == BY_THE_DRONE:
        plane = replace(plane, shown=plane.shown & projected(sighting.reach, np.linalg.inv(plane.homography)))
    drifts = mosaic.drifts if picture.degrees else [None] * len(mosaic.frames)
    return Subject(
        picture,
        plane,
        wall=mosaic.frames[0].subject.wall,
        is_located=bool(mosaic.metres and (mosaic.metres.is_located or scaling.origin_m is not None)),
        members=[
            Member(frame.subject, place @ frame.from_own, drift)
            for frame, place, drift in zip(mosaic.frames, mosaic.places, drifts, strict=True)
        ],
        notes={
            "placed_by": BY_THE_DRONE if sighting else None,
            "scaled_by": mosaic.metres and mosaic.metres.by,
            "vignetting_k": mosaic.vignetting if picture.degrees else None,
        },
    )


def _picture(mosaic: Mosaic) -> Thermogram | Photograph:
    first, values = mosaic.frames[0].picture, mosaic.values
    path = first.path.with_name(f"{first.path.stem} and {len(mosaic.frames) - 1} more.mosaic")
    if isinstance(first, Thermogram):
        own = {name: getattr(first, name) for name in ("why_relative", "least_contrast", "optics")}
        return Thermogram.of(values, path=path, kind="mosaic", **own)

    def read(box: Box, factor: int) -> Array:
        left, top, right, bottom = (side * factor for side in box)
        size = box[2] - box[0], box[3] - box[1]
        return cv2.resize(values[top:bottom, left:right], size, interpolation=cv2.INTER_AREA)

    return Photograph(path=path, kind=first.kind, size=(values.shape[1], len(values)), read=read)
