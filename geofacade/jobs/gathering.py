"""The results of a run of `facade`, wall by wall, with each picture and each anomaly once."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing

from geofacade.facades.drawing import Drawings
from geofacade.facades.looking import Looking
from geofacade.facades.records import as_view, warn_of
from geofacade.facades.scan import Examined
from geofacade.facades.twins import Sight, without_twins
from geofacade.jobs.subjects import warn_of_unregistered
from geofacade.store.facades import Wall
from geofacade.store.views import WallView
from geofacade.workers import in_parallel


def gathered(
    examined: Iterable[Examined], looking: Looking, wall_m: float | None, drawings: Drawings | None, workers: int
) -> dict[Wall | None, list[WallView]]:
    """Return what is to be saved, and draw and warn on the way. `wall_m` is the length that one picture is to fit."""

    def finish(done: Examined) -> tuple[WallView, Examined]:
        return as_view(done, looking.choice.name, looking.conditions), done

    views: dict[Wall | None, dict[str, WallView]] = defaultdict(dict)
    sights: dict[str, list[Sight]] = {}
    said: set[str] = set()
    unregistered: list[str] = []
    with closing(in_parallel(finish, examined, workers)) as finished:
        for view, done in finished:
            warn_of(done, wall_m, said)
            views[done.subject.wall].setdefault(view.row["file_hash"], view)  # a copy of a frame shows nothing new
            if shared := done.subject.shared:
                sights[view.row["file_hash"]] = [Sight.of(anomaly, *shared) for anomaly in done.anomalies]
            unregistered += [done.subject.picture.path.name] * (done.is_registered is False)
            if drawings:
                drawings.add(done)
    warn_of_unregistered(unregistered)
    return {wall: without_twins(own, sights) for wall, own in views.items()}
