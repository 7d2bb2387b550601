"""Train YOLOv8n-seg for some steps, and print the seconds of those after the first few.

Usage: steps.py TRAINER DATA FOLDER, where TRAINER is geofacade, stock or tuned. Tuned is Ultralytics on all cores, with
its pictures in memory.
"""

import contextlib
import os
import sys
import time

BATCH, SIDE_PX, WARM_UP, STEPS = 12, 320, 4, 20
marks = []


class EnoughError(Exception):
    pass


def step(*_):
    marks.append(time.perf_counter())
    if len(marks) == WARM_UP + STEPS:
        raise EnoughError


def ours(data, folder):
    import geofacade

    def progress(stage, *_):
        if stage == "Training":
            step()

    options = {"architecture": "yolov8n-seg", "start": "scratch", "steps": 1000, "batch": BATCH, "device": "cpu"}
    geofacade.train("objects", data, f"{folder}/model.onnx", progress=progress, **options)


def theirs(data, folder, is_tuned):
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", YOLO_CONFIG_DIR=folder)
    import torch
    from ultralytics import YOLO

    model = YOLO("yolov8n-seg.yaml")
    model.add_callback("on_train_batch_end", step)
    if is_tuned:
        model.add_callback("on_train_start", lambda _: torch.set_num_threads(os.cpu_count()))
    options = {"imgsz": SIDE_PX, "batch": BATCH, "device": "cpu", "pretrained": False, "plots": False}
    model.train(data=f"{data}/data.yaml", project=folder, cache=is_tuned and "ram", **options)


if __name__ == "__main__":
    trainer, *given = sys.argv[1:]
    with contextlib.suppress(EnoughError):
        ours(*given) if trainer == "geofacade" else theirs(*given, trainer == "tuned")
    print(marks[-1] - marks[WARM_UP - 1])
