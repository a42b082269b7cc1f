"""Binning, padding and splitting that respect the colour filter layout."""

from collections.abc import Iterator

import numpy as np

from ultraled_cli.frames import Array, RawFrame
from ultraled_cli.geometry import Window
from ultraled_cli.layouts import CELL_PX, Layout


def colour_planes(samples: Array, layout: Layout) -> Iterator[tuple[int, Array]]:
    """Views that each hold one colour, with its index. Together they cover the frame."""
    if layout.pattern is None:
        for colour in range(3):
            yield colour, samples[..., colour]
    else:
        for (y, x), colour in np.ndenumerate(layout.pattern):
            yield int(colour), samples[y :: layout.period, x :: layout.period]


def bin_cells(samples: Array, layout: Layout) -> Array:
    """Mean colour of each whole cell: (H, W) or (H, W, 3) to (H // 8, W // 8, 3)."""
    rows, columns = samples.shape[0] // CELL_PX, samples.shape[1] // CELL_PX
    samples = samples[: rows * CELL_PX, : columns * CELL_PX]
    strips = samples.reshape(rows, CELL_PX, *samples.shape[1:])
    if layout.pattern is None or layout.kind == "mono":
        sums = np.einsum("rcxk->rck", strips.sum(1).reshape(rows, columns, CELL_PX, -1))
        return np.broadcast_to(sums / CELL_PX**2, (rows, columns, 3)).copy()
    # Cells see the pattern in `phases` different positions along each axis.
    phases = layout.period // 2
    cells = np.empty((rows, columns, 3), np.float32)
    for y, x in np.ndindex(phases, phases):
        weights = np.eye(3, dtype="f4")[layout.colours(CELL_PX, CELL_PX, y * CELL_PX, x * CELL_PX)]
        weights /= weights.sum((0, 1))
        chosen = strips.reshape(rows, CELL_PX, columns, CELL_PX)[y::phases, :, x::phases]
        cells[y::phases, x::phases] = sum(chosen[:, row] @ weights[row] for row in range(CELL_PX))
    return cells


def mirrored_indices(start: int, stop: int, size: int, period: int) -> Array:
    """Indices start..stop, those outside 0..size mirrored onto a site of the same colour."""
    wanted = np.arange(start, stop)
    mirrored = np.where(wanted < 0, -wanted, np.minimum(wanted, 2 * size - 2 - wanted))
    mirrored = mirrored.clip(period - 1, size - 1)
    return np.where(
        (wanted >= 0) & (wanted < size), wanted, mirrored - (mirrored - wanted) % period
    )


def samples_in(frame: RawFrame, window: Window) -> Array:
    """A window of samples. It may reach past the frame's edges."""
    (height, width), period = frame.size, frame.layout.period
    if min(window.top, window.left) >= 0 and window.bottom <= height and window.right <= width:
        return frame.samples[window.slices]
    rows = mirrored_indices(window.top, window.bottom, height, period)
    columns = mirrored_indices(window.left, window.right, width, period)
    first = columns.min()
    return frame.samples[rows, first : columns.max() + 1].take(columns - first, 1)


def even_bounds(frame: RawFrame) -> Window:
    """The frame, begun a row or column early if that puts its pattern in the networks' phase."""
    top, left = frame.layout.phase() or (0, 0)
    return Window(-(top % 2), -(left % 2), *frame.size)
