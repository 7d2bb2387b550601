"""The words of maps and reports in one language, and values as they are shown."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from string import Template

from geofacade.errors import InputError
from geofacade.store.rows import Row, word

_LOCALES = Path(__file__).with_name("locales")
_MOST_BYTES = 2**20
_UNITS = {"area_m2": "m²", "damage_m2": "m²", "height_m": "m", "mean_c": "°C"}
_SHARES = ("confidence", "seen_fraction", "damage_fraction")


@dataclass(frozen=True)
class Texts:
    """Phrases by their keys, such as `map.title`."""

    phrases: Mapping[str, str]

    @classmethod
    def of(cls, language: str) -> Texts:
        """Load a bundled language, or a user's file. What that lacks is in English."""
        bundled = {path.stem: path for path in sorted(_LOCALES.glob("*.toml"))}
        path = Path(language).expanduser()
        if path.suffix.lower() != ".toml":
            path = bundled.get(language.lower().replace("_", "-").partition("-")[0], path)
        if not path.is_file():
            raise InputError(f"--language is {language!r}. Give {', '.join(bundled)}, or a translation file.")
        return cls(_phrases(bundled["en"]) | _phrases(path))

    def __call__(self, key: str, /, **values: object) -> str:
        return Template(self.phrases[key]).safe_substitute(values)

    def name(self, section: str, value: object) -> str:
        """Return our word for a class, a condition or a field, or else the user's own."""
        keys = (f"{section}.{each}" for each in (value, word(value) or "none"))
        return next((self.phrases[key] for key in keys if key in self.phrases), str(value))

    def review(self, is_reviewed: bool) -> str:
        """Return the mark of a finding's state."""
        return self("state.reviewed" if is_reviewed else "state.unreviewed")

    def value(self, row: Row, field: str) -> str:
        """Return a field as people read it. What is not known is empty, except for a building's condition."""
        value = row.get(field.lower())
        if field == "condition" or (value and field in ("roof_condition", "facade_condition")):
            return self.name("condition", value)
        if value is None or isinstance(value, bytes):
            return ""
        if field == "class":
            return self.name("class", value)
        if field == "review":
            return self.review(word(value) == "accepted")
        if not isinstance(value, int | float):
            return str(value)
        if field in _SHARES:
            return f"{value:.{int(0 < value < 0.1)}%}"
        if field in _UNITS:
            return f"{value:,.{2 if 0 < abs(value) < 1 else 1}f} {_UNITS[field]}"
        return f"{value:+.1f} K" if field == "delta_k" else str(value)

    def place(self, villages: list[str]) -> str:
        """Return what a page is about."""
        return ", ".join(villages) if len(villages) <= 3 else self("map.villages", count=len(villages))


def _phrases(path: Path) -> dict[str, str]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError("it is past the limit of 1 MB")
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as TOML in UTF-8 ({error}). Start from a copy of en.toml.") from error
    phrases = {
        f"{section}.{key}".rstrip("."): phrase
        for section, table in tables.items()
        for key, phrase in (table.items() if isinstance(table, dict) else [("", table)])
    }
    if odd := [key for key, phrase in phrases.items() if not isinstance(phrase, str)]:
        raise InputError(f"In {path}, {odd[0]} is not a text. Put it in quotes, as en.toml does.")
    return phrases
