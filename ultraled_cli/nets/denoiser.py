"""The full-size denoisers. They demosaic as they denoise, and are told the noise.

Both add detail to the coarse path's clean, blurred colour. Detail is counted relative to each
colour's signal-to-noise ratio, so one pattern means the same under white, blue or sodium light.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ultraled_cli.imaging.stabilise import signed_log, stabilise, unstabilise
from ultraled_cli.nets.unet import Level, UNet

RGGB_COLOURS = [0, 1, 1, 2]


def describe_base(base: Tensor, read_variance: Tensor) -> Tensor:
    """Nine planes for the coarse path's electrons: stabilised level, detail scale, and context."""
    level = stabilise(base, read_variance)
    snr = base.abs() * (base.abs() + read_variance + 0.4).rsqrt() + 0.3
    return torch.cat([level, 2 * snr / snr.mean(1, keepdim=True), signed_log(level) / 2], 1)


def _with_detail(base: Tensor, detail: Tensor, read_variance: Tensor) -> Tensor:
    z = torch.addcmul(base[:, :3, None], base[:, 3:6, None], detail.unflatten(1, (3, 4)))
    return functional.pixel_shuffle(unstabilise(z.flatten(1, 2), read_variance), 2)


class BayerDenoiser(nn.Module):
    def __init__(self, levels: Sequence[Level]) -> None:
        super().__init__()
        self.unet = UNet(4 + 3, 12, levels)

    def forward(self, electrons: Tensor, base: Tensor, read_variance: Tensor) -> Tensor:
        """An RGGB mosaic (N, 1, H, W) to clean RGB. `base` is `describe_base`'s, at half size."""
        z = stabilise(functional.pixel_unshuffle(electrons, 2), read_variance)
        noisy = (z - base[:, :3][:, RGGB_COLOURS]) / base[:, 3:6][:, RGGB_COLOURS]
        return _with_detail(base, self.unet(torch.cat([noisy, base[:, 6:]], 1)), read_variance)


class GeneralDenoiser(nn.Module):
    """For X-Trans, linear and monochrome frames: it is shown which colours each photosite has."""

    def __init__(self, levels: Sequence[Level]) -> None:
        super().__init__()
        self.unet = UNet(12 + 8 + 3, 12, levels)

    def forward(self, electrons: Tensor, base: Tensor, read_variance: Tensor, sampled: Tensor) -> Tensor:
        """`electrons` is (N, 1 or 3, H, W). `sampled` is (N, 3, H, W): 1 where a colour was seen."""
        z = stabilise(functional.pixel_unshuffle(electrons, 2), read_variance).unflatten(1, (-1, 4))
        mask = functional.pixel_unshuffle(sampled, 2).unflatten(1, (3, 4))
        noisy = (z - base[:, :3, None]).mul_(mask).div_(base[:, 3:6, None])
        features = torch.cat([noisy.flatten(1, 2), mask[:, 0], mask[:, 2], base[:, 6:]], 1)
        return _with_detail(base, self.unet(features), read_variance)
