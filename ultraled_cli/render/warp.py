"""Moving pixels to where they belong, in one resampling."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.frames import Array
from ultraled_cli.geometry import Size, Window
from ultraled_cli.planes.filters import lowest_nearby
from ultraled_cli.render.stages import Stage, Tile
from ultraled_cli.runtime.tiling import strips
from ultraled_cli.sensor.nodes import NODE_PX, around, inside, positions, read_at

SIZE_STEP_PX = 16
"""Sources are asked for in steps of this size, since torch keeps kernels for each that it meets."""
MOST_CHANGE = 0.6

Reader = Callable[[Window], list[Tensor]]
"""Gives each plane, read at the positions of a window's pixels."""


@dataclass(frozen=True)
class Warp(Stage):
    """RGB in and out. Brightness is read by a cubic, and colour, which has less detail, linearly.

    A pixel goes at most half way to the darkest around it: a cubic would ring every lamp with black.
    """

    nodes: Array
    """(2, rows, columns): the x and y in the source of each node."""
    source_size: Size

    def needs(self, window: Window) -> Window:
        (x, y), (height, width) = around(self.nodes, window), window.size
        top, bottom = _span(y, window.top % NODE_PX, height, self.source_size[0])
        left, right = _span(x.T, window.left % NODE_PX, width, self.source_size[1])
        return Window(top, left, bottom, right)

    def __call__(self, tile: Tile, window: Window) -> Tensor:
        colours = tile.planes.split(1, 1)
        light = _sum(colours)
        floor = lowest_nearby(light).lerp_(light, 0.5)
        read = reader(self.nodes, tile.window, [*colours, floor], light)
        result = Tile(light.new_empty((1, 3, *window.size)), window)
        for strip in strips(window, light.device):
            *moved, lowest, cubic = read(strip)
            linear = _sum(moved)
            change = cubic.clamp_(min=lowest).sub_(linear).div_(linear.clamp_(min=1e-6))
            change.add_(1).clamp_(1 - MOST_CHANGE, 1 + MOST_CHANGE)
            for colour, out in zip(moved, result.part(strip).split(1, 1), strict=True):
                torch.mul(colour, change, out=out)
        return result.planes


def reader(nodes: Array, source: Window, linear: Sequence[Tensor], cubic: Tensor) -> Reader:
    """For (1, 1, H, W) planes that cover `source`: up to four to read linearly, and one by a cubic."""
    # Apple's GPUs have no cubic sampling, and share their memory with the CPU.
    return (torch_reader if cubic.is_cuda else opencv_reader)(nodes, source, linear, cubic)


def opencv_reader(nodes: Array, source: Window, linear: Sequence[Tensor], cubic: Tensor) -> Reader:
    # Four channels side by side take hardly longer than one.
    *planes, last = (plane[0, 0].cpu().numpy() for plane in (*linear, cubic))
    packed = cv2.merge(planes)

    def read(window: Window) -> list[Tensor]:
        at = positions(nodes, window, source)
        found = (
            *cv2.split(read_at(packed, at, cv2.INTER_LINEAR)),
            read_at(last, at, cv2.INTER_CUBIC),
        )
        return [torch.from_numpy(plane)[None, None].to(cubic.device) for plane in found]

    return read


def torch_reader(nodes: Array, source: Window, linear: Sequence[Tensor], cubic: Tensor) -> Reader:
    packed = torch.cat([*linear], 1)

    def read(window: Window) -> list[Tensor]:
        coarse = torch.from_numpy(around(nodes, window).copy()).to(cubic.device)[None]
        fine = functional.interpolate(coarse, scale_factor=NODE_PX, mode="bilinear")
        at = fine[(..., *inside(window))].permute(0, 2, 3, 1) - cubic.new_tensor(source[1::-1])
        grid = (2 * at + 1) / cubic.new_tensor(source.size[::-1]) - 1
        return [
            *functional.grid_sample(packed, grid, "bilinear", "border", False).split(1, 1),
            functional.grid_sample(cubic, grid, "bicubic", "border", False),
        ]

    return read


def _sum(colours: Sequence[Tensor]) -> Tensor:
    return (colours[0] + colours[1]).add_(colours[2])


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
