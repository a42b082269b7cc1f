"""Lateral chromatic aberration, measured from how red and blue edges lie beside green ones."""

import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.geometry import Size
from ultraled_cli.lenses import RADII, Aberration
from ultraled_cli.sensor.patches import PATCH_PX, Patches

POINTS_PX = np.arange(9, 40, 2) - 0.5
BLUR_PX = 1.5
"""Hides where each colour's photosites are."""
FEWEST_PATCHES = 12
LEAST_LIKENESS = 0.8
"""The share of a colour's variance in a patch that green must explain."""
SCATTER_PX, BEND_PX = 0.08, 0.7
"""How far aliasing alone moves one patch's answer, and the usual size of a lens's cubic term."""
LEAST_SHIFT_PX, LEAST_SIGMAS, LEAST_AGREEMENT, MOST_ONE_SIDED = 0.15, 4, 0.7, 0.85


def _blurred(patches: Patches, colour: int, outwards_px: Array | float) -> Array:
    """(N, points): one colour, less its mean, read this much further from the middle of the frame."""
    shift = outwards_px * patches.points / abs(patches.points)
    down, across = _weights(shift.imag), _weights(shift.real).mT
    mask = patches.sampled[colour].astype("f4")
    blurred = down @ (patches.plane(colour) * mask) @ across / (down @ mask @ across)
    blurred = blurred.reshape(len(shift), -1).astype(float)
    return blurred - blurred.mean(1, keepdims=True)


def _weights(shift_px: Array) -> Array:
    offsets = (POINTS_PX[:, None] - np.arange(PATCH_PX)).astype("f4")
    distances = (offsets + shift_px.astype("f4")[:, None, None]) / BLUR_PX
    return np.exp(-0.5 * np.minimum(distances**2, 40))


def measure_ca(patches: Patches, size: Size) -> Aberration | None:
    """None where the frame has too few clear edges to tell, or they show no fringes."""
    if len(patches.points) < FEWEST_PATCHES:
        return None
    green, slope = _blurred(patches, 1, 0), _blurred(patches, 1, 0.5) - _blurred(patches, 1, -0.5)
    terms_px = np.array([_terms_px(patches, colour, green, slope) for colour in (0, 2)])
    if not terms_px.any():
        return None
    terms = terms_px / (np.hypot(*size) / 2)
    # Beyond the last edge that was seen, the cubic would be a guess.
    radii = np.minimum(RADII, abs(patches.points).max())
    return Aberration("frame", 1 + terms[:, :1] + terms[:, 1:] * radii**2)


def _terms_px(patches: Patches, colour: int, green: Array, slope: Array) -> Array:
    """(a, b), where this colour lies a·r + b·r³ pixels further out than green. Zeros if unsure."""
    radii = abs(patches.points)
    basis, terms = np.c_[radii, radii**3], np.zeros(2)
    for _ in range(3):
        expected = basis @ terms
        rest, variance = _shift_px(_blurred(patches, colour, expected), green, slope)
        is_clear = np.isfinite(variance)
        if is_clear.sum() < FEWEST_PATCHES:
            return np.zeros(2)
        shifts = (expected + rest)[is_clear]
        terms, covariance, weights = _robust_fit(basis[is_clear], shifts, variance[is_clear])
    fitted, directions = basis[is_clear] @ terms, (patches.points / radii)[is_clear]
    largest = basis[is_clear][abs(fitted).argmax()]
    is_sure = (
        abs(fitted).max()
        > max(LEAST_SHIFT_PX, LEAST_SIGMAS * (largest @ covariance @ largest) ** 0.5)
        and np.average(fitted * shifts > 0, weights=abs(fitted)) > LEAST_AGREEMENT
        # Fringes on one side alone may be the subject's own.
        and abs(np.average(directions, weights=weights)) < MOST_ONE_SIDED
    )
    return terms if is_sure else np.zeros(2)


def _shift_px(other: Array, green: Array, slope: Array) -> tuple[Array, Array]:
    """Fit other = contrast × (green − shift × slope). The variance is infinite where they're unlike."""

    def along(values: Array, direction: Array) -> Array:
        return np.vecdot(values, direction) / (np.vecdot(direction, direction) + 1e-9)

    overlap = along(slope, green)
    own_slope = slope - overlap[:, None] * green
    by_green, by_slope = along(other, green), along(other, own_slope)
    unexplained = (other - by_green[:, None] * green - by_slope[:, None] * own_slope).var(1)
    contrast = by_green - by_slope * overlap + 1e-9
    # The blur makes about eight neighbouring points one measurement.
    variance = 8 * unexplained / (contrast**2 * np.vecdot(own_slope, own_slope) + 1e-9)
    is_alike = (unexplained < (1 - LEAST_LIKENESS) * other.var(1)) & (variance < 1)
    return (-by_slope / contrast).clip(-4, 4), np.where(is_alike, variance + SCATTER_PX**2, np.inf)


def _robust_fit(basis: Array, shifts: Array, variance: Array) -> tuple[Array, Array, Array]:
    """Least squares under Cauchy weights: the terms, their covariance, and the weights."""
    weights = 1 / variance
    for _ in range(6):
        covariance = np.linalg.inv(basis.T * weights @ basis + np.diag([0, BEND_PX**-2]))
        terms = covariance @ (basis.T * weights @ shifts)
        squares = (shifts - basis @ terms) ** 2
        scaled = variance * max(np.median(squares / variance) / 0.455, 1)  # The median of χ².
        weights = 1 / (scaled + squares / 4)
    return terms, covariance, weights
