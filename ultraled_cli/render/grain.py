"""Stages that give back some of what a denoiser removed. Camera RGB in and out."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ultraled_cli.frames import NoiseProfile, RawFrame
from ultraled_cli.geometry import Window, whole
from ultraled_cli.planes.demosaic import spread
from ultraled_cli.planes.grid import Grid
from ultraled_cli.planes.pointwise import channel_mean
from ultraled_cli.render.stages import PixelStage, Stage, Tile
from ultraled_cli.runtime.device import sampled_planes, to_planes

MID_GREY, SHADOW = 0.2, 0.02
GRAIN, LARGEST_SHARE, LARGEST_STEP = 0.009, 0.35, 0.15
"""The grain's σ at lifted mid-grey, the most of the noise it may be, and its most on one pixel."""


@dataclass(frozen=True)
class Noise(Stage):
    """Puts a share of the removed noise back, colour and all."""

    frame: RawFrame
    share: float

    def needs(self, window: Window) -> Window:
        return window.grown(2, 1, whole(self.frame.size))

    def __call__(self, tile: Tile, window: Window) -> Tensor:
        rgb, layout = tile.planes, self.frame.layout
        removed = _shot(self.frame, tile.window, rgb.device) - rgb
        if layout.kind in ("bayer", "xtrans"):
            removed = spread(removed, sampled_planes(layout, tile.window, rgb.device))
        return Tile(rgb.add(removed, alpha=self.share), tile.window).part(window)


@dataclass(frozen=True)
class Grain(PixelStage):
    """Puts a faint, colourless part back. Pores and stubble lie in it, and skin is waxy without."""

    frame: RawFrame
    ratio: float
    share: float
    evenness: Grid | None = None
    """A factor on the share, for a frame whose noise differs from place to place."""

    def apply(self, rgb: Tensor, window: Window) -> Tensor:
        light = channel_mean(rgb).clamp_(min=0).add_(SHADOW / self.ratio)
        removed = _shot(self.frame, window, rgb.device) - rgb
        if self.frame.layout.kind in ("bayer", "xtrans"):
            removed.mul_(sampled_planes(self.frame.layout, window, rgb.device))
            light /= 3
        step = channel_mean(removed).div_(light).mul_(self.share)
        if self.evenness:
            step.mul_(self.evenness.enlarged(window).to(rgb.device))
        return torch.addcmul(rgb, rgb, step.clamp_(-LARGEST_STEP, LARGEST_STEP))


def grain_share(profile: NoiseProfile, white_dn: float, ratio: float) -> float:
    """None where the noise is too faint to see, or so strong that it holds no texture."""
    dn_per_white = white_dn / ratio
    noise = float(profile.variance(np.array(MID_GREY * dn_per_white))) ** 0.5 / dn_per_white
    fading = np.interp(noise, [0.003, 0.005, 0.032, 0.046], [0, 1, 1, 0])
    return float(min(GRAIN / noise, LARGEST_SHARE) * fading)


def _shot(frame: RawFrame, window: Window, device: torch.device) -> Tensor:
    return to_planes(frame.samples[window.slices], device) / frame.white_dn
