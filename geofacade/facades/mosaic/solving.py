"""Least squares, without the third of a second that importing SciPy would add to a small mosaic."""

from collections.abc import Callable

import numpy as np
lazy from scipy import sparse
lazy from scipy.sparse.linalg import splu

from geofacade.arrays import Array

_MOST_DENSE = 800
_NUDGE = 1e-6
_STEPS, _LEAST_GAIN = 25, 1e-4


def solved(blocks: Array, unknowns: Array, damping: Array, pulls: Array) -> Array:
    """Solve normal equations that are the sum of a diagonal and of small square blocks, each among some unknowns."""
    count, side = len(damping), unknowns.shape[1]
    rows, columns = unknowns.repeat(side, axis=1).ravel(), np.tile(unknowns, side).ravel()
    if count <= _MOST_DENSE:
        normal = np.bincount(rows * count + columns, blocks.ravel(), count**2).reshape(count, count)
        return np.asarray(np.linalg.solve(normal + np.diag(damping), pulls))

    normal = sparse.csc_array((blocks.ravel(), (rows, columns)), (count, count))
    return np.asarray(splu(normal + sparse.diags_array(damping, format="csc")).solve(pulls))


def least(misfits: Callable[[Array], Array], values: Array, bounds: Array) -> Array:
    """Return a few values within ± their bounds at which some misfits are least, by Levenberg and Marquardt's steps."""
    now, damping = misfits(values), 1e-3
    for _ in range(_STEPS):
        slopes = np.array([misfits(values + nudge) - now for nudge in _NUDGE * np.eye(len(values))]) / _NUDGE
        slopes[(np.abs(values) >= bounds) & (values * (slopes @ now) < 0)] = 0  # those that press on a bound stay
        normal, cost = slopes @ slopes.T, now @ now
        while damping < 1e6:
            step = np.linalg.solve(normal + damping * np.diag(normal.diagonal() + 1e-6), -slopes @ now)
            tried = misfits(moved := (values + step).clip(-bounds, bounds))
            if tried @ tried < cost:
                values, now, damping = moved, tried, damping / 5
                break
            damping *= 5
        if not now @ now < (1 - _LEAST_GAIN) * cost:
            break
    return values
