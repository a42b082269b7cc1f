"""Maps that hold one value, or a few, for each cell of a frame."""

from functools import lru_cache
from itertools import pairwise

import cv2
import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.geometry import Size, Window
from ultraled_cli.layouts import CELL_PX

TILE_PX = 384
"""A multiple of the cell and of every layout's period."""


def size_of(image: Array) -> Size:
    return image.shape[0], image.shape[1]


def resized(image: Array, size: Size) -> Array:
    """Averaged down or interpolated up. Corners stay corners."""
    method = cv2.INTER_AREA if size[0] * size[1] < len(image) * image.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(image, size[::-1], interpolation=method)


def halved(image: Array) -> Array:
    return resized(image, (max(image.shape[0] // 2, 1), max(image.shape[1] // 2, 1)))


def mean_around(image: Array, side: int) -> Array:
    return cv2.blur(image, (side, side), borderType=cv2.BORDER_REFLECT)


def largest_around(image: Array, side: int = 3) -> Array:
    return cv2.dilate(image, np.ones((side, side), np.uint8))


def mean_colour(image: Array) -> Array:
    return image if image.ndim == 2 else cv2.transform(image, np.full((1, 3), 1 / 3))


def enlarged(cells: Array, window: Window) -> Array:
    """Bilinear values at each photosite of a window. Past the map, its edge repeats."""
    top, left = window.top // CELL_PX - 1, window.left // CELL_PX - 1
    bottom, right = window.bottom // CELL_PX + 2, window.right // CELL_PX + 2
    if min(top, left) >= 0 and bottom <= len(cells) and right <= cells.shape[1]:
        part = cells[top:bottom, left:right]
    else:
        rows, columns = np.arange(top, bottom), np.arange(left, right)
        part = cells.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    large = cv2.resize(part, None, fx=CELL_PX, fy=CELL_PX)
    return large[window.within(Window(top * CELL_PX, left * CELL_PX, 0, 0)).slices]


def tiles(size: Size) -> list[Window]:
    """They cover the frame. The last of a row or column takes in what is less than a cell."""
    starts = [range(0, side - CELL_PX + 1, TILE_PX) for side in size]
    rows, columns = (list(pairwise([*at, side])) for at, side in zip(starts, size, strict=True))
    return [Window(top, left, bottom, right) for top, bottom in rows for left, right in columns]


def cells_of(window: Window) -> tuple[slice, slice]:
    return Window(*(edge // CELL_PX for edge in window)).slices


@lru_cache(12)
def places(size: Size) -> Array:
    """(H, W, 2): the x and y of each element. The array is shared."""
    return cv2.merge(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size[::-1])))


def displaced(image: Array, shifts: Array, method: int = cv2.INTER_LINEAR) -> Array:
    """The values that lie (x, y) `shifts` away from each element."""
    sources = places(size_of(image)) + shifts
    return cv2.remap(image, sources, None, method, borderMode=cv2.BORDER_REPLICATE)


def is_inside(flow: Array) -> Array:
    """Whether each cell, moved by `flow` pixels, is still within the frame."""
    sources, (rows, columns) = places(size_of(flow)) + flow / CELL_PX, size_of(flow)
    return cv2.inRange(sources, (-0.05, -0.05), (columns - 0.95, rows - 0.95)) > 0


def spread(sums: Array, weights: Array, doubt: float) -> Array:
    """`sums` over `weights`. Where the weights fall short of `doubt`, ever wider means fill in."""
    if max(size_of(sums)) == 1:
        return sums / (weights + doubt * 1e-6)
    wider = spread(halved(mean_around(sums, 3)), halved(mean_around(weights, 3)), doubt / 4)
    return (sums + doubt * resized(wider, size_of(sums))) / (weights + doubt)
