"""Batches, drawn ahead of the steps that learn from them."""

import multiprocessing
import pickle
from collections.abc import Callable, Generator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
lazy from loky.backend.reduction import dumps

from geofacade.workers import process_pool

Draw = Callable[[np.random.Generator], Any]

_draw: Draw


def batches(draw: Draw, seed: int, first: int, *, processes: int) -> Generator[Any]:
    """Yield each step's batch, from some processes or, with none, from one thread.

    Each step has its own generator, so a resumed run, or one on other cores, sees the same batches.
    """
    generators = (np.random.default_rng([seed, step]) for step in count(first))
    if not processes:
        with ThreadPoolExecutor(1) as thread:
            yield from thread.map(draw, generators, buffersize=1)
        return

    lifeline, held = multiprocessing.Pipe(duplex=False)
    # By way of a file, or each process would have to read all of it before the next could start.
    with TemporaryDirectory() as folder, held, lifeline:
        (path := Path(folder, "draw")).write_bytes(dumps(draw))
        pool = process_pool(processes, lifeline, partial(_load, path))
        try:
            yield from Executor.map(pool, _drawn, generators, buffersize=2 * processes)  # loky's own has no buffer
        finally:
            pool.shutdown(kill_workers=True)


def _load(path: Path) -> None:
    global _draw
    _draw = pickle.loads(path.read_bytes())


def _drawn(rng: np.random.Generator) -> Any:
    return _draw(rng)
