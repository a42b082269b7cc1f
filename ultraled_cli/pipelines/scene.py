"""What a model makes of a frame: a clean picture, and the gain to give each part of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ultraled_cli.geometry import Size, Window, whole
from ultraled_cli.planes.grid import Grid
from ultraled_cli.render import ratio_map
from ultraled_cli.runtime.tiling import Progress, Tiler

SMALL_COPY_PX = 1024

Source = Callable[[Window], Tensor]
"""A window's camera RGB, times `camera_to_srgb`: (1, 3, H, W), signed, not lifted, white at 1."""


@dataclass(frozen=True)
class Scene:
    size: Size
    source: Source
    small: Grid
    """The same picture, at most `SMALL_COPY_PX` across."""
    gains: Grid | None
    """A ratio map's planes. None is a gain of 1."""
    ratio: float
    knee: float
    is_kept: bool
    """Whether the networks have already run over the whole frame."""

    def gain(self, window: Window, linear_srgb: Tensor) -> Tensor | float:
        if self.gains is None:
            return 1.0
        return ratio_map.gain_of(self.gains.enlarged(window), linear_srgb, self.ratio)

    def small_copy(self, longest: int) -> "Scene":
        small = self.small.shrunk(longest)
        copy = Grid(small.planes, (1, 1))
        gains = self.gains and Grid.covering(self.gains.shrunk(longest).planes, small.size)
        return replace(self, size=small.size, source=copy.enlarged, small=copy, gains=gains)


def gather(
    source: Source, size: Size, channels: int, tiler: Tiler, progress: Progress | None
) -> Grid:
    """Compute every window now, and keep the result."""
    kept = torch.empty((1, channels, *size), device=tiler.device)

    def work(window: Window) -> None:
        kept[(..., *window.slices)] = source(window)

    tiler.run(whole(size), work, progress)
    return Grid(kept, (1, 1))
