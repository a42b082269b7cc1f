"""Subtracting a frame that was shot with the lens cap on."""

import cv2
import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.layouts import Layout
from ultraled_cli.sensor.mosaic import bin_cells, colour_planes


def subtract_dark(samples: Array, dark: Array, layout: Layout) -> None:
    """Take away a dark frame's fixed pattern (offset, glow, hot pixels), but not its noise."""
    pairs = zip(colour_planes(samples, layout), colour_planes(dark, layout), strict=True)
    for (_, plane), (_, view) in pairs:
        dark_plane = np.ascontiguousarray(view)
        centre = float(np.median(dark_plane[::4]))
        sigma = 1.48 * float(np.median(np.abs(dark_plane[::4] - centre))) + 0.3
        grid = tuple(max(side // 64, 1) for side in plane.shape[::-1])
        tame = dark_plane.clip(centre - 12 * sigma, centre + 12 * sigma)
        glow = cv2.resize(tame, grid, interpolation=cv2.INTER_AREA)
        # What the cells' own noise could explain is not glow.
        real = max(1 - (tame.var() * glow.size / tame.size) / (glow.var() + 1e-12), 0)
        pattern = cv2.resize(glow.mean() + real * (glow - glow.mean()), plane.shape[::-1])
        plane -= np.where(dark_plane - pattern > 12 * sigma, dark_plane, pattern)


def is_dark(samples: Array, layout: Layout, white_dn: float) -> bool:
    """Whether a frame could have been taken with the lens cap on: level, and with no picture in it."""
    cells = bin_cells(samples, layout).mean(2)
    low, middle, high = np.quantile(cells, [0.05, 0.5, 0.95])
    noise = float(np.median(np.abs(samples[::7] - middle))) + 0.5
    return bool(abs(middle) < white_dn / 500 + noise and high - low < 3 * noise)
