"""Giving out a batch's villages: small ones whole, and the largest in parts."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from geofacade.jobs.batching.cluster import cluster
from geofacade.jobs.batching.pools import Pool, Stopped, here, process_count, processes
from geofacade.jobs.batching.tasks import Task
from geofacade.jobs.batching.work import Outcome, work
from geofacade.progress import Progress


def dispatch(
    tasks: Mapping[int, Task], folder: Path, *, scheduler: str | None, cores: int, progress: Progress
) -> Iterator[tuple[int, Outcome]]:
    """Yield the outcome of each task as it ends."""
    if not tasks:
        return
    sizes = {key: task.ground_m2 * task.needs_survey for key, task in tasks.items()}
    left = set(tasks)

    def tick() -> None:
        progress("Villages", len(tasks) - len(left), len(tasks))

    def report(name: str | None, stage: str, done: int, total: int) -> None:
        try:
            progress(f"{name}: {stage}", done, total)
        except Exception as error:
            raise Stopped(error) from error

    with _unwrapping(), _pool(tasks, folder, scheduler, cores) as pool:
        share = sum(sizes.values()) / pool.size() / 2 if pool else 0  # more would leave the others idle at the end
        order = sorted(tasks, key=lambda key: -sizes[key])
        from_here = [key for key in order if pool is None or (tasks[key].is_large and sizes[key] > share)]
        for key in from_here:
            tick()
            outcome = work(tasks[key], cores, pool=pool, progress=partial(report, tasks[key].order.village))
            left.remove(key)
            yield key, outcome
        jobs = {key: partial(work, tasks[key]) for key in order if key in left}
        with closing((pool or here(cores)).finish(jobs, tick)) as finished:
            for key, future in finished:
                with (outcome := Outcome()).noting():
                    outcome = future.result()
                left.remove(key)
                yield key, outcome
        tick()


@contextmanager
def _unwrapping() -> Iterator[None]:
    try:
        yield
    except Stopped as stopped:
        raise stopped.args[0] from None


def _pool(
    tasks: Mapping[int, Task], folder: Path, scheduler: str | None, cores: int
) -> AbstractContextManager[Pool | None]:
    if scheduler:
        return cluster(scheduler, folder)
    count = process_count(cores)
    if not any(task.is_large and task.needs_survey for task in tasks.values()):
        count = min(count, len(tasks))
    return nullcontext() if count == 1 else processes(count, cores)
