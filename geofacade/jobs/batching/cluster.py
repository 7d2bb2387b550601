"""The workers of a Dask cluster as a pool."""

import os
import pickle
import pkgutil
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from geofacade.errors import GeofacadeError, InputError
from geofacade.jobs.batching.pools import Job, Pool, Stopped
from geofacade.version import __version__

CONNECT_S, WORKERS_S = 10, 120
_MOST_WORKERS = 4096
_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def cluster(address: str, folder: Path) -> Iterator[Pool]:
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
    with ThreadPoolExecutor(_MOST_WORKERS) as callers, client:  # closing the client releases the callers
        try:
            client.wait_for_workers(1, timeout=WORKERS_S)
        except TimeoutError as error:
            raise InputError(f"The scheduler at {address} has no workers. Start some: dask worker {address}") from error
        workers = _Workers(client, address, folder, callers)
        yield Pool(workers.submit, workers.count)


class _Workers:
    def __init__(self, client: Any, address: str, folder: Path, callers: ThreadPoolExecutor) -> None:
        self._client, self._address, self._folder, self._callers = client, address, folder, callers
        self._known: list[str] = []
        self._jobs: dict[str, Future[Any]] = {}

    def count(self) -> int:
        if self._client.status != "running":
            raise self._lost()
        try:
            names = list(self._client.nthreads())
            if new := [name for name in names if name not in self._known]:
                self._check(new)
        except OSError as error:
            raise self._lost() from error
        self._known = names
        return len(names)

    def _check(self, names: list[str]) -> None:
        """Ask with the standard library alone: a worker dies of a job that it cannot import."""
        versions = self._client.run(pkgutil.resolve_name, "geofacade:__version__", workers=names, on_error="return")
        for name, version in versions.items():
            if version != __version__ and not isinstance(version, OSError):  # which is one that has just left
                raise Stopped(InputError(f"The worker {name} lacks geofacade {__version__}. Install that there."))
        for name, sees in self._client.run(os.path.isdir, str(self._folder), workers=names, on_error="ignore").items():
            if not sees:
                message = f"The worker {name} does not see {self._folder}. Mount the storage there at that path."
                raise Stopped(InputError(message))

    def submit(self, job: Job[Any]) -> Future[Any]:
        """Name a free worker. Dask takes each of a worker's threads for a free place, and a job uses them all."""
        free = [name for name in self._known if name not in self._jobs or self._jobs[name].done()][:1]
        future = self._callers.submit(self._call, pickle.dumps(job), free)
        self._jobs |= dict.fromkeys(free, future)
        return future

    def _call(self, job: bytes, free: list[str]) -> Any:
        import distributed

        place = {"workers": free, "allow_other_workers": True} if free else {}
        try:
            # As bytes, the job is not opened by the scheduler, which would load GDAL for it.
            return self._client.submit(_on_worker, job, pure=False, **place).result()
        except distributed.KilledWorker as error:
            raise GeofacadeError(
                f"{error.allowed_failures + 1} workers died on it, the last being {error.last_worker.address}, perhaps "
                "for want of memory. Give each at least 2 GB with `dask worker --memory-limit`."
            ) from error
        except (CancelledError, distributed.comm.CommClosedError, distributed.client.ClosedClientError) as error:
            raise self._lost() from error
        except (ImportError, RuntimeError) as error:
            if not isinstance(error.__cause__ or error, ImportError):
                raise
            message = f"The scheduler at {self._address}, or a worker, lacks a module. Install geofacade there."
            raise Stopped(InputError(message)) from error

    def _lost(self) -> Stopped:
        message = f"The scheduler at {self._address} is gone. Start it and run this again: finished villages are kept."
        return Stopped(GeofacadeError(message))


def _on_worker(job: bytes) -> Any:
    import distributed

    with _ONE_AT_A_TIME:  # a job uses all of the worker's threads, and records the whole process's warnings
        return pickle.loads(job)(distributed.get_worker().state.nthreads)
