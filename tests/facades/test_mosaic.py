import json
import warnings

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from editing import sql
from frames import MATRIX, PER_M, RIM_M, SIZE, SPOT, VIGNETTING_K, WALL_M, Camera, along, drawn_wall, write_frames
from house import COUNTS, House
from scenes import EAST, NORTH, UTM, command, read
from walls import photograph, write_labelme, write_tiff

import geofacade
from geofacade import GeofacadeWarning, InputError
from geofacade.facades.files.opening import open_thermogram
from geofacade.facades.files.radiometry import Reading
from geofacade.facades.mosaic import adjustment
from geofacade.facades.mosaic.frames import mapped
from geofacade.facades.mosaic.lens import Lens

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

CAMERAS = along(8)
POINTS = [(1, 1), (1, 4.5), (11, 1), (11, 4.5), (6, 1)]
FOOT = {"wall": (EAST, NORTH, EAST + 12, NORTH), "crs": UTM}


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    return write_frames(tmp_path_factory.mktemp("frames"), CAMERAS)


def write_control(path, points=POINTS, distortion=None, place=lambda x, y: (x, y), heading="image,column,row,x,y"):
    rows = [
        f"{number:02}.tif,{column:.1f},{row:.1f},{','.join(map(str, place(*point)))}"
        for number, camera in enumerate(CAMERAS)
        for point, (column, row), straight in zip(
            points, camera.pixels(points, distortion), camera.pixels(points), strict=True
        )
        if (np.abs(straight / SIZE - 0.5) < 0.48).all()
    ]
    path.write_text("\n".join([heading, *rows]))
    return path


def difference(path, shift=(0, 0)):
    """Return the mosaic less the true wall, below the windows."""
    with rasterio.open(path) as file:
        x, y = np.meshgrid(np.arange(1, 11, 0.02), np.arange(1, 3.7, 0.02))
        columns, rows = ~file.transform @ (x - shift[0], y - shift[1])
        found = cv2.remap(file.read(1), *(np.float32(each - 0.5) for each in (columns, rows)), cv2.INTER_LINEAR)
    return found - drawn_wall()[((RIM_M + WALL_M[1] - y) * PER_M).astype(int), ((RIM_M + x) * PER_M).astype(int)]


def test_temperatures_stay_true_with_no_seams_and_strangers_are_left_out(frames, tmp_path):
    others = write_frames(tmp_path / "other", CAMERAS[2:5], drawn_wall(1), prefix="other")  # with the same windows
    lone = write_frames(tmp_path / "lone", CAMERAS[:1], drawn_wall(2), prefix="lone")
    mixed = [*frames[4:], *lone, *others, *frames[:4]]
    ran = command("mosaic", *mixed, "-o", tmp_path / "a.tif", "--control", write_control(tmp_path / "c.csv"), "--json")
    done = json.loads(ran.stdout.splitlines()[-1])
    assert done["left_out"] == [[path.name for path in others], ["lone00.tif"]]
    assert [done["drift"][path.name] for path in frames] == pytest.approx([each.drift_k for each in CAMERAS], abs=0.05)
    assert done["vignetting"] == pytest.approx(VIGNETTING_K, abs=0.08)
    assert (done["overlap_after"] < 0.02, done["overlap_before"] > 0.5, done["control_error_m"] < 0.01) == (True,) * 3
    error = difference(tmp_path / "a.tif")
    assert np.abs(cv2.blur(error, (9, 9))).max() < 0.15  # which is no seam, and no faded spot
    with rasterio.open(tmp_path / "a.tif") as file:
        assert (file.dtypes, np.isnan(file.nodata), file.units) == (("float32",), True, ("degC",))


def spot_of(path, out, **options):
    found = geofacade.facade(path, out, **options)
    (spot,) = found[found["delta_k"] > 1.5].itertuples()
    return spot


@pytest.mark.parametrize("by", ["length", "corners", "two points", "surveyed points"])
def test_each_way_to_a_true_scale(frames, tmp_path, out, by):
    rectangle, size, control = [(3.8, 1), (7.8, 1), (7.8, 5), (3.8, 5)], (4, 4), tmp_path / "control.csv"
    options, origin = {
        "length": lambda: ({"length": [*CAMERAS[3].pixels(rectangle[:2]).ravel(), 4], "frame": "03"}, None),
        "corners": lambda: ({"corners": CAMERAS[3].pixels(rectangle), "size": size, "frame": "03.TIF"}, rectangle[0]),
        "two points": lambda: ({"control": write_control(control, POINTS[::2][:2])}, (0, 0)),
        "surveyed points": lambda: (
            {
                "control": write_control(
                    control,
                    place=lambda x, y: (EAST - 0.6 * x, NORTH + 0.8 * x, 310 + y),
                    heading="Frame,u,v,Easting (m),Northing (m),Height",
                )
            },
            (1, 1),
        ),
    }[by]()
    done = geofacade.mosaic(frames, tmp_path / "a.tif", resolution=0.015, **options)
    spot = spot_of(done.path, out)
    left, bottom, right, top = spot.outline.bounds
    assert (spot.area_m2, right - left, top - bottom) == pytest.approx((SPOT.area, 1, 1), rel=0.08)
    assert (done.pixel_m, spot.peak_k) == (0.015, pytest.approx(3, abs=0.4))
    if origin:
        assert np.abs(difference(done.path, origin)).mean() < 0.06
        assert np.add(spot.outline.centroid.coords[0], origin) == pytest.approx(SPOT.centroid.coords[0], abs=0.04)


@pytest.mark.parametrize("maker", ["Metashape", "OpenCV"])
def test_a_lens_calibration(tmp_path, maker):
    distortion, path = np.array([-0.25, 0.1, 0.004, -0.002, 0]), tmp_path / "lens.xml"
    if maker == "OpenCV":
        file = cv2.FileStorage(str(path := tmp_path / "lens.yml"), cv2.FILE_STORAGE_WRITE)
        for name, value in zip(
            ("camera_matrix", "distortion_coefficients", "image_width", "image_height"),
            (MATRIX, distortion, *SIZE),
            strict=True,
        ):
            file.write(name, value)
        file.release()
    else:
        values = {"width": 480, "height": 384, "f": 560, "k1": -0.25, "k2": 0.1, "p1": -0.002, "p2": 0.004}
        path.write_text(
            f"<calibration>{''.join(f'<{k}>{v}</{k}>' for k, v in values.items())}</calibration>", "utf-8-sig"
        )
    frames, control = (
        write_frames(tmp_path / "in", CAMERAS, None, distortion),
        write_control(tmp_path / "c.csv", POINTS, distortion),
    )
    done = geofacade.mosaic(frames, tmp_path / "a.tif", calibration=path, control=control)
    assert (done.error_px < 0.15, done.control_error_m < 0.01) == (True, True)


def test_photographs_and_pictures_with_their_own_contrast(tmp_path, out):
    for number, camera in enumerate(CAMERAS):
        level = camera.frame(drawn_wall(spot_k=0)) - camera.drift_k
        cv2.imwrite(
            str(tmp_path / f"{number}.jpg"),
            (level[..., None] * (13, 16, 20) * (1 + camera.drift_k / 12)).astype(np.uint8),
        )
        cv2.imwrite(str(tmp_path / f"{number}.png"), (level * (17 + 2 * camera.drift_k) + 5 * number).astype(np.uint8))
    photo = geofacade.mosaic(sorted(tmp_path.glob("?.jpg")), tmp_path / "photo.tif")
    assert (photo.unit, photo.left_out, photo.overlap_after < 0.01 < 0.04 < photo.overlap_before) == ("share", [], True)
    with rasterio.open(photo.path) as file:
        red, _, blue, alpha = file.read()
    assert (np.median(red[alpha > 0] / blue[alpha > 0].clip(1)), alpha.min()) == (pytest.approx(20 / 13, rel=0.05), 0)
    assert geofacade.facade(photo.path, out).attrs["views"][0]["kind"] == "photograph"
    assert len(geofacade.facade(sorted(tmp_path.glob("?.jpg")), out).attrs["views"]) == 1 + len(CAMERAS)
    grey = geofacade.mosaic(sorted(tmp_path.glob("?.png")), tmp_path / "grey.tif")
    assert (grey.unit, grey.overlap_after < 1.5) == ("levels", True)
    assert not open_thermogram(grey.path, Reading()).degrees


def test_a_wall_with_no_lines_is_not_distorted_and_keeps_its_crack(tmp_path, out):
    whole = photograph()
    for name, half in (("a", whole[:, :420]), ("b", whole[:, 140:] * 0.9)):
        cv2.imwrite(str(tmp_path / f"{name}.png"), np.uint8(half[..., ::-1]))
    found = geofacade.facade(tmp_path, out)
    assert (list(found["class"]), list(found["source"])) == (["crack"], ["a and 1 more"])
    with pytest.warns(GeofacadeWarning, match="may not be face-on"):
        done = geofacade.mosaic(tmp_path, tmp_path / "wall.tif")
    assert (done.height, done.width) == pytest.approx(whole.shape[:2], abs=6)


@pytest.mark.parametrize("how", ["blurred", "turned"])
def test_frames_of_a_small_sensor_and_of_a_camera_held_upright_are_joined(how, tmp_path):
    rng = np.random.default_rng(0)
    for number, camera in enumerate(CAMERAS[2:6]):
        celsius = camera.frame(drawn_wall())
        small = cv2.GaussianBlur(cv2.resize(celsius, (120, 96), interpolation=cv2.INTER_AREA), (0, 0), 0.7)
        blurred = cv2.resize(small + 0.03 * rng.standard_normal(small.shape, np.float32), SIZE, interpolation=2)
        write_tiff(tmp_path / f"{number}.tif", blurred if how == "blurred" else np.rot90(celsius, number % 2))
    with warnings.catch_warnings(action="ignore", category=GeofacadeWarning):
        assert geofacade.mosaic(tmp_path, tmp_path / "a.tiff").left_out == []


def test_a_close_up_is_not_reduced_to_the_scale_of_the_whole(tmp_path):
    for number, camera in enumerate([*CAMERAS[2:5], Camera(5.5, out=3.3)]):
        cv2.imwrite(
            str(tmp_path / f"{number}.jpg"), np.uint8(camera.frame(drawn_wall())[..., None].clip(0, 12) * (13, 16, 20))
        )
    assert geofacade.mosaic(tmp_path, tmp_path / "a.tif", kind="photo").left_out == [["3.jpg"]]


def test_facade_reports_an_anomaly_once_and_keeps_reviews_as_frames_come_and_go(frames, tmp_path, out):
    control = write_control(tmp_path / "c.csv")
    apart = geofacade.facade(frames, out, separate=True, crs=UTM)
    assert (apart["delta_k"] > 1.5).sum() >= 3
    sql(
        out,
        "UPDATE facade_anomalies SET note = 'seen', review = 'accepted' WHERE fid = ?",
        int(apart[apart["delta_k"] > 1.5]["outline"].area.idxmax()),
    )

    for chosen, options in (
        (frames[1:7], {}),
        (frames, {"control": control, **FOOT}),
        (frames[2:6], {"control": write_control(tmp_path / "d.csv", [(4, 1), (8, 1)])}),
        (frames, {"control": control}),
    ):
        spot = spot_of(chosen, out, **options)
        assert spot.note == "seen"
    assert (spot.geometry.x - EAST, spot.geometry.z) == pytest.approx(SPOT.centroid.coords[0], abs=0.06)
    assert spot.area_m2 == pytest.approx(SPOT.area, rel=0.15)
    assert sum(row["delta_k"] > 1.5 for row in read(out, "facade_anomalies")) == 1
    (whole,), members = (
        [row for row in read(out, "views") if bool(row["mosaic_id"]) == each] for each in (False, True)
    )
    assert (len(members), len(read(out, "pictures")), len(read(out, "facades"))) == (8, 1, 1)
    for row, camera in zip(sorted(members, key=lambda row: row["source"]), CAMERAS, strict=True):
        middle = [(camera.x, 3)]
        assert mapped(np.reshape(json.loads(row["homography"]), (3, 3)), camera.pixels(middle)) == pytest.approx(
            np.array(middle), abs=0.03
        )
        assert (row["mosaic_id"], json.loads(row["conditions"])["drift_k"]) == (
            whole["view_id"],
            pytest.approx(camera.drift_k, abs=0.05),
        )
    assert geofacade.report(out, tmp_path / "r.html").read_text(encoding="utf-8").count('class="wall"') == 1


def test_frames_with_their_own_components_report_an_anomaly_once(frames, tmp_path, out):
    for path in frames:
        write_labelme(tmp_path / f"{path.stem}.json", [("wall", shapely.box(0, 0, *SIZE))], SIZE[::-1])
    counts = []
    for separate in (True, False):
        found = geofacade.facade(frames, out, components=tmp_path, separate=separate)
        counts.append(((found["delta_k"] > 1.5) & (found["outline"].area > 2000)).sum())
    assert (counts[0] >= 3, counts[1], len(found.attrs["views"])) == (True, 1, len(frames))


def test_a_deleted_anomaly_stays_deleted_and_separate_frames_replace_their_mosaic(frames, out):
    sql(out, "DELETE FROM facade_anomalies WHERE fid = ?", int(spot_of(frames, out).Index))
    with pytest.warns(GeofacadeWarning, match="stay deleted"):
        assert not (geofacade.facade(frames[1:], out)["delta_k"] > 1.5).any()
    with pytest.warns(GeofacadeWarning, match="stay deleted"):
        assert not (geofacade.facade(frames, out, separate=True)["delta_k"] > 1.5).any()
    assert [row["mosaic_id"] for row in read(out, "views")] == [None] * len(frames)


def test_facade_names_the_frames_that_stay_apart_and_does_not_join_night_to_day(frames, tmp_path, out):
    times = iter(["2026-01-05T03:00:00"] * 3 + ["2026-01-05T13:00:00"])
    own = write_frames(tmp_path / "in", CAMERAS[2:6], tags=lambda _: {"geofacade": "temperatures", "time": next(times)})
    with pytest.warns(GeofacadeWarning, match=r"match no other.*03\.tif"):
        assert len(geofacade.facade(own, out, **FOOT).attrs["views"]) == 5


def test_the_number_of_comparisons_grows_as_the_frames_do(tmp_path, monkeypatch):
    counts, matched = [], adjustment.matched
    monkeypatch.setattr(adjustment, "matched", lambda *given, **how: counts.append(1) or matched(*given, **how))
    cameras = along(60, step_m=1.5)
    done = geofacade.mosaic(write_frames(tmp_path / "in", cameras, drawn_wall(length_m=92)), tmp_path / "a.tif")
    assert (len(done.drift), len(counts) <= 7 * 60) == (60, True)
    assert done.height < 1.3 * 7.5 / 6.5 * 500  # a strip of 90 m does not bend


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"length": "1,1,200,1,3", "pixel_size": 0.01}, "only one"),
        ({"length": "1,1,200,1,3", "frame": "nine"}, "not among the frames"),
        ({"corners": "0,0,9000,0,9000,500,0,500", "size": "4,3"}, "outside the mosaic"),
        ({"length": "1,1,200,1,400", "resolution": 0.001}, "the limit is"),
        ({"resolution": 0.01}, "needs --control"),
        ({"calibration": __file__}, "no calibration"),
    ],
)
def test_bad_options(frames, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        geofacade.mosaic(frames[:2], tmp_path / "a.tif", **options)
    assert not list(tmp_path.iterdir())


def test_bad_files(frames, tmp_path):
    wrong = write_control(tmp_path / "c.csv", place=lambda x, y: (x, y + (x == 6)))
    mirrored = write_control(tmp_path / "m.csv", place=lambda x, y: (x, -y))
    flat = [write_tiff(tmp_path / f"{n}.tif", np.full((300, 400), 5 + n, np.float32)) for n in range(2)]
    cases = {
        r"Row \d+ of .* from where": (frames, tmp_path / "a.tif", wrong),
        "in a mirror": (frames, tmp_path / "a.tif", mirrored),
        "could be matched": (flat, tmp_path / "a.tif", None),
        "left as it is": (frames, flat[0], None),
    }
    for cause, (images, output, control) in cases.items():
        with pytest.raises(InputError, match=cause):
            geofacade.mosaic(images, output, control=control)


def test_the_real_house_with_an_implant(real_data, tmp_path, out):
    house = House(real_data)
    implant = house.write_implanted(tmp_path)
    frames, control = (
        sorted(tmp_path.glob("*.tif")),
        house.write_control(tmp_path / "control.txt", ("P1", "P3", "P4", "P6")),
    )
    found = geofacade.facade(frames, out, calibration=house.calibration, control=control, conditions="heating")
    (area_m2,) = found["area_m2"][found["outline"].intersects(implant)]
    assert area_m2 == pytest.approx(implant.area, rel=0.15)

    views = {
        row["source"]: np.reshape(json.loads(row["homography"]), (3, 3))
        for row in found.attrs["views"]
        if row["mosaic_id"]
    }
    lens = Lens.read(house.calibration)
    errors = [
        np.hypot(
            *(
                mapped(views[f"{frame}.tif"], lens.straight_points(np.array([[x, y]]), (640, 512)))[0]
                - house.on_wall(name)
            )
        )
        for name, frame, x, y in house.sightings
        if name in ("P2", "P5")
    ]
    assert (len(views), max(errors) < 0.05) == (45, True)
    assert geofacade.mosaic(house.folder, tmp_path / "real.tiff", **COUNTS).overlap_after < 0.3
