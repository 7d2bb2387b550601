"""A folium map that needs no network, and keeps its pictures in a folder beside its page."""

import base64
import json
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

import folium
from branca.element import Element, MacroElement
from xstatic.pkg import jquery, leaflet

from geofacade.files import beside, check_replaceable, scratch
from geofacade.publish.pages import GENERATOR, PAGES, check_page
from geofacade.publish.swapping import swap_in

_MARK = "made-by-geofacade.txt"
_LEAFLET, _JQUERY = Path(leaflet.BASE_DIR), Path(jquery.BASE_DIR)


def check_map(page: Path) -> None:
    """Refuse a name under which the page or its folder would replace anything but an earlier map."""
    check_page(page)
    if _folder_of(page).exists() and not (_folder_of(page) / _MARK).is_file():
        check_replaceable(_folder_of(page), "the folder of a map", lambda _: False)


def _folder_of(page: Path) -> Path:
    return page.with_name(f"{page.stem}_files")


class _Verbatim(Element):
    """Text that no template engine looks at. folium takes other text for a template, and would run `{{7*7}}`."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text

    def render(self, **kwargs: Any) -> str:
        return self._text


class _Survey(MacroElement):
    """The layers and controls."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.data: dict[str, object] = {}

    def render(self, **kwargs: Any) -> None:  # type: ignore[override]
        assert self._parent
        figure: Any = self.get_root()
        data = json.dumps(self.data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
        block = f'<script type="application/json" id="{self.get_name()}">{data}</script>'
        call = f'showSurvey({self._parent.get_name()}, JSON.parse(document.getElementById("{self.get_name()}").text));'
        figure.html.add_child(_Verbatim(block), name=self.get_name())
        figure.script.add_child(_Verbatim(_text(PAGES / "map.js") + call), name=self.get_name())


class WebMap(folium.Map):
    """A map whose `save` also writes the folder of its imagery and pictures."""

    default_js: list[tuple[str, str]] = []  # noqa: RUF012 - as folium declares them
    default_css: list[tuple[str, str]] = []  # noqa: RUF012
    glyphicons_css = ""

    def __init__(self, title: str, near: Path | None) -> None:
        """`near` is a folder on the disk where the map will be saved."""
        super().__init__(tiles=None, prefer_canvas=True, zoom_control=False, font_size="14px", zoom_snap=0.5)
        stack = ExitStack()
        self.folder = self._unsaved = stack.enter_context(scratch(near or Path(tempfile.gettempdir()))) / "files"
        self._clean_up = weakref.finalize(self, stack.close)
        self.folder.mkdir()
        (self.folder / _MARK).write_text("This folder belongs to the web map beside it, and is replaced with it.\n")
        self._survey = _Survey()
        self.add_child(self._survey)
        figure: Any = self.get_root()
        figure.header.add_child(_Verbatim(f"{GENERATOR}<title>{escape(title)}</title>{_libraries()}"))

    def describe(self, data: Mapping[str, object]) -> None:
        """Add to what the page knows."""
        self._survey.data |= data

    def discard(self) -> None:
        """Remove the pictures, unless they were saved."""
        self._clean_up()

    def save(self, outfile: Any, close_file: bool = True, **kwargs: Any) -> None:
        """Write the page and, if it has a name, `NAME_files` beside it."""
        if not isinstance(outfile, str | bytes | os.PathLike):
            super().save(outfile, close_file, **kwargs)
            return
        page = Path(os.fsdecode(outfile)).expanduser().absolute()
        check_map(page)
        folder = _folder_of(page)
        self.describe({"folder": quote(os.fsencode(folder.name))})
        with beside(page) as spare:
            (spare / "page").write_bytes(self.get_root().render(**kwargs).encode(errors="replace"))
            new = {page: spare / "page"}
            if folder != self.folder:  # whole, since the former may have pictures that are now to be left out
                is_at_hand = self.folder == self._unsaved and self.folder.stat().st_dev == spare.stat().st_dev
                new[folder] = self.folder if is_at_hand else shutil.copytree(self.folder, spare / "files")
            swap_in(new, spare)
            self.folder = folder
        self.discard()


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _picture(name: str) -> str:
    return "data:image/png;base64," + base64.b64encode((_LEAFLET / "images" / name).read_bytes()).decode()


def _libraries() -> str:
    """Return Leaflet and jQuery for the page's head, with the pictures of the markers that planners may add."""
    style = re.sub(r"url\(images/(.+?)\)", lambda found: f"url({_picture(found[1])})", _text(_LEAFLET / "leaflet.css"))
    files = {"iconUrl": "marker-icon.png", "iconRetinaUrl": "marker-icon-2x.png", "shadowUrl": "marker-shadow.png"}
    icons = json.dumps({option: _picture(name) for option, name in files.items()})
    scripts = [
        _text(_LEAFLET / "leaflet.js").partition("//# sourceMappingURL")[0],
        _text(_JQUERY / "jquery.min.js"),
        f'L.Icon.Default.imagePath = ""; L.Icon.Default.mergeOptions({icons});',
    ]
    head = f'<link rel="icon" href="data:,"><style>{style}{_text(PAGES / "map.css")}</style>'
    return head + "".join(f"<script>{script}</script>" for script in scripts)
