"""Work on several threads."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from geofacade.arrays import Array

_PART = 256

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


def cores() -> int:
    """Return the number of processor cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parts(work: Callable[[Array], Array], items: Array, workers: int) -> Array:
    """Return `work(items)` for work that treats each item alone. It pays where, as in shapely, threads run at once."""
    if len(items) <= _PART:
        return work(items)
    return np.concatenate(list(in_parallel(work, np.array_split(items, -(-len(items) // _PART)), workers)))


def in_parallel(work: Callable[[_Job], _Result], jobs: Iterable[_Job], workers: int) -> Generator[_Result, None, None]:
    """Yield each job's result, in order. Unlike `Executor.map`, this takes only a few jobs at a time from `jobs`."""
    pending: deque[Future[_Result]] = deque()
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
