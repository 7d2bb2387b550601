"""How long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the name of a stage, the steps done and the steps in all. Raising from it cancels the work."""


def silent(stage: str, done: int, total: int) -> None:
    """Report progress to nobody."""
