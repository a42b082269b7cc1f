"""How blurred a frame's edges are."""

import numpy as np

from ultraled_cli.frames import Array, NoiseProfile
from ultraled_cli.sensor.patches import Patches

STEEPNESS, BLURS_PX = (0.44, 0.49, 0.58, 0.71, 0.8), (1.2, 0.9, 0.7, 0.5, 0.4)
"""The steepness that upright edges show under these Gaussian blurs."""
CLEAR_SIGMAS, FEWEST_EDGES = 12, 6


def measure_blur_px(patches: Patches, noise: NoiseProfile) -> float | None:
    """A Gaussian's σ, for the lens and the photosite together. None if too few edges are clear.

    An edge's steepness is its largest step between greens one pixel apart diagonally, over the
    largest between greens three apart.
    """
    if len(patches.points) < FEWEST_EDGES:
        return None
    green, is_green = patches.plane(1), patches.sampled[1]

    def largest_step(apart: int) -> Array:
        near, far = np.s_[:-apart], np.s_[apart:]
        steps = [
            abs(green[:, far, one] - green[:, near, other])
            * (is_green[far, one] & is_green[near, other])
            for one, other in ((near, far), (far, near))
        ]
        return np.maximum(*steps).max((1, 2))

    short, long = largest_step(1), largest_step(3)
    sigmas = np.sqrt(2 * noise.variance(green[:, is_green].mean(1)))
    is_clear = np.minimum(short, long) > CLEAR_SIGMAS * sigmas
    if is_clear.sum() < FEWEST_EDGES:
        return None
    return float(np.interp(np.median(short[is_clear] / long[is_clear]), STEEPNESS, BLURS_PX))
