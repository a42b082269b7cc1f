"""Moving a frame onto the first one's photosites, with its detail kept and its noise still white.

Interpolating each colour by itself would blur and alias. So a mosaic is split into smooth colour
and the detail that all colours share. Each is moved, and they are put together as a mosaic again.
"""

import cv2
import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.geometry import Window, whole
from ultraled_cli.layouts import CELL_PX, Layout
from ultraled_cli.sensor.burst.levels import Levels
from ultraled_cli.sensor.burst.maps import (
    cells_of,
    displaced,
    enlarged,
    mean_around,
    mean_colour,
    places,
)
from ultraled_cli.sensor.burst.shot import Shot
from ultraled_cli.sensor.burst.sites import Pattern, Sites
from ultraled_cli.sensor.mosaic import samples_in

COLOUR_KERNELS = {
    "bayer": np.array([1, 8, 28, 56, 70, 56, 28, 8, 1], np.float32) / 256,
    "xtrans": cv2.getGaussianKernel(11, 1.9, cv2.CV_32F),
}
"""A binomial kernel weighs odd and even photosites alike, so Bayer's colours need no evening out."""
MARGIN_PX = 8
SHARE_POWER = 0.85


class Resampler:
    """Gives any window of the first frame as another saw it, in the first one's DN."""

    def __init__(self, shot: Shot, flow: Array, levels: Levels, sites: Sites) -> None:
        self.frame, self.flow, self.sites = shot.frame, flow, sites
        self.gains, self.offsets_dn = cv2.split(levels.gains), levels.offsets_dn / levels.gain
        # A colour's share of the detail lies between its share of the light and of the noise.
        shares: Array = cv2.pow(shot.noise.variance(mean_around(shot.cells, 3)), SHARE_POWER)
        shares /= mean_colour(shares)[..., None]
        self.shares = cv2.split(shares)
        self.moved_shares = cv2.split(displaced(shares, flow / CELL_PX))
        self.kernel = COLOUR_KERNELS.get(self.frame.layout.kind)
        if self.kernel is not None:
            self.weights = _weights(self.frame.layout, self.kernel)

    def __call__(self, window: Window) -> Array:
        area = self._area(window)
        sources = enlarged(self.flow, window) + places(window.size)
        cv2.add(sources, (window.left - area.left, window.top - area.top, 0, 0), sources)
        samples = samples_in(self.frame, area)
        if self.kernel is None:
            moved = _sharply(samples, sources)
            moved += self.offsets_dn if moved.ndim == 3 else self.offsets_dn[1]
        else:
            moved = self._mosaic(samples, area, sources, window)
        moved *= self.sites.values(self.gains, window)
        return moved

    def _area(self, window: Window) -> Window:
        """The part of the frame that a window comes from."""
        near = window.grown(2 * CELL_PX, CELL_PX, whole(self.frame.size))
        flow = self.flow[cells_of(near)].reshape(-1, 2)
        (left, top), (right, bottom) = ([f(axis) for axis in flow.T] for f in (np.min, np.max))
        height, width = self.frame.size
        moved = np.array(window) + np.array([top, left, bottom, right])
        top, left, bottom, right = moved.clip(0, [height, width] * 2).astype(int).tolist()
        return Window(top - MARGIN_PX, left - MARGIN_PX, bottom + MARGIN_PX, right + MARGIN_PX)

    def _mosaic(self, samples: Array, area: Window, sources: Array, window: Window) -> Array:
        assert self.kernel is not None
        smooth, own = np.empty((3, *area.size), np.float32), np.empty(area.size, np.float32)
        masks, weights = self.sites.masks[area], self.weights[area]
        for colour, plane in enumerate(smooth):
            cv2.sepFilter2D(samples * weights[colour], -1, self.kernel, self.kernel, plane)
            if self.frame.layout.kind == "xtrans":
                plane *= weights[3 + colour]
            cv2.copyTo(plane, masks[colour], own)
            plane += self.offsets_dn[colour]
        detail = np.subtract(samples, own, out=own)
        detail /= self.sites.values(self.shares, area)
        moved = _sharply(detail, sources)
        moved *= self.sites.values(self.moved_shares, window)
        # With the planes one below the other, a single pass reads each site's own colour.
        across, down = cv2.split(sources)
        cv2.scaleAdd(self.weights[window][6], area.size[0], down, down)
        moved += cv2.remap(smooth.reshape(-1, area.size[1]), across, down, cv2.INTER_CUBIC)
        return moved


def _sharply(samples: Array, sources: Array) -> Array:
    return cv2.remap(samples, sources, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT_101)


def _weights(layout: Layout, kernel: Array) -> Pattern:
    """For each colour, its samples' weights; then what evens out their blurred sum; then its index."""
    period = layout.period
    seen = layout.sampled(7 * period, 7 * period).astype(np.float32)
    seen /= seen.mean((1, 2), keepdims=True)
    evening = [1 / cv2.sepFilter2D(plane, -1, kernel, kernel) for plane in seen]
    planes = np.array([*seen, *evening, layout.colours(7 * period, 7 * period)], np.float32)
    return Pattern(planes[:, 3 * period : 4 * period, 3 * period : 4 * period])
