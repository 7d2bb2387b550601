"""Which photograph was taken with a thermogram, by the names that cameras give them."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

PHOTO_ENDINGS = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")

_PHOTO_MARKS = ("v", "vis", "visible", "rgb", "w", "z")  # the best first: a wide or zoomed one fits less well
_MARKED = re.compile(rf"(.+)[_. -](t|ir|thermal|{'|'.join(_PHOTO_MARKS)})")
_DJI = re.compile(r"dji_(\d{14})_(\d+)")
_TOGETHER_S = 3


def pairs_among(files: Sequence[Path]) -> dict[Path, list[Path]]:
    """Return the frames of a folder that have photographs there. One letter counts only beside a thermal mark."""
    photos, pairs = Photos(file for file in files if _parts(file)[1] in _PHOTO_MARKS), {}
    for file in files:
        mark = _parts(file)[1]
        if mark not in _PHOTO_MARKS and (own := [each for each in photos.of(file) if mark or len(_parts(each)[1]) > 1]):
            pairs[file] = own
    return pairs


def is_named_thermal(path: Path) -> bool:
    """Whether a file has the mark that cameras give the thermogram of a pair."""
    return _parts(path)[1] not in ("", *_PHOTO_MARKS)


class Photos:
    """Files that may be the photographs of some thermograms."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._by_key: dict[str, list[Path]] = {}
        for file in sorted(files, key=lambda file: ((*_PHOTO_MARKS, _parts(file)[1]).index(_parts(file)[1]), file)):
            if file.suffix.lower() in PHOTO_ENDINGS:
                self._by_key.setdefault(_parts(file)[0], []).append(file)

    def of(self, frame: Path) -> list[Path]:
        """Return those of a frame, the best first."""
        key, _, seconds = _parts(frame)
        return [f for f in self._by_key.get(key, []) if abs(_parts(f)[2] - seconds) <= _TOGETHER_S and f != frame]


def _parts(path: Path) -> tuple[str, str, float]:
    """Return what a pair's names share, the mark of one side, and DJI's time, which may differ by a second."""
    stem = path.stem.casefold()
    key, mark = found.groups() if (found := _MARKED.fullmatch(stem)) else (stem, "")
    try:
        dji = _DJI.fullmatch(key)
        return (f"dji {dji[2]}", mark, datetime.strptime(dji[1], "%Y%m%d%H%M%S").timestamp()) if dji else (key, mark, 0)
    except ValueError, OSError:
        return key, mark, 0
