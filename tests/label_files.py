"""The same labelled pictures, written in each format."""

import json

import numpy as np
import shapely
from PIL import Image
from rasterio.features import rasterize

SIZE = 200, 120
CLASSES = ["roof", "池塘"]
FORMATS = ["labelme", "voc", "coco", "yolo", "yolo boxes", "masks"]


def objects(number):
    x, y = np.random.default_rng(number).integers(5, 40, 2).tolist()
    return [(0, shapely.box(x, y, x + 40, y + 30)), (1, shapely.box(x + 90, y + 20, x + 150, y + 70))]


def write_pictures(folder, kind, count=3, objects=objects):
    """Write a data set, and return the path that a user would name."""
    images, labels = (folder / "images", folder / "labels") if kind.startswith(("yolo", "masks")) else (folder, folder)
    for path in (images, labels):
        path.mkdir(parents=True, exist_ok=True)
    coco = {"images": [], "annotations": [], "categories": [{"id": 7 + n, "name": c} for n, c in enumerate(CLASSES)]}
    for number in range(count):
        listed, name = objects(number), f"p{number}"
        mask = rasterize([(shape, label + 1) for label, shape in listed], SIZE[::-1], dtype="uint8")
        Image.fromarray(np.uint8([(70, 120, 60), (200, 60, 50), (40, 60, 200)])[mask]).save(images / f"{name}.jpg")
        rings = [(label, shapely.get_coordinates(shape)[:-1]) for label, shape in listed]
        if kind == "labelme":
            shapes = [{"label": CLASSES[label], "points": xy.tolist(), "shape_type": "polygon"} for label, xy in rings]
            content = {"shapes": shapes, "imagePath": f"..\\old\\{name}.jpg", "imageWidth": 200, "imageHeight": 120}
            (labels / f"{name}.json").write_text(json.dumps(content, ensure_ascii=False, indent=1), encoding="utf-8")
        elif kind == "voc":
            sides = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
            entry = "<object><name>{}</name><bndbox>" + sides + "</bndbox></object>"
            body = "\n".join(entry.format(CLASSES[label], *shape.bounds) for label, shape in listed)
            head = "<filename>old.jpg</filename><size><width>200</width><height>120</height></size>"
            (labels / f"{name}.xml").write_text(f"<annotation>\n{head}\n{body}\n</annotation>\n", encoding="utf-8")
        elif kind == "coco":
            coco["images"].append({"id": number, "file_name": f"{name}.jpg", "width": 200, "height": 120})
            for label, xy in rings:
                entry = {"image_id": number, "category_id": 7 + label, "segmentation": [xy.ravel().tolist()]}
                coco["annotations"].append({"id": len(coco["annotations"]) + 1, **entry})
        elif kind == "masks":
            Image.fromarray(mask).save(labels / f"{name}.png")
        else:
            rows = [
                (label, xy if kind == "yolo" else np.array([xy.mean(0), np.ptp(xy, axis=0)])) for label, xy in rings
            ]
            (labels / f"{name}.txt").write_text(
                "".join(f"{n} {' '.join(map(str, (xy / SIZE).ravel()))}\n" for n, xy in rows)
            )
    if kind == "coco":
        (folder / "all.json").write_text(json.dumps(coco, indent=1))
        return folder / "all.json"
    if kind == "masks":
        (folder / "class_names.txt").write_text("\n".join(["_background_", *CLASSES]), encoding="utf-8")
    if kind.startswith("yolo"):
        (folder / "data.yaml").write_text(f"train: C:\\elsewhere\nnames: [{', '.join(CLASSES)}]\n", encoding="utf-8")
    return folder
