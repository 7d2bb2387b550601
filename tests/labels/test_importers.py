import base64
import io
import json
import shutil

import numpy as np
import pytest
import shapely
from faster_coco_eval import mask as run_lengths
from label_files import CLASSES, FORMATS, objects, write_pictures
from PIL import Image
from scenes import iou

from geofacade import InputError
from geofacade.labels.data import read_data
from geofacade.labels.importers import read_photos
from geofacade.labels.sites import photo_sites


def assert_as_written(photos, count=3):
    assert [photo.name for photo in photos] == [f"p{number}.jpg" for number in range(count)]
    for number, photo in enumerate(photos):
        assert [shape.name for shape in photo.shapes] == CLASSES
        assert all(
            iou(shape.outline, true) > 0.999 for shape, (_, true) in zip(photo.shapes, objects(number), strict=True)
        )


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_same_objects(tmp_path, kind):
    data = read_data([write_pictures(tmp_path, kind)])
    assert_as_written(data.photos)
    assert data.only_boxes == (kind in ("voc", "yolo boxes"))


@pytest.mark.parametrize("kind", FORMATS)
def test_as_windows_and_macos_save_them(tmp_path, kind):
    path = write_pictures(tmp_path / "宏村", kind)
    for file in list(tmp_path.rglob("*.*")):
        if file.suffix in (".json", ".xml", ".txt", ".yaml"):
            file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n\r\n")
        file.with_name(f"._{file.name}").write_bytes(b"\0\5\26\7")
    assert_as_written(read_photos(path))


@pytest.mark.parametrize("name", ["data.yaml", "labels"])
def test_a_yolo_set_by_its_other_names(tmp_path, name):
    assert_as_written(read_photos(write_pictures(tmp_path, "yolo") / name))


def test_a_yolo_picture_with_no_label_file_shows_nothing(tmp_path):
    (write_pictures(tmp_path, "yolo") / "labels/p2.txt").unlink()
    assert [len(photo.shapes) for photo in read_photos(tmp_path)] == [2, 2, 0]


def test_png_pictures_in_a_folder_named_like_masks_with_their_labels_twice(tmp_path):
    for kind in ("labelme", "voc"):
        folder = write_pictures(tmp_path / "annotations", kind)
    for path in list(folder.glob("*.jpg")):
        Image.open(path).save(path.with_suffix(".png"))
        path.unlink()
    assert [(photo.picture.name, len(photo.shapes)) for photo in read_photos(folder)] == [
        (f"p{n}.png", 2) for n in range(3)
    ]


def change_json(path, change):
    content = json.loads(path.read_bytes())
    change(content)
    path.write_text(json.dumps(content))


def test_labelme_groups_and_embedded_pictures(tmp_path):
    picture = write_pictures(tmp_path, "labelme", 1) / "p0.jpg"

    def change(content):
        content["imageData"] = base64.b64encode(picture.read_bytes()).decode()
        for shape in content["shapes"]:
            shape.update(label="roof", group_id=0)

    change_json(tmp_path / "p0.json", change)
    picture.unlink()
    (photo,) = read_photos(tmp_path)
    assert [len(shape.outline.geoms) for shape in photo.shapes] == [2]
    assert photo_sites([photo], tmp_path, resolution_m=1, long_side_px=100, pixel_m=None)[0].raster.grid.width == 100


def test_coco_run_lengths_and_crowds(tmp_path):
    path, mask = write_pictures(tmp_path, "coco", 2), np.zeros((120, 200), np.uint8, order="F")
    mask[10:30, 50:90] = 1

    def change(content):
        first, second, third, _ = content["annotations"]
        first["segmentation"] = {"size": [120, 200], "counts": run_lengths.encode(mask)["counts"].decode()}
        second["segmentation"] = {"size": [120, 200], "counts": [240, 120, 23640]}
        third["iscrowd"] = 1

    change_json(path, change)
    one, two = read_photos(path)
    assert [shape.outline.bounds for shape in one.shapes] == [(50, 10, 90, 30), (2, 0, 3, 120)]
    assert (len(two.shapes), len(two.ignored)) == (1, 1)


def test_masks_in_black_and_white_and_in_colour(tmp_path):
    (write_pictures(tmp_path, "masks", 1) / "class_names.txt").unlink()
    numbers = np.array(Image.open(tmp_path / "labels/p0.png"))
    for colours, names in (
        ([0, 255, 255], ["1", "1"]),
        ([[0, 0, 0], [128, 0, 0], [0, 128, 0]], ["#008000", "#800000"]),
    ):
        Image.fromarray(np.uint8(colours)[numbers]).save(tmp_path / "labels/p0.png")
        assert [shape.name for shape in read_photos(tmp_path)[0].shapes] == names


def test_a_photo_that_the_camera_marked_as_turned(tmp_path):
    path = write_pictures(tmp_path, "labelme", 1) / "p0.jpg"
    exif = Image.Exif()
    exif[274] = 6
    Image.open(path).transpose(Image.Transpose.ROTATE_90).save(path, exif=exif)
    (site,) = photo_sites(read_photos(tmp_path), tmp_path, resolution_m=1, long_side_px=200, pixel_m=None)
    x, y = site.labels.shapes[0].centroid.coords[0]
    assert Image.open(site.raster.path).getpixel((int(x), int(-y)))[0] > 180


@pytest.mark.parametrize(
    ("kind", "file", "old", "new", "message"),
    [
        ("yolo", "labels/p1.txt", "\n1 ", "\n2 ", "line 2: the class 2 is not one of the 2"),
        ("yolo", "labels/p1.txt", "\n1 ", "\npond ", "line 2: could not convert"),
        ("yolo boxes", "labels/p1.txt", " 0.3 ", " 60 ", "line 2: its numbers must be shares"),
        ("yolo boxes", "labels/p1.txt", " 0.3 ", " ", "line 2: a polygon needs"),
        ("yolo boxes", "labels/p1.txt", " 0.3 ", " 0 ", "line 2: its outline encloses no area"),
        ("yolo", "data.yaml", "]", "", "while parsing"),
        ("voc", "p1.xml", "xmax", "right", "object 1: it lacks 'xmax'"),
        ("voc", "p1.xml", "</annotation>", "", "no element found: line"),
        ("voc", "p1.xml", "<width>200", "<width>400", "resized or turned"),
        ("voc", "p1.xml", "roof", " ", "object 1: it has no class"),
        ("labelme", "p1.json", '"polygon"', '"star"', "shape 1: the shape type 'star'"),
        ("labelme", "p1.json", "]", "", "line"),
        ("coco", "all.json", '"category_id": 8', '"category_id": 9', "annotation 2: its category_id 9 is not listed"),
        ("coco", "all.json", '"image_id": 2', '"image_id": 5', "annotation 5: its image_id 5"),
    ],
)
def test_a_wrong_label_is_named_with_its_file(tmp_path, kind, file, old, new, message):
    path = write_pictures(tmp_path, kind)
    (tmp_path / file).write_text((tmp_path / file).read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=message) as error:
        read_data([path])
    assert str(tmp_path / file) in str(error.value)


def test_files_as_the_tools_write_them(real_data, tmp_path):
    folder = real_data / "data/annotations"
    (labelme,) = read_photos(folder / "labelme")
    areas = {shape.name: shape.outline.area for shape in labelme.shapes}
    assert len(labelme.shapes) == 8
    packed = json.loads(labelme.source.read_bytes())["shapes"][-1]["mask"]
    assert areas["octagon"] == np.count_nonzero(Image.open(io.BytesIO(base64.b64decode(packed))))
    assert areas["circle"] == pytest.approx(np.pi * (30**2 + 41**2), rel=0.01)
    assert read_photos(folder / "voc")[0].shapes[0].outline.equals(shapely.box(28, 21, 126, 181))
    assert [(photo.role, photo.original, photo.shapes[0].name) for photo in read_photos(folder / "roboflow-yolo")] == [
        ("score", name, "crack") for name in ("1616", "1675", "1686")
    ]
    coco = read_photos(shutil.copy(folder / "coco/crspee_validation.json", tmp_path / "a.json"))
    assert (len(coco), sum(len(photo.shapes) for photo in coco)) == (251, 382)
    with pytest.raises(InputError, match=r"columns_shear_failure12\.jpg: the picture was not found"):
        photo_sites(coco, tmp_path, resolution_m=1, long_side_px=64, pixel_m=None)


@pytest.mark.parametrize(("name", "count"), [("cracks", 800), ("spalling", 500), ("hslu", 411)])
def test_whole_public_sets(real_data, name, count):
    photos = read_photos(real_data / "data/facade" / name)
    assert (len(photos), {photo.role for photo in photos}) == (count, {"train", "tune"})
