"""Running one job through each interface, as a process of its own, and holding it to a target."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tables import table

CLI, API, PLUGIN = EVERY = "CLI", "API", "Plugin"
QGIS_PYTHON = os.environ.get("GEOFACADE_QGIS_PYTHON")

_CALL = """
import json, sys, geofacade
name, arguments, options = json.loads(sys.argv[1])
getattr(geofacade, name)(*arguments, **options)
"""
_SHORT_S = 15
# A process inherits the peak memory of its parent, so the parent is a small one.
_WATCH = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6))
sys.exit(status != 0)
"""


class Run(NamedTuple):
    seconds: float
    peak_gb: float = 0.0
    printed: str = ""


def measure(*words):
    """Run a process to its end."""
    line = [sys.executable, "-S", "-c", _WATCH, *map(str, words)]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"Failed: {' '.join(line[4:])}\n{done.stderr[-2000:]}")
    printed, _, figures = done.stdout.rstrip().rpartition("\n")
    return Run(*map(float, figures.split()), printed)


def self_timed(*words):
    """Run a process whose last line is the seconds that count."""
    run = measure(*words)
    return run._replace(seconds=float(run.printed.split()[-1]))


def script(name, *arguments):
    return sys.executable, Path(__file__).with_name(name), *arguments


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


@dataclass(frozen=True)
class Job:
    """A command and its options, by their names in Python."""

    name: str
    arguments: list
    output: Path | None
    options: dict = field(default_factory=dict)
    through: tuple[str, ...] = (CLI,)
    afresh: bool = True

    def run(self, interface=CLI):
        if self.afresh and self.output:
            shutil.rmtree(self.output, ignore_errors=True)
            self.output.unlink(missing_ok=True)
        options = self.options | ({"output": self.output} if self.output else {})
        call = json.dumps([self.name, self.arguments, options], default=str)
        if interface == API:
            return measure(sys.executable, "-c", _CALL, call)
        if interface == PLUGIN:
            with tempfile.TemporaryDirectory() as profile:
                return self_timed(QGIS_PYTHON, Path(__file__).with_name("in_qgis.py"), sys.executable, profile, call)
        words = [f"--{name.replace('_', '-')}" + f"={value}" * (value is not True) for name, value in options.items()]
        return measure(sys.executable, "-m", "geofacade", self.name, *self.arguments, *words)


def side_by_side(title, lines, *, yardstick="the peer", rounds=3):
    """Print and return a run of each line, which is a job or a function. The first is the yardstick.

    The lines take turns, so that a slow spell of the machine hits all alike. Short ones run again, for a median.
    """
    runs = {name: [] for name in lines}
    for _ in range(rounds):
        for name, line in lines.items():
            if not runs[name] or runs[name][0].seconds < _SHORT_S:
                runs[name].append(line.run() if isinstance(line, Job) else line())
    results = {name: statistics.median_low(each) for name, each in runs.items()}
    first, rows = next(iter(results.values())).seconds, []
    for name, run in results.items():
        through = set(getattr(lines[name], "through", ())) - (set() if QGIS_PYTHON else {PLUGIN})
        others = [f"{lines[name].run(each).seconds:.1f}" if each in through else "" for each in (API, PLUGIN)]
        ratio, peak = [f"{first / run.seconds:.1f}"] * bool(yardstick), f"{run.peak_gb:.2f}" if run.peak_gb else ""
        rows.append((name, f"{run.seconds:.{2 if run.seconds < 1 else 1}f}", *others, *ratio, peak))
    table([title, "Seconds", API, PLUGIN, *[f"Speed, times {yardstick}"] * bool(yardstick), "Peak GB"], rows)
    return list(results.values())


@dataclass(frozen=True)
class Target:
    work: str
    measured: float
    unit: str
    least: float | None = None
    most: float | None = None

    @property
    def row(self):
        is_met = self.measured >= self.least if self.least else self.measured <= self.most
        wanted = f"at least {self.least}" if self.least else f"at most {self.most}"
        return self.work, f"{wanted} {self.unit}", f"{self.measured:.3g}", "yes" if is_met else "**no**"
