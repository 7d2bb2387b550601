"""Checks of the options that several jobs share."""

import datetime
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from geofacade.errors import InputError
from geofacade.geo.remote import Url
from geofacade.workers import cores

PathLike = str | os.PathLike[str]

# Each worker holds a network's activations and a few chunks, and beyond this many Python itself is the limit.
_MOST_DEFAULT_WORKERS = 16
_MOST_WORKERS = 256


def as_path(name: PathLike) -> Path:
    """Return a file's name as a path, with `~` as the user's home."""
    return Path(os.path.expanduser(name))  # noqa: PTH111 - Path's own raises on a name such as ~draft.gpkg


def maybe_path(name: PathLike | None) -> Path | None:
    """Return the path of an option, if it is given."""
    return None if name is None else as_path(name)


def as_source(name: PathLike) -> Path | Url:
    """Return a raster's name as a path or an address."""
    return Url.of(name) or as_path(name)


def as_sources(names: PathLike | Sequence[PathLike]) -> list[Path | Url]:
    """Return one raster's name, or several, as a list."""
    return [as_source(name) for name in ([names] if isinstance(names, str | os.PathLike) else names)]


def as_date(date: datetime.date | str | None, option: str = "--date") -> datetime.date | None:
    """Return the day of a flight."""
    if date is None or isinstance(date, datetime.date):
        return date.date() if isinstance(date, datetime.datetime) else date
    text, readings = " ".join(re.findall(r"[0-9]+|[A-Za-z]+", re.sub(r"[T ]\d\d?:.*", "", date))), set()
    for form in ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y"):
        with suppress(ValueError):
            readings.add(datetime.datetime.strptime(text, form).date())
    if len(readings) == 1:  # 01/02/2026 has two
        return readings.pop()
    raise InputError(f"{option} is {date!r}. Give the year, month and day, such as 2026-04-30.")


def check_register(register: object, id_field: str | None, crs: str | None) -> None:
    """Refuse options that would have no effect."""
    if not register and (id_field or crs):
        raise InputError("--id-field and --register-crs describe a register. Give --register too.")


def as_paths(names: PathLike | Sequence[PathLike]) -> list[Path]:
    """Return one name, or several, as a list of paths."""
    return [as_path(name) for name in ([names] if isinstance(names, str | os.PathLike) else names)]


def worker_count(workers: int | None) -> int:
    """Return the number of workers, which by default is one for each core."""
    if workers is None:
        return min(cores(), _MOST_DEFAULT_WORKERS)
    if not 1 <= workers <= _MOST_WORKERS:
        raise InputError(f"--workers is {workers}. Give 1 to {_MOST_WORKERS}.")
    return workers


def check_confidence(conf: float | None, option: str = "--conf") -> None:
    """Refuse a threshold that is not a share."""
    if conf is not None and not 0 < conf < 1:
        raise InputError(f"{option} is {conf}. Give a number between 0 and 1, such as 0.25.")
