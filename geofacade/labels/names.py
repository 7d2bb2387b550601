"""Class names as people type them."""

from collections import Counter
from collections.abc import Iterable


def spellings(names: Iterable[str]) -> dict[str, str]:
    """Map names that differ only in case or spaces to their commonest spelling."""
    counts = Counter(names)
    usual: dict[str, str] = {}
    for name, _ in counts.most_common():
        usual.setdefault(" ".join(name.casefold().split()), name.strip())
    return {name: usual[" ".join(name.casefold().split())] for name in counts}
