"""Bringing a frame to the first one's brightness. It is measured: EXIF's figures are rounded."""

from dataclasses import dataclass

import cv2
import numpy as np

from ultraled_cli.errors import UltraledError
from ultraled_cli.frames import Array
from ultraled_cli.layouts import CELL_PX
from ultraled_cli.sensor.burst.likeness import is_same_scene
from ultraled_cli.sensor.burst.maps import displaced, largest_around, mean_around, resized, size_of
from ultraled_cli.sensor.burst.shot import Shot

FITTED_SIDE, WORTH_CELLS = 256, 300
"""The fit is made on a copy this large, and weighed against its priors as this many cells."""
CLEAR = 0.7
"""Cells over this share of the saturation level may hold clipped samples."""
BLACK_DRIFT = 0.2
"""A share of the read noise."""
ZONES, USUAL_UNEVEN, MOST_UNEVEN = 12, 0.015, 0.12
"""Vignetting and a passing glow are followed over this many zones across, as shares of the light."""


@dataclass(frozen=True)
class Levels:
    """The first frame's DN are a frame's own, times `gains`, plus `offsets_dn`."""

    gains: Array
    """(rows, columns, 3), at the first frame's cells."""
    offsets_dn: Array
    gain: float
    """The usual one."""


def rough_gain(first: Shot, other: Shot) -> float:
    """From the two histograms, so before the frames are aligned."""
    shots = first, other
    greens = [np.sort(_small(shot.cells)[..., 1].ravel()) / shot.frame.white_dn for shot in shots]
    count = min(
        np.searchsorted(green, CLEAR * shot.saturation_dn / shot.frame.white_dn)
        for green, shot in zip(greens, shots, strict=True)
    )
    floor = first.noise.read_sigma_dn / CELL_PX / first.frame.white_dn
    ours, theirs = (green[count // 2 : count + 1].clip(0) + floor for green in greens)
    return float(np.median(ours / theirs)) * first.frame.white_dn / other.frame.white_dn


def match_levels(first: Shot, other: Shot, flow: Array, gain: float) -> Levels:
    """`gain` is the rough one."""
    # Interpolation would lower one frame's contrast, and so its gain, unless both are smooth.
    cells, moved = (cv2.GaussianBlur(shot.cells, (3, 3), 0) for shot in (first, other))
    moved = displaced(moved, flow / CELL_PX, cv2.INTER_CUBIC)
    peak = np.maximum(cells / first.saturation_dn, moved / other.saturation_dn)
    is_clear = _small(largest_around(peak)) < CLEAR
    ours, theirs = _small(cells), _small(moved) * gain
    our_noise, their_noise = (
        first.noise.variance(ours),
        gain**2 * other.noise.variance(theirs / gain),
    )
    # In this mix the noise is independent of the difference's, and doesn't tilt the line.
    mix = float(np.median(their_noise / (our_noise + their_noise)))
    level = mix * ours + (1 - mix) * theirs
    count = 9 * CELL_PX**2 / 4 * moved.size / ours.size
    noise = (our_noise + their_noise) / count + np.square(0.01 * level)
    # Edges are left out, since the least error of alignment shows there.
    variance = noise + np.square(0.3 * (largest_around(level) - level))
    drift_dn = BLACK_DRIFT * np.hypot(first.noise.read_sigma_dn, gain * other.noise.read_sigma_dn)
    planes = zip(*(values.T for values in (ours - theirs, level, variance, is_clear)), strict=True)
    lines = [_line(drift_dn, *colour) for colour in planes]
    slopes, offsets = np.array(lines, np.float32).T
    offsets /= 1 - slopes * mix
    factors = (1 + slopes * (1 - mix)) / (1 - slopes * mix)
    theirs = theirs * factors + offsets
    if not is_same_scene(ours, theirs, np.where(is_clear, noise, np.square(level) + noise)):
        raise UltraledError(
            "of another scene, or moved too far; merge only the frames of one burst"
        )
    misses = ours - theirs
    weights = is_clear * variance / np.square(variance + misses**2 / 25)
    gains = gain * factors * (1 + _unevenness(misses, level, weights))
    return Levels(resized(gains, size_of(moved)), offsets, gain * float(factors[1]))


def _small(cells: Array) -> Array:
    scale = min(FITTED_SIDE / max(cells.shape), 1)
    rows, columns = (max(round(side * scale), 1) for side in size_of(cells))
    return mean_around(resized(cells, (rows, columns)), 3)


def _line(
    drift_dn: float, differences: Array, level: Array, variance: Array, is_clear: Array
) -> Array:
    """The slope and offset of the differences against the level. Outliers are weighed down."""
    terms = np.c_[level[is_clear], np.ones(is_clear.sum())]
    differences, variance, line = differences[is_clear], variance[is_clear], np.zeros(2)
    prior = np.diag([4, drift_dn**-2]) * (len(terms) + 1) / WORTH_CELLS
    for power in (1, 1, 1, 2, 2, 2):
        misses = np.square(differences - terms @ line) / variance
        weighted = terms.T / (variance * (1 + misses / 9) ** power)
        left, right = weighted @ terms + prior, weighted @ differences
        # In a bare scene, any slope fits with some offset. Only a small one is believed.
        offset = np.clip(np.linalg.solve(left, right)[1], -2 * drift_dn, 2 * drift_dn)
        line = np.array([np.clip((right[0] - left[0, 1] * offset) / left[0, 0], -0.7, 0.7), offset])
    return line


def _unevenness(misses: Array, level: Array, weights: Array) -> Array:
    sigma = max(level.shape) / ZONES
    evidence, sureness = (
        cv2.GaussianBlur(weights * level * values, (0, 0), sigma) * sigma**2 / 2
        for values in (misses, level)
    )
    return (evidence / (sureness + USUAL_UNEVEN**-2)).clip(-MOST_UNEVEN, MOST_UNEVEN)
