"""The same ground under another camera, light and weather."""

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.training.roof_painter import noise

_LEVELS = np.linspace(0, 1, 256)[:, None]


def weathered(rgb: Array, rng: np.random.Generator, *, keep_hues: bool = False) -> Array:
    """Return a picture with other colours, and at times cloud shadow, haze, blur, grain or JPEG blocks.

    With `keep_hues`, leaves stay green and tarpaulins blue.
    """
    grey = np.tile([0.3, 0.55, 0.15], (3, 1))
    hue = cv2.Rodrigues(np.ones(3) / np.sqrt(3) * rng.normal(0, 0.2 if rng.random() < 0.85 or keep_hues else 1.2))[0]
    saturation = np.exp(rng.normal(-0.05, 0.25 if keep_hues else 0.35)) if rng.random() < 0.96 or keep_hues else 0
    rgb = cv2.transform(rgb, (grey + saturation * (np.eye(3) - grey)) @ hue)
    curve = _LEVELS ** np.exp(rng.normal(0, 0.25)) * np.exp(rng.normal(0, 0.14) + rng.normal(0, 0.04, 3))
    curve = (curve - 0.45) * np.exp(rng.normal(0, 0.18)) + 0.45
    rgb = cv2.LUT(rgb, np.clip(curve * 255, 0, 255).astype(np.uint8)[None])
    if rng.random() < 0.15:
        cloud = np.clip(noise(rgb.shape, 120, rng), 0, 1)[..., None] * rng.uniform(0.1, 0.45)
        rgb = (rgb * (1 - cloud) + cloud * rng.choice([0, 230])).astype(np.uint8)
    if rng.random() < 0.45:
        blurred = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.5, 1.3))
        rgb = blurred if rng.random() < 0.5 else cv2.addWeighted(rgb, 1.8, blurred, -0.8, 0)
    if rng.random() < 0.15:
        rgb = np.clip(rgb + noise(rgb.shape, 1, rng)[..., None] * rng.uniform(2, 8), 0, 255).astype(np.uint8)
    if rng.random() < 0.15:
        jpeg = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 85))])[1]
        rgb = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return rgb


def with_precipitation(rgb: Array, rng: np.random.Generator) -> Array:
    """Return a picture under streaks of rain or flakes of snow, as the village paper adds them."""
    is_rain = rng.random() < 0.5
    drops = (rng.random(rgb.shape[:2]) < 0.002).astype(np.float32)
    trail = cv2.line(np.zeros((13, 13), np.float32), (int(rng.integers(3, 10)), 0), (6, 12), (0.35,))
    veil = cv2.filter2D(drops, -1, trail) if is_rain else 6 * cv2.GaussianBlur(drops, (0, 0), 1)
    return np.asarray(rgb + (235.0 - rgb) * veil.clip(0, 1)[..., None], np.uint8)
