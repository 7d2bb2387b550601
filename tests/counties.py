"""Several drawn villages, one raster large enough to be done in parts, and a web server for it."""

import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import shapely
from affine import Affine
from damage_scenes import PIXEL_M, write_scene
from scenes import EAST, NORTH, UTM, place, read

SMALL_M = 60, 40
HOUSES = [shapely.box(5, 5, 15, 15), shapely.box(25, 8, 39, 16), shapely.box(10, 24, 30, 34)]
TEXT = '宏村 </script><img src=x onerror="window.hacked=1"> `x` {{7*7}} {% raw %} $place'


def write_village(path, number=0, houses=HOUSES, hole_m=None, **options):
    """Write three houses, a kilometre east of the village before. The first has a hole of its own size."""
    side = 2 + number if hole_m is None else hole_m
    marks = [("collapse", shapely.box(6, 6, 6 + side, 6 + side))] * bool(side)
    path.parent.mkdir(parents=True, exist_ok=True)
    transform = Affine.translation(1000 * number, 0) @ place(PIXEL_M)
    return write_scene(path, houses, marks, SMALL_M, transform=transform, **options)


def write_large(folder, across=8, down=8):
    """Write 1.9 km² as a VRT that repeats one sheet with three houses, one of them damaged."""
    marks = [("collapse", shapely.box(6, 6, 9, 9))]
    write_scene(folder / "sheet.tif", HOUSES, marks, (200, 150), tiled=True)
    size = 'xSize="1600" ySize="1200"'
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}">'
        + "".join(
            f'<SimpleSource><SourceFilename relativeToVRT="1">sheet.tif</SourceFilename><SourceBand>{band}</SourceBand>'
            f'<SrcRect xOff="0" yOff="0" {size}/><DstRect xOff="{1600 * x}" yOff="{1200 * y}" {size}/></SimpleSource>'
            for x in range(across)
            for y in range(down)
        )
        + "</VRTRasterBand>"
        for band in (1, 2, 3)
    )
    (folder / "large.vrt").write_text(
        f'<VRTDataset rasterXSize="{1600 * across}" rasterYSize="{1200 * down}"><SRS>{UTM}</SRS>'
        f"<GeoTransform>{EAST},{PIXEL_M},0,{NORTH},0,-{PIXEL_M}</GeoTransform>{bands}</VRTDataset>"
    )
    return folder / "large.vrt"


def findings(path):
    """Return what a survey found, without what differs from run to run."""
    fields = ("village", "class", "confidence", "area_m2", "damage_m2", "condition", "priority")
    return [
        sorted((row["geometry"].wkb, [str(row.get(name)) for name in fields]) for row in read(path, layer))
        for layer in ("buildings", "roof_damage")
    ]


def statuses(done):
    return dict(zip(done.villages["village"], done.villages["status"], strict=True))


def as_options(models):
    return [part for name, path in models.items() for part in (f"--{name.replace('_', '-')}", path)]


@contextmanager
def serving(folder, *, ranges=True):
    """Serve a folder on loopback. Yields its address, and the list of the lengths that it has sent."""
    sent = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = folder / self.path.partition("?")[0].lstrip("/")
            if not path.is_file():
                self.send_error(404)
                return
            whole = body = path.read_bytes()
            asked = ranges and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            self.send_response(206 if asked else 200)
            if asked:
                body = whole[int(asked[1]) : int(asked[2]) + 1]
                self.send_header("Content-Range", f"bytes {asked[1]}-{int(asked[1]) + len(body) - 1}/{len(whole)}")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", f'"{path.stat().st_mtime_ns}"')
            self.send_header("Content-Type", {".svg": "image/svg+xml", ".html": "text/html"}.get(path.suffix, ""))
            self.end_headers()
            if self.command == "GET":
                sent.append(len(body))
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", sent
        finally:
            server.shutdown()
