"""What a command tells its user: text and a progress bar, or one JSON object a line."""

import json
import logging
import os
import sys
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import typer
lazy import rich.console
lazy import rich.progress

from geofacade.errors import GeofacadeWarning, InputError, explained
from geofacade.progress import Progress, silent

_JSON_INTERVAL_S = 0.1


def _emit(event: str, **fields: object) -> None:
    typer.echo(json.dumps({"event": event, **fields}, default=str))


def report_error(message: str, *, as_json: bool) -> None:
    """Say what went wrong. A program that reads JSON gets it on standard output too."""
    typer.echo(f"Error: {message}", err=True)
    if as_json:
        _emit("error", message=message)


class Reporter:
    """The progress, warnings and result of one command."""

    def __init__(self, stack: ExitStack, *, as_json: bool) -> None:
        self._as_json, self._stack, self._last_s = as_json, stack, 0.0
        self._warned: set[str] = set()
        self.progress: Progress = self._json_progress if as_json else self._bar() if sys.stderr.isatty() else silent

    def result(self, text: str, fields: Mapping[str, object]) -> None:
        """End the progress bar, and give the result."""
        self._stack.close()
        if self._as_json:
            _emit("result", **fields)
        else:
            has_squares = "²".encode(sys.stdout.encoding or "utf-8", "ignore")  # which a pipe in GBK lacks
            typer.echo(text if has_squares else text.replace("m²", "m2"))

    def warning(self, message: Warning | str, category: type[Warning], *_: object) -> None:
        """Show each of our own warnings once. Those of libraries are for programmers."""
        if issubclass(category, GeofacadeWarning) and str(message) not in self._warned:
            self._warned.add(str(message))
            if self._as_json:
                _emit("warning", message=str(message))
            else:
                sys.stderr.write(f"Warning: {message}\n")

    def _json_progress(self, stage: str, done: int, total: int) -> None:
        if done in (0, total) or time.monotonic() - self._last_s > _JSON_INTERVAL_S:
            self._last_s = time.monotonic()
            _emit("progress", stage=stage, done=done, total=total)

    def _bar(self) -> Progress:

        bar = self._stack.enter_context(
            rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True)
        )
        task = bar.add_task("Starting", total=None)
        return lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)


@contextmanager
def reporting(*, as_json: bool) -> Iterator[Reporter]:
    """Run a command's work. A failure becomes a sentence and an exit status; GEOFACADE_DEBUG=1 gives the traceback."""
    try:
        with warnings.catch_warnings(), ExitStack() as stack:
            reporter = Reporter(stack, as_json=as_json)
            if not os.environ.get("GEOFACADE_DEBUG"):  # Dask logs a traceback beside each error that we report
                logging.disable()
                stack.callback(logging.disable, logging.NOTSET)
            warnings.simplefilter("always", GeofacadeWarning)
            warnings.showwarning = reporter.warning  # type: ignore[assignment]
            yield reporter
    except KeyboardInterrupt:
        report_error("Interrupted.", as_json=as_json)
        raise typer.Exit(1) from None
    except Exception as error:
        if os.environ.get("GEOFACADE_DEBUG"):
            raise
        report_error(explained(error), as_json=as_json)
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from error
