"""Writing a file whole or not at all, and never over something else."""

import glob
import itertools
import os
import secrets
import shutil
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from geofacade.errors import InputError, OutputError

_HEAD_BYTES = 2**16


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a file to write, which takes the place of `path` only once it is whole."""
    with beside(path) as folder:
        yield folder / "partial"
        (folder / "partial").replace(path)


@contextmanager
def beside(path: Path) -> Iterator[Path]:
    """Yield an empty folder from which files can be renamed to `path`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch(path.parent) as folder:
            yield folder
    except OSError as error:
        raise OutputError(
            f"{path} could not be saved ({error.strerror or error}). Close it in other programs, and check the free "
            "space and your right to write there."
        ) from error


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """Yield a hidden folder whose files get the same rights as any in `parent`.

    On Windows, `tempfile` makes its folders private, and a file that is moved out of one stays so.
    """
    (folder := parent / f".geofacade-{secrets.token_hex(4)}").mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def folded(name: str) -> str:
    """Return a name as a file system that ignores case sees it."""
    return unicodedata.normalize("NFC", name).casefold()


def matching(pattern: str) -> list[str]:
    """Return the files that a name with `*` stands for, or else the name. Brackets are letters like any other."""
    found = sorted(glob.glob(glob.escape(pattern).replace("[*]", "*"))) if "*" in pattern else []  # noqa: PTH207
    return found or [pattern]


def unused(path: Path) -> Path:
    """Return a name that no file has, by adding a number if need be."""
    names = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in itertools.count(1))
    return next(name for name in names if not name.exists())


def check_writable(path: Path) -> None:
    """Refuse a place that cannot take a file."""
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(
            f"{path} cannot be written: it or {folder} is read-only or not a folder. Choose another place."
        )


def check_replaceable(path: Path, kind: str, is_ours: Callable[[Path], bool]) -> None:
    """Refuse a name that anything has but an earlier result of the same kind."""
    check_writable(path)
    if path.exists() and (not path.is_file() or (path.stat().st_size and not is_ours(path))):
        raise InputError(f"{path} is not {kind} from geofacade, and was left as it is. Give another name.")


def begins_with(mark: bytes) -> Callable[[Path], bool]:
    """Return a test of whether a file has a mark near its start."""

    def is_marked(path: Path) -> bool:
        with path.open("rb") as file:
            return mark in file.read(_HEAD_BYTES)

    return is_marked
