"""Changing a GeoPackage all at once or not at all, while other programs may have it open.

An existing file is changed in place, in one SQLite transaction and in its own journal mode. Renaming a new file over
it would silently lose what QGIS writes to the old one.
"""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS

from geofacade.errors import InputError, OutputError
from geofacade.files import check_writable, replacing
from geofacade.geo.measure import same_crs
from geofacade.store.blobs import register_functions
from geofacade.store.layers import complete, copy_layers, is_ours, stage
from geofacade.store.package import Package
from geofacade.store.schema import FORMAT, LAYERS, RUNS, Layer

LOCK_WAIT_S = 10.0


def check_output(path: Path, inputs: Sequence[Path], layers: Sequence[Layer], crs: CRS) -> None:
    """Refuse an output that cannot take a result, before any time is spent on it."""
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input of this run. Give the output another name.")
    if path.suffix.lower() != ".gpkg" or path.is_dir():
        raise InputError(f"{path} is not the name of a GeoPackage. Give a file name that ends in .gpkg.")
    check_writable(path)
    if not _is_new(path):
        with _saving(path), _transaction(path, path, "BEGIN") as package:
            _check(package, layers, crs)


def map_crs(path: Path) -> CRS | None:
    """Return the CRS of the layers that geofacade has written to a file, if there are any."""
    if path.suffix.lower() != ".gpkg" or not path.is_file() or _is_new(path):
        return None
    with _saving(path), _transaction(path, path, "BEGIN") as package:
        return next(
            filter(None, (package.crs(each) for each in LAYERS if each.on_map and is_ours(package, each))), None
        )


@contextmanager
def writing(path: Path, layers: Sequence[Layer], crs: CRS) -> Iterator[Package]:
    """Open a GeoPackage, new or not, with these layers in it. It changes only if the block ends without error."""
    with _saving(path), tempfile.TemporaryDirectory() as folder:
        staged = Path(folder, "staged.gpkg")
        if _is_new(path):
            stage(staged, layers, crs)
            with _transaction(staged, path) as package:
                complete(package, layers)
                yield package
            _publish(staged, path.resolve())
        else:
            with _transaction(path, path) as package:
                _check(package, layers, crs)
                stage(staged, [layer for layer in layers if not package.columns(layer.name)], crs)
                if staged.exists():
                    copy_layers(staged, package)
                complete(package, layers)
                yield package


@contextmanager
def editing(path: Path) -> Iterator[Package]:
    """Open a GeoPackage that geofacade wrote. It changes only if the block ends without error."""
    with _ours(path, "BEGIN IMMEDIATE") as package:
        complete(package, [])
        yield package


@contextmanager
def reading(path: Path) -> Iterator[Package]:
    """Open a GeoPackage that geofacade wrote, only to read it."""
    with _ours(path, "BEGIN") as package:
        yield package


@contextmanager
def trying(path: Path) -> Iterator[Package]:
    """Open a throwaway copy of a GeoPackage that geofacade wrote, in today's format."""
    with closing(sqlite3.connect("", isolation_level=None)) as copy:  # in memory, until it is too large for that
        with reading(path) as package:
            package.sql.backup(copy)
        register_functions(copy)
        copy.execute("BEGIN")
        complete(package := Package(copy, path), [])
        yield package


def back_up(path: Path, copy: Path) -> None:
    """Write what a GeoPackage held at its last commit to a new file."""
    with replacing(copy) as partial, reading(path) as package, closing(sqlite3.connect(partial)) as target:
        package.sql.backup(target)


@contextmanager
def _ours(path: Path, begin: str) -> Iterator[Package]:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Name the GeoPackage of a survey.")
    with _saving(path), _transaction(path, path, begin) as package:
        if not any(is_ours(package, layer) for layer in LAYERS):
            raise InputError(f"{path} holds no layers from geofacade. Name a GeoPackage that `geofacade survey` wrote.")
        yield package


def _is_new(path: Path) -> bool:
    return not path.exists() or not path.stat().st_size


@contextmanager
def _transaction(file: Path, path: Path, begin: str = "BEGIN IMMEDIATE") -> Iterator[Package]:
    with closing(sqlite3.connect(file, timeout=LOCK_WAIT_S, isolation_level=None)) as connection:
        register_functions(connection)
        connection.execute("PRAGMA cache_spill = OFF")  # nothing reaches the file before the commit
        connection.execute(begin)
        package = Package(connection, path)
        if not package.columns("gpkg_contents"):
            raise InputError(f"{path} is not a GeoPackage, and was left as it is. Give another name.")
        if "format_version" in package.columns(RUNS.name) and package.select(
            "SELECT 1 FROM runs WHERE format_version > ?", [FORMAT]
        ):
            raise InputError(f"{path} was written by a newer geofacade. Upgrade geofacade to use it.")
        yield package
        connection.execute("COMMIT")  # closing without this rolls back


def _check(package: Package, layers: Sequence[Layer], crs: CRS) -> None:
    for layer in layers:
        if package.columns(layer.name) and not is_ours(package, layer):
            raise InputError(
                f"{package.path} has a layer `{layer.name}` that geofacade did not write, and was left as it is. "
                "Give another name."
            )
    for layer in LAYERS:
        stored = package.crs(layer) if layer.on_map and is_ours(package, layer) else None
        if stored and not same_crs(stored, crs):
            raise InputError(
                f"{package.path} is in {stored.name}, but the orthophoto is in {crs.name}. Write to a new file."
            )


def _publish(staged: Path, path: Path) -> None:
    """Give a finished file its name, which no other GeoPackage may have taken meanwhile."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".geofacade-", dir=path.parent) as folder:
        partial = Path(folder, "partial")
        with staged.open("rb") as source, partial.open("wb") as copy:
            shutil.copyfileobj(source, copy)
            copy.flush()
            os.fsync(copy.fileno())
        if not _is_new(path):
            raise OutputError(f"Another program created {path} during this run. Run again to add to that file.")
        for ending in ("", "-wal", "-shm", "-journal"):  # SQLite would replay a deleted file's log into this one
            path.with_name(path.name + ending).unlink(missing_ok=True)
        partial.rename(path)


@contextmanager
def _saving(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError, DataSourceError, DataLayerError) as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            raise InputError(
                f"{path} is not a GeoPackage, or is damaged, and was left as it is. Give another name."
            ) from error
        if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise OutputError(
                f"{path} is locked by another program, and was left as it is. "
                "Save or discard the edits there, and run again."
            ) from error
        raise OutputError(
            f"{path} could not be saved ({error}), and was left as it is. "
            "Check the free space and your right to write there."
        ) from error
