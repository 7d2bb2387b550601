"""Heat conduction in a patch of wall, by finite volumes in three dimensions."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, linalg
from scipy.sparse.linalg import LinearOperator, cg

from geofacade.arrays import Array

OUTER_FILM = 12.0
"""Convection and radiation together, in W/m²K."""

_INNER_FILM = 7.7
_SUN_RISE_S = 7200


@dataclass(frozen=True)
class Build:
    """The layers of a sound wall, from the outside in."""

    thickness_m: Array
    conductivity: Array
    """In W/mK."""
    capacity: Array
    """In J/m³K."""


@dataclass(frozen=True)
class Load:
    """What drives heat through a wall."""

    indoor_k: float = 0.0
    """Above the outdoor air."""
    sun: float = 0.0
    """In W/m² absorbed. It is taken to rise exponentially, as in a morning, which makes one solve exact."""


def surface(build: Build, conductivity: Array, load: Load, source: Array | float, cell_m: float) -> Array:
    """Return the outer face's kelvins above the air. No heat crosses the sides of the patch.

    `conductivity` has layers × rows × columns, and `source` is the heat that the face gains besides the sun, in W/m².
    """
    depth, shape = build.thickness_m[:, None, None], conductivity.shape
    storage = (build.capacity * build.thickness_m / _SUN_RISE_S * bool(load.sun))[:, None, None]
    links, outer, inner = _conductances(depth, conductivity, cell_m)
    own = np.broadcast_to(storage, shape).copy()
    own[0] += outer
    own[-1] += inner
    gain, heat = load.sun + source, np.zeros(shape)
    heat[0], heat[-1] = gain * outer / OUTER_FILM, inner * load.indoor_k

    def losses(flat: Array) -> Array:
        kelvin = flat.reshape(shape)
        lost = own * kelvin
        for axis, link in enumerate(links):
            flow, along = (link * np.diff(kelvin, axis=axis)).swapaxes(0, axis), lost.swapaxes(0, axis)
            along[:-1] -= flow
            along[1:] += flow
        return np.asarray(lost.ravel())

    sound = _sound_solver(build, storage.ravel(), shape, cell_m)
    start = sound @ heat.ravel()
    tolerance = 1e-3 * np.linalg.norm(heat.ravel() - losses(start)) + 1e-9
    kelvin, _ = cg(
        LinearOperator(sound.shape, losses, dtype=float), heat.ravel(), start, rtol=0, atol=tolerance, M=sound
    )
    half = 2 * conductivity[0] / depth[0]
    return np.asarray((half * kelvin.reshape(shape)[0] + gain) / (half + OUTER_FILM))


def _conductances(depth: Array, conductivity: Array, cell_m: float) -> tuple[list[Array], Array, Array]:
    """Return the W/m²K between neighbouring cells along each axis, to the outdoor air, and to the indoor air."""
    through, along = depth / conductivity / 2, cell_m**2 / (depth * conductivity) / 2
    links = [through[1:] + through[:-1], along[:, 1:] + along[:, :-1], along[:, :, 1:] + along[:, :, :-1]]
    return [1 / link for link in links], 1 / (through[0] + 1 / OUTER_FILM), 1 / (through[-1] + 1 / _INNER_FILM)


def _sound_solver(build: Build, storage: Array, shape: tuple[int, ...], cell_m: float) -> LinearOperator:
    """Solve the sound wall exactly, in cosines along it and its own modes through it. A defect then needs few steps."""
    links, outer, inner = _conductances(build.thickness_m[:, None, None], build.conductivity[:, None, None], cell_m)
    down = links[0].ravel()
    through = np.diag(storage + np.append(outer, down) + np.append(down, inner)) - np.diag(down, 1) - np.diag(down, -1)
    rates, modes = linalg.eigh(through, np.diag(build.thickness_m * build.conductivity / cell_m**2))
    rows, columns = (2 - 2 * np.cos(np.pi * np.arange(count) / count) for count in shape[1:])
    rates = (rates[:, None, None] + rows[:, None] + columns).reshape(shape[0], -1)

    def solve(heat: Array) -> Array:
        waves = fft.dctn(heat.reshape(shape), axes=(1, 2), norm="ortho").reshape(shape[0], -1)
        return np.asarray(
            fft.idctn((modes @ (modes.T @ waves / rates)).reshape(shape), axes=(1, 2), norm="ortho").ravel()
        )

    return LinearOperator((rates.size, rates.size), solve, dtype=float)
