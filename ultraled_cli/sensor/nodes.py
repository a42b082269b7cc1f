"""Smooth maps from a result's pixels to positions in its source, held at every sixteenth pixel."""

import cv2
import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.geometry import Window

NODE_PX = 16


def node_places(pixels: int) -> Array:
    """Where the nodes lie along a side, in pixels from its start. They reach past both ends."""
    return (np.arange(-(-pixels // NODE_PX) + 2) - 0.5) * NODE_PX


def around(nodes: Array, window: Window) -> Array:
    """Of (2, rows, columns) nodes, those that a window depends on."""
    rows, columns = (
        slice(part.start // NODE_PX, (part.stop - 1) // NODE_PX + 3) for part in window.slices
    )
    return nodes[:, rows, columns]


def inside(window: Window) -> tuple[slice, slice]:
    """The window's part of the nodes around it, once they are enlarged to pixels."""
    top, left = NODE_PX + window.top % NODE_PX, NODE_PX + window.left % NODE_PX
    return Window(top, left, top + window.size[0], left + window.size[1]).slices


def positions(nodes: Array, window: Window, source: Window) -> tuple[Array, Array]:
    """The x and y of each pixel of `window`, counted from the corner of `source`."""
    x, y = (cv2.resize(axis, None, fx=NODE_PX, fy=NODE_PX) for axis in around(nodes, window))
    # Only after enlarging, so that a position rounds alike in every window.
    x -= source.left
    y -= source.top
    return x[inside(window)], y[inside(window)]


def read_at(plane: Array, at: tuple[Array, Array], how: int, out: Array | None = None) -> Array:
    """`how` is one of OpenCV's interpolations. The plane's edges repeat."""
    return cv2.remap(plane, *at, how, out, cv2.BORDER_REPLICATE)
