"""Stages that fit camera RGB to what editors expect of a linear DNG."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.frames import RawFrame
from ultraled_cli.geometry import Size, Window, whole
from ultraled_cli.planes.demosaic import spread
from ultraled_cli.render.stages import PixelStage, Stage, Tile
from ultraled_cli.runtime.device import sampled_planes, to_planes

CLIPPED, NEARLY_CLIPPED = 0.985, 0.9
"""Shares of the saturation level. The first leaves room for a dark frame and banding."""
FLOOR_RADIUS_PX = 4


@dataclass(frozen=True)
class WhitenClipped(PixelStage):
    """Editors find clipped areas by their being at white, and turn them pink if they fall short.

    A channel is clipped where its photosites were, whatever a network made of them.
    """

    frame: RawFrame
    saturation_dn: float

    def apply(self, rgb: Tensor, window: Window) -> Tensor:
        frame, outer = self.frame, window.grown(2, 1, whole(self.frame.size))
        is_clipped = frame.samples[outer.slices] >= CLIPPED * self.saturation_dn
        if not is_clipped.any():
            return rgb
        share = to_planes(is_clipped, rgb.device).float()
        if frame.layout.kind in ("bayer", "xtrans"):
            share = spread(share, sampled_planes(frame.layout, outer, rgb.device))
        share = Tile(share, outer).part(window)
        is_high = rgb > NEARLY_CLIPPED * self.saturation_dn / frame.white_dn
        return rgb.masked_fill((share > 0.7) | ((share > 0.1) & is_high), 1)


@dataclass(frozen=True)
class WhitenHigh(PixelStage):
    """The same for a small copy, which has no photosites."""

    saturation: float

    def apply(self, rgb: Tensor, window: Window) -> Tensor:
        return rgb.masked_fill(rgb > CLIPPED * self.saturation, 1)


@dataclass(frozen=True)
class Levels(Stage):
    """Puts black at `black`, and raises what is still below zero at the cost of the pixels around.

    Cutting it off instead would add light to the shadows, which white balance turns purple.
    """

    black: float
    size: Size

    def needs(self, window: Window) -> Window:
        return window.grown(FLOOR_RADIUS_PX, 1, whole(self.size))

    def __call__(self, tile: Tile, window: Window) -> Tensor:
        values = (tile.planes * (1 - self.black)).add_(self.black)
        if values.amin() < 0:
            raised = values.clamp(min=0)
            owed = _local_mean(raised - values).div_(_local_mean(raised).clamp_(min=1e-12))
            values = torch.where(raised < 1, (1 - owed).clamp_(min=0).mul_(raised), raised)
        return Tile(values, tile.window).part(window)


def _local_mean(planes: Tensor) -> Tensor:
    side = 2 * FLOOR_RADIUS_PX + 1
    padded = functional.pad(planes, (FLOOR_RADIUS_PX,) * 4)
    return padded.unfold(2, side, 1).sum(-1).unfold(3, side, 1).sum(-1)
