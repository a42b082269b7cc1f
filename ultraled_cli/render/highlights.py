"""Clipped highlights."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ultraled_cli.geometry import Window
from ultraled_cli.planes.grid import Grid
from ultraled_cli.render.stages import PixelStage

CLIP_RAMP = (0.88, 0.955)
"""Shares of the saturation level between which a channel comes to count as clipped."""


def clippedness(camera: Tensor, saturation: float) -> Tensor:
    """0 to 1 for each channel."""
    low, high = (share * saturation for share in CLIP_RAMP)
    clipped = ((camera - low) / (high - low)).clamp_(0, 1)
    # Green clips first. Where it seems not to have but another did, and all are high,
    # it was only misjudged.
    red, green, blue = clipped.split(1, 1)
    all_high = (camera.amin(1, keepdim=True) * (4 / saturation)).sub_(1.2).clamp_(0, 1)
    green.clamp_(min=all_high.mul_(torch.maximum(red, blue)))
    return clipped


def mend_highlights(balanced: Tensor, clipped: Tensor) -> Tensor:
    """Raise each clipped channel to the brightest one, so that burnt areas are white, not pink."""
    brightest = balanced.amax(1, keepdim=True)
    # Where all three are clipped, the light was brighter than any of them says.
    brightest = brightest * (1 + 3 * clipped.amin(1, keepdim=True))
    return torch.lerp(balanced, brightest, clipped)


@dataclass(frozen=True)
class Highlights(PixelStage):
    """Camera RGB in and out. `shading` has already been applied to it."""

    saturation: float
    neutral: Tensor
    shading: Grid | None

    def apply(self, rgb: Tensor, window: Window) -> Tensor:
        sensed = rgb if self.shading is None else rgb / self.shading.enlarged(window)
        if sensed.amax() < CLIP_RAMP[0] * self.saturation:
            return rgb
        neutral = self.neutral.view(3, 1, 1)
        return mend_highlights(rgb / neutral, clippedness(sensed, self.saturation)).mul_(neutral)
