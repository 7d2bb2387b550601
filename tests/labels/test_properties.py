"""Any labels come back as they were written, and any damage to their files gives labels or a clear error."""

import json
import re
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from label_files import CLASSES, FORMATS, SIZE, write_pictures
from PIL import Image
from scenes import ROOFS, iou, write_polygons

from geofacade import InputError
from geofacade.jobs.batching.lists import in_list
from geofacade.labels.data import read_data

EXAMPLES = 40
ODD = [
    *("", "null", "true", "[]", "{}", "[[]]", '""', "-1", "0", "0.5", "1e999", "-1e300", "NaN", "nan", "9" * 400),
    *("\0", "\n", "~x", "..", "/", "*", "&a", "<", '"', ",", ";", "宏" * 100, "http://[", "file:", "D:\\", "\ud800"),
]
LIST = (
    "village,orthophoto,date,area,pictures,pixel_size,inside,wall\n"
    'Alder,a.tif,2026-04-30,a.gpkg,w*.tif; x.jpg,0.01,no,"1,2,3,4"\n宏村,https://maps.example/b.tif,,,,,,\n'
)
SPLITS = 'folder = "."\ncredit = "us"\n[hamlet]\ntune = [0.0, 0.5, 1.0, 1.0]\nscore = [0.5, 0, 1, 0.5]\nmerged = true\n'


@st.composite
def drawn(draw, kind):
    """Up to eight objects, each in a cell of its own."""
    objects = []
    for cell in draw(st.lists(st.integers(0, 7), min_size=1, unique=True)):
        left, top = 50 * (cell % 4), 60 * (cell // 4)
        x, y, width, height = (draw(st.integers(*span)) for span in ((0, 9), (0, 9), (4, 40), (4, 50)))
        shape = shapely.box(left + x, top + y, left + x + width, top + y + height)
        if kind == "masks":
            shape -= shapely.Point(left + x + 2, top + y + 2).buffer(1, cap_style="square")
        elif kind in ("labelme", "coco", "yolo"):
            reach = np.array(draw(st.lists(st.floats(2, 24), min_size=4, max_size=90)))
            turns = np.linspace(0, 2 * np.pi, len(reach), endpoint=False)
            shape = shapely.Polygon(
                np.column_stack([left + 25 + reach * np.cos(turns), top + 30 + reach * np.sin(turns)])
            )
        objects.append((draw(st.integers(0, 1)), shape))
    return objects


@pytest.mark.parametrize("kind", FORMATS)
@settings(max_examples=15)
@given(data=st.data())
def test_a_round_trip(tmp_path_factory, kind, data):
    objects = data.draw(drawn(kind))
    (photo,) = read_data([write_pictures(tmp_path_factory.mktemp("set"), kind, 1, lambda _: objects)]).photos
    assert (photo.size, len(photo.shapes)) == (SIZE, len(objects))
    for label, shape in objects:
        assert [each.name for each in photo.shapes if iou(each.outline, shape) > 0.9999] == [CLASSES[label]]


def damaged(content, random):
    """Replace a few words, values or brackets, or cut the file short."""
    words = re.findall(rb'"[^"\n]*"|\[[^][]*\]|[\w.]+|.', content, re.DOTALL)
    places = [index for index, word in enumerate(words) if len(word) > 1 or word.isalnum() or random.random() < 0.05]
    for index in random.sample(places, min(random.randint(1, 3), len(places))):
        words[index] = random.choice([random.choice(ODD).encode(errors="surrogatepass"), words[random.choice(places)]])
    return b"".join(words[: random.randrange(len(words))] if random.random() < 0.1 else words)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.filterwarnings("ignore")
def test_damaged_labels(tmp_path, kind, seeded):
    path, refused = write_pictures(tmp_path, kind, 1), 0
    files = {file: file.read_bytes() for file in sorted(tmp_path.rglob("*.*"))}
    for _ in range(5 * EXAMPLES):
        file = seeded.choice(list(files))
        file.write_bytes(damaged(files[file], seeded))
        try:
            photos = read_data([path]).photos
        except InputError as error:
            refused += str(tmp_path) in str(error)
        else:
            for photo in photos:
                inside = shapely.box(0, 0, *photo.size).buffer(1e-6)
                assert all(s.outline.is_valid and s.outline.area and s.outline.within(inside) for s in photo.shapes)
        file.write_bytes(files[file])
    assert refused > EXAMPLES


@pytest.mark.filterwarnings("ignore")
def test_damaged_splits(tmp_path, ortho, seeded):
    (tmp_path / "hamlet.tif").write_bytes(ortho.read_bytes())
    write_polygons(tmp_path / "hamlet.gpkg", ROOFS)
    roles = set()
    for _ in range(2 * EXAMPLES):
        (tmp_path / "splits.toml").write_bytes(damaged(SPLITS.encode(), seeded))
        with suppress(InputError):
            sites = read_data([tmp_path / "splits.toml"]).sites
            assert sum(site.area.area for site in sites) == pytest.approx(
                shapely.union_all([s.area for s in sites]).area
            )
            roles |= {site.role for site in sites}
    assert roles == {"train", "tune", "score"}


@pytest.mark.filterwarnings("ignore")
def test_damaged_lists_of_villages(tmp_path, seeded):
    states = set()
    for _ in range(4 * EXAMPLES):
        (tmp_path / "list.csv").write_bytes(damaged(LIST.encode(), seeded))
        with suppress(InputError):
            for village in in_list(tmp_path / "list.csv"):
                assert village.name
                assert village.error or village.ortho or village.walls
                states.add(bool(village.error))
    assert states == {False, True}


CAPPED = """
import resource, sys
from pathlib import Path
from geofacade import InputError
from geofacade.jobs.batching.lists import in_list
from geofacade.labels.data import read_data

size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + 2**29,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in map(Path, sys.argv[1:]):
    try:
        in_list(path) if path.suffix == ".csv" else read_data([path])
    except InputError as error:
        print(error, end="")
    print()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on memory")
def test_input_past_a_limit_is_refused_in_half_a_gigabyte(tmp_path):
    rng, cases = np.random.default_rng(0), {}

    def case(cause, name, content):
        (path := tmp_path / str(len(cases)) / name).parent.mkdir(parents=True)
        if isinstance(content, np.ndarray):
            Image.fromarray(content).save(path)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content))
        cases[path.parents[1] if name.startswith("masks") else path] = cause
        return path

    def coco(side, counts):
        entry = {"image_id": 1, "category_id": 1, "segmentation": {"size": [side, side], "counts": counts}}
        image = {"id": 1, "file_name": "a.jpg", "width": side, "height": side}
        return {"images": [image], "categories": [{"id": 1, "name": "a"}], "annotations": [entry]}

    case("170 megapixels", "a.json", coco(200_000, [0, 4 * 10**10]))
    case("do not add up", "a.json", coco(1000, [10**6] * 10_000))
    for kind in ("polygon", "linestrip"):
        shape = {"label": "a", "shape_type": kind, "points": rng.uniform(0, 99, (20_000, 2)).tolist()}
        case("scribble", "a.json", {"shapes": [shape], "imageWidth": 99, "imageHeight": 99})
    case("specks", "masks/a.png", rng.random((1000, 1000)) > 0.5)
    case("hatched", "masks/a.png", np.add.outer(np.arange(2000), np.arange(2000)) % 6 < 2)
    case("170 megapixels", "masks/a.png", np.zeros((13_100, 13_100), bool))
    aliases = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
    case("plain list", "data.yaml", f"a0: &a0 x\n{aliases}names: [*a12]")
    entities = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 9}">' for n in range(12))
    case("amplification", "a.xml", f'<!DOCTYPE a [<!ENTITY a0 "x">{entities}]><annotation>&a12;</annotation>')
    case("nested too deeply", "a.json", "[" * 10**6)
    case("limit of 1 MB", "splits.toml", "#" * 2**21)
    with case("limit of 1,024 MB", "a.json", "").open("r+b") as file:
        file.truncate(2**30 + 1)
    case("limit is 100,000", "a.csv", "village,orthophoto\n" + "".join(f"{n},a.tif\n" for n in range(100_001)))
    case("limit is 1,000", "a.csv", "village,orthophoto\n" + "".join(f"a,{n}.tif\n" for n in range(1001)))
    done = subprocess.run([sys.executable, "-c", CAPPED, *cases], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [
        (cause, line) for cause, line in zip(cases.values(), done.stdout.splitlines(), strict=True) if cause not in line
    ] == []
