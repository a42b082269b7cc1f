"""The natural look's ratio map: one gain for all three colours, from the light on each pixel.

Light is counted in stops over a good exposure, once the frame has had the full ratio. A map is
four small planes: the darker and the brighter light near each place, and the two pixel levels
between which the one gives way to the other. So the gain steps exactly where the picture does,
and texture on either side of the step keeps its contrast.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.geometry import Window
from ultraled_cli.planes.grid import Grid, fold_nearby
from ultraled_cli.planes.pointwise import log

DARK = 0.02
"""Lifted values below this count as equally dark, so their noise can't steer the gain."""
GOOD_LEVEL = -2.5
"""The usual `level_of` a well-exposed picture."""
LEVEL_RANGE, EDGE_STOPS, NARROWEST_STEP_STOPS = (-6.0, 12.0), 1.3, 1.0
AMBIENT_STOPS, GLOW_STOPS = -0.3, 1.0
"""How bright the usual light and the best are shown, over a good exposure."""
LIGHT_SHARES = (0.45, 0.97, 0.998)
"""The quantiles of the light that stand for the usual light, the best, and a small subject."""
KEPT_LIMITS, GLOW_LIMITS = (0.15, 1), (0.85, 2.2)
HIGHLIGHT_LEVEL = -1.0
DIMMEST_STOPS = -0.9
"""Nothing that the ratio could lift further is shown darker than this."""


def level_of(linear_srgb: Tensor, ratio: float | Tensor) -> Tensor:
    """(N, 1, H, W): log2 of a pixel at the full ratio, between its luminance and its largest channel."""
    red, green, blue = linear_srgb.split(1, 1)
    norm = linear_srgb.amax(1, keepdim=True).add_(red, alpha=0.3).add_(green).add_(blue, alpha=0.1)
    return log(norm.mul_(ratio / 2.4).add_(DARK)).div_(math.log(2))


@dataclass(frozen=True)
class Lighting:
    """How much of a scene's own lighting is kept: enough that lit places still look lit."""

    ratio: float
    usual_light: float
    brightest: float
    glow: float = GLOW_STOPS

    @classmethod
    def of(cls, ratio: float, planes: Tensor, level: Tensor) -> Lighting:
        """With the glow that takes the highlights of a picture of this `level` near white."""
        light, stops = planes[:, :2].mean(1).flatten(), math.log2(ratio)
        usual, brightest, subject = light.quantile(light.new_tensor(LIGHT_SHARES)).tolist()
        # What the photographer exposed for, in a dark scene, would be washed out by more glow.
        exposed_for = np.interp(subject - stops, (-3.5, -1.5), (0, 1))
        darkness = np.interp(stops - max(usual, 0), (3, 5), (0, 1))
        most = float(np.interp(exposed_for * darkness, (0, 1), GLOW_LIMITS[::-1]))
        lighting = cls(ratio, usual, brightest)
        for _ in range(2):
            shown = level - stops + between(as_gains(planes, lighting), level)
            lacking = HIGHLIGHT_LEVEL - float(shown.quantile(0.99))
            glow = float(np.clip(lighting.glow + lacking, GLOW_LIMITS[0], most))
            lighting = replace(lighting, glow=glow)
        return lighting

    @classmethod
    def usual(cls, ratio: float) -> Lighting:
        """For a sequence, in which a passing lamp mustn't change the rest of the frame."""
        return cls(ratio, AMBIENT_STOPS, 0.7 * math.log2(ratio))

    def held_back(self, light: Tensor) -> Tensor:
        """The stops by which the gain under this light falls short of the full ratio."""
        span = max(self.brightest - max(self.usual_light, AMBIENT_STOPS), 0.1)
        kept = float(np.clip((self.glow - AMBIENT_STOPS) / span, *KEPT_LIMITS))
        shown = self.glow - kept * functional.softplus(self.brightest - light, beta=3)
        shown = functional.softplus(shown - DIMMEST_STOPS, beta=3) + DIMMEST_STOPS
        return functional.softplus(light - shown, beta=3)


def even_light(level: Tensor, reach: float = 0.05) -> Tensor:
    """A hand-made guess at the light: `level` without its texture, but with its edges.

    It is a bilateral filter over a share `reach` of the longer side, so a pixel takes no notice of
    what is far from it or far brighter.
    """
    size = level.shape[2:]
    knots = torch.arange(*LEVEL_RANGE, EDGE_STOPS, device=level.device).view(1, -1, 1, 1)
    shares = (level - knots).abs_().div_(-1.5 * EDGE_STOPS).add_(1).clamp_(min=0)
    sums = functional.avg_pool2d(
        torch.cat([shares * level, shares], 1), max(round(reach * max(size)), 2), ceil_mode=True
    )
    sums = functional.interpolate(fold_nearby(sums, 1, torch.add), size, mode="bilinear")
    total, weight = ((shares * part).sum(1, keepdim=True) for part in sums.chunk(2, 1))
    return total / (weight + 1e-9) - GOOD_LEVEL


def local_planes(lifted: Tensor) -> Tensor:
    """A map that the rest of the frame can't move, and that so doesn't flicker in a sequence."""
    level = level_of(lifted, 1).clamp_(max=LEVEL_RANGE[1] - 1)
    both = torch.cat([even_light(level), level], 1)
    (dark, start), (bright, stop) = (
        fold_nearby(both, 1, extreme).split(1, 1) for extreme in (torch.minimum, torch.maximum)
    )
    return torch.cat([dark, bright, start, stop.maximum(start + NARROWEST_STEP_STOPS)], 1)


def between(planes: Tensor, level: Tensor) -> Tensor:
    """What a map, enlarged to the size of `level`, gives each pixel."""
    dark, bright, start, stop = planes.split(1, 1)
    return torch.lerp(dark, bright, ((level - start) / (stop - start)).clamp_(0, 1))


def as_gains(planes: Tensor, lighting: Lighting) -> Tensor:
    """The same map, with log2 of the gain in place of the light."""
    log_gains = (math.log2(lighting.ratio) - lighting.held_back(planes[:, :2])).clamp_(min=0)
    return torch.cat([log_gains, planes[:, 2:]], 1)


@dataclass(frozen=True)
class LightMap:
    gains: Grid
    ratio: float

    def gain(self, linear_srgb: Tensor, window: Window) -> Tensor:
        return between(self.gains.enlarged(window), level_of(linear_srgb, self.ratio)).exp2_()
