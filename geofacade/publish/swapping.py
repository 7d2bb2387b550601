"""Replacing several files that belong together, all or none."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path


def swap_in(new: Mapping[Path, Path | None], scratch: Path) -> None:
    """Give each name its new file or folder, or none. What had those names goes into `scratch`, on the same disk.

    Windows refuses to move a file that another program has open. The others are then put back.
    """
    moves = [(name, scratch / f"former-{number}") for number, name in enumerate(new) if name.exists()]
    with ExitStack() as undoing:
        for source, target in [*moves, *((file, name) for name, file in new.items() if file)]:
            source.rename(target)
            undoing.callback(target.rename, source)
        undoing.pop_all()
