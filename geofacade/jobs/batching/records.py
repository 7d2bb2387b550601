"""What a batch has done for a village. It is kept in the village's own file, and saved with the work itself."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from geofacade.errors import InputError
from geofacade.files import folded
from geofacade.jobs.batching.paths import COUNTY, file_name
from geofacade.jobs.batching.villages import Village
from geofacade.store.package import Package
from geofacade.store.transaction import reading

_SETTING = "batch"
_MADE_BY_VIEWERS = (".ovr", ".aux.xml", ".qix", ".qml", "-shm")


def signature(*parts: object) -> str:
    """Return a hash of some plain values. Unlike them, it tells nothing of the user's folders."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def stamps(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """Return the name, size and time of each file, and of the files in each folder."""
    files = (file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path]))
    states = ((file, file.stat()) for file in files if file.is_file() and not file.name.endswith(_MADE_BY_VIEWERS))
    return [(file.name, state.st_size, state.st_mtime_ns) for file, state in states if state.st_size]


def with_sidecars(path: Path) -> list[Path]:
    """Return the files that may hold a layer."""
    endings = (".dbf", ".prj", ".cpg", ".DBF", ".PRJ") if path.suffix.lower() == ".shp" else (f"{path.suffix}-wal",)
    return [path, *(path.with_suffix(ending) for ending in endings if path.suffix)]


@dataclass(kw_only=True)
class Record:
    """The signatures of the inputs whose work is done."""

    name: str
    mark: str
    survey: str | None = None
    runs: list[str] = field(default_factory=list)
    """The runs whose buildings are the batch's to replace."""
    walls: dict[str, list[str]] = field(default_factory=dict)
    """The views that each wall's row gave."""

    @classmethod
    def of(cls, path: Path) -> Record | None:
        """Return a file's record, if a batch wrote the file."""
        try:
            with reading(path) as package:
                stored = package.setting(_SETTING)
        except InputError:
            return None
        return stored and cls(**stored)

    def save(self, package: Package) -> None:
        """Keep it in a file."""
        package.keep_setting(_SETTING, asdict(self))


def village_files(folder: Path) -> dict[Path, Record]:
    """Return the GeoPackages that batches wrote for villages."""
    files = sorted(path for path in folder.glob("*.gpkg") if path.name != COUNTY)
    return {path: record for path in files if (record := Record.of(path))}


def assign_files(villages: Sequence[Village], folder: Path) -> list[tuple[Path, Record]]:
    """Give each village the file that it had, whatever the order of the input, or else a new one."""
    stored, given = village_files(folder), dict[int, tuple[Path, Record]]()
    unclaimed = defaultdict(list)
    for path, record in stored.items():
        unclaimed[folded(record.name)].append(path)
    marks = [signature(village.mark) for village in villages]
    for needs_mark in (True, False):
        for index, village in enumerate(villages):
            paths = unclaimed[folded(village.name)]
            fitting = [path for path in paths if not needs_mark or stored[path].mark == marks[index]]
            if fitting and index not in given:
                paths.remove(fitting[0])
                given[index] = fitting[0], stored[fitting[0]]
    taken = {folded(path.name) for path in stored}
    for index, village in enumerate(villages):
        if index not in given:
            taken.add(folded(name := file_name(village.name, taken)))
            given[index] = folder / name, Record(name=village.name, mark="")
        given[index][1].mark = marks[index]
    return [given[index] for index in range(len(villages))]
