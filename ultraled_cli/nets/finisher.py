"""The small denoiser that follows RISE. It is told the gain, and the noise measured before it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ultraled_cli.nets.unet import Level, UNet
from ultraled_cli.planes.packing import as_pairs, pack, weave
from ultraled_cli.planes.pointwise import channel_mean
from ultraled_cli.planes.stabilise import signed_root

MEAN_PX = 16
"""Sides must be multiples of this."""
CAST = 3 / 255


class PhotoDenoiser(nn.Module):
    def __init__(self, levels: Sequence[Level]) -> None:
        super().__init__()
        self.unet = UNet(12 + 4, 12, levels)

    def forward(self, dark: Tensor, gain: Tensor, noise: Tensor) -> Tensor:
        """Display-encoded RGB, before the gain, to the same without noise.

        `gain` is at half size, or one value. `noise` is `photo_noise`'s pair, as (N, 2, 1, 1).
        """
        scale = noise.sum(1, keepdim=True) * 2 + 1 / 255
        packed = pack(dark)
        level = channel_mean(packed)
        gain = gain.expand_as(level)
        told = [
            (level * gain).clamp(max=1.5) * 2 - 1,
            gain.log() - 1,
            (noise * 255 + 0.1).log().expand(-1, -1, *level.shape[2:]),
        ]
        # Taking out the local mean lets narrow floats hold the noise beside a bright picture.
        mean = functional.avg_pool2d(dark, MEAN_PX)
        # A faint colour is left in, since it may be a cast.
        colour = mean - channel_mean(mean)
        mean = mean - colour / (1 + colour.abs().amax(1, keepdim=True) / CAST)
        mean = functional.interpolate(
            mean.contiguous(memory_format=torch.channels_last),
            scale_factor=MEAN_PX // 2,
            mode="bilinear",
        )
        detail = (packed.unflatten(1, (3, 4)) - mean.contiguous()[:, :, None]).flatten(1, 2) / scale
        change = self.unet(torch.cat([signed_root(detail), *told], 1))
        # Where a picture is crushed to black there is no noise, and nothing may be added.
        scale = scale * (mean.amax(1, keepdim=True) * 500).clamp(0, 1)
        return dark + weave(as_pairs(change) * scale[:, :, :, None])
