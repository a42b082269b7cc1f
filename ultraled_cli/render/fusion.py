"""The look of exposure fusion: a gain for each colour, kept small and enlarged along edges.

A map is four planes. At full size, log2 gain = offset (one per colour) + slope × guide, so the
gain steps exactly where the picture does (guided upsampling; He, Sun and Tang, 2013).
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.geometry import Window
from ultraled_cli.planes.grid import Grid, fold_nearby
from ultraled_cli.planes.pointwise import channel_mean, decode_srgb, encode_srgb, log
from ultraled_cli.render.gamut import lighten_blue
from ultraled_cli.render.mertens import fuse_steadily

FUSION_KNEE, PLAIN_KNEE = 0.7, 0.92
DARK = 0.03
"""Lifted values below this count as equally dark, so their noise can't steer the gain."""


def guide(linear: Tensor, ratio: float | Tensor) -> Tensor:
    """(N, 1, H, W): log2 of how bright each pixel would be at the full ratio."""
    return log((channel_mean(linear).clamp_(0, 1) * ratio).add_(DARK)).div_(math.log(2))


def gain_of(planes: Tensor, linear: Tensor, ratio: float | Tensor) -> Tensor:
    """The gain that a map, enlarged to the size of `linear`, gives it."""
    return torch.addcmul(planes[:, :3], planes[:, 3:], guide(linear, ratio)).exp2_()


def as_planes(log_gain: Tensor, slope: Tensor, linear: Tensor, ratio: float | Tensor) -> Tensor:
    """The map that gives `log_gain` on `linear` itself."""
    return torch.cat([log_gain - slope * guide(linear, ratio), slope], 1)


def fused_log_gain(linear: Tensor, ratio: float) -> Tensor:
    """log2 of the gains by which exposure fusion would lift one small image."""
    linear = linear.clamp(0, 1)
    image = linear[0].permute(1, 2, 0).contiguous().cpu().numpy()
    fused = torch.from_numpy(fuse_steadily(image, ratio)).to(linear.device).permute(2, 0, 1)[None]
    lifted = decode_srgb(fused.clamp(min=0).contiguous())
    # A channel too dark to have a gain of its own takes the pixel's, and black takes the ratio.
    soft = DARK / 10
    common = (channel_mean(lifted) + soft) / (channel_mean(linear) + soft / ratio)
    gain = (lifted + soft) / (linear + soft / common)
    return gain.clamp_(0.25, 2 * ratio).log2_()


def _box(x: Tensor, radius: int) -> Tensor:
    return fold_nearby(x, radius, torch.add) / (2 * radius + 1) ** 2


def local_slope(values: Tensor, light: Tensor, radius: int = 1, softness: float = 0.1) -> Tensor:
    """How `values` follow `light` around each pixel, by least squares."""
    mean_light = _box(light, radius)
    covariance = _box(values * light, radius) - _box(values, radius) * mean_light
    return covariance / ((_box(light * light, radius) - mean_light**2).clamp(min=0) + softness)


def local_planes(linear: Tensor, ratio: float) -> Tensor:
    """A map that depends only on the light close to each pixel, and so has no halos or flicker.

    Fusion weighs the whole frame: a lamp darkens the wall around it, even far away.
    """
    light = guide(linear, ratio)
    # The gain is the ratio in the dark, and falls to 1 at white.
    knee = math.log2(0.12)
    excess = functional.softplus(light - knee, beta=2)
    log_gain = math.log2(ratio) * (1 - excess / (math.log2(ratio) - knee))
    radius = max(max(linear.shape[2:]) // 400, 1)
    slope = local_slope(log_gain, light, radius, softness=0.3)
    offset = _box(log_gain, radius) - slope * _box(light, radius)
    return _box(torch.cat([offset, offset, offset, slope], 1), radius)


def bareness(linear: Tensor, ratio: float) -> float:
    """0 for a scene whose detail would hide fusion's broad halos, 1 for bare walls or sky."""
    light = guide(linear, ratio)
    light = functional.avg_pool2d(light, max(min(max(light.shape[2:]) // 64, *light.shape[2:]), 1))
    is_bare = (light - _box(light, 1)).abs() < 0.03
    return min(max((float(is_bare.float().mean()) - 0.65) / 0.15, 0), 1)


@dataclass(frozen=True)
class FusionMap:
    planes: Grid
    ratio: float

    def gain(self, linear_srgb: Tensor, window: Window) -> Tensor:
        return gain_of(self.planes.enlarged(window), linear_srgb, self.ratio)


def shoulder(encoded: Tensor, knee: float = FUSION_KNEE) -> Tensor:
    """Leave values under `knee` alone, and bring all those above it smoothly under 1."""
    room = 1 - knee
    approach = (encoded.clamp(min=knee) + (room - knee)).reciprocal_()
    return encoded.clamp(max=knee).add_(approach, alpha=-(room**2)).add_(room)


def knee_for(ratio: float) -> float:
    """A frame that is hardly lifted has no overshoot to make room for."""
    return PLAIN_KNEE + (FUSION_KNEE - PLAIN_KNEE) * min(math.log2(ratio) / 3, 1)


@dataclass(frozen=True)
class FusionCurve:
    """sRGB's own curve, with a shoulder on each channel."""

    knee: float

    def __call__(self, lifted: Tensor) -> Tensor:
        lighten_blue(lifted)
        return shoulder(encode_srgb(lifted), self.knee)
