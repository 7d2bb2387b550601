"""The words of a command line, which on Windows no shell has expanded."""

import glob
import sys
from collections.abc import Sequence


def words(typed: Sequence[str], platform: str = sys.platform) -> list[str]:
    """Expand patterns such as `*.jpg`. Typer would also take `[1]`, `%` and `$` in names and texts for patterns."""
    if platform != "win32":
        return list(typed)
    return [match for word in typed for match in _matches(word) or [word]]


def _matches(word: str) -> list[str]:
    return sorted(glob.glob(glob.escape(word).replace("[*]", "*"))) if "*" in word else []  # noqa: PTH207
