"""Who does the work: this process, some processes on this machine, or a Dask cluster."""

import gc
import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, TypeVar

from geofacade.errors import GeofacadeError, InputError
from geofacade.version import __version__

_Key = TypeVar("_Key")
_Result = TypeVar("_Result")

Job = Callable[[int], _Result]
"""Work that can be pickled, and is called with the number of threads that it may use."""

CONNECT_S, WORKERS_S = 10, 120
_TICK_S = 0.5
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Pool:
    """Workers that each take one job at a time."""

    submit: Callable[[Job[Any]], Future[Any]]
    size: Callable[[], int]

    def finish(
        self, jobs: Mapping[_Key, Job[_Result]], tick: Callable[[], None]
    ) -> Generator[tuple[_Key, Future[_Result]], None, None]:
        """Yield each job as it ends. None is given out before a worker is free, so none waits behind a long one."""
        waiting, running = list(jobs)[::-1], dict[Future[_Result], _Key]()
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
    import loky  # unlike multiprocessing, it does not run the user's script again in each process

    threads, (lifeline, _held) = math.ceil(cores / count), multiprocessing.Pipe(duplex=False)
    quiet = {name: os.environ.get(name, "1") for name in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")}
    started: list[Any] = []
    idle, closed = SimpleQueue[Any](), threading.Event()

    def fresh() -> Any:
        started.append(loky.ProcessPoolExecutor(1, initializer=_set_up, initargs=(lifeline,), env=quiet))
        return started[-1]

    def call(job: Job[Any]) -> Any:
        executor = idle.get()
        try:
            for _ in range(2):
                try:
                    return executor.submit(job, threads).result()
                except loky.BrokenProcessPool:
                    if closed.is_set():
                        raise
                    executor = fresh()
            raise GeofacadeError("Its process was killed twice, perhaps for want of memory. Try fewer --workers.")
        finally:
            idle.put(executor)

    for _ in range(count):
        idle.put(fresh())
    with _held, lifeline, ThreadPoolExecutor(count) as callers:
        try:
            yield Pool(lambda job: callers.submit(call, job), lambda: count)
        finally:
            closed.set()
            for executor in started:
                executor.shutdown(kill_workers=True)


def _set_up(lifeline: Connection) -> None:
    """End this process with the batch, however that ends."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(50_000)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def cluster(address: str, folder: os.PathLike[str]) -> Iterator[Pool]:
    """Connect to a Dask scheduler, which gives a dead worker's job to another."""
    try:
        import distributed
    except ImportError as error:
        raise InputError('--scheduler needs Dask. Install the cluster extra: pip install ".[cluster]".') from error
    try:
        client = distributed.Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and give the address that it "
            "prints, such as tcp://10.0.0.1:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKERS_S)
        except TimeoutError as error:
            raise InputError(f"The scheduler at {address} has no workers. Start some: dask worker {address}") from error
        executor = client.get_executor(pure=False)
        try:
            yield Pool(
                lambda job: executor.submit(_on_worker, job, __version__, os.fspath(folder)),
                lambda: len(client.nthreads()),
            )
        finally:
            executor.shutdown(wait=False)


def _on_worker(job: Job[_Result], version: str, folder: str) -> _Result:
    import distributed

    worker = distributed.get_worker()
    if version != __version__:
        raise InputError(f"The worker {worker.address} has geofacade {__version__}. Install {version} there.")
    if not os.path.isdir(folder):  # noqa: PTH112
        raise InputError(f"The worker {worker.address} does not see {folder}. Mount the storage there at that path.")
    with _ONE_AT_A_TIME:  # a job uses all of the worker's threads, and records the whole process's warnings
        return job(worker.state.nthreads)
