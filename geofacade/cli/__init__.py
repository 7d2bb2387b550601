"""The command line: thin commands over the public functions."""

import gc
import io
import os
import sys

import typer

from geofacade.cli import publishing, surveying, teaching, walls  # noqa: F401 - they add their commands to the app
from geofacade.cli.app import app
from geofacade.cli.reporting import report_error
from geofacade.cli.words import words
from geofacade.geo.projdata import use_own_database


def main() -> None:
    """Run a command, and exit with 0 for success, 2 for bad input or usage, and 1 for any other failure."""
    # Our own workers fill the cores. This process is ours, so the libraries' thread pools can be kept out of their way.
    for name in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console that cannot show a name must not fail a finished run
        sys.stdout.reconfigure(errors="backslashreplace")
    use_own_database()
    gc.set_threshold(50_000)  # imports and rows make many objects, and next to no cycles
    try:
        status = app(words(sys.argv[1:]), prog_name="geofacade", standalone_mode=False)
    except typer.TyperException as error:
        report_error(f"{error.format_message()} See --help.", as_json="--json" in sys.argv)
        status = 2
    if "torch" not in sys.modules:  # whose extensions complain of objects that are never collected
        gc.freeze()  # or Python sweeps them all once more on its way out
    sys.exit(status)
