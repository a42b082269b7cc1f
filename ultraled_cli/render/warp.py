"""Moving pixels to where they belong, in one resampling."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.frames import Array
from ultraled_cli.geometry import Size, Window
from ultraled_cli.planes.filters import lowest_nearby
from ultraled_cli.render.stages import Stage, Tile
from ultraled_cli.sensor.nodes import NODE_PX, around, inside, positions, read_at

SIZE_STEP_PX = 16
"""Sources are asked for in steps of this size, since torch keeps kernels for each that it meets."""


@dataclass(frozen=True)
class Warp(Stage):
    """Cubic, but never darker than the pixels around it: that would ring every lamp with black."""

    nodes: Array
    """(2, rows, columns): the x and y in the source of each node."""
    source_size: Size

    def needs(self, window: Window) -> Window:
        (x, y), (height, width) = around(self.nodes, window), window.size
        top, bottom = _span(y, window.top % NODE_PX, height, self.source_size[0])
        left, right = _span(x.T, window.left % NODE_PX, width, self.source_size[1])
        return Window(top, left, bottom, right)

    def __call__(self, tile: Tile, window: Window) -> Tensor:
        # Apple's GPUs have no cubic sampling, and share their memory with the CPU.
        resample = self.in_torch if tile.planes.is_cuda else self.in_opencv
        return resample(tile, window)

    def in_opencv(self, tile: Tile, window: Window) -> Tensor:
        source, at = tile.planes.cpu(), positions(self.nodes, window, tile.window)
        result = source.new_empty((*source.shape[:2], *window.size))
        for plane, out in zip(source.split(1, 1), result[0].numpy(), strict=True):
            read_at(plane[0, 0].numpy(), at, cv2.INTER_CUBIC, out)
            lowest = read_at(lowest_nearby(plane)[0, 0].numpy(), at, cv2.INTER_NEAREST)
            np.maximum(out, lowest, out=out)
        return result.to(tile.planes.device)

    def in_torch(self, tile: Tile, window: Window) -> Tensor:
        source, (top, left, _, _) = tile.planes, tile.window
        coarse = torch.from_numpy(around(self.nodes, window).copy()).to(source.device)[None]
        fine = functional.interpolate(coarse, scale_factor=NODE_PX, mode="bilinear")
        grid = fine[(..., *inside(window))].permute(0, 2, 3, 1) - source.new_tensor([left, top])
        grid = (2 * grid + 1) / source.new_tensor(tile.window.size[::-1]) - 1
        cubic = functional.grid_sample(source, grid, "bicubic", "border", False)
        lowest = functional.grid_sample(lowest_nearby(source), grid, "nearest", "border", False)
        return torch.maximum(cubic, lowest)


def _span(nodes: Array, offset: int, length: int, limit: int) -> tuple[int, int]:
    """The source's rows that a cubic reads for `length` rows, `offset` after the first node's."""

    def positions_at(pixel: int) -> Array:
        row, share = divmod((pixel + 0.5) / NODE_PX + 0.5, 1)
        return nodes[int(row)] * (1 - share) + nodes[int(row) + 1] * share

    start = math.floor(positions_at(offset).min()) - 1
    stop = math.floor(positions_at(offset + length - 1).max()) + 3
    count = min(-(-(stop - start) // SIZE_STEP_PX) * SIZE_STEP_PX, limit)
    start = min(max(start, 0), limit - count)
    return start, start + count
