"""Time every feature beside its peer and floor, through the CLI, the API and the plugin. See docs/performance.md."""

import argparse
import os
import warnings
from pathlib import Path

from tables import table
from timing import cuda, readers, surveys, training, walls
from timing.inputs import Inputs

GROUPS = {
    "start": surveys.start,
    "large": surveys.large,
    "town": surveys.town,
    "formats": surveys.formats,
    "huge": surveys.huge,
    "batch": surveys.batch,
    "readers": readers.readers,
    "walls": walls.walls,
    "mosaics": walls.mosaics,
    "training": training.training,
    "cuda": cuda.cuda,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for 5 GB of inputs, which are made once")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS, metavar="GROUP", help=", ".join(GROUPS))
    arguments = parser.parse_args()
    if "GEOFACADE_DATA" not in os.environ:
        parser.error("set GEOFACADE_DATA to the folder of real data that CONTRIBUTING.md describes")
    inputs = Inputs(arguments.work.resolve(), Path(os.environ["GEOFACADE_DATA"]).resolve())
    targets = [target for name in arguments.only for target in GROUPS[name](inputs)]
    table(["Work", "Target", "Measured", "Met"], [target.row for target in targets])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
