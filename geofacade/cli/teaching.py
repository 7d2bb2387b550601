"""The commands that make, score and list models."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import geofacade
from geofacade.cli.app import Conf, Device, Json, Resolution, Workers, app
from geofacade.cli.reporting import reporting
lazy from geofacade.labels.scores import Scores

_Area = Annotated[Path | None, Option(metavar="FILE", help="The labels are complete inside these polygons.")]
_ClassField = Annotated[str | None, Option(metavar="NAME", help="The labels' field of classes.  [default: class]")]
_PixelSize = Annotated[float | None, Option(metavar="METRES", help="The pixel size of plain pictures, if known.")]
_Recipe = Literal[
    "buildings", "damage", "style", "objects", "bridges", "components", "interference", "defects", "hollows", "cracks"
]
_FLAG_COLUMNS: list[object] = ["Buildings", "With it", "Flagged", "Without", "Flagged", "Precision"]
_COLUMNS = {
    **{"labels": "Labels", "found": "Found", "precision": "Precision", "recall": "Recall"},
    **{"f1": "F1", "map50": "mAP50", "map50_95": "mAP50-95", "iou": "IoU"},
}


@app.command()
def learn(
    gpkg: Annotated[Path, Argument(help="A survey with reviewed buildings.")],
    output: Annotated[Path | None, Option("--output", "-o", metavar="MODEL", help="Leave out for advice only.")] = None,
    suggest: Annotated[int, Option(min=0, help="How many buildings to name for the next review.")] = 10,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Learn the local roof styles from reviewed buildings."""
    with reporting(as_json=as_json) as reporter:
        done = geofacade.learn(gpkg, output, suggest=suggest, workers=workers, progress=reporter.progress)
        lines = [f"Examples: {_listed(done.examples) or 'none yet'}"]
        if done.accuracy is not None:
            lines.append(f"Cross-validated accuracy: {done.accuracy:.0%} (balanced: {done.balanced_accuracy:.0%})")
        lines += [f"Review next: {', '.join(done.review_next)}"] * bool(done.review_next)
        lines += [f"Saved {done.model}, for --style-model in refresh and survey."] * bool(done.model)
        reporter.result("\n".join(lines), asdict(done))


@app.command()
def train(
    recipe: Annotated[_Recipe, Argument(help="What to learn.")],
    data: Annotated[list[Path], Argument(help="Orthophotos, each with its labels after it, or labelled pictures.")],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The same command resumes a training.")],
    preset: Annotated[Literal["default", "paper"], Option(help="paper needs a GPU to finish in a day.")] = "default",
    architecture: Annotated[str | None, Option(metavar="NAME", help="Ours, or a YOLO: yolo11n-seg.")] = None,
    start: Annotated[str | None, Option(metavar="MODEL", help="A model, scratch, or imagenet (a download).")] = None,
    area: _Area = None,
    class_field: _ClassField = None,
    resolution: Resolution = None,
    pixel_size: _PixelSize = None,
    minutes: Annotated[float | None, Option(help="The time budget.  [default: 40]")] = None,
    steps: Annotated[int | None, Option(help="A length that repeats exactly.")] = None,
    batch: Annotated[int | None, Option(help="Chips in a step.  [default: 4 to 12, by recipe]")] = None,
    patience: Annotated[
        int | None, Option(help="Stop after so many checks with no gain; 0 never.  [default: 4]")
    ] = None,
    seed: Annotated[int, Option(help="Of the random choices.")] = 0,
    without: Annotated[list[str] | None, Option(metavar="NAME,…", help="A paper's additions to switch off.")] = None,
    credit: Annotated[str | None, Option(metavar="TEXT", help="The data's sources, for the card.")] = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Train or fine-tune a model on your own labels."""
    with reporting(as_json=as_json) as reporter:
        done = geofacade.train(
            recipe,
            data,
            output,
            preset=preset,
            architecture=architecture,
            start=start,
            area=area,
            class_field=class_field,
            resolution=resolution,
            pixel_size=pixel_size,
            minutes=minutes,
            steps=steps,
            batch=batch,
            patience=patience,
            seed=seed,
            without=without or (),
            credit=credit,
            device=device,
            progress=reporter.progress,
        )
        reporter.result("\n".join([f"{done.model}, with plots in {done.plots}", *_card(done.card)]), asdict(done))


@app.command()
def evaluate(
    found: Annotated[str, Argument(help="Results, as a GIS layer or as labels of pictures; or a model.")],
    truth: Annotated[list[Path], Argument(help="The labels; for a model, with their imagery as in train.")],
    output: Annotated[Path | None, Option("--output", "-o", metavar="OUT.gpkg", help="For the errors.")] = None,
    area: _Area = None,
    class_field: _ClassField = None,
    ignore_classes: Annotated[bool, Option("--ignore-classes", help="Count all objects as one class.")] = False,
    conf: Conf = None,
    resolution: Resolution = None,
    pixel_size: _PixelSize = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Score results, or a model, against labels."""
    with reporting(as_json=as_json) as reporter:
        done = geofacade.evaluate(
            found,
            truth,
            output,
            area=area,
            class_field=class_field,
            ignore_classes=ignore_classes,
            conf=conf,
            resolution=resolution,
            pixel_size=pixel_size,
            device=device,
            progress=reporter.progress,
        )
        rows = [*done.classes.items(), *done.sites.items(), ("All", done.overall), ("All, as boxes", done.boxes)]
        scores = _table([["", *_COLUMNS.values()], *([name, *_figures(each).values()] for name, each in rows)])
        confusion = _table(
            [["True \\ found", *done.confusion], *([name, *row.values()] for name, row in done.confusion.items())]
        )
        groups = {
            name: {key: _figures(each) for key, each in getattr(done, name).items()} for name in ("classes", "sites")
        }
        totals = {"overall": _figures(done.overall), "boxes": _figures(done.boxes), "confusion": done.confusion}
        flags = {name: asdict(each) for name, each in done.flags.items()}
        counts = [[name, *each.values(), done.flags[name].precision] for name, each in flags.items()]
        tables = [scores, confusion, *([_table([_FLAG_COLUMNS, *counts])] if flags else [])]
        reporter.result("\n\n".join(tables), totals | groups | {"flags": flags, "output": output})


@app.command()
def models(as_json: Json = False) -> None:
    """List the bundled models and their cards."""
    with reporting(as_json=as_json) as reporter:
        listed, lines = geofacade.models(), []
        for model in listed:
            scale = f" at {model.resolution_m} m a pixel" if model.resolution_m else ""
            lines += [
                f"{model.name}: {model.architecture}{scale}, for {' or '.join(model.classes)}",
                *_card(model.card),
            ]
        reporter.result("\n".join(lines), {"models": [asdict(model) for model in listed]})


def _listed(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())


def _card(card: Mapping[str, object]) -> list[str]:
    return [f"  {key.replace('_', ' ')}: {_listed(v) if isinstance(v, dict) else v}" for key, v in card.items()]


def _figures(scores: Scores) -> dict[str, object]:
    return {name: getattr(scores, name) for name in _COLUMNS}


def _table(rows: list[list[object]]) -> str:
    cells = [
        ["-" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]) for row in cells
    )
