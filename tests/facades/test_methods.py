"""What each method marks, and the class that the conditions give it."""

import json
import shutil

import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scenes import assert_same, command, iou, read
from sklearn.cluster import DBSCAN
from sklearn.mixture import GaussianMixture
from walls import BAND, DAMP, DEFECTS, PATCH, SIZE, in_pixels, on, wall, with_window, write_labelme, write_tiff

import geofacade
from geofacade import GeofacadeWarning, InputError
from geofacade.facades.files.opening import open_thermogram
from geofacade.facades.files.radiometry import Reading
from geofacade.facades.methods import mixture
from geofacade.facades.methods.bridges import abnormal
from geofacade.facades.methods.dbscan import dbscan
from geofacade.facades.methods.thresholds import valley
from geofacade.facades.subject import TILE_PX
from geofacade.geo.outlines import burnt

WINDOW = shapely.box(300, 150, 400, 290)
ROWS, COLUMNS = np.mgrid[: SIZE[0], : SIZE[1]].astype(np.float32)
ALL = shapely.box(0, 0, *SIZE[::-1])


@pytest.fixture
def run(tmp_path, out):
    return lambda celsius, **options: geofacade.facade(write_tiff(tmp_path / "a.tif", celsius), out, **options)


SOUND = {
    "even": lambda: np.full(SIZE, 12.5, np.float32),
    "noisy": lambda: wall([], noise=0.5),
    "drifting": lambda: wall([]) + COLUMNS / 120,
    "vignetted": lambda: wall([]) + ((ROWS - 200) ** 2 + (COLUMNS - 280) ** 2) / 50_000,
    "half in shade": lambda: wall([(shapely.box(250, 0, 560, 400), -4)], soft_px=2),
    "a corner in shade": lambda: wall([(shapely.box(300, 200, 560, 400), -4)], soft_px=1.5),
    "with a window": lambda: with_window(wall([]), WINDOW),
    "with a pipe and a lamp": lambda: wall(
        [(shapely.box(200, 0, 207, 400), -3), (shapely.box(90, 90, 110, 112), 9)], soft_px=0.9
    ),
    "under the sky": lambda: wall(
        [(shapely.Polygon([(0, 0), (560, 0), (560, 120), (280, 30), (0, 120)]), -30)], soft_px=1
    ),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_wall_gives_nothing(name, run, out):
    assert run(SOUND[name](), conditions="heating").empty
    assert (read(out, "facade_outlines"), len(read(out, "views"))) == ([], 1)


@pytest.mark.parametrize(
    ("shape", "kelvin", "soft_px"),
    [
        (shapely.Point(200, 200).buffer(14), 2, 3),
        (shapely.Point(280, 200).buffer(120), 2, 5),
        (PATCH, 1.05, 4),
        (PATCH, 15, 4),
        (shapely.box(200, 150, 300, 210), 3, 3),
        (shapely.box(200, 150, 300, 210), 3, 0.1),
        (PATCH, 3, 0.1),
        (BAND, 2, 1),
        (shapely.box(0, 190, 560, 214), 2, 1),
        (shapely.box(0, 330, 560, 400), -2, 8),
        (BAND | shapely.box(100, 0, 122, 400) | shapely.box(400, 0, 422, 400), 2, 4),
    ],
)
def test_each_anomaly_is_reported_once_and_whole_on_a_drifting_wall(shape, kelvin, soft_px, run):
    found = run(wall([(shape, kelvin)], soft_px=soft_px) + COLUMNS / 200)
    assert_same(in_pixels(found), [shape], 0.88)
    assert found["peak_k"].item() == pytest.approx(kelvin, abs=0.16)
    assert found["delta_k"].item() == pytest.approx((found["mean_c"] - found["reference_c"]).item())


@pytest.mark.parametrize(
    ("conditions", "inside", "sign", "classes"),
    [
        (None, False, 1, ["warm", "warm", "cold"]),
        ("heating", False, 1, ["thermal_bridge", "warm", "seepage"]),
        ("heating", True, -1, ["thermal_bridge", "cold", "warm"]),
        ("heating", True, 1, ["warm", "warm", "cold"]),
        ("cooling", False, -1, ["thermal_bridge", "cold", "warm"]),
        ("cooling", True, 1, ["thermal_bridge", "warm", "seepage"]),
        ("sunlit", False, 1, ["warm", "hollow", "seepage"]),
    ],
)
def test_classes_follow_the_conditions(conditions, inside, sign, classes, run):
    found = run(wall([(shape, sign * kelvin) for shape, kelvin in DEFECTS]), conditions=conditions, inside=inside)
    assert [on(found, shape)["class"] for shape, _ in DEFECTS] == classes


def test_a_sharp_box_is_found_beside_a_window(run):
    box = shapely.box(60, 200, 160, 260)
    found = run(with_window(wall([(box, 3)], soft_px=0.5), WINDOW), conditions="heating")
    assert_same(in_pixels(found), [box], 0.88)


@pytest.mark.parametrize("conditions", ["heating", "sunlit"])
def test_real_joints_reveals_panels_and_vents_are_no_defects(conditions, real_data, out):
    names = [f"campus/DJI_{number:04}_T" for number in (404, 464, 500, 543, 597, 600, 627, 639)] + ["masonry/DJI_0536"]
    frames = [shutil.copy(real_data / f"data/thermal/{name}.jpg", out.parent) for name in names]
    with pytest.warns(GeofacadeWarning, match="no degrees"):
        classes = set(geofacade.facade(frames, out, conditions=conditions, separate=True)["class"])
    assert ("cold" in classes, classes & {"crack", "seepage", "detachment"}) == (True, set())


def test_rising_damp_is_seepage_and_a_bush_is_not(run):
    foot, bush = shapely.box(0, 330, 560, 400), shapely.Point(280, 360).buffer(60)
    assert run(wall([(foot, -2)], soft_px=8), conditions="heating")["class"].tolist() == ["seepage"]
    assert run(wall([(bush, -2)], soft_px=0.9), conditions="heating").empty


def test_sharp_anomalies_are_cracks_and_lost_render(run):
    crack = shapely.LineString([(300, 40), (330, 70), (315, 100), (350, 130), (340, 165), (375, 190)]).buffer(2)
    ragged = shapely.Polygon([(100, 200), (160, 180), (200, 230), (170, 250), (180, 300), (110, 280)])
    found = run(wall([(crack, 3), (ragged, 2)], soft_px=0.8), conditions="sunlit")
    assert (len(found), on(found, crack)["class"], on(found, ragged)["class"]) == (2, "crack", "detachment")


@pytest.mark.parametrize("form", ["none", "labelme", "small labelme", "numbers", "named", "layer", "folder"])
def test_a_leak_lies_along_a_window_however_that_is_outlined(form, run, tmp_path):
    leak, mask = shapely.box(284, 160, 306, 280), 1 + burnt([WINDOW], (0, 0, *SIZE[::-1])).astype(np.uint8)
    path = tmp_path / "masks" / "a.png"
    path.parent.mkdir()
    if "labelme" in form:
        share = 0.5 if "small" in form else 1
        shapes = [(" Window", shapely.transform(WINDOW, lambda xy: xy * share))]
        path = write_labelme(tmp_path / "a.json", shapes, np.multiply(SIZE, share).tolist())
    elif form == "layer":
        below = shapely.transform(WINDOW, lambda xy: xy * (1, -1)).__geo_interface__
        path = tmp_path / "drawn.geojson"
        path.write_text(json.dumps({"type": "Feature", "geometry": below, "properties": {"Class": "window"}}))
    else:
        Image.fromarray(3 - mask if form == "named" else mask).save(path)
        (path.parent / "classes.txt").write_text("background\nwindow\nwall") if form == "named" else None
    components = {"none": None, "folder": path.parent}.get(form, path)
    found = run(with_window(wall([(leak, 2.5)]), WINDOW), conditions="heating", components=components)
    assert found[["class", "component"]].to_numpy().tolist() == [["air_leak", "wall"]]
    assert iou(in_pixels(found)[0], leak - WINDOW) > (
        0.35 if form == "none" else 0.7
    )  # unaided, it takes in the warm frame


def test_a_leak_along_a_round_opening(run):
    opening = shapely.Point(280, 200).buffer(36)
    celsius = wall([(shapely.Point(280, 165).buffer(34) & opening.buffer(18), 2.5)])
    for shape, level in ((opening, 4.5), (opening.buffer(-9), 1)):
        celsius[burnt([shape], (0, 0, *SIZE[::-1]))] = level
    assert run(celsius, conditions="heating")["class"].tolist() == ["air_leak"]


def test_a_mask_among_the_frames_is_no_frame(tmp_path, out):
    Image.fromarray((wall() * 24).astype(np.uint8)).save(tmp_path / "a.jpg", quality=95)
    Image.fromarray((COLUMNS < 300) & (ROWS > 130)).save(tmp_path / "a.png")
    with pytest.warns(GeofacadeWarning, match="no degrees"):
        found = geofacade.facade(tmp_path, out, components=tmp_path)
    assert_same(in_pixels(found), [PATCH], 0.9)
    assert (found["source"].item(), command("refresh", out).returncode) == ("a.jpg", 0)


def test_each_component_is_compared_with_itself(run, tmp_path):
    plinth, bush, damp = (
        shapely.box(0, 300, 560, 400),
        shapely.Point(80, 80).buffer(40),
        shapely.Point(400, 350).buffer(25),
    )
    celsius = wall([(damp, -2), (bush, -4)]) + 2 * (ROWS >= 300)
    shapes = [("render", ALL), ("plinth", plinth), ("tree", bush.buffer(12))]
    found = run(celsius.astype(np.float32), components=write_labelme(tmp_path / "a.json", shapes))
    assert (found["component"].tolist(), found["reference_c"].item()) == (["plinth"], pytest.approx(7.6, abs=0.1))


@pytest.mark.parametrize(
    ("mask", "cause"),
    [(np.ones((100, 100)), "100 × 100 pixels"), (np.zeros(SIZE), "marks nothing"), (np.full(SIZE, 77), "value 77")],
)
def test_a_mask_that_does_not_fit_is_refused(mask, cause, run, tmp_path):
    Image.fromarray(mask.astype(np.uint8)).save(tmp_path / "m.png")
    with pytest.raises(InputError, match=cause):
        run(wall(), components=tmp_path / "m.png")


@pytest.mark.parametrize(
    ("method", "conditions", "expected"),
    [
        ("whole-image", "heating", {BAND: "thermal_bridge", PATCH: "warm"}),
        ("component", "heating", {BAND: "thermal_bridge", PATCH: "warm"}),
        ("bridge", "heating", {BAND: "thermal_bridge"}),
        ("bridge", None, {BAND: "warm"}),
        ("hollow", "sunlit", {BAND: "hollow", PATCH: "hollow"}),
    ],
)
def test_the_papers_methods(method, conditions, expected, run, tmp_path):
    given = write_labelme(tmp_path / "a.json", [("wall", ALL)]) if method == "component" else None
    found = run(wall(soft_px=2) - wall([], noise=0) + 6, method=method, conditions=conditions, components=given)
    assert_same(in_pixels(found), list(expected), 0.55 if method == "bridge" else 0.7)  # it takes in the flanks
    assert [(on(found, shape)["class"], on(found, shape)["method"]) for shape in expected] == [
        (c, method) for c in expected.values()
    ]


def test_the_hollow_rule_begins_at_one_kelvin_and_the_bridge_rule_turns_in_summer(run):
    assert_same(in_pixels(run(wall([(PATCH, 1.15), (DAMP, 0.85)]), method="hollow")), [PATCH], 0.85)
    summer = 30 - wall(soft_px=2) + wall([], noise=0)
    assert on(run(summer, method="bridge", conditions="cooling"), BAND)["class"] == "thermal_bridge"


def test_a_threshold_lies_in_the_valley_and_a_single_mode_has_none():
    rng = np.random.default_rng(0)
    wall_values = rng.normal(5, 0.4, 90_000)
    assert valley(np.append(wall_values, rng.normal(8, 0.4, 9000))) == pytest.approx(6.6, abs=0.3)
    assert [valley(v) for v in (wall_values, np.append(wall_values, rng.normal(8, 0.1, 400)), np.ones(999))] == [
        None
    ] * 3


@settings(max_examples=25)
@given(st.integers(0, 999), st.floats(0.05, 0.7), st.integers(2, 4), st.integers(1, 20))
def test_dbscan_on_the_grid_is_scikit_learns(seed, share, radius, least):
    mask = np.random.default_rng(seed).random((40, 50)) < share
    theirs = DBSCAN(eps=radius, min_samples=least).fit_predict(np.argwhere(mask))
    assert (dbscan(mask, radius, least)[mask] - 1).tolist() == theirs.tolist()


def assert_mixture_is_scikit_learns(celsius):
    """From the same starts, since scikit-learn's own are random."""
    values = celsius.ravel().astype(float)
    histogram, column = mixture.Histogram.of(values), values[:, None]
    fits = [
        GaussianMixture(
            len(start.means),
            weights_init=start.weights,
            means_init=start.means[:, None],
            precisions_init=1 / start.variances[:, None, None],
            init_params="random_from_data",
        ).fit(column)
        for start in mixture.starts(histogram)
    ]
    theirs, ours = min(fits, key=lambda fit: fit.bic(column)), mixture.best_mixture(histogram)
    assert (len(fits), ours.means) == (7, pytest.approx(theirs.means_[:, 0], abs=0.01))
    labels = theirs.predict(column)
    assert np.mean(ours.logs(histogram.means).argmax(axis=0)[histogram.of_pixels] == labels) > 0.995
    means = np.bincount(labels, values) / np.maximum(np.bincount(labels), 1)
    warmer = (means > means[np.bincount(labels).argmax()])[labels]
    assert np.mean(abnormal(values, np.ones(len(values), bool), 1)[0] == warmer) > 0.995


def test_the_mixture_on_the_histogram_is_scikit_learns():
    assert_mixture_is_scikit_learns(wall()[::3, ::3])


def test_on_real_frames_the_paper_marks_a_third_and_the_default_little(real_data, out):
    frames = sorted(real_data.glob("data/thermal/house/*.tiff"))[::9]
    celsius = open_thermogram(frames[0], Reading(scale=0.025, offset=-100)).read((0, 0, 640, 512))
    assert_mixture_is_scikit_learns(celsius[::3, ::3])
    assert abnormal(celsius, np.isfinite(celsius), 1)[0].mean() > 0.25
    found = geofacade.facade(frames, out, scale=0.025, offset=-100, separate=True)
    assert 0 < found["outline"].area.sum() / len(frames) / celsius.size < 0.06


@pytest.mark.parametrize(("workers", "layout"), [(1, {}), (3, {"tiled": True})])
def test_a_mosaic_has_no_seams(workers, layout, tmp_path, out):
    size, seam = (1700, 3000), TILE_PX - 96
    shapes = [
        shapely.box(60, 300, 2940, 326),
        shapely.Point(seam, 850).buffer(130),
        shapely.Point(2300, 1500).buffer(30),
    ]
    celsius = wall(zip(shapes, (2, 3, -2), strict=True), size=size)
    celsius[1000:, :900] = np.nan
    path = write_tiff(tmp_path / "a.tif", celsius, transform=Affine(0.01, 0, 7, 0, -0.01, 20), **layout)
    found = geofacade.facade(path, out, conditions="heating", workers=workers)
    assert_same(in_pixels(found), shapes, 0.93)
    assert [on(found, shape)["class"] for shape in shapes] == ["thermal_bridge", "warm", "seepage"]
    assert on(found, shapes[1])[["area_m2", "height_m", "delta_k"]].tolist() == pytest.approx(
        [5.3, 8.5, 2.93], abs=0.06
    )


def test_a_mosaic_of_millimetres_is_reduced_first(tmp_path, out):
    patch = shapely.Point(1400, 500).buffer(250)
    path = write_tiff(tmp_path / "a.tif", wall([(patch, 2)], size=(1100, 2500), soft_px=25))
    assert geofacade.facade(path, out, pixel_size=0.001)["area_m2"].tolist() == pytest.approx([0.196], rel=0.05)


def test_the_limits_are_met_not_met_or_unknown(run, out, tmp_path):
    with pytest.warns(GeofacadeWarning, match="did not have wind under 5 m/s, so"):
        run(wall(), conditions="heating", indoor=16.4, outdoor=6.4, wind=5)
    stated = json.loads(read(out, "views")[0]["conditions"])
    assert (stated["limits"], stated["wind"]) == ({"difference": "met", "wind": "not met", "shade": "unknown"}, 5)
    done = command("facade", tmp_path / "a.tif", "-o", out, "--conditions", "sunlit", "--hours-since-sun", 0, "--json")
    result = json.loads(done.stdout.splitlines()[-1])
    assert (result["limits"], result["class"]) == ({"wind": "unknown"}, {"hollow": 1, "seepage": 1, "warm": 1})
    with pytest.raises(InputError, match="which is not heating"):
        run(wall(), conditions="heating", indoor=20, outdoor=30)
