"""What changed between two surveys, or two batches."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence

import geopandas
import numpy as np
import shapely

from geofacade.errors import GeofacadeWarning, InputError
from geofacade.geo.measure import reprojected
from geofacade.geo.outlines import multipolygons, overlaps
from geofacade.jobs.options import PathLike, as_path
from geofacade.jobs.reading import read_surveys
from geofacade.jobs.saving import recorded
from geofacade.progress import Progress, silent
from geofacade.publish.changes import Changes, changes, differences, uncompared
from geofacade.store.condition import Rules
from geofacade.store.contents import Contents
from geofacade.store.frames import to_frame
from geofacade.store.joining import common_crs, in_crs
from geofacade.store.rerun import Batch, save
from geofacade.store.runs import Run
from geofacade.store.schema import BUILDINGS, CHANGES, PICTURES, ROOF_PARTS, RUNS
from geofacade.store.transaction import check_output, writing

_LAYERS = (CHANGES, RUNS)
_UNREAD = (PICTURES, ROOF_PARTS)


def compare(old: PathLike, new: PathLike, output: PathLike, *, progress: Progress = silent) -> geopandas.GeoDataFrame:
    """Compare two flights building by building, with the shift between them removed.

    Parameters
    ----------
    old, new
        Two surveys of a village, or the folders of two batches.
    output
        The GeoPackage for the layer ``changes``. In one that exists, rows that a person has touched stay.
    progress
        As for `survey`.

    Returns
    -------
    geopandas.GeoDataFrame
        The layer ``changes``, without what a review has rejected. ``attrs["shift_m"]`` has each village's shift east
        and north, and ``attrs["differences"]`` how the surveys' methods differ.

    Raises
    ------
    InputError, OutputError
        As for `survey`.
    """
    olds, news = (read_surveys(each, progress, reviewed_only=False, without=_UNREAD) for each in (old, new))
    if lacking := [each.path for each in (*olds, *news) if BUILDINGS.name not in each.tables]:
        raise InputError(f"{lacking[0]} holds no buildings. Name a GeoPackage that `survey` wrote.")
    if olds[0].path.samefile(news[0].path):
        raise InputError(f"{old} and {new} are the same. Name the earlier survey, and then the later one.")
    output, crs = as_path(output), common_crs([each.crs for each in news])
    check_output(output, [each.path for each in (*olds, *news)], _LAYERS, crs)
    pairs = list(_pairs(olds, news))
    if not any(first and second for first, second in pairs):
        raise InputError(f"{old} and {new} share no ground. Name two surveys of the same place.")

    rows, outlines, shifts, notes = [], [], {}, defaultdict[str, list[str]](list)
    for done, (first, second) in enumerate(pairs):
        progress("Comparing", done, len(pairs))
        own = second or first
        assert own
        found = _village(first, second, is_alone=len(pairs) == 1)
        rows += found.rows
        outlines.append(reprojected(found.outlines, own.crs, crs))
        if first and second:
            shifts[own.path.stem] = found.shift_m
            for note in [*differences(first, second), *["The surveys are of one flight"] * found.is_one_flight]:
                notes[note].append(own.path.stem)
    said = [note + f", in {len(names)} villages such as {names[0]}" * (len(pairs) > 1) for note, names in notes.items()]
    for note in said:
        warnings.warn(f"{note}, so some changes may not be changes on the ground.", GeofacadeWarning, stacklevel=2)

    shapes, facts = multipolygons(np.concatenate(outlines)), {"shift_m": shifts, "differences": said}
    with writing(output, _LAYERS, crs) as package:
        with recorded(package, Run(command="compare", inputs=[as_path(old), as_path(new)], models={}, settings=facts)):
            everywhere = shapely.geometrycollections(package.read(CHANGES).geometries).envelope
            save(package, Batch(layer=CHANGES, rows=rows, outlines=shapes, ground=everywhere))
        progress("Comparing", len(pairs), len(pairs))
        frame = to_frame(package, CHANGES)
    frame.attrs |= facts
    return frame


def _pairs(olds: Sequence[Contents], news: Sequence[Contents]) -> Iterator[tuple[Contents | None, Contents | None]]:
    """Pair villages by their ground, since names are retyped. Those that are left over come alone."""
    crs = common_crs([each.crs for each in (*olds, *news)])
    grounds = [
        multipolygons(np.concatenate([reprojected(np.array([each.ground]), each.crs, crs) for each in side]))
        for side in (olds, news)
    ]
    first, second, shared = overlaps(*grounds)
    free_olds, free_news = dict(enumerate(olds)), dict(enumerate(news))
    for pair in np.argsort(-shared, kind="stable")[: np.count_nonzero(shared)]:
        if first[pair] in free_olds and second[pair] in free_news:
            yield free_olds.pop(first[pair]), free_news.pop(second[pair])
    yield from ((each, None) for each in free_olds.values())
    yield from ((None, each) for each in free_news.values())


def _village(old: Contents | None, new: Contents | None, *, is_alone: bool) -> Changes:
    if old is None or new is None:
        own = old or new
        assert own
        return uncompared(own, is_old=new is None, reason=f"the village is not in the {'new' if old else 'old'} batch")
    if old.dates and new.dates and old.dates[0] > new.dates[-1]:
        raise InputError(f"{old.path} is dated {old.dates[0]}, which is after {new.path}. Name the earlier one first.")
    if old.rules.usual != new.rules.usual:
        message = f"{old.path} has other thresholds of condition, and is graded here by those of {new.path}."
        warnings.warn(message, GeofacadeWarning, stacklevel=3)
        old = Contents.read(old.path, rules=Rules(new.rules.usual), without=_UNREAD)
    try:
        return changes(in_crs(old.with_pictures(), new.crs), new.with_pictures())
    except InputError as error:  # one misplaced village does not stop a county
        if is_alone:
            raise
        warnings.warn(str(error), GeofacadeWarning, stacklevel=3)
        return uncompared(new, is_old=False, reason="the flights could not be aligned")
