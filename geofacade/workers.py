"""Work on several threads or processes."""

import gc
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any
lazy from multiprocessing.connection import Connection

import numpy as np
lazy import loky

from geofacade.arrays import Array

_PART = 256
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # loky replaces a process that has grown by 300 MB since its first job, as any does with a larger village.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "2000000000",
}


def cores() -> int:
    """Return the number of processor cores that this process may use."""
    return os.process_cpu_count() or 1


def in_parts(work: Callable[[Array], Array], items: Array, workers: int) -> Array:
    """Return `work(items)` for work that treats each item alone. It pays where, as in shapely, threads run at once."""
    if len(items) <= _PART:
        return work(items)
    return np.concatenate(list(in_parallel(work, np.array_split(items, -(-len(items) // _PART)), workers)))


def in_parallel[Job, Result](work: Callable[[Job], Result], jobs: Iterable[Job], workers: int) -> Generator[Result]:
    """Yield each job's result, in order. Unlike `Executor.map`, this takes only a few jobs at a time from `jobs`."""
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for job in jobs:
            pending.append(pool.submit(work, job))
            while pending and (len(pending) > 2 * workers or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def process_pool(count: int, lifeline: Connection, prepare: Callable[[], None] = lambda: None) -> Any:
    """Return an executor whose processes end when the other end of `lifeline` closes, as it does if this one dies.

    Unlike multiprocessing, loky does not run the user's script again in each process.
    """

    environment = {name: os.environ.get(name, value) for name, value in _ENVIRONMENT.items()}
    return loky.ProcessPoolExecutor(count, initializer=_set_up, initargs=(lifeline, prepare), env=environment)


def _set_up(lifeline: Connection, prepare: Callable[[], None]) -> None:
    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(50_000)
    threading.Thread(target=watch, daemon=True).start()
    prepare()
