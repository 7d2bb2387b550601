"""Who does the work: this process, or some processes on this machine."""

import math
import multiprocessing
import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

from geofacade.errors import GeofacadeError
from geofacade.workers import process_pool

type Job[Result] = Callable[[int], Result]
"""Work that can be pickled, and is called with the number of threads that it may use."""

_TICK_S = 0.5


class Stopped(BaseException):
    """Carries the error that ends the whole batch past the handler of one village's errors."""


@dataclass(frozen=True)
class Pool:
    """Workers that each take one job at a time."""

    submit: Callable[[Job[Any]], Future[Any]]
    size: Callable[[], int]

    def finish[Key, Result](
        self, jobs: Mapping[Key, Job[Result]], tick: Callable[[], None]
    ) -> Generator[tuple[Key, Future[Result]]]:
        """Yield each job as it ends. None is given out before a worker is free, so none waits behind a long one."""
        waiting, running = list(jobs)[::-1], dict[Future[Result], Key]()
        while waiting or running:
            tick()
            for _ in range(min(max(self.size(), 1) - len(running), len(waiting))):
                running[self.submit(jobs[waiting[-1]])] = waiting[-1]
                waiting.pop()
            for future in wait(running, _TICK_S, FIRST_COMPLETED).done:
                yield running.pop(future), future


def here(threads: int) -> Pool:
    """Return a pool that does each job at once, on the calling thread."""

    def submit(job: Job[Any]) -> Future[Any]:
        future = Future[Any]()
        future.set_result(job(threads))
        return future

    return Pool(submit, lambda: 1)


def process_count(cores: int) -> int:
    """Return how many processes keep some cores busy. Each needs its own memory, so each has several threads."""
    return min(cores, max(2, round(cores / 4)))


@contextmanager
def processes(count: int, cores: int) -> Iterator[Pool]:
    """Start processes as they are needed. Each has an executor of its own, so that a crash costs one job only."""
    threads, (lifeline, _held) = math.ceil(cores / count), multiprocessing.Pipe(duplex=False)
    started: list[Any] = []
    idle, closed = SimpleQueue[Any](), threading.Event()

    def fresh() -> Any:
        started.append(process_pool(1, lifeline))
        return started[-1]

    def call(job: Job[Any]) -> Any:
        executor = idle.get()
        try:
            for _ in range(2):
                try:
                    return executor.submit(job, threads).result()
                except BrokenExecutor:
                    if closed.is_set():
                        raise
                    executor = fresh()
            raise GeofacadeError("Its process was killed twice, perhaps for want of memory. Try fewer --workers.")
        finally:
            idle.put(executor)

    for _ in range(count):
        idle.put(fresh())
    # The lifeline is cut before the callers are awaited, which also ends a process that starts at the last moment.
    with ThreadPoolExecutor(count) as callers, _held, lifeline:
        try:
            yield Pool(lambda job: callers.submit(call, job), lambda: count)
        finally:
            closed.set()
            for executor in started:
                executor.shutdown(kill_workers=True)
