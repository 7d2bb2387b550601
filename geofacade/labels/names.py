"""Class names as people type them."""

import unicodedata
from collections import Counter
from collections.abc import Iterable


def spellings(names: Iterable[str]) -> dict[str, str]:
    """Map names that differ only in case, spaces or the width of their letters to their commonest spelling."""
    counts = Counter(names)
    keys = {name: " ".join(unicodedata.normalize("NFKC", name).casefold().split()) for name in counts}
    usual = {keys[name]: name.strip() for name, _ in reversed(counts.most_common())}
    return {name: usual[key] for name, key in keys.items()}
