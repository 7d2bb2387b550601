"""Where a survey's orthophotos are on this computer. A GeoPackage is sent on, so it holds only their names."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from geofacade.store.rows import Row


def remember(gpkg: Path, run_id: str, ortho: Path) -> None:
    """Note an orthophoto's place in the user's cache, unless it lies beside the GeoPackage."""
    if ortho.exists() and ortho.resolve().parent != gpkg.resolve().parent:
        with suppress(OSError):  # without the note, a map asks for --ortho
            _note(run_id).parent.mkdir(parents=True, exist_ok=True)
            _note(run_id).write_bytes(os.fsencode(ortho.resolve()))


def ortho_name(run: Row) -> str:
    """Return the name of the orthophoto of a survey's run."""
    return Path(str(next(iter(json.loads(run["inputs"] or "[]")), "unnamed"))).name


def whereabouts(gpkg: Path, run: Row) -> Path | None:
    """Return the orthophoto of a run, if it is where it was, or beside the GeoPackage."""
    places = [gpkg.parent / ortho_name(run)]
    with suppress(OSError):
        places.insert(0, Path(os.fsdecode(_note(run["run_id"] or "").read_bytes())))
    return next((place for place in places if place.exists()), None)


def _note(run_id: str) -> Path:
    return platformdirs.user_cache_path("geofacade") / "imagery" / hashlib.sha256(run_id.encode()).hexdigest()[:16]
