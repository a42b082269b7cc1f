"""The full-size denoisers. They demosaic as they denoise, and are told the noise."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ultraled_cli.frames import Array
from ultraled_cli.nets.base import Base
from ultraled_cli.nets.gated import GatedBase
from ultraled_cli.nets.unet import Level, UNet
from ultraled_cli.planes.packing import pack

RGGB = [0, 1, 1, 2]


def working_matrix(camera_to_srgb: Array) -> tuple[Array, float]:
    """The matrix to the space of the networks' output, and the factor from there to sRGB.

    Grey keeps its mean count of electrons in that space.
    """
    grey = float(np.linalg.inv(camera_to_srgb).sum(1).mean())
    return (camera_to_srgb * grey).astype(np.float32), 1 / grey


class Denoiser(nn.Module):
    """From electrons, (N, 1 or 3, H, W), to clean RGB in the working space.

    `cells` is the coarse path's result, an eighth the size. `read_variance` is one value, or one
    for each cell. `gated` is for weights from a version 1 file.
    """

    inputs: int

    def __init__(self, levels: Sequence[Level], gated: bool = False) -> None:
        super().__init__()
        self.unet, self.gated = UNet(self.inputs, 12, levels), gated

    def detail(self, noisy: Tensor, context: list[Tensor], cleanness: Tensor | None) -> Tensor:
        """`cleanness` is, for each 2×2, how many times less noisy it is than its electrons say."""
        if cleanness is None:
            return self.unet(torch.cat([noisy, *context], 1))
        return self.unet(torch.cat([noisy * cleanness, *context], 1)) / cleanness


class BayerDenoiser(Denoiser):
    """For an RGGB mosaic."""

    inputs = 4 + 6

    def forward(
        self,
        electrons: Tensor,
        cells: Tensor,
        read_variance: Tensor,
        matrix: Tensor,
        cleanness: Tensor | None = None,
    ) -> Tensor:
        sites = pack(electrons)[:, :, None]
        base = (
            GatedBase(cells, read_variance, matrix, sites, RGGB)
            if self.gated
            else Base(cells, read_variance, matrix)
        )
        noisy = base.departures(sites, RGGB)[:, :, 0]
        return base.with_detail(self.detail(noisy, [base.context], cleanness))


class GeneralDenoiser(Denoiser):
    """For X-Trans, linear and monochrome frames: it is shown which colours each photosite has."""

    inputs = 12 + 8 + 6

    def forward(
        self,
        electrons: Tensor,
        cells: Tensor,
        read_variance: Tensor,
        matrix: Tensor,
        sampled: Tensor,
        cleanness: Tensor | None = None,
    ) -> Tensor:
        """`sampled` is (N, 3, H, W): 1 where a colour was seen."""
        sites, mask = pack(electrons).unflatten(1, (-1, 4)), pack(sampled).unflatten(1, (3, 4))
        base = (
            GatedBase(cells, read_variance, matrix, sites, slice(3), mask)
            if self.gated
            else Base(cells, read_variance, matrix)
        )
        noisy = base.departures(sites, slice(3)).mul_(mask).flatten(1, 2)
        context = [mask[:, 0], mask[:, 2], base.context]
        return base.with_detail(self.detail(noisy, context, cleanness))
