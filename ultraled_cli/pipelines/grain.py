"""Giving back some of what a denoiser removed."""

import numpy as np
import torch
from torch import Tensor

from ultraled_cli.geometry import Window, whole
from ultraled_cli.pipelines.prepare import Prepared
from ultraled_cli.pipelines.scene import Source
from ultraled_cli.planes.demosaic import spread
from ultraled_cli.planes.pointwise import channel_mean, mix
from ultraled_cli.runtime.device import sampled_planes, to_planes

MID_GREY, SHADOW = 0.2, 0.02
GRAIN, LARGEST_SHARE, LARGEST_STEP = 0.009, 0.35, 0.15
"""The grain's σ at lifted mid-grey, the most of the noise it may be, and its most on one pixel."""


def with_noise(clean: Source, prepared: Prepared, share: float) -> Source:
    """Put a share of the removed noise back, colour and all."""
    frame = prepared.frame

    def noisy(window: Window) -> Tensor:
        outer = window.grown(2, 1, whole(frame.size))
        rgb = clean(outer)
        removed = _shot(prepared, outer, rgb.device) - _camera_rgb(prepared, rgb)
        if frame.layout.kind in ("bayer", "xtrans"):
            removed = spread(removed, sampled_planes(frame.layout, outer, rgb.device))
        rgb = rgb + mix(torch.from_numpy(prepared.camera_to_srgb * share).to(rgb.device), removed)
        return rgb[(..., *window.within(outer).slices)]

    return noisy if share else clean


def with_grain(clean: Source, prepared: Prepared) -> Source:
    """Put a faint, colourless part back. Pores and stubble lie in it, and skin is waxy without."""
    frame, share = prepared.frame, _grain_share(prepared)
    floor = SHADOW / prepared.ratio

    def grainy(window: Window) -> Tensor:
        rgb = clean(window)
        camera = _camera_rgb(prepared, rgb)
        light = channel_mean(camera).clamp_(min=0).add_(floor)
        added = camera.sub_(_shot(prepared, window, rgb.device))
        if frame.layout.kind in ("bayer", "xtrans"):
            added.mul_(sampled_planes(frame.layout, window, rgb.device))
            light /= 3
        step = channel_mean(added).div_(light).mul_(-share).clamp_(-LARGEST_STEP, LARGEST_STEP)
        return torch.addcmul(rgb, rgb, step)

    return grainy if share else clean


def _grain_share(prepared: Prepared) -> float:
    """None where the noise is too faint to see, or so strong that it holds no texture."""
    dn_per_white = prepared.frame.white_dn / prepared.ratio
    noise = float(prepared.noise.variance(np.array(MID_GREY * dn_per_white))) ** 0.5 / dn_per_white
    fading = np.interp(noise, [0.003, 0.005, 0.032, 0.046], [0, 1, 1, 0])
    return float(min(GRAIN / noise, LARGEST_SHARE) * fading)


def _shot(prepared: Prepared, window: Window, device: torch.device) -> Tensor:
    return to_planes(prepared.frame.samples[window.slices], device) / prepared.frame.white_dn


def _camera_rgb(prepared: Prepared, rgb: Tensor) -> Tensor:
    return mix(torch.from_numpy(np.linalg.inv(prepared.camera_to_srgb)).to(rgb.device), rgb)
