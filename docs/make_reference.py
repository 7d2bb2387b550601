"""Write docs/reference.md from the commands' help and the functions' signatures and docstrings."""

import ast
import dataclasses
import inspect
import re
import typing
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import typer.main

import geofacade
from geofacade.cli import app

PAGE = Path(__file__).with_name("reference.md")
HEAD = """# Reference

Each command is also a function in `geofacade`, whose keywords are the command's options. Its docstring says more about
each. [Scripting](scripting.md) covers errors, progress and JSON, and [The GeoPackage](geopackage.md) the layers and
fields. `python docs/make_reference.py` writes this page from the code.
"""


def page() -> str:
    """Return the whole page."""
    commands = dict(sorted(typer.main.get_command(app).commands.items()))
    lines = [HEAD, " · ".join(f"[{name}](#{name})" for name in commands)]
    types: dict[type, None] = {}
    for name, command in commands.items():
        function = getattr(geofacade, name)
        lines += [*_command(name, command), *_function(name, function)]
        _collect(inspect.signature(function).return_annotation, types)
    lines += ["", "## Results"]
    lines += [line for kind in sorted(types, key=lambda kind: kind.__name__) for line in _result(kind)]
    lines += ["", "## Errors and warnings", "", "| Class | Derives from | Meaning |", "|---|---|---|"]
    classes = [each for name in geofacade.__all__ if isinstance(each := getattr(geofacade, name), type)]
    lines += [f"| `{each.__name__}` | `{each.__base__.__name__}` | {_cell(each.__doc__)} |" for each in classes]
    return "\n".join(lines) + "\n"


def _command(name: str, command: typing.Any) -> Iterator[str]:
    """Typer's own wording is not used, since it changes from release to release."""
    hints = typing.get_type_hints(inspect.unwrap(command.callback))
    yield from ("", f"## {name}", "", command.help, "", "| Argument or option | Meaning | Default |", "|---|---|---|")
    for each in command.params:
        options = ", ".join(sorted((word for word in each.opts if word.startswith("-")), key=len))
        value = each.metavar or "|".join(_choices(hints[each.name])) or ("" if options else each.name.upper())
        meaning, _, stated = (each.help or "").removesuffix("]").partition("[default:")
        is_plain = each.default is not None and not isinstance(each.default, bool)
        default = "required" if each.required else stated or (f"`{each.default}`" if is_plain else "")
        yield f"| `{_cell(f'{options} {value}')}` | {_cell(meaning)} | {_cell(default)} |"


def _choices(annotation: object) -> list[str]:
    if typing.get_origin(annotation) is typing.Literal:
        return list(typing.get_args(annotation))
    return [choice for each in typing.get_args(annotation) for choice in _choices(each)]


def _function(name: str, function: typing.Any) -> Iterator[str]:
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    call = re.sub(r"<function (\w+).*?>", r"\1", str(inspect.Signature(bare)))
    returns = re.search(r"Returns\n-+\n.*\n((?: +.*\n?)+)", inspect.getdoc(function))
    yield ""
    yield f"`geofacade.{name}{call}`"
    yield ""
    yield f"Returns `{_type(signature.return_annotation)}`. {_words(returns[1]) if returns else ''}".strip()


def _collect(annotation: object, types: dict[type, None]) -> None:
    """Add our own classes that a type holds."""
    for each in typing.get_args(annotation):
        _collect(each, types)
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation) and annotation not in types:
        types[annotation] = None
        for field in dataclasses.fields(annotation):
            _collect(field.type, types)


def _result(kind: type) -> Iterator[str]:
    notes = {
        field.target.id: note.value.value
        for field, note in pairwise(ast.parse(inspect.getsource(kind)).body[0].body)
        if isinstance(field, ast.AnnAssign) and isinstance(note, ast.Expr)
    }
    rows = [(field.name, field.type, notes.get(field.name, "")) for field in dataclasses.fields(kind)]
    rows += [
        (name, inspect.signature(each.fget).return_annotation, each.__doc__ or "")
        for name, each in vars(kind).items()
        if isinstance(each, property)
    ]
    yield from ("", f"### {kind.__name__}", "", _words(kind.__doc__), "", "| Field | Type | Note |", "|---|---|---|")
    yield from (f"| `{name}` | `{_cell(_type(own))}` | {_cell(note)} |" for name, own, note in rows if name[0] != "_")


def _type(annotation: object) -> str:
    """Spell a type without its modules, which differ between versions of Python and of the libraries."""
    text = annotation.__name__ if type(annotation) is type else str(annotation)
    return re.sub(r"<class '(.*)'>", r"\1", re.sub(r"(\w+\.)+(?=\w)", "", text))


def _words(text: str) -> str:
    return " ".join(text.replace("``", "`").split())


def _cell(text: str) -> str:
    return _words(text).replace("|", "\\|")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
