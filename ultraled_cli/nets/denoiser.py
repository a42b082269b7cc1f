"""The full-size denoisers. They demosaic as they denoise, and are told the noise.

Both add detail to the coarse path's clean, blurred colour. Detail is counted relative to each
channel's signal-to-noise ratio, so one pattern means the same under white, blue or sodium light.
It is added in sRGB's primaries, where a small error in a weak channel is easy to see.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ultraled_cli.frames import Array
from ultraled_cli.imaging.grid import fold_nearby
from ultraled_cli.imaging.stabilise import signed_log, stabilise, unstabilise
from ultraled_cli.imaging.tone import channel_mean, mix, power
from ultraled_cli.nets.unet import Level, UNet

RGGB_COLOURS = [0, 1, 1, 2]
DARKEST = slice(3, 6)


def working_matrix(camera_to_srgb: Array) -> Array:
    """Scaled so that grey keeps its mean count of electrons. The networks' output is in this space."""
    return (camera_to_srgb * np.linalg.inv(camera_to_srgb).sum(1).mean()).astype(np.float32)


def base_levels(cells: Tensor, read_variance: Tensor) -> Tensor:
    """Seven planes from the coarse path's electrons: its stabilised level, and the nearby extremes."""
    level = stabilise(cells, read_variance)
    brightness = channel_mean(level)
    # A soft minimum: a hard one would spread one stray cell's colour over its neighbours.
    weight = power(brightness.clamp(min=0) / 2 + 1, -8)
    sums = fold_nearby(torch.cat([level * weight, weight], 1), 2, torch.add)
    return torch.cat(
        [level, sums[:, :3] / sums[:, 3:], fold_nearby(brightness, 1, torch.maximum)], 1
    )


class _Base:
    """The blurred colour under each 2×2 cell, in the camera's space and in the working one."""

    def __init__(
        self, levels: Tensor, z: Tensor, departure: Tensor, read_variance: Tensor, matrix: Tensor
    ) -> None:
        """`z` is the cell's stabilised samples; `departure`, their furthest from the darkest level."""
        level, darkest, brightest = levels.split(3, 1)
        floor = channel_mean(darkest)
        # Beside a lamp the blur is a thousand times too bright. Dark samples take the dark side's.
        trust = (channel_mean(z) - floor).clamp_(min=0).mul_(2).add_(3) / (
            channel_mean(level) - floor
        ).clamp_(min=1)
        # There, too, the network's slightest error would outshine the wall. Plain wall takes no detail.
        self.has_detail = (
            ((departure + 0.5) * 12 / (brightest - floor).clamp_(min=1)).clamp_(0, 1).square_()
        )
        self.camera_level = torch.lerp(
            darkest, level, trust.clamp_(0, 1).square_().mul_(self.has_detail)
        )
        electrons = unstabilise(self.camera_level, read_variance)
        working = mix(matrix, electrons)
        self.level, self.read_variance = stabilise(working, read_variance), read_variance
        self.camera_scale, self.scale = self._scale(electrons), self._scale(working)

    def _scale(self, electrons: Tensor) -> Tensor:
        size = electrons.abs()
        snr = (size + (self.read_variance + 0.4)).rsqrt_().mul_(size).add_(0.3)
        return snr.mul_(2 / channel_mean(snr))

    def context(self) -> list[Tensor]:
        level = self.level
        chroma = (level - channel_mean(level)).mul_(2 / (channel_mean(level.abs()) + 0.3))
        return [signed_log(self.camera_level).mul_(0.5), chroma]

    def with_detail(self, detail: Tensor) -> Tensor:
        scale = self.scale * self.has_detail
        z = torch.addcmul(self.level[:, :, None], scale[:, :, None], detail.unflatten(1, (3, 4)))
        return functional.pixel_shuffle(unstabilise(z.flatten(1, 2), self.read_variance), 2)


class BayerDenoiser(nn.Module):
    def __init__(self, levels: Sequence[Level]) -> None:
        super().__init__()
        self.unet = UNet(4 + 6, 12, levels)

    def forward(
        self, electrons: Tensor, levels: Tensor, read_variance: Tensor, matrix: Tensor
    ) -> Tensor:
        """An RGGB mosaic (N, 1, H, W) to clean RGB. `levels` are `base_levels`, at half size."""
        z = stabilise(functional.pixel_unshuffle(electrons, 2), read_variance)
        departure = (z - levels[:, DARKEST][:, RGGB_COLOURS]).abs_().amax(1, keepdim=True)
        base = _Base(levels, z, departure, read_variance, matrix)
        noisy = (z - base.camera_level[:, RGGB_COLOURS]) / base.camera_scale[:, RGGB_COLOURS]
        return base.with_detail(self.unet(torch.cat([noisy, *base.context()], 1)))


class GeneralDenoiser(nn.Module):
    """For X-Trans, linear and monochrome frames: it is shown which colours each photosite has."""

    def __init__(self, levels: Sequence[Level]) -> None:
        super().__init__()
        self.unet = UNet(12 + 8 + 6, 12, levels)

    def forward(
        self,
        electrons: Tensor,
        levels: Tensor,
        read_variance: Tensor,
        matrix: Tensor,
        sampled: Tensor,
    ) -> Tensor:
        """`electrons` is (N, 1 or 3, H, W). `sampled` is (N, 3, H, W): 1 where a colour was seen."""
        z = stabilise(functional.pixel_unshuffle(electrons, 2), read_variance)
        sites = z.unflatten(1, (-1, 4))
        mask = functional.pixel_unshuffle(sampled, 2).unflatten(1, (3, 4))
        departure = (
            (sites - levels[:, DARKEST, None]).mul_(mask).abs_().flatten(1, 2).amax(1, keepdim=True)
        )
        base = _Base(levels, z, departure, read_variance, matrix)
        noisy = (
            (sites - base.camera_level[:, :, None]).mul_(mask).div_(base.camera_scale[:, :, None])
        )
        features = torch.cat([noisy.flatten(1, 2), mask[:, 0], mask[:, 2], *base.context()], 1)
        return base.with_detail(self.unet(features))
