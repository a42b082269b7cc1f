"""Which photosites of a window see which colour, ready to compute with."""

from collections.abc import Sequence

import cv2
import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.geometry import Window
from ultraled_cli.layouts import Layout
from ultraled_cli.sensor.burst.maps import enlarged

LARGEST_PX = 1024
"""Patterns are kept for windows up to this size, and made anew for larger ones."""


class Pattern:
    """Planes that repeat across the frame. `cell` is (planes, period, period)."""

    def __init__(self, cell: Array) -> None:
        self.cell, self.period = cell, cell.shape[1]
        self.kept = self._tiled(LARGEST_PX, LARGEST_PX)

    def __getitem__(self, window: Window) -> Array:
        (height, width), top, left = (
            window.size,
            window.top % self.period,
            window.left % self.period,
        )
        planes = self.kept if max(height, width) <= LARGEST_PX else self._tiled(height, width)
        return planes[:, top : top + height, left : left + width]

    def _tiled(self, height: int, width: int) -> Array:
        return np.tile(self.cell, (1, height // self.period + 2, width // self.period + 2))


class Sites:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.masks = Pattern(layout.sampled(layout.period, layout.period).view(np.uint8))

    def values(self, planes: Sequence[Array], window: Window) -> Array:
        """From a map for each colour, the value of its own colour at each photosite."""
        red, green, blue = (enlarged(plane, window) for plane in planes)
        if self.layout.pattern is None:
            return cv2.merge([red, green, blue])
        masks = self.masks[window]
        cv2.copyTo(red, masks[0], green)
        cv2.copyTo(blue, masks[2], green)
        return green
