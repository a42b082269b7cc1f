"""Small squares of a frame with its clearest edges, by which to judge the lens."""

from dataclasses import dataclass

import cv2
import numpy as np

from ultraled_cli.frames import Array, NoiseProfile, RawFrame
from ultraled_cli.layouts import CELL_PX

BLOCK_CELLS, PATCH_PX = 3, 48
"""A patch is a block and half a block all round it, so every layout keeps its phase."""
MOST_PATCHES = 300


@dataclass(frozen=True)
class Patches:
    samples: Array
    """(N, PATCH_PX, PATCH_PX, 1 or 3)"""
    sampled: Array
    """(3, PATCH_PX, PATCH_PX)"""
    points: Array
    """Where each lies in the frame, as a lens's points."""

    def plane(self, colour: int) -> Array:
        """(N, PATCH_PX, PATCH_PX). It is this colour only where `sampled` says so."""
        return self.samples[..., colour % self.samples.shape[3]]


def edgy_patches(
    frame: RawFrame, cells: Array, noise: NoiseProfile, saturation_dn: float
) -> Patches:
    """In each part of the frame, the unclipped block whose edges best face the middle."""
    height, width = frame.size
    sampled = frame.layout.sampled(PATCH_PX, PATCH_PX)
    if min(height, width) < 2 * PATCH_PX:
        return Patches(np.empty((0, PATCH_PX, PATCH_PX, 1)), sampled, np.empty(0))
    rows, columns = (side // BLOCK_CELLS for side in cells.shape[:2])
    green = cells[: rows * BLOCK_CELLS, : columns * BLOCK_CELLS, 1]
    steady = np.sqrt(noise.variance(green), dtype="f4")
    block_px = BLOCK_CELLS * CELL_PX
    y, x = (np.mgrid[:rows, :columns] + 0.5) * block_px
    points = (x - width / 2 + 1j * (y - height / 2)) / (np.hypot(height, width) / 2)

    def by_block(values: Array) -> Array:
        return cv2.resize(values, (columns, rows), interpolation=cv2.INTER_AREA)

    dx, dy = (cv2.Sobel(steady, -1, across, 1 - across, ksize=1) for across in (1, 0))
    x, y = points.real, points.imag
    score = by_block(dx * dx) * x * x + 2 * by_block(dx * dy) * x * y + by_block(dy * dy) * y * y
    nearby = cv2.dilate(green, np.ones((2 * BLOCK_CELLS + 1,) * 2, np.uint8))
    score[(nearby[1::BLOCK_CELLS, 1::BLOCK_CELLS] > 0.8 * saturation_dn) | (abs(points) < 0.2)] = 0
    score[[0, -1]] = score[:, [0, -1]] = 0
    step = int(np.sqrt(score.size / MOST_PATCHES)) + 1
    chosen, samples = [], []
    for top, left in np.ndindex(-(-rows // step), -(-columns // step)):
        part = score[top * step : (top + 1) * step, left * step : (left + 1) * step]
        row, column = np.add(divmod(part.argmax(), part.shape[1]), (top * step, left * step))
        patch = frame.samples[
            row * block_px - block_px // 2 :, column * block_px - block_px // 2 :
        ][:PATCH_PX, :PATCH_PX]
        if score[row, column] > 0 and patch.max() < 0.95 * saturation_dn:
            chosen.append(points[row, column])
            samples.append(np.atleast_3d(patch))
    return Patches(np.array(samples), sampled, np.array(chosen))
