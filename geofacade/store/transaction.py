"""Changing a GeoPackage all at once or not at all, while other programs may have it open.

An existing file is changed in place, in one SQLite transaction and in its own journal mode. Renaming a new file over
it would silently lose what QGIS writes to the old one.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from pyproj import CRS

from geofacade.errors import InputError, OutputError
from geofacade.files import beside, check_writable, replacing
from geofacade.geo.measure import same_crs
from geofacade.store.blobs import register_functions
from geofacade.store.catalogue import add_layer, begin
from geofacade.store.layers import add_styles, complete, our_layers
from geofacade.store.package import Package, is_ours
from geofacade.store.schema import BOOKKEEPING, FORMAT, LAYERS, PICTURES, RUNS, Layer

LOCK_WAIT_S = 10.0
_CACHE_KB = 32_000
_NO_ACCESS = tuple(f"SQLITE_{name}" for name in ("IOERR", "FULL", "CANTOPEN", "READONLY", "PERM", "PROTOCOL"))


def check_output(path: Path, inputs: Sequence[Path], layers: Sequence[Layer], crs: CRS) -> None:
    """Refuse an output that cannot take a result, before any time is spent on it."""
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input of this run. Give the output another name.")
    if path.suffix.lower() != ".gpkg" or path.is_dir():
        raise InputError(f"{path} is not the name of a GeoPackage. Give a file name that ends in .gpkg.")
    check_writable(path)
    if not _is_new(path):
        with _explained(path, "read"), _opened(path, "BEGIN") as package:
            _check(package, layers, crs)


def map_crs(path: Path) -> CRS | None:
    """Return the CRS of the layers that geofacade has written to a file, if there are any."""
    if path.suffix.lower() != ".gpkg" or not path.is_file() or _is_new(path):
        return None
    with _explained(path, "read"), _opened(path, "BEGIN") as package:
        return next(
            filter(None, (package.crs(each) for each in LAYERS if each.on_map and is_ours(package, each))), None
        )


@contextmanager
def writing(path: Path, layers: Sequence[Layer], crs: CRS) -> Iterator[Package]:
    """Open a GeoPackage, new or not, with these layers in it. It changes only if the block ends without error."""
    with _explained(path, "saved"), _created(path) if _is_new(path) else _opened(path, "BEGIN IMMEDIATE") as package:
        _check(package, layers, crs)
        for layer in layers:
            if not package.columns(layer.name):
                add_layer(package, layer, crs)
        complete(package)
        add_styles(package)
        yield package


@contextmanager
def editing(path: Path) -> Iterator[Package]:
    """Open a GeoPackage that geofacade wrote. It changes only if the block ends without error."""
    with _explained(path, "saved"), _opened(path, "BEGIN IMMEDIATE") as package:
        _check_ours(package)
        complete(package)
        add_styles(package)
        yield package


@contextmanager
def reading(path: Path) -> Iterator[Package]:
    """Open a GeoPackage that geofacade wrote, only to read it."""
    with _explained(path, "read"), _opened(path, "BEGIN") as package:
        _check_ours(package)
        yield package


@contextmanager
def trying(path: Path) -> Iterator[Package]:
    """Open a throwaway copy of a GeoPackage that geofacade wrote, in today's format, without its pictures."""
    wanted = {*(layer.name for layer in LAYERS if layer is not PICTURES), *(each.split()[0] for each in BOOKKEEPING)}
    wanted |= {"gpkg_contents", "gpkg_geometry_columns", "gpkg_spatial_ref_sys"}
    with _explained(path, "read"), _connected("", path) as package:  # in memory, until it is too large for that
        copy = package.sql
        copy.execute("ATTACH ? AS stored", [str(_existing(path))])
        copy.execute("BEGIN")
        tables = copy.execute("SELECT lower(name), sql FROM stored.sqlite_master WHERE type = 'table'").fetchall()
        for name, definition in tables:
            if name in wanted:
                copy.execute(definition)
                copy.execute(f"INSERT INTO main.{name} SELECT * FROM stored.{name}")
        copy.execute("COMMIT")
        copy.execute("DETACH stored")
        copy.execute("BEGIN")
        _check_format(package)
        _check_ours(package)
        complete(package)
        yield package


def back_up(path: Path, copy: Path) -> None:
    """Write what a GeoPackage held at its last commit to a new file."""
    with replacing(copy) as partial, reading(path) as package, closing(sqlite3.connect(partial)) as target:
        package.sql.backup(target)


def _is_new(path: Path) -> bool:
    return not path.exists() or not path.stat().st_size


def _existing(path: Path) -> Path:
    """Return a name that SQLite takes as it is: it would create a missing file, and read `file:a` as an address."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Name the GeoPackage of a survey.")
    return path.absolute()


@contextmanager
def _connected(file: Path | str, path: Path) -> Iterator[Package]:
    with closing(sqlite3.connect(file, timeout=LOCK_WAIT_S, isolation_level=None)) as connection:
        register_functions(connection)
        yield Package(connection, path)  # closing without a commit rolls back


@contextmanager
def _opened(path: Path, statement: str) -> Iterator[Package]:
    with _connected(_existing(path), path) as package:
        package.sql.execute("PRAGMA cache_spill = OFF")  # nothing reaches the file before the commit
        package.sql.execute(statement)
        _check_format(package)
        yield package
        package.sql.execute("COMMIT")


@contextmanager
def _created(path: Path) -> Iterator[Package]:
    """Build a file out of sight, and give it its name, which no other GeoPackage may have taken meanwhile."""
    target = path.resolve()
    with beside(target) as folder:
        with _connected(folder / "partial", path) as package:
            package.sql.execute("PRAGMA journal_mode = MEMORY")  # for this connection alone
            package.sql.execute(f"PRAGMA cache_size = -{_CACHE_KB}")
            package.sql.execute("BEGIN")
            begin(package)
            yield package
            package.sql.execute("COMMIT")
        if not _is_new(target):
            raise OutputError(f"Another program created {path} during this run. Run again to add to that file.")
        for ending in ("-wal", "-shm", "-journal"):  # SQLite would replay a deleted file's log into this one
            target.with_name(target.name + ending).unlink(missing_ok=True)
        (folder / "partial").replace(target)


def _check_format(package: Package) -> None:
    if not package.columns("gpkg_contents"):
        raise InputError(f"{package.path} is not a GeoPackage, and was left as it is. Give another name.")
    if "format_version" in package.columns(RUNS.name) and package.select(
        "SELECT 1 FROM runs WHERE format_version + 0 > ?", [FORMAT]
    ):
        raise InputError(f"{package.path} was written by a newer geofacade. Upgrade geofacade to use it.")


def _check_ours(package: Package) -> None:
    if not any(is_ours(package, layer) for layer in LAYERS):
        raise InputError(
            f"{package.path} holds no layers from geofacade. Name a GeoPackage that `geofacade survey` wrote."
        )


def _check(package: Package, layers: Sequence[Layer], crs: CRS) -> None:
    for layer in layers:
        if package.columns(layer.name) and not is_ours(package, layer):
            raise InputError(
                f"{package.path} has a layer `{layer.name}` that geofacade did not write, and was left as it is. "
                "Give another name."
            )
    for stored in {package.crs(layer) for layer in our_layers(package) if layer.on_map}:
        if stored and not same_crs(stored, crs):
            raise InputError(
                f"{package.path} is in {stored.name}, but the orthophoto is in {crs.name}. Write to a new file."
            )


@contextmanager
def _explained(path: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise OutputError(
                f"{path} is locked by another program, and was left as it is. "
                "Save or discard the edits there, and run again."
            ) from error
        if not isinstance(error, OSError) and not code.startswith(_NO_ACCESS):
            raise InputError(
                f"{path} is not a GeoPackage, or is damaged ({str(error)[:100]}), and was left as it is. "
                "Name another file."
            ) from error
        raise (InputError if verb == "read" else OutputError)(
            f"{path} could not be {verb} ({error}), and was left as it is. "
            "Check the free space and your rights to the file and its folder."
        ) from error
