"""Subtracting a frame that was shot with the lens cap on."""

import math

import cv2
import numpy as np

from ultraled_cli.errors import UltraledError
from ultraled_cli.frames import Array, RawFrame
from ultraled_cli.layouts import CELL_PX, Layout
from ultraled_cli.sensor.exposure import sensor_difference
from ultraled_cli.sensor.mosaic import bin_cells, colour_planes

SAME_WITHIN = 0.1
"""Bulb exposures differ by a little. A third of a stop, the next setting, is 26%."""
HOT_SIGMAS = 12
GLOW_CELLS_PX = (128, 24)
"""Glow is found at each of these scales in turn."""


def check_dark_frame(dark: RawFrame, frame: RawFrame) -> None:
    """Refuse one that would put a pattern into the frame instead of taking one out."""
    its, ours = dark.metadata, frame.metadata
    if difference := sensor_difference(dark, frame):
        raise UltraledError(f"{difference}; shoot it with the same camera and settings")
    for name, stated, wanted in (
        ("ISO", its.iso, ours.iso),
        ("shutter time", its.shutter_s, ours.shutter_s),
    ):
        if stated and wanted and not math.isclose(stated, wanted, rel_tol=SAME_WITHIN):
            raise UltraledError(
                f"its {name} is {stated:g}, and this file's is {wanted:g}; shoot it with the same"
            )
    if not math.isclose(dark.white_dn, frame.white_dn, rel_tol=0.3):
        raise UltraledError("of another bit depth; shoot it with the same settings")
    if _shows_light(dark):
        raise UltraledError("not dark; shoot it with the lens cap on")


def _shows_light(dark: RawFrame) -> bool:
    """A sensor's glow is smooth, the same under every colour filter, and leaves some part dark."""
    cells = bin_cells(dark.samples, dark.layout)
    level = cv2.medianBlur(cells.mean(2), 3)
    floor = float(np.quantile(level, 0.05))
    noise = _noise_dn(next(colour_planes(dark.samples, dark.layout))[1])
    glow = max(float(level.mean()) - floor, 0)
    green = float(np.mean(cells[..., 1] - cells[..., ::2].mean(2)))
    detail = level - cv2.GaussianBlur(level, (0, 0), 3)
    for axis in (0, 1):  # Rows and columns have offsets of their own.
        detail -= np.median(detail, axis, keepdims=True)
    edges = np.abs(detail) > 3 * noise / CELL_PX + 0.1 * (level - floor).clip(0) + 0.5
    return bool(
        abs(floor) > dark.white_dn / 500 + noise
        or abs(green) > noise + 0.15 * glow + 1
        or edges.mean() > 0.03
    )


def _noise_dn(plane: Array) -> float:
    """The standard deviation, from the differences of neighbours, which glow doesn't change."""
    return 1.05 * float(np.median(np.abs(np.diff(plane[::8], axis=1)))) + 0.3


def subtract_dark(samples: Array, dark: Array, layout: Layout) -> None:
    """Take away a dark frame's fixed pattern (offset, glow, hot pixels), but not its noise."""
    pairs = zip(colour_planes(samples, layout), colour_planes(dark, layout), strict=True)
    for (_, plane), (_, view) in pairs:
        dark_plane = np.ascontiguousarray(view)
        around = cv2.medianBlur(dark_plane, 3)
        sigma = _noise_dn(dark_plane)
        # Glow brings shot noise of its own.
        is_hot = dark_plane - around > HOT_SIGMAS * sigma + around.clip(0)
        tame = np.where(is_hot, around, dark_plane)
        pattern = np.full_like(tame, tame.mean())
        for cell_px in GLOW_CELLS_PX:
            pattern += _smooth_part(tame - pattern, cell_px // layout.period)
        plane -= np.where(is_hot, dark_plane, pattern)


def _smooth_part(values: Array, cell_side: int) -> Array:
    """The means of cells, spread out again, wherever their own noise can't explain them."""
    size = values.shape[::-1]
    grid = tuple(max(side // cell_side, 1) for side in size)

    def in_cells(plane: Array) -> Array:
        return cv2.resize(plane, grid, interpolation=cv2.INTER_AREA)

    means = in_cells(values)
    chance = (in_cells(values * values) - means**2) * means.size / values.size
    real = 1 - 2 * cv2.blur(chance, (3, 3)) / (cv2.blur(means**2, (3, 3)) + 1e-12)
    return cv2.resize(means * real.clip(0), size)


def is_dark(samples: Array, layout: Layout, white_dn: float) -> bool:
    """Whether a frame is level and near black all over, as one for measuring read noise must be."""
    cells = bin_cells(samples, layout).mean(2)
    low, middle, high = np.quantile(cells, [0.05, 0.5, 0.95])
    noise = float(np.median(np.abs(samples[::7] - middle))) + 0.5
    return bool(abs(middle) < white_dn / 500 + noise and high - low < 3 * noise)
