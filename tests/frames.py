"""Simulated frames of a drawn wall, from cameras whose places, drift and vignetting are known."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from walls import write_tiff

SIZE, FOCAL_PX, PER_M = (480, 384), 560, 100
WALL_M, RIM_M = (12, 6), 4
SPOT = shapely.Point(5.9, 2.9).buffer(0.5)
VIGNETTING_K = 1.5


@functools.cache
def drawn_wall(seed=0, length_m=WALL_M[0], spot_k=3.0):
    """Return °C at 1 cm, with a rim all round: mottled render, joints, a row of equal windows, and one warm spot."""
    rng, shape = np.random.default_rng(seed), [(side + 2 * RIM_M) * PER_M for side in (WALL_M[1], length_m)]
    celsius = 6 + sum(cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (0, 0), s) * s * 0.25 for s in (2, 5))
    celsius[::150] -= 0.5
    celsius[:, ::200] -= 0.5
    for left in range(RIM_M * PER_M + 60, shape[1] - RIM_M * PER_M, 240):
        top = (RIM_M + 1) * PER_M
        celsius[top : top + 110, left : left + 90] = 7.5
        celsius[top + 8 : top + 102, left + 8 : left + 82] = 1
        celsius[top : top + 110, left + 42 : left + 48] = 7.5
    spot = cv2.circle(np.zeros(shape, np.float32), ((RIM_M * 10 + 59) * 10, (RIM_M * 10 + 31) * 10), 50, spot_k, -1)
    return celsius + cv2.GaussianBlur(spot, (0, 0), 6)


@dataclass(frozen=True)
class Camera:
    """In metres along the wall, up it and out from it. It turns to the right and upward."""

    x: float
    y: float = 2.5
    out: float = 7.0
    yaw_deg: float = 0.0
    pitch_deg: float = 0.0
    drift_k: float = 0.0

    def pixels(self, points, distortion=None):
        """Return where points of the wall lie in the frame."""
        turn = (
            cv2.Rodrigues(np.radians([-self.pitch_deg, 0, 0]))[0] @ cv2.Rodrigues(np.radians([0, -self.yaw_deg, 0]))[0]
        )
        places = np.column_stack(
            [(np.array(points, float) - (self.x, self.y)) * (1, -1), np.full(len(points), self.out)]
        )
        return cv2.projectPoints(places, cv2.Rodrigues(turn)[0], np.zeros(3), MATRIX, distortion)[0][:, 0] + 0.5

    def frame(self, wall, distortion=None):
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) + np.array([self.x, self.y])
        on_wall = (corners * (1, -1) + (RIM_M, RIM_M + WALL_M[1])) * PER_M - 0.5
        to_wall = cv2.findHomography(self.pixels(corners) - 0.5, on_wall)[0]
        grid = np.mgrid[: SIZE[0], : SIZE[1]].T.astype(np.float32)
        straight = (
            grid if distortion is None else cv2.undistortPoints(grid.reshape(-1, 1, 2), MATRIX, distortion, P=MATRIX)
        )
        celsius = cv2.remap(
            wall, cv2.perspectiveTransform(straight, to_wall).reshape(grid.shape), None, cv2.INTER_LINEAR
        )
        radius = np.linalg.norm(grid - MATRIX[:2, 2], axis=2) / np.hypot(*MATRIX[:2, 2])
        noise = np.random.default_rng(round(abs(self.x * 1000 + self.y * 10))).normal(0, 0.03, radius.shape)
        return (celsius + self.drift_k + VIGNETTING_K * radius**2 + noise).astype(np.float32)


MATRIX = np.array([[FOCAL_PX, 0, SIZE[0] / 2 - 0.5], [0, FOCAL_PX, SIZE[1] / 2 - 0.5], [0, 0, 1]])


def along(count, seed=0, step_m=None):
    """Return tilted cameras along the wall, which drift by 4 K."""
    rng = np.random.default_rng(seed)
    places = np.linspace(1.5, 10.5, count) if step_m is None else 1.5 + step_m * np.arange(count)
    return [
        Camera(x, 1.6, rng.uniform(6.5, 7.5), rng.uniform(-12, 12), rng.uniform(6, 16), drift)
        for x, drift in zip(places, np.linspace(-2, 2, count), strict=True)
    ]


def write_frames(folder, cameras, wall=None, distortion=None, prefix="", tags=None):
    folder.mkdir(exist_ok=True)
    paths = [folder / f"{prefix}{number:0{2 + (len(cameras) > 100)}}.tif" for number in range(len(cameras))]
    for path, camera in zip(paths, cameras, strict=True):
        write_tiff(path, camera.frame(drawn_wall() if wall is None else wall, distortion), tags=tags and tags(camera))
    return paths
