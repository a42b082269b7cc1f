"""What frames are aligned by: their detail at several scales, counted in units of its noise."""

import math

import cv2
import numpy as np

from ultraled_cli.frames import Array, NoiseProfile, RawFrame
from ultraled_cli.layouts import CELL_PX
from ultraled_cli.sensor.burst.maps import halved, mean_around, mean_colour, resized, size_of

FINEST_PX, COARSEST_SIDE = 2, 160
LARGEST_BAND = 3_500_000
"""A large frame has detail enough without its finest band, which would take most of the time."""
BAND_VARIANCE = 0.132
"""What is left of white noise in a band."""
CLEANNESS, BLURRED = {"xtrans": 0.77, "linear": 3**0.5}, 1.17
"""By how much noise is lower than binning alone leaves it: for a layout, and after a blur."""

Guide = dict[int, Array]
"""Bands of detail, by how many photosites lie between two of their values. Noise is about 1."""


def guide_of(frame: RawFrame, gain: float, noise: NoiseProfile, ceiling_dn: float) -> Guide:
    """`gain` brings the frame to the scale of `noise` and of `ceiling_dn`, where it is cut off."""
    light = _half_size(frame, ceiling_dn / gain) * np.float32(gain)
    step_px, guide, kind = FINEST_PX, Guide(), frame.layout.kind
    while True:
        if light.size <= LARGEST_BAND:
            guide[step_px] = _band(
                light,
                noise,
                step_px * CLEANNESS.get(kind, 1) * (1 if step_px == FINEST_PX else BLURRED),
            )
        if max(size_of(light)) <= COARSEST_SIDE and step_px > FINEST_PX:
            return guide
        # Blurred first, so that a star's place doesn't jump from one element to the next.
        light, step_px = halved(cv2.GaussianBlur(light, (3, 3), 0)), step_px * 2


def _half_size(frame: RawFrame, ceiling_dn: float) -> Array:
    layout, (rows, columns) = frame.layout, (side // CELL_PX for side in frame.size)
    samples = frame.samples[: rows * CELL_PX, : columns * CELL_PX]
    light = mean_colour(samples if math.isinf(ceiling_dn) else np.minimum(samples, ceiling_dn))
    if layout.kind != "xtrans":
        return halved(light)
    # Binning would keep this pattern, and frames would be aligned by it. Any 3×3 has five greens.
    greens = mean_around(light * (layout.colours(*size_of(light)) == 1), 3)
    return resized(greens, (rows * CELL_PX // 2, columns * CELL_PX // 2)) * np.float32(9 / 5)


def _band(light: Array, noise: NoiseProfile, cleanness: float) -> Array:
    scale = cleanness / BAND_VARIANCE**0.5
    root = np.abs(light)
    root *= noise.gain_dn
    root += noise.read_sigma_dn**2
    np.sqrt(root, out=root)
    root += noise.read_sigma_dn
    stable = np.divide(light, root, out=root)
    fine = cv2.GaussianBlur(stable, (3, 3), 0)
    return cv2.addWeighted(fine, 2 * scale, mean_around(stable, 9), -2 * scale, 0, dst=fine)
