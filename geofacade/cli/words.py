"""The words of a command line, which on Windows no shell has expanded."""

import sys
from collections.abc import Sequence

from geofacade.files import matching


def words(typed: Sequence[str], platform: str = sys.platform) -> list[str]:
    """Expand patterns such as `*.jpg`. Typer would also take `[1]`, `%` and `$` in names and texts for patterns."""
    return [name for word in typed for name in matching(word)] if platform == "win32" else list(typed)
