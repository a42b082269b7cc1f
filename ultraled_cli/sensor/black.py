"""Noise that a camera has cut off at black."""

from statistics import NormalDist

import cv2
import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.layouts import Layout
from ultraled_cli.sensor.mosaic import colour_planes

_SHARES = np.linspace(0.5 / 256, 1 - 0.5 / 256, 256)
_CUT = np.array([NormalDist().inv_cdf(share) for share in _SHARES])
_DENSITY = np.exp(-(_CUT**2) / 2) / np.sqrt(2 * np.pi)
# For unit normal noise with a given share below a cut: the mean height of all samples above
# the cut, and the mean depth of those below it.
_HEIGHT = _DENSITY - _CUT * (1 - _SHARES)
_DEPTH = (_DENSITY / _SHARES + _CUT) * (_SHARES < 0.97)


def restore_clipped_black(samples: Array, layout: Layout) -> bool:
    """Put back the negative half of the noise where a camera has cut it off at black.

    Left alone, the remaining half lifts the shadows, and white balance turns them purple.
    Returns whether there was any to put back.
    """
    rng, was_clipped = np.random.default_rng(0), False
    for _, plane in colour_planes(samples, layout):
        probe = np.ascontiguousarray(plane[:: max(len(plane) // 400, 1)])
        floor = float(probe.min())
        if floor > 0.5 or (probe == floor).mean() < 0.002:
            continue
        sigma = _clipped_sigma(probe - floor)
        if sigma is not None:
            was_clipped, clipped = True, plane == floor
            share = cv2.blur(clipped.view(np.uint8) * np.uint8(255), (9, 9))[clipped]
            spread = np.abs(rng.standard_normal(len(share), np.float32)) * np.sqrt(np.pi / 2)
            plane[clipped] = floor + np.minimum(
                np.rint(1 - sigma * _DEPTH[share] * spread - 0.5), 0
            )
    return was_clipped


def _clipped_sigma(heights: Array) -> float | None:
    """The noise near the cut, from runs of samples that cross it at random."""
    runs = heights[:, : heights.shape[1] // 32 * 32].reshape(-1, 32)
    clipped = runs == 0
    share = clipped.mean(1)
    crossings = (clipped[:, 1:] != clipped[:, :-1]).mean(1)
    noisy = (share > 0.1) & (share < 0.8) & (crossings > 1.4 * share * (1 - share))
    if noisy.sum() < max(8, 0.002 * len(runs)):
        return None
    above = runs[noisy].mean(1) - 0.5 * (1 - share[noisy])
    return float(np.median(above / np.interp(share[noisy], _SHARES, _HEIGHT)))
