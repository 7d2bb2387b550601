"""Time geofacade beside its peer and the floor, as whole processes, in one run. See docs/speed.md."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from tables import table

HERE = Path(__file__).parent
GEOFACADE = [sys.executable, "-m", "geofacade"]
API = "import sys, geofacade as g; g.detect(sys.argv[1], sys.argv[3], model=sys.argv[2], tile=2560, overlap=512)"
SURVEY_API = "import sys, geofacade; geofacade.survey(*sys.argv[1:])"
# By way of ONNX, since the direct export needs torch.jit.trace, which the newest torch lacks.
EXPORT = """
import sys, onnx, openvino, yaml
from ultralytics import YOLO
graph = YOLO(sys.argv[1]).export(format="onnx", imgsz=640, simplify=False)
openvino.save_model(openvino.Core().read_model(graph), f"{sys.argv[2]}/stock.xml", compress_to_fp16=False)
metadata = {entry.key: entry.value for entry in onnx.load(graph).metadata_props}
with open(f"{sys.argv[2]}/metadata.yaml", "w") as file:
    yaml.safe_dump(metadata, file)
"""


def script(name, *arguments):
    return [sys.executable, HERE / name, *arguments]


def measure(line, output):
    """Return a process's seconds, its peak memory in GB, and what it printed."""
    output.unlink(missing_ok=True)
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, line)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    printed, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(map(str, line))}")
    return time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6), printed


def compare(title, lines, output, repeats):
    """Run the lines in turn, so that a slow spell of the machine hits all alike. The first is the yardstick."""
    runs = {name: [] for name in lines}
    for _ in range(repeats):
        for name, line in lines.items():
            seconds, memory, printed = measure(line, output)
            runs[name].append((float(printed) if name.startswith("The floor") else seconds, memory))
    times = {name: statistics.median(seconds for seconds, _ in each) for name, each in runs.items()}
    first, peaks = next(iter(times.values())), {name: max(peak for _, peak in each) for name, each in runs.items()}
    rows = [(name, f"{seconds:.1f}", f"{first / seconds:.1f}", f"{peaks[name]:.2f}") for name, seconds in times.items()]
    table([title, "Seconds", "Times the peer's speed", "Peak GB"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the 1.1 GB raster and the exports")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--plain", action="store_true", help="also run the untuned peer, which needs 5 GB")
    arguments = parser.parse_args()
    data, work = Path(os.environ["GEOFACADE_DATA"]), arguments.work
    large, checkpoint, output = work / "large.tif", work / "stock.pt", work / "out.gpkg"
    onnx, exported, town = work / "stock.onnx", work / "stock_openvino_model", data / "data/ortho/mashiki.tif"
    work.mkdir(parents=True, exist_ok=True)
    if not large.exists():
        subprocess.run(script("make_large_ortho.py", data / "data/ortho/banepa.tif", large), check=True)
    if not exported.exists():
        shutil.copyfile(data / "models/stock-yolov8n-seg.pt", checkpoint)
        exported.mkdir()
        # OpenVINO's converter sends no usage event when it sees CI.
        quiet = os.environ | {"CI": "true", "YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false"}
        subprocess.run([sys.executable, "-c", EXPORT, checkpoint, exported], check=True, env=quiet, capture_output=True)
    detect = [*GEOFACADE, "detect", large, "-o", output, "--tile", 2560, "--overlap", 512, "--model"]
    measure([*detect, checkpoint], output)  # warms the disk cache, and converts the .pt as the peer's export did

    plain = {"SAHI, plain": script("peer_sahi.py", large, checkpoint, output, 2560, 512, 1)} if arguments.plain else {}
    lines = {
        "SAHI, tuned": script("peer_sahi.py", large, exported, output, 2560, 512, 4),
        **plain,
        "The floor: decoding and forward passes": script("floor.py", large, onnx, 2560, 512),
        "`geofacade detect`, `.onnx`": [*detect, onnx],
        "`geofacade detect`, `.pt` once converted": [*detect, checkpoint],
        "`geofacade.detect()`, `.onnx`": [sys.executable, "-c", API, large, onnx, output],
    }
    compare("26,000 px, stock model", lines, output, arguments.repeats)
    lines = {
        "SAHI, tuned, stock model": script("peer_sahi.py", town, exported, output, 2040, 408, 3.1875),
        "`geofacade detect`, stock model": [*GEOFACADE, "detect", town, "-o", output, "--tile", 2040, "--model", onnx],
        "`geofacade survey`, bundled models": [*GEOFACADE, "survey", town, "-o", output],
        "`geofacade.survey()`": [sys.executable, "-c", SURVEY_API, town, output],
    }
    compare("Mashiki, 221 megapixels", lines, output, arguments.repeats)
    village = HERE.parent / "sample_data/village.tif"
    lines = {
        "SAHI, tuned, stock model": script("peer_sahi.py", village, exported, output, 1280, 256, 2),
        "`geofacade survey`, bundled models": [*GEOFACADE, "survey", village, "-o", output],
    }
    compare("The sample village, 3.5 megapixels", lines, output, arguments.repeats)


if __name__ == "__main__":
    main()
