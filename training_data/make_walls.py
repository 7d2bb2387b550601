"""Write thermal frames, each with its labels as LabelMe, for training and for scoring. See docs/facade-networks.md.

`tune` and `test` are real frames with simulated defects, and `drawn` is simulated whole. `interference`, `defects` and
`hollows` are for the recipes of those names. Nothing may be tuned on a folder named `test`.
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
from geofacade.facades.methods.pixels import continued
from geofacade.geo.outlines import burnt
from geofacade.labels.importers import read_photos
from geofacade.training.walls.facade import photographed, sound_facade
from geofacade.training.walls.implants import Scene, implant
from geofacade.training.walls.shapes import TESTING, TRAINING

HOUSE = Reading(scale=0.025, offset=-100)  # plausible for this camera, but not confirmed
PIXEL_M = 0.0085
SEEDS = {"tune": 0, "test": 1, "drawn": 2, "val": 3}
WEATHER = ("heating", "sunlit")
IGNORE = "__ignore__"


def real_scenes(labels):
    """Yield the name, the scene and the labels of each frame in one of the folders beside this file."""
    thermal = Path(os.environ["GEOFACADE_DATA"], "data/thermal")
    for photo in read_photos(Path(__file__).parent / labels):
        (path,) = thermal.glob(f"*/{photo.name}")
        picture = open_thermogram(path, HOUSE if path.parent.name == "house" else Reading())
        window, shapes = (0, 0, *picture.size), [(shape.name, shape.outline) for shape in photo.shapes]
        wall, values = Components.of(shapes, picture.size).masks(window, 1)["wall"], picture.read(window)
        openings = [outline.geoms[0] for name, outline in shapes if name in ("window", "door")]
        free, values = wall & ~burnt(photo.ignored, window), continued(values, np.isfinite(values))
        scene = Scene(celsius=values, wall=wall, free=free, openings=openings, pixel_m=PIXEL_M)
        yield path.stem, scene, shapes + [(IGNORE, outline) for outline in photo.ignored]


def write(path, values, shapes, *, degrees=True):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not degrees:
        values = np.interp(values, (values.min(), values.max()), (1000, 60_000)).astype(np.uint16)
    Image.fromarray(values).save(path.with_name(f"{path.name}.tif"))
    entries = [
        {"label": name, "group_id": number, "points": shapely.get_coordinates(part.exterior)[:-1].tolist()}
        for number, (name, outline) in enumerate(shapes)
        for part in shapely.get_parts(outline)
    ]
    labels = {"imageWidth": values.shape[1], "imageHeight": values.shape[0], "shapes": entries}
    path.with_name(f"{path.name}.json").write_text(json.dumps(labels))


def labels_of(done):
    return [(shape.name, shape.outline) for shape in done.shapes] + [(IGNORE, s.buffer(4)) for s in done.slivers]


def implanted(part, copies):
    """Yield each copy's frame, its own name, its weather, its temperatures and its labels."""
    for number, (name, scene, shapes) in enumerate(real_scenes(f"walls/{part}")):
        for copy in range(copies):
            rng, weather = np.random.default_rng([SEEDS[part], number, copy]), WEATHER[copy % 2]
            done = implant(scene, weather, TESTING if part == "test" else TRAINING, rng)
            yield name, f"{name} aug{copy}", weather, done.celsius, shapes + labels_of(done)


def for_methods(folder, copies):
    for name, scene, shapes in real_scenes(f"walls/{folder.name}"):
        write(folder / "untouched" / name, scene.celsius, shapes)
    for _, name, weather, celsius, shapes in implanted(folder.name, copies):
        write(folder / weather / name, celsius, shapes)


def sound_frames(folder, but=()):
    """Write the frames to train on. Wall that is warm already is wall all the same."""
    for name, scene, shapes in (*real_scenes("walls/tune"), *real_scenes("parts/train")):
        wall = shapely.union_all([outline for label, outline in shapes if label == "wall"])
        is_house = name.endswith("radiometric")
        kept = [
            (label, g) for label, g in shapes if not (is_house and label == IGNORE and (g & wall).area > g.area / 2)
        ]
        if name not in but:
            write(folder / "train" / name, scene.celsius, kept, degrees=False)


def interference(folder, copies):
    sound_frames(folder)
    for part in ("val", "test"):
        for name, scene, shapes in real_scenes(f"parts/{part}"):
            write(folder / part / name, scene.celsius, shapes, degrees=False)


def defects(folder, copies):
    held_out = ("22-21-06-098-radiometric", "22-22-59-961-radiometric")
    sound_frames(folder, but=held_out)
    for part, role in (("tune", "val"), ("test", "test")):
        for frame, name, _, celsius, shapes in implanted(part, copies):
            if part == "test" or frame in held_out:
                write(folder / role / name, celsius, shapes)


def drawn_wall(path, seed, weather, family, pixel_m, kinds=()):
    rng = np.random.default_rng(seed)
    scene = sound_facade((256, 320), rng.uniform(*pixel_m), weather, rng)
    done = implant(scene, weather, family, rng, kinds)
    celsius = photographed(done.celsius, rng, vignette_k=rng.uniform(0, 0.6))
    write(path, celsius, [("window", each) for each in scene.openings] + labels_of(done))


def drawn(folder, copies):
    for copy in range(10 * copies):
        drawn_wall(folder / f"wall{copy}", [SEEDS["drawn"], copy], "heating", TRAINING, (0.015, 0.03))


def hollows(folder, copies):
    sound_frames(folder)
    for part, family, count in (("val", TRAINING, 2 * copies), ("test", TESTING, 5 * copies)):
        for copy in range(count):
            seed, kinds = [SEEDS[part], copy, 1], ("hollow", "hollow", "hollow", "seepage")
            drawn_wall(folder / part / f"{part}{copy}", seed, "sunlit", family, (0.012, 0.02), kinds)


def main():
    parts = {"tune": for_methods, "test": for_methods} | {
        f.__name__: f for f in (drawn, interference, defects, hollows)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="+", choices=list(parts))
    parser.add_argument("--copies", type=int, default=20, help="of each real frame; several times as many are drawn")
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.folder / part, arguments.copies)


if __name__ == "__main__":
    main()
