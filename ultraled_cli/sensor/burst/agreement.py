"""Where an aligned frame shows what the first one does, as far as their noise lets one tell.

A small thing that moves shows in a few photosites, and a faint one only in the mean of many. So
the difference is tested at each size, and the most surprising test decides. The constants were
chosen on simulated bursts of scenes that no network was trained on.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.layouts import CELL_PX, Layout
from ultraled_cli.sensor.burst.maps import halved, largest_around, mean_around, mean_colour, resized
from ultraled_cli.sensor.mosaic import bin_cells

BINNED_PX = (1, 2, 4)
POOLED_CELLS = (3, 7)
FLICKER, BLUR = 0.011, 0.025
"""The shares by which a cell's mean, and its detail, may differ however little noise there is."""
LEEWAY = 1.15
"""The factor by which the noise's variance may be misjudged."""
SURPRISE_SIGMAS = (3.5, 7.0)
"""Trust falls from all to none between these."""
SPIKE_SIGMAS = 5
POOLED_SIGMAS = 3
"""The most that a cell counts for among its neighbours. One that fails by itself counts for
nothing, so that a lamp doesn't take the wall around it along."""


def spike_limits(level: Array, variance: Array) -> Array:
    """For each cell, the most that one photosite's difference counts for: read noise has long tails."""
    allowed = variance + np.square(BLUR * level)
    return SPIKE_SIGMAS * np.sqrt(np.max(cv2.split(allowed), 0))


def summary(differences: Array, limits: Array, layout: Layout) -> Array:
    """For each cell: the mean difference in each colour, then its energy at each binning."""
    limits = limits[..., None] if differences.ndim == 3 else limits
    differences = np.minimum(np.maximum(differences, -limits), limits)
    means = bin_cells(differences, layout)
    rows, columns = means.shape[:2]
    binned, energies = mean_colour(differences)[: rows * CELL_PX, : columns * CELL_PX], []
    for _ in BINNED_PX:
        energies.append(resized(binned * binned, (rows, columns)))
        binned = halved(binned)
    return np.dstack([means, *energies])


def trust(summed: Array, level: Array, variance: Array, layout: Layout) -> Array:
    """0 to 1 for each cell. `variance` is that of one photosite's difference, in each colour."""
    surprise = np.zeros(level.shape[:2], np.float32)
    for sigmas in _tests(summed, level, variance * LEEWAY, layout):
        np.maximum(surprise, sigmas, out=surprise)
    low, high = SURPRISE_SIGMAS
    return np.square(((high - largest_around(surprise)) / (high - low)).clip(0, 1))


def _tests(summed: Array, level: Array, variance: Array, layout: Layout) -> Iterator[Array]:
    counts = layout.samples_per_cell()
    is_mono, shares = layout.kind == "mono", (counts / counts.sum())[None]
    grey_variance = cv2.transform(variance, shares) / (3 if layout.kind == "linear" else 1)
    power = mean_colour(level * level)
    for index, side in enumerate(BINNED_PX):
        energy = summed[..., 3 + index] / (grey_variance / side**2 + BLUR**2 * power)
        yield from _pooled(energy, (CELL_PX / side) ** 2)
    means = np.ascontiguousarray(summed[..., :3])
    grey = cv2.transform(means, shares)
    yield from _of_means(grey, grey_variance / CELL_PX**2, FLICKER**2 * power)
    if not is_mono:
        yield from _of_means(means, variance / counts, np.square(FLICKER * level))


def _of_means(means: Array, variance: Array, flicker: Array) -> Iterator[Array]:
    freedom = 3 if means.ndim == 3 else 1
    allowed = variance + flicker
    scores, noise_share = means / np.sqrt(allowed), variance / allowed
    yield from _pooled(mean_colour(scores * scores), freedom)
    scores = scores.clip(-POOLED_SIGMAS, POOLED_SIGMAS) * (np.abs(scores) < SURPRISE_SIGMAS[1])
    for side in POOLED_CELLS:
        # Noise averages out, and flicker doesn't.
        chance = 1 - mean_around(noise_share, side) * (1 - side**-2)
        yield _sigmas(mean_colour(np.square(mean_around(scores, side)) / chance), freedom)


def _pooled(energy: Array, freedom: float) -> Iterator[Array]:
    yield (alone := _sigmas(energy, freedom))
    energy = np.minimum(energy, (1 + POOLED_SIGMAS / (4.5 * freedom) ** 0.5) ** 3)
    energy[alone > SURPRISE_SIGMAS[1]] = 1
    for side in POOLED_CELLS:
        yield _sigmas(mean_around(energy, side), freedom * side**2)


def _sigmas(energy: Array, freedom: float) -> Array:
    """The cube root of a mean of squares is nearly normal (Wilson and Hilferty, 1931)."""
    return (np.cbrt(energy) - 1) * (4.5 * freedom) ** 0.5
