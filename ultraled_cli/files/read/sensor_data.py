"""What a decoder hands over, and the steps that make a frame of it."""

from dataclasses import dataclass

import numpy as np

from ultraled_cli.errors import UltraledError
from ultraled_cli.files.kinds import DAMAGED
from ultraled_cli.frames import MIN_SIDE_PX, Array
from ultraled_cli.layouts import LAYOUTS, Kind, Layout
from ultraled_cli.sensor.dead_pixels import marked_dead, patch_dead
from ultraled_cli.sensor.mosaic import colour_planes

Box = tuple[int, int, int, int]
"""Top, left, bottom, right."""


def layout_of(pattern: Array | None) -> Layout | None:
    """The layout with this repeating pattern of colour indices, if we know one."""
    if pattern is None:
        return LAYOUTS["linear"]
    kinds: dict[tuple[int, ...], Kind] = {(1, 1): "mono", (2, 2): "bayer", (6, 6): "xtrans"}
    if pattern.shape not in kinds:
        return None
    layout = LAYOUTS["mono"] if pattern.size == 1 else Layout(kinds[pattern.shape], pattern)
    return layout if layout.phase() is not None else None


@dataclass(frozen=True)
class SensorData:
    """The whole sensor, margins included.

    `layout` and `black` (a repeating block of rows × columns × channels) start at its corner.
    """

    values: Array
    layout: Layout
    black: Array
    white: float
    picture: Box
    masked: tuple[Box, ...] = ()

    def above_black(self, black_level: float | None) -> tuple[Array, Layout, float, bool]:
        """The picture area as signed DN, its layout, the mean black, and if that was measured."""
        top, left, bottom, right = self.picture
        if min(bottom - top, right - left) < MIN_SIDE_PX:
            raise UltraledError(
                f"under {MIN_SIDE_PX} pixels on a side, which is too small to develop"
            )
        black = self.black if black_level is None else np.full((1, 1, 1), black_level)
        if not black.max() < self.white:
            raise UltraledError(DAMAGED if black_level is None else "--black-level is above white")
        measured = None
        if black_level is None and self.masked and self.layout.pattern is not None:
            measured = self._measured_black()
        black = black if measured is None else measured
        samples = self._cut(self.picture, black)
        layout, black_dn = self.layout.shifted(top, left), float(black.mean())
        if layout.pattern is not None and self.values.dtype.kind != "f":
            values = self.values[top:bottom, left:right]
            if (is_dead := marked_dead(values, layout, black_dn, self.white)) is not None:
                patch_dead(samples, layout, is_dead)
        return samples, layout, black_dn, measured is not None

    def _cut(self, box: Box, black: Array) -> Array:
        top, left, bottom, right = box
        values = self.values[top:bottom, left:right]
        samples = np.empty(values.shape, np.float32)
        rows, columns = black.shape[:2]
        for row in range(min(rows, len(values))):
            line = black[(top + row) % rows, np.arange(left, right) % columns].astype(np.float32)
            np.subtract(
                values[row::rows], line[:, 0] if values.ndim == 2 else line, samples[row::rows]
            )
        return samples

    def _measured_black(self) -> Array | None:
        """The stated black, corrected by the covered photosites, if those look genuine."""
        period = self.layout.period
        sites: list[list[Array]] = [[] for _ in range(period**2)]
        for top, left, bottom, right in self.masked:
            # Light leaks into the photosites beside the picture. Whole periods keep the phase.
            box = (
                *(-(-(edge + 2) // period) * period for edge in (top, left)),
                bottom - 2,
                right - 2,
            )
            if box[2] - box[0] >= period and box[3] - box[1] >= period:
                planes = colour_planes(self._cut(box, self.black), self.layout)  # type: ignore[arg-type]
                for site, (_, plane) in zip(sites, planes, strict=True):
                    site.append(plane.ravel())
        offsets = [
            _offset(np.concatenate(site), self.black.min()) if site else None for site in sites
        ]
        limit = max((self.white - self.black.mean()) / 1000, 4)
        if any(offset is None or abs(offset) > limit for offset in offsets):
            return None
        rows, columns = (np.arange(np.lcm(period, side)) for side in self.black.shape[:2])
        stated = self.black[np.ix_(rows % self.black.shape[0], columns % self.black.shape[1])]
        measured = np.array(offsets).reshape(period, period, 1)
        return stated + measured[np.ix_(rows % period, columns % period)]


def _offset(covered: Array, black: float) -> float | None:
    """The mean of covered photosites; 0 if it is within its own error, None if they aren't dark."""
    if len(covered) < 64 or (covered <= -black).mean() > 0.01:
        return None
    centre = np.median(covered)
    near = covered[np.abs(covered - centre) <= 8 * np.median(np.abs(covered - centre)) + 2]
    mean = float(near.mean())
    if len(near) < 0.9 * len(covered):
        return None
    return mean if abs(mean) > 2 * near.std() / np.sqrt(len(near)) else 0.0
