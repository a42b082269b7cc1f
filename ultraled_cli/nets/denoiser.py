"""The full-size denoisers. They demosaic as they denoise, and are told the noise.

Both add detail to the coarse path's clean, blurred colour. Detail is counted relative to each
channel's signal-to-noise ratio, so one pattern means the same under white, blue or sodium light.
It is added in sRGB's primaries, where a small error in a weak channel is easy to see.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ultraled_cli.frames import Array
from ultraled_cli.nets.unet import Level, UNet
from ultraled_cli.planes.grid import fold_nearby
from ultraled_cli.planes.packing import as_pairs, pack, weave
from ultraled_cli.planes.pointwise import channel_mean, mix, power
from ultraled_cli.planes.stabilise import signed_log, stabilise, unstabilise

DARKEST = slice(3, 6)


def working_matrix(camera_to_srgb: Array) -> tuple[Array, float]:
    """The matrix to the space of the networks' output, and the factor from there to sRGB.

    Grey keeps its mean count of electrons in that space.
    """
    grey = float(np.linalg.inv(camera_to_srgb).sum(1).mean())
    return (camera_to_srgb * grey).astype(np.float32), 1 / grey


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
        # Beside a lamp the network's slightest error would outshine the wall, which takes no detail.
        contrast = (brightest - floor).clamp_(min=1)
        self.has_detail = departure.clamp(min=2.2).mul_(12).div_(contrast).clamp_(max=1).square_()
        # There, too, the blur is a thousand times too bright. Dark samples take the dark side's.
        height = (channel_mean(z) - floor).mul_(2).add_(3)
        # The lower limits keep noise and ordinary edges from flicking these gates into a zipper.
        trust = height.clamp_(min=self.has_detail * 10) / (channel_mean(level) - floor).clamp_(
            min=1
        )
        self.camera_level = torch.lerp(
            darkest, level, trust.clamp_(max=1).square_().mul_(self.has_detail)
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
        z = as_pairs(detail).mul_(scale[:, :, :, None]).add_(self.level[:, :, :, None])
        return weave(unstabilise(z, self.read_variance[..., None]))


def _rggb(rgb: Tensor) -> Tensor:
    return torch.cat([rgb[:, :2], rgb[:, 1:]], 1)


class BayerDenoiser(nn.Module):
    def __init__(self, levels: Sequence[Level]) -> None:
        super().__init__()
        self.unet = UNet(4 + 6, 12, levels)

    def forward(
        self, electrons: Tensor, levels: Tensor, read_variance: Tensor, matrix: Tensor
    ) -> Tensor:
        """An RGGB mosaic (N, 1, H, W) to clean RGB. `levels` are `base_levels`, at half size."""
        z = stabilise(pack(electrons), read_variance)
        departure = (z - _rggb(levels[:, DARKEST])).abs_().amax(1, keepdim=True)
        base = _Base(levels, z, departure, read_variance, matrix)
        noisy = z.sub_(_rggb(base.camera_level)).div_(_rggb(base.camera_scale))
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
        z = stabilise(pack(electrons), read_variance)
        sites = z.unflatten(1, (-1, 4))
        mask = pack(sampled).unflatten(1, (3, 4))
        departure = (
            (sites - levels[:, DARKEST, None]).mul_(mask).abs_().flatten(1, 2).amax(1, keepdim=True)
        )
        base = _Base(levels, z, departure, read_variance, matrix)
        noisy = (
            (sites - base.camera_level[:, :, None]).mul_(mask).div_(base.camera_scale[:, :, None])
        )
        features = torch.cat([noisy.flatten(1, 2), mask[:, 0], mask[:, 2], *base.context()], 1)
        return base.with_detail(self.unet(features))
