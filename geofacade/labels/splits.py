"""Which ground is for training, for tuning and for scoring. No ground, and no source photo, serves two."""

import hashlib
import os
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from geofacade.errors import InputError
from geofacade.labels.limits import MAX_SETTINGS_MB, label_bytes
from geofacade.labels.photos import Photo, Role, blaming
from geofacade.labels.roofs import roof_site
from geofacade.labels.sites import Site, map_site

_HELD_OUT = 0.15  # for tuning, and as much again for scoring
_ROLES: tuple[Role, ...] = ("train", "tune", "score")


def read_splits(path: Path, *, styles: bool = False, roofs: bool = False, class_field: str | None = None) -> list[Site]:
    """Read a TOML file that lists orthophotos and gives boxes of them to `tune` and `score`.

    A site's labels are `NAME.gpkg` beside its orthophoto, or else `NAME.buildings.geojson` beside the file. Its roof
    styles are `NAME.styles.geojson`, and its roof damage is `NAME.roofs.geojson`.
    """
    with blaming(path):
        entries = tomllib.loads(label_bytes(path, MAX_SETTINGS_MB).decode("utf-8-sig"))
        folder = path.parent / os.path.expanduser(os.path.expandvars(entries.pop("folder", ".")))  # noqa: PTH111
        credit = str(entries.pop("credit", ""))
        if not entries:
            raise ValueError("it lists no orthophotos, each as [NAME]")
    sites = []
    for name, entry in entries.items():
        with blaming(path, f"[{name}]"):
            if not isinstance(entry, dict):
                raise ValueError("it is neither folder, nor credit, nor the heading of an orthophoto")
            if unknown := set(entry) - {"tune", "score", "merged"}:
                raise ValueError(f"{unknown.pop()!r} is not one of tune, score and merged")
            boxes = {role: _box(entry[role]) for role in _ROLES if role in entry}
            options = [folder / f"{name}.gpkg", path.with_name(f"{name}.buildings.geojson")]
            ortho, buildings = folder / f"{name}.tif", next((p for p in options if p.exists()), options[0])
            kind = "styles" if styles else "roofs"
            labels = path.with_name(f"{name}.{kind}.geojson") if styles or roofs else buildings
            if labels != buildings and not labels.exists():
                continue
        if roofs:
            site = roof_site(ortho, labels, buildings=buildings, class_field=class_field)
        else:
            site = map_site(ortho, labels, class_field=class_field, complete=not styles)
        grid, rest = site.raster.grid, site.area
        site = replace(site, merged=bool(entry.get("merged")), credit=credit)
        for role in reversed(_ROLES):
            box = (
                grid.to_map(shapely.transform(boxes[role], lambda xy, g=grid: xy * (g.width, g.height)))
                if role in boxes
                else None
            )
            part = rest if role == "train" else shapely.Polygon() if box is None else rest.intersection(box)
            rest = rest.difference(part)
            if not shapely.buffer(grid.to_pixels(part), -1).is_empty:  # rounding leaves slivers along a box's edge
                sites.append(site.part(part, role))
    return sites


def _box(sides: list[float]) -> shapely.Polygon:
    if len(sides) != 4 or not (0 <= sides[0] < sides[2] <= 1 and 0 <= sides[1] < sides[3] <= 1):
        raise ValueError(f"{sides} is not a box: left, top, right and bottom, as shares of the orthophoto from 0 to 1")
    return shapely.box(*sides)


def split(sites: Sequence[Site]) -> list[Site]:
    """Hold out ground for tuning and for scoring, unless the data already does."""
    places = [site for site in sites if site.photo is None]
    if {site.role for site in places} != set(_ROLES):
        missing = [role for role in _ROLES[1:] if all(site.role != role for site in places)]
        places = [part for site in places for part in (_by_place(site, missing) if site.role == "train" else [site])]
    pictures = [site for site in sites if site.photo]
    contents = [hashlib.sha256(site.raster.path.read_bytes()).hexdigest() for site in pictures]
    roles = roles_of([site.photo for site in pictures if site.photo], contents)
    result = places + [replace(site, role=role) for site, role in zip(pictures, roles, strict=True)]
    for role in _ROLES:
        if not any(len(site.labels) for site in result if site.role == role):
            raise InputError(
                f"There are too few labels to leave any for {role.removesuffix('e')}ing. "
                "Label at least 20 objects, spread over the orthophoto or over 10 pictures."
            )
    return result


def _by_place(site: Site, roles: Sequence[Role]) -> list[Site]:
    """Cut strips off one end of the labelled ground, across its longer side."""
    grid = site.raster.grid
    parts: list[Site] = []
    middles = shapely.get_coordinates(shapely.centroid(grid.to_pixels(site.labels.shapes)))
    axis, rest = int(np.ptp(middles, axis=0).argmax()), site.area
    for number, role in enumerate(reversed(roles), 1):
        bounds = [-1.0, -1.0, grid.width + 1, grid.height + 1]
        bounds[axis] = np.quantile(middles[:, axis], 1 - number * _HELD_OUT)
        strip = rest.intersection(grid.to_map(shapely.box(*bounds)))
        parts, rest = [*parts, site.part(strip, role)], rest.difference(grid.to_map(shapely.box(*bounds)))
    return [part for part in (site.part(rest, "train"), *parts) if part.area.area > 0]


def roles_of(photos: Sequence[Photo], contents: Sequence[str]) -> list[Role]:
    """Keep each photo with its copies, by name or by content, in the most held-out use that any of them has."""
    groups: dict[str, list[Photo]] = {}
    first_name: dict[str, str] = {}
    for photo, content in zip(photos, contents, strict=True):
        groups.setdefault(first_name.setdefault(content, photo.original), []).append(photo)
    roles = {key: max((photo.role for photo in group), key=_ROLES.index) for key, group in groups.items()}
    shuffled = sorted(groups, key=lambda key: hashlib.sha256(key.encode()).digest())
    used = set(roles.values())
    if "train" not in used:  # one folder of a larger set, whatever its name
        roles, used = dict.fromkeys(roles, "train"), {"train"}
    for role, other in (("score", "tune"), ("tune", "score")):
        if role not in used:
            donor, share = (other, 0.5) if other in used else ("train", _HELD_OUT)
            givers = [key for key in shuffled if roles[key] == donor]
            roles |= dict.fromkeys(givers[: round(share * (len(givers) if other in used else len(groups)))], role)  # type: ignore[arg-type]
    return [roles[first_name[content]] for content in contents]
