"""The simulator of facades, and the recipe for the bridge paper's network."""

import numpy as np
import pytest
import shapely
from editing import sql
from walls import BAND, PATCH, in_pixels, wall, write_labelme, write_tiff

import geofacade
from geofacade import InputError
from geofacade.networks.openvino_runtime import openvino
from geofacade.networks.shapes import ShapeModel
from geofacade.training.walls.conduction import OUTER_FILM, Build, Load, surface
from geofacade.training.walls.defects import KINDS, LOADS, pattern, random_build
from geofacade.training.walls.facade import sound_facade
from geofacade.training.walls.implants import implant
from geofacade.training.walls.shapes import TESTING, TRAINING


def test_far_from_a_joint_each_side_has_the_temperature_of_its_u_value():
    build = random_build(np.random.default_rng(0))
    conductivity = build.conductivity[:, None, None] * np.ones((2, 200))
    conductivity[5, :, 100:] = 2.0
    kelvin = surface(build, conductivity, Load(indoor_k=20), 0.0, 0.02)[0]
    resistances = 1 / OUTER_FILM + 1 / 7.7 + build.thickness_m @ (1 / conductivity[:, 0, [0, -1]])
    assert kelvin[[0, -1]] == pytest.approx(20 / resistances / OUTER_FILM, rel=0.01)
    assert kelvin[0] + 0.2 < kelvin[97] < kelvin[102] < kelvin[-1] - 0.2


def test_a_thick_wall_warms_under_rising_sun_as_a_half_space_does():
    build = Build(np.full(100, 0.005), np.full(100, 0.8), np.full(100, 1.6e6))
    kelvin = surface(build, build.conductivity[:, None, None], Load(sun=300), 0.0, 1.0).item()
    assert kelvin == pytest.approx(300 / (OUTER_FILM + (0.8 * 1.6e6 / 7200) ** 0.5), rel=0.01)


@pytest.mark.parametrize(("conditions", "kind"), [(name, kind) for name, kinds in KINDS.items() for kind in kinds])
def test_only_damp_cools_and_nothing_reaches_far(conditions, kind):
    place = shapely.box(80, 90, 120, 110)
    added = pattern(kind, place, random_build(np.random.default_rng(0)), LOADS[conditions], (200, 200), 0.01)
    assert 0.5 < added[100, 100] * (-1 if kind == "seepage" else 1) < 25
    assert np.abs(added[:30]).max() < 0.02 * np.abs(added).max()


@pytest.mark.parametrize("family", [TRAINING, TESTING])
def test_implants_repeat_and_have_a_kelvin_or_more_on_the_wall_alone(family):
    scene = sound_facade((300, 400), 0.012, "heating", np.random.default_rng(1))
    first, second = (implant(scene, "heating", family, np.random.default_rng(2), KINDS["heating"]) for _ in range(2))
    added = np.abs(first.celsius - scene.celsius)
    assert (np.array_equal(first.celsius, second.celsius), len(first.shapes) >= 3) == (True, True)
    for left, top, right, bottom in (map(int, shape.outline.bounds) for shape in first.shapes):
        assert 0.98 < added[top:bottom, left:right].max() < 4.1
    assert added[tuple(np.array(scene.openings[0].centroid.coords[0], int)[::-1])] == 0


@pytest.mark.parametrize("source", ["labels", "reviews"])
def test_the_network_learns_what_its_user_calls_a_bridge(source, torch, tmp_path, out):
    """Here the round patches are the bridges, which the bundled network would never say."""
    folder = tmp_path / "frames"
    folder.mkdir()
    for number in range(14):
        patch, band = PATCH.buffer(number), BAND.buffer(number / 2) & shapely.box(0, 0, 560, 400)
        write_tiff(folder / f"{number}.tif", wall([(band, 3), (patch, 3)], soft_px=2) - wall([], noise=0) + 6)
        write_labelme(folder / f"{number}.json", [("Thermal bridge", patch), ("air_leak", band)])
    if source == "reviews":
        (masks := tmp_path / "masks").mkdir()
        for number in range(14):  # unaided, so sharp a band across the top passes for eaves
            write_labelme(masks / f"{number}.json", [("wall", shapely.box(0, 0, 560, 400))])
        geofacade.facade(folder, out, conditions="heating", components=masks, separate=True)
        with pytest.raises(InputError, match="at least 10 of each"):
            geofacade.train("bridges", out, tmp_path / "m.onnx")
        sql(
            out,
            "UPDATE facade_anomalies SET review = iif(class = 'warm', 'accepted', 'rejected'), class = 'bridge'",
        )
    done = geofacade.train("bridges", folder if source == "labels" else out, tmp_path / "m.onnx", steps=300)
    assert (done.card["scores"]["f1"], (done.plots / "loss.png").exists()) == (1, True)
    found = geofacade.facade(folder / "0.tif", tmp_path / "new.gpkg", method="bridge", bridge_model=done.model)
    assert max(in_pixels(found), key=shapely.area).contains(PATCH.centroid)
    assert not any(outline.intersects(BAND.centroid) for outline in in_pixels(found))
    features = np.array([[0.3, 0.9]], np.float32)
    graph = openvino().Core().compile_model(done.model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    assert graph(features)[0][0] == pytest.approx(ShapeModel.load(done.model)(features), abs=1e-4)


def test_a_model_of_the_wrong_kind_is_refused(ortho, out, tmp_path):
    with pytest.raises(InputError, match="does not judge shapes"):
        geofacade.facade(write_tiff(tmp_path / "a.tif", wall()), out, method="bridge", bridge_model="style")
    with pytest.raises(InputError, match="--bridge-model"):
        geofacade.detect(ortho, out, model="bridges")
