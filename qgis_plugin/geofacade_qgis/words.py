"""The plugin's words in QGIS's language."""

from __future__ import annotations

import functools
import json
from pathlib import Path

from qgis.core import QgsApplication


def language() -> str:
    """Return `zh` or `en`."""
    return "zh" if QgsApplication.locale().lower().startswith("zh") else "en"


@functools.cache
def _phrases(code: str) -> dict[str, str]:
    path = Path(__file__).with_name("locales") / f"{code}.json"
    return dict(json.loads(path.read_text(encoding="utf-8"))) if path.exists() else {}


def tr(english: str, **values: object) -> str:
    """Translate a phrase, and fill in its `{names}`."""
    return _phrases(language()).get(english, english).format(**values)


def term(value: object) -> str:
    """Return the word for one of the engine's classes, states or stages, or else a user's own text as it is."""
    text = "" if value is None else str(value)
    return _phrases(language()).get(text, text.replace("_", " "))
