"""Filling an upright output picture from windows of the sensor."""

import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.geometry import Window, stored_view, turned_size


class Canvas:
    def __init__(self, area: Window, orientation: int, channels: int, dtype: type) -> None:
        self.area, self.dtype = area, dtype
        self.pixels: Array = np.empty((*turned_size(area.size, orientation), channels), dtype)
        # Copying whole pixels as opaque items is several times faster through a turned view.
        self._pixel = np.dtype((np.void, channels * self.pixels.itemsize))
        self._stored = stored_view(self.pixels.view(self._pixel), orientation)

    def paint(self, window: Window, pixels: Array) -> None:
        self._stored[window.within(self.area).slices] = np.ascontiguousarray(pixels).view(
            self._pixel
        )
