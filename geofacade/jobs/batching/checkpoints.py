"""The finished parts of a large village, on disk until the village is saved."""

import pickle
import shutil
from collections.abc import Generator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geofacade.files import replacing
from geofacade.jobs.batching.pools import Job, Pool
from geofacade.progress import Progress

_PLAIN_DATA = {
    "affine.Affine",
    "geofacade.geo.coverage.Cover",
    "geofacade.geo.thumbnail.Thumbnail",
    "geofacade.inference.findings.Findings",
    "geofacade.roofs.damage.Roofs",
    "geofacade.store.pictures.Picture",
    "numpy._core.multiarray._reconstruct",
    "numpy._core.multiarray.scalar",
    "numpy._core.numeric._frombuffer",
    "numpy.dtype",
    "numpy.ndarray",
    "shapely.io.from_wkb",
}


class _Unpickler(pickle.Unpickler):
    """A batch's folder may come from anybody, so nothing in it is run."""

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in _PLAIN_DATA:
            raise pickle.UnpicklingError(name)
        return super().find_class(module, name)


@dataclass(frozen=True)
class Checkpoints:
    """A pool that does no part twice."""

    pool: Pool
    folder: Path
    signature: str
    """Of the village's inputs. Parts of other inputs are not used."""
    progress: Progress

    def finish[Result](self, stage: str, jobs: Mapping[str, Job[Result]]) -> Generator[tuple[str, Result]]:
        """Yield the result of each job, by a key that is a hash of what it works on."""
        todo = dict(jobs)
        for key in jobs:
            try:
                with self._file(key).open("rb") as file:
                    result = _Unpickler(file).load()
            except FileNotFoundError, pickle.UnpicklingError, EOFError:
                continue
            del todo[key]
            yield key, result

        def tick() -> None:
            self.progress(stage, len(jobs) - len(todo), len(jobs))

        with closing(self.pool.finish(dict(todo), tick)) as finished:
            for key, future in finished:
                with replacing(self._file(key)) as partial:
                    partial.write_bytes(pickle.dumps(future.result(), pickle.HIGHEST_PROTOCOL))
                del todo[key]
                yield key, future.result()
        tick()

    def _file(self, key: str) -> Path:
        return self.folder / f"{self.signature}-{key}"

    def discard(self) -> None:
        """Remove the village's parts."""
        shutil.rmtree(self.folder, ignore_errors=True)
        with suppress(OSError):  # other villages have some
            self.folder.parent.rmdir()
