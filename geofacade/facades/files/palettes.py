"""From the colours of a grey or false-colour picture back to levels from 0 to 255."""

import functools

import cv2
import numpy as np

from geofacade.arrays import Array

# Evenly spaced colours from cold to hot, after the usual ramps of handheld and drone cameras.
_RAMPS = {
    "iron": "000000 210075 5d009f 9103a7 ba1694 d8316c f05440 fe7818 ff9c00 ffbf00 ffdf26 fef574 ffffff",
    "iron red": "010020 18004e 430170 650080 80008d 990198 c10b88 fe6a00 ffc800 ffec00 fefe3d ffff90 ffffc8",
    "high contrast": "000000 670066 d700d6 9100ca 2200a4 0044ae 00aad2 00c4b1 00824d 206500 7ea300 dce200 b78700 "
    "8c2800 900c0b bd2222 dd4b4a eda5a4 fcf8f7",
    "hot iron": "010101 092222 124445 196766 2e8779 5da35e 90c13f c3dc22 f3f906 ffb900 ff5f00 f22401 df0000",
    "spectrum": "0000ff 00ffff 00ff00 ffff00 ff0000",
}
_OPENCV = ("inferno", "magma", "plasma", "hot", "jet", "turbo", "viridis")
_WEIGHTS = np.array([1, 0.6, 0.6], np.float32)  # JPEG keeps brightness better than colour
_FITS = 12
_LEAST_FITTING = 0.6
_STRAYS = 28
_SAMPLE = 1500
_GREY = np.repeat(np.arange(256, dtype=np.uint8)[:, None], 3, axis=1)


def ramp(colours: Array) -> Array:
    """Spread some colours evenly over 256 levels."""
    places = np.linspace(0, len(colours) - 1, 256)
    return np.column_stack([np.interp(places, np.arange(len(colours)), c) for c in colours.T]).round().astype(np.uint8)


@functools.cache
def usual_palettes() -> dict[str, Array]:
    """Return the palettes that need no scale bar, as 256 × RGB."""
    own = {name: ramp(np.frombuffer(bytes.fromhex(text), np.uint8).reshape(-1, 3)) for name, text in _RAMPS.items()}
    maps = {name: getattr(cv2, f"COLORMAP_{name.upper()}") for name in _OPENCV}
    return own | {name: cv2.applyColorMap(_GREY[:, :1], code)[:, 0, ::-1].copy() for name, code in maps.items()}


def choose_palette(pixels: Array, bar: Array | None) -> tuple[str, Array] | None:
    """Return the name and colours of the palette that explains some pixels, or None if they are a photograph's."""
    sample = pixels[np.random.default_rng(0).integers(len(pixels), size=_SAMPLE)]
    coloured = np.ptp(sample, axis=1) > 12
    if np.mean(np.ptp(sample, axis=1) > 4) < 0.08:
        return "grey", _GREY[::-1] if bar is not None and bar[0].sum() > bar[-1].sum() else _GREY
    sample = sample[coloured] if coloured.mean() > 0.3 else sample  # a figure may have wide, white margins
    palettes = usual_palettes() | ({} if bar is None else {"scale bar": ramp(bar)})
    misses = {name: _nearest(_as_ycc(sample), colours)[1] for name, colours in palettes.items()}
    name = min(misses, key=lambda name: np.minimum(misses[name], _STRAYS).mean())
    if name != "scale bar" and bar is not None:  # the bar knows which end is hot
        ends = _nearest(_as_ycc(bar[[len(bar) // 8, -len(bar) // 8]]), palettes[name])[0]
        palettes[name] = palettes[name][:: 1 if ends[0] <= ends[1] else -1]
    fits = np.mean(misses[name] < _FITS) >= _LEAST_FITTING and np.median(np.ptp(sample, axis=1)) > 60
    return (name, palettes[name]) if fits else None


def levels(rgb: Array, palette: Array) -> Array:
    """Return each pixel's place in a palette as float32, or NaN if its colour is not in it."""
    ycc = cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)
    if not np.ptp(palette, axis=1).any() and cv2.inRange(ycc, (0, 118, 118), (255, 138, 138)).all():  # all is grey
        level = _nearest(_as_ycc(_GREY), palette)[0].astype(np.float32)
        return np.asarray(cv2.LUT(cv2.extractChannel(ycc, 0), level))
    y, cr, cb = (band.astype(np.int32) for band in cv2.split(ycc))
    keys = y << 12 | cr >> 2 << 6 | cb >> 2
    used = np.flatnonzero(np.bincount(keys.ravel()))
    colours = np.column_stack([used >> 12, (used >> 6 & 63) * 4 + 1.5, (used & 63) * 4 + 1.5]).astype(np.float32)
    table = np.empty(used[-1] + 1, np.float32)
    for start in range(0, len(used), 4096):
        level, miss = _nearest(colours[start : start + 4096] * _WEIGHTS, palette)
        table[used[start : start + 4096]] = np.where(miss > _STRAYS, np.nan, level)
    return np.asarray(table[keys])


def _as_ycc(colours: Array) -> Array:
    return np.asarray(cv2.cvtColor(np.ascontiguousarray(colours)[None], cv2.COLOR_RGB2YCrCb)[0] * _WEIGHTS)


def _nearest(colours: Array, palette: Array) -> tuple[Array, Array]:
    entries = _as_ycc(palette)
    level = ((entries**2).sum(axis=1) - 2 * colours @ entries.T).argmin(axis=1)
    return level, np.linalg.norm(colours - entries[level], axis=1)
