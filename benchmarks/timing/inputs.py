"""The inputs of the timings. Each is made when it is first asked for."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from timing import orthophotos

# By way of ONNX, since the direct export needs torch.jit.trace, which the newest torch lacks.
_EXPORT = """
import sys, onnx, openvino, yaml
from ultralytics import YOLO
graph = YOLO(sys.argv[1]).export(format="onnx", imgsz=640, simplify=False)
openvino.save_model(openvino.Core().read_model(graph), f"{sys.argv[2]}/stock.xml", compress_to_fp16=False)
metadata = {entry.key: entry.value for entry in onnx.load(graph).metadata_props}
with open(f"{sys.argv[2]}/metadata.yaml", "w") as file:
    yaml.safe_dump(metadata, file)
"""


@dataclass(frozen=True)
class Inputs:
    work: Path
    data: Path
    surveyed: dict = field(default_factory=dict)
    """The timed surveys whose results are still there, by their raster, so that the longest runs once."""

    sample = Path(__file__).parents[2] / "sample_data/village.tif"

    def made(self, name, write, *sources):
        """Return a file or a folder, which `write` makes unless it has finished before."""
        path, receipt = self.work / name, self.work / f"{name}.made"
        if not receipt.exists():
            self.work.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(path, ignore_errors=True)
            path.unlink(missing_ok=True)
            write(*sources, path)
            receipt.touch()
            os.sync()
        return path

    def output(self, name="out.gpkg"):
        (self.work / "results").mkdir(parents=True, exist_ok=True)
        return self.work / "results" / name

    def ortho(self, name):
        return self.data / f"data/ortho/{name}.tif"

    @property
    def large(self):
        return self.made("large.tif", orthophotos.write_large, self.ortho("banepa"))

    @property
    def with_overviews(self):
        return self.made("overviews.tif", orthophotos.write_with_overviews, self.large)

    @property
    def huge(self):
        return self.made("huge.vrt", orthophotos.write_huge, self.large)

    @property
    def formats(self):
        return self.made("formats", orthophotos.write_formats, self.ortho("mashiki"))

    @property
    def villages(self):
        return self.made("villages", orthophotos.write_villages, self.ortho("banepa"))

    @property
    def checkpoint(self):
        return self.made("stock.pt", shutil.copyfile, self.data / "models/stock-yolov8n-seg.pt")

    @property
    def exported(self):
        """The stock model as the peer runs it fastest."""
        return self.made("stock_openvino_model", _export, self.checkpoint)

    @property
    def onnx(self):
        return self.exported.with_name("stock.onnx")


def _export(checkpoint, folder):
    folder.mkdir()
    # OpenVINO's converter sends no usage event when it sees CI.
    quiet = os.environ | {"CI": "true", "YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false"}
    subprocess.run([sys.executable, "-c", _EXPORT, checkpoint, folder], check=True, env=quiet, capture_output=True)
