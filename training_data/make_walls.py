"""Write thermal frames with simulated defects, each with its labels as LabelMe. See docs/facade-methods.md.

`tune` and `test` are real frames, and `drawn` is simulated whole. Nothing may be tuned on `test`.
"""

import argparse
import json
import os
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from geofacade.facades.components import Components
from geofacade.facades.files.opening import open_thermogram
from geofacade.facades.files.radiometry import Reading
from geofacade.geo.outlines import burnt
from geofacade.labels.importers import read_photos
from geofacade.training.walls.facade import photographed, sound_facade
from geofacade.training.walls.implants import Scene, implant
from geofacade.training.walls.shapes import TESTING, TRAINING

HOUSE = Reading(scale=0.025, offset=-100)  # plausible for this camera, but not confirmed
PIXEL_M = 0.0085
SEEDS = {"tune": 0, "test": 1, "drawn": 2}
WEATHER = ("heating", "sunlit")


def real_scenes(part):
    """Yield each labelled frame's name, its scene, and its labels."""
    thermal = Path(os.environ["GEOFACADE_DATA"], "data/thermal")
    for photo in read_photos(Path(__file__).parent / "walls" / part):
        (path,) = thermal.glob(f"*/{photo.name}")
        picture = open_thermogram(path, HOUSE if path.parent.name == "house" else Reading())
        window, shapes = (0, 0, *picture.size), [(shape.name, shape.outline) for shape in photo.shapes]
        wall = Components.of(shapes, picture.size).masks(window, 1)["wall"]
        openings = [outline.geoms[0] for name, outline in shapes if name in ("window", "door")]
        free = wall & ~burnt(photo.ignored, window)
        scene = Scene(celsius=picture.read(window), wall=wall, free=free, openings=openings, pixel_m=PIXEL_M)
        yield path.stem, scene, shapes + [("__ignore__", outline) for outline in photo.ignored]


def write(path, celsius, shapes):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(celsius).save(path.with_name(f"{path.name}.tif"))
    entries = [
        {"label": name, "group_id": number, "points": shapely.get_coordinates(part.exterior)[:-1].tolist()}
        for number, (name, outline) in enumerate(shapes)
        for part in shapely.get_parts(outline)
    ]
    labels = {"imageWidth": celsius.shape[1], "imageHeight": celsius.shape[0], "shapes": entries}
    path.with_name(f"{path.name}.json").write_text(json.dumps(labels))


def labels_of(done):
    return [(shape.name, shape.outline) for shape in done.shapes] + [("__ignore__", s.buffer(4)) for s in done.slivers]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="+", choices=list(SEEDS))
    parser.add_argument("--copies", type=int, default=20, help="of each real frame; ten times as many are drawn")
    arguments = parser.parse_args()
    for part in arguments.parts:
        folder, family = arguments.folder / part, TESTING if part == "test" else TRAINING
        for number, (name, scene, shapes) in enumerate(() if part == "drawn" else real_scenes(part)):
            write(folder / "untouched" / name, scene.celsius, shapes)
            for copy in range(arguments.copies):
                done = implant(scene, WEATHER[copy % 2], family, np.random.default_rng([SEEDS[part], number, copy]))
                write(folder / WEATHER[copy % 2] / f"{name} aug{copy}", done.celsius, shapes + labels_of(done))
        for copy in range(10 * arguments.copies * (part == "drawn")):
            rng = np.random.default_rng([SEEDS[part], copy])
            scene = sound_facade((256, 320), rng.uniform(0.015, 0.03), "heating", rng)
            done = implant(scene, "heating", family, rng)
            celsius = photographed(done.celsius, rng, vignette_k=rng.uniform(0, 0.6))
            write(folder / f"wall{copy}", celsius, [("window", each) for each in scene.openings] + labels_of(done))


if __name__ == "__main__":
    main()
