"""Checks of the options that several jobs share."""

import os
from collections.abc import Sequence
from pathlib import Path

from geofacade.errors import InputError
from geofacade.geo.reader import cores

PathLike = str | os.PathLike[str]

# Each worker holds a network's activations and a few chunks, and beyond this many Python itself is the limit.
_MOST_DEFAULT_WORKERS = 16
_MOST_WORKERS = 256


def as_path(name: PathLike) -> Path:
    """Return a file's name as a path, with `~` as the user's home."""
    return Path(name).expanduser()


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
