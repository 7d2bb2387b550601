"""The villages of a batch as its input gives them, and those of a folder."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from geofacade.errors import GeofacadeWarning, InputError
from geofacade.files import folded
from geofacade.geo.raster import RASTER_ENDINGS, Raster
from geofacade.geo.remote import Url
from geofacade.jobs.batching.territory import Territory

MAX_VILLAGES, MAX_NAMESAKES = 100_000, 1000
_PREVIEWS = (".jpg", ".jpeg", ".png")


@dataclass(frozen=True)
class WallJob:
    """One call of `facade`."""

    pictures: tuple[Path, ...]
    options: Mapping[str, Any] = field(hash=False)


@dataclass(kw_only=True)
class Village:
    """What is asked for one village."""

    name: str
    mark: str
    """What tells it from another of the same name."""
    ortho: Path | Url | Raster | None = None
    territory: Territory | None = None
    options: dict[str, Any] = field(default_factory=dict)
    """Those of `survey` that are its own."""
    walls: dict[WallJob, None] = field(default_factory=dict)
    """Each once, in the order of the list."""
    error: str | None = None


def check_counts(names: Iterable[str]) -> None:
    """Refuse more villages than a batch takes."""
    counts = Counter(map(folded, names))
    if counts.total() > MAX_VILLAGES:
        raise InputError(f"There are {counts.total():,} villages, and the limit is {MAX_VILLAGES:,}. Split them.")
    for name, count in counts.most_common(1):
        if count > MAX_NAMESAKES:
            raise InputError(f"{count:,} villages are named {name!r}, and the limit is {MAX_NAMESAKES:,}. Rename them.")


def in_folder(folder: Path, output: Path) -> list[Village]:
    """Take each raster, and each folder of sheets, for a village."""
    entries = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    files = [path for path in entries if _is_raster(path)]
    proper = {path.stem for path in files if path.suffix.lower() not in _PREVIEWS}
    extras = [
        path
        for path in files
        if (path.suffix.lower() in _PREVIEWS and path.stem in proper)
        or re.search(r"(^|[\W_])(dsm|dtm|dem)$", path.stem, re.IGNORECASE)
    ]
    if extras:
        message = f"{len(extras)} previews and elevation models in {folder} were left out, such as {extras[0].name}."
        warnings.warn(message, GeofacadeWarning, stacklevel=3)
    sheets = [
        path
        for path in entries
        if path.is_dir()
        and path.resolve() != output.resolve()
        and not path.name.endswith("_files")  # a web map's pictures
        and any(map(_is_raster, path.iterdir()))
    ]
    if not (orthos := sorted({*files, *sheets} - {*extras})):
        raise InputError(
            f"{folder} has no orthophotos in it. Name a folder with a raster, or a folder, for each village."
        )
    return [Village(name=path.name if path.is_dir() else path.stem, mark=path.name, ortho=path) for path in orthos]


def _is_raster(path: Path) -> bool:
    return path.suffix.lower() in {*RASTER_ENDINGS, ".vrt"} and not path.is_dir()
