"""Rebuilding what a sensor has clipped, from the channels that are left and the colours around."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.geometry import Window
from ultraled_cli.planes.grid import Grid, fold_nearby
from ultraled_cli.render.stages import PixelStage

CLIP_RAMP = (0.88, 0.955)
"""Shares of the saturation level between which a channel comes to count as clipped."""
FADE_FROM = 0.6
"""The share of saturation from which the last channel that is left takes the pixel to white."""
BEYOND = 3
"""How much brighter than any channel says the light is taken to be, where all three are clipped."""
GREEN_LIMITS = (0.8, 1.25)
"""Of green over the mean of red and blue. Further off, surroundings are another light's."""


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


def surroundings(balanced: Tensor, sensed: Tensor) -> Tensor:
    """The colour of the nearest bright, unclipped places in a small copy; white if there are none.

    `sensed` is that copy as shares of the saturation level. The largest channel comes out as 1.
    """
    peak = sensed.amax(1, keepdim=True).clamp_(min=0)
    is_clear = fold_nearby(peak, 1, torch.maximum) < CLIP_RAMP[0]
    colour = (balanced / balanced.amax(1, keepdim=True).clamp(min=1e-6)).clamp_(0.02, 1)
    weight = peak.pow_(4).mul_(is_clear)
    pyramid = [torch.cat([colour * weight, weight], 1)]
    while max(pyramid[-1].shape[2:]) > 2:
        pyramid.append(functional.avg_pool2d(pyramid[-1], 2, ceil_mode=True))
    sums = torch.full_like(pyramid[-1], 1e-3)
    for finer in reversed(pyramid[1:]):
        sums = finer + functional.interpolate(sums, finer.shape[2:], mode="bilinear") * 0.3
    return sums[:, :3] / sums[:, :3].amax(1, keepdim=True)


def rebuilt(balanced: Tensor, sensed: Tensor, around: Tensor) -> Tensor:
    """No channel falls, and one that isn't clipped stays until it is the last."""
    clipped = clippedness(sensed, 1)
    known = 1.001 - clipped
    level = (balanced * known).sum(1, keepdim=True) / (around * known).sum(1, keepdim=True)
    # A white lamp's rim would take its wall's colour, so the guess stays near the brightest channel.
    guess = torch.minimum(around * level, balanced.amax(1, keepdim=True) * 2)
    red, green, blue = torch.lerp(balanced, guess.maximum(balanced), clipped).split(1, 1)
    # Few lights are green or magenta, so red and blue tell green well.
    usual = (around[:, 1:2] / _middle(around[:, :1], around[:, 2:])).clamp_(*GREEN_LIMITS)
    own = balanced[:, 1:2]
    green = torch.lerp(own, (_middle(red, blue) * usual).maximum(own), clipped[:, 1:2])
    rgb = torch.cat([red, green, blue], 1)
    two_clipped = (clipped.sum(1, keepdim=True) - 1).clamp_(0, 1)
    last = sensed.amin(1, keepdim=True)
    fade = ((last - FADE_FROM) / (CLIP_RAMP[1] - FADE_FROM)).clamp_(0, 1).mul_(two_clipped)
    white = rgb.amax(1, keepdim=True) * (1 + (BEYOND - 1) * clipped.amin(1, keepdim=True))
    return torch.lerp(rgb, white, fade.maximum(clipped.amin(1, keepdim=True)))


def _middle(a: Tensor, b: Tensor) -> Tensor:
    return ((a.clamp(min=0).sqrt() + b.clamp(min=0).sqrt()) / 2).square_()


@dataclass(frozen=True)
class Highlights(PixelStage):
    """Camera RGB in and out. `shading` has already been applied to it."""

    saturation: float
    neutral: Tensor
    around: Grid
    shading: Grid | None

    def apply(self, rgb: Tensor, window: Window) -> Tensor:
        sensed = rgb if self.shading is None else rgb / self.shading.enlarged(window)
        near_clipping = sensed.amax(1)[0] > CLIP_RAMP[0] * self.saturation
        rows, columns = near_clipping.nonzero(as_tuple=True)
        if not len(rows):
            return rgb
        # Few pixels are clipped as a rule, so only those are worked on.
        chosen, neutral = (..., rows[None], columns[None]), self.neutral.view(3, 1, 1)
        around, result = self.around.enlarged(window)[chosen], rgb.clone()
        result[chosen] = (
            rebuilt(rgb[chosen] / neutral, sensed[chosen] / self.saturation, around) * neutral
        )
        return result
