"""The timings of `detect`, `survey` and `batch`."""

import sys
import time
from functools import partial

from tables import table

import geofacade
from timing.orthophotos import FORMATS
from timing.runs import EVERY, Job, Run, Target, measure, script, self_timed, side_by_side

PAPER = {"tile": 2560, "overlap": 512}
PEER, FLOOR = "SAHI, tuned, stock model", "The floor: decoding and forward passes"


def peer(inputs, raster, tile, model=None, device="cpu"):
    """SAHI in tiles of so many of the raster's pixels, read at the model's scale."""
    line = "peer_sahi.py", raster, model or inputs.exported, inputs.output("peer.gpkg"), device, tile, tile / 5
    return partial(measure, *script(*line, tile / 640))


def floor(inputs, raster, tile, precision="auto", clock=self_timed):
    return partial(clock, *script("floor.py", raster, inputs.onnx, tile, tile // 5, precision))


def detect(inputs, raster, through=(), **options):
    return Job("detect", [raster], inputs.output(), {"model": inputs.onnx} | options, through)


def survey(inputs, raster, through=(), **options):
    return Job("survey", [raster], inputs.output(f"{raster.stem}.gpkg"), options, through)


def start(inputs):
    lines = {
        PEER: peer(inputs, inputs.sample, 1280),
        "`detect`, stock model": detect(inputs, inputs.sample, EVERY, tile=1280),
        "`survey`": survey(inputs, inputs.sample, EVERY),
        "`demo`": Job("demo", [], inputs.output("demo"), through=EVERY[:2]),
        "`models`": Job("models", [], None, through=EVERY[:2]),
        "`--help`": partial(measure, sys.executable, "-m", "geofacade", "--help"),
    }
    _, _, surveyed, *_, helped = side_by_side("The sample village, 3.5 megapixels", lines)
    yield Target("`--help`", helped.seconds, "s", most=0.3)
    yield Target("`survey` of the sample village", surveyed.seconds, "s", most=3)


def large(inputs):
    raster, with_overviews = inputs.large, inputs.with_overviews
    converted = detect(inputs, raster, **PAPER, model=inputs.checkpoint)
    converted.run()  # warms the disk cache, and converts the .pt as the peer's export did
    lines = {
        PEER: peer(inputs, raster, 2560),
        FLOOR: floor(inputs, raster, 2560),
        "The floor as a whole process": floor(inputs, raster, 2560, clock=measure),
        "`detect`, `.onnx`": detect(inputs, raster, EVERY, **PAPER),
        "`detect`, `.pt` once converted": converted,
        "The floor in f32": floor(inputs, raster, 2560, "f32"),
        "`detect --precision f32`": detect(inputs, raster, **PAPER, precision="f32"),
        "With overviews: SAHI": peer(inputs, with_overviews, 2560),
        "With overviews: the floor": floor(inputs, with_overviews, 2560),
        "With overviews: `detect`": detect(inputs, with_overviews, **PAPER),
    }
    theirs, least, _, ours, *_, least_there, ours_there = side_by_side("26,000 px, RGBA in DEFLATE", lines)
    yield Target("`detect`, 26,000 px", theirs.seconds / ours.seconds, "times the peer's speed", least=5)
    yield Target("The same", ours.seconds / least.seconds, "times the floor", most=1.25)
    decoding = float(least_there.printed.split()[0])
    yield Target("The same with overviews: decoding", 100 * decoding / ours_there.seconds, "% of the time", most=20)


def town(inputs):
    raster = inputs.ortho("mashiki")
    lines = {
        PEER: peer(inputs, raster, 2040),
        "`detect`, stock model": detect(inputs, raster, tile=2040),
        "`survey`": survey(inputs, raster, EVERY),
        "`survey --precision f32`": survey(inputs, raster, precision="f32"),
    }
    theirs, _, ours, _ = side_by_side("Mashiki, 221 megapixels in JPEG", lines)
    yield Target("`survey` of Mashiki", theirs.seconds / ours.seconds, "times the peer's speed", least=2)


def formats(inputs):
    rows = []
    for title, (name, _) in FORMATS.items():
        raster = inputs.formats / name
        theirs, least = peer(inputs, raster, 2048)(), floor(inputs, raster, 2048)()
        ours, whole = detect(inputs, raster, tile=2048).run(), survey(inputs, raster).run()
        seconds = [f"{run.seconds:.1f}" for run in (theirs, least, ours)]
        ratio, count = f"{theirs.seconds / ours.seconds:.1f}", whole.printed.split(": ")[1].split()[0]
        rows.append((title, *seconds, ratio, f"{whole.seconds:.1f}", f"{whole.peak_gb:.2f}", count))
    table(["10,000 px", "SAHI", "Floor", "`detect`", "Times the peer", "`survey`", "Peak GB", "Buildings"], rows)
    return []


def huge(inputs):
    for name, job in (("detect", partial(detect, **PAPER)), ("survey", survey)):
        lines = {f"{side} px": job(inputs, each) for side, each in (("26,000", inputs.large), ("82,000", inputs.huge))}
        usual, tenfold = side_by_side(f"`{name}`", lines, yardstick=None)
        print(f"\n{tenfold.printed.splitlines()[0].rpartition(': ')[2]}")
        yield Target(f"`{name}`, 82,000 px", tenfold.seconds / usual.seconds, "times that of 26,000 px", most=11)
        yield Target("The same", tenfold.peak_gb, "GB", most=1.5)
    inputs.surveyed.update({inputs.large: usual, inputs.huge: tenfold})


def _analysis(orthos, output):
    """Time warm surveys on all cores, up to the moment at which each begins to save."""
    marks = []

    def progress(stage, done, _):
        if (stage, done) == ("Saving", 0):
            marks.append(time.perf_counter() - begun)

    for ortho in [orthos[0], *orthos]:
        output.unlink(missing_ok=True)
        begun = time.perf_counter()
        geofacade.survey(ortho, output, progress=progress)
    return Run(sum(marks[1:]))


def batch(inputs):
    villages, county = inputs.villages, inputs.output("county")
    lines = {
        "Their analysis alone: models loaded, nothing saved": lambda: _analysis(
            sorted(villages.iterdir()), inputs.output()
        ),
        "`batch`": Job("batch", [villages], county, through=EVERY),
        "`batch` again, with nothing changed": Job("batch", [villages], county, through=EVERY, afresh=False),
    }
    side_by_side("50 villages of 1,250 px", lines, yardstick="the analysis", rounds=1)
    return []
