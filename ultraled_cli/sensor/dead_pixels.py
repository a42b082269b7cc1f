"""Photosites that a camera has marked as bad, which most do by recording 0."""

import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.layouts import Layout

MOST_DEAD = 0.02
"""More zeros than this share are a black picture, or noise cut off at black."""
_STEPS = np.array([step for step in np.ndindex(5, 5) if step != (2, 2)]) - 2
_NEARNESS = ((_STEPS**2).sum(1) ** -2.0).astype(np.float32)


def marked_dead(values: Array, layout: Layout, black_dn: float, white_dn: float) -> Array | None:
    """Which zeros of a sensor's values can't be noise. None if there are none."""
    count = values.size - np.count_nonzero(values)
    if not 0 < count < MOST_DEAD * values.size:
        return None
    is_zero, faint_dn = values == 0, max(black_dn / 8, white_dn / 256)
    # Noise that reaches zero leaves far more values just above it.
    if np.count_nonzero(values <= faint_dn) < 1.25 * count:
        return is_zero
    y, x = np.nonzero(is_zero)
    around, is_good, _ = _neighbours(values, layout, is_zero, y, x)
    lowest = np.where(is_good, around, white_dn).min(1)
    spread = np.where(is_good, around, 0).max(1) - lowest
    is_zero[y, x] = lowest > 2 * spread + faint_dn
    return is_zero


def patch_dead(values: Array, layout: Layout, is_dead: Array) -> None:
    """Fill each from the nearest of its colour, in place, unless most of those are dead too."""
    y, x = np.nonzero(is_dead)
    around, is_good, is_alike = _neighbours(values, layout, is_dead, y, x)
    can = 2 * is_good.sum(1) > is_alike.sum(1)
    weights = is_good[can] * _NEARNESS
    values[y[can], x[can]] = (weights * around[can]).sum(1) / weights.sum(1)


def _neighbours(
    values: Array, layout: Layout, is_dead: Array, y: Array, x: Array
) -> tuple[Array, Array, Array]:
    """The 24 values around each site, which of them can stand in for it, and which have its colour."""
    assert layout.pattern is not None
    (height, width), period = values.shape, layout.period
    around = np.empty((len(y), len(_STEPS)), np.float32)
    is_good, is_alike = np.empty((2, *around.shape), bool)
    colour = layout.pattern[y % period, x % period]
    for index, (down, across) in enumerate(_STEPS):
        rows, columns = (y + down).clip(0, height - 1), (x + across).clip(0, width - 1)
        is_inside = (rows == y + down) & (columns == x + across)
        is_alike[:, index] = is_inside & (layout.pattern[rows % period, columns % period] == colour)
        is_good[:, index] = is_alike[:, index] & ~is_dead[rows, columns]
        around[:, index] = values[rows, columns]
    return around, is_good, is_alike
