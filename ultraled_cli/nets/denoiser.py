"""The full-size denoisers. They demosaic as they denoise, and are told the noise."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ultraled_cli.geometry import Window, whole
from ultraled_cli.nets.base import Base
from ultraled_cli.nets.gated import GatedBase
from ultraled_cli.nets.unet import Level, UNet
from ultraled_cli.planes.packing import pack
from ultraled_cli.planes.pointwise import mix

RGGB = [0, 1, 1, 2]
USUAL_MATRIX = ((1.65, -0.55, -0.1), (-0.15, 1.57, -0.42), (0, -0.45, 1.45))
"""From a usual camera's white-balanced channels to sRGB."""


class Denoiser(nn.Module, ABC):
    """`gated` is for weights from a version 1 file."""

    inputs: int
    colours: slice | list[int]
    """Which colour each plane of `sites` holds."""

    def __init__(self, levels: Sequence[Level], gated: bool = False) -> None:
        super().__init__()
        self.unet, self.gated = UNet(self.inputs, 12, levels), gated
        self.from_usual = nn.Buffer(torch.tensor(USUAL_MATRIX).inverse(), persistent=False)

    def forward(
        self,
        electrons: Tensor,
        cells: Tensor,
        read_variance: Tensor,
        srgb_to_camera: Tensor,
        sampled: Tensor | None = None,
        cleanness: Tensor | None = None,
        kept: Window | None = None,
    ) -> Tensor:
        """Samples, (N, 1 or 3, H, W), to clean camera RGB, both in electrons.

        `cells` is the coarse path's result, an eighth the size. `read_variance` is one value, or
        one for each cell. `sampled` is (N, 3, H, W): 1 where a colour was seen. `cleanness` is, for
        each 2×2, how many times less noisy it is than its electrons say. With `kept`, only that
        part comes out.
        """
        sites = self.sites(pack(electrons))
        mask = None if sampled is None else pack(sampled).unflatten(1, (3, 4))
        to_camera = self._working_to_camera(srgb_to_camera)
        matrix = torch.linalg.inv_ex(to_camera).inverse  # `inv` would wait for a GPU.
        base = (
            GatedBase(cells, read_variance, matrix, sites, self.colours, mask)
            if self.gated
            else Base(cells, read_variance, matrix)
        )
        noisy = base.departures(sites, self.colours)
        if cleanness is not None:
            noisy.mul_(cleanness[:, :, None])
        seen = [noisy] if mask is None else [noisy.mul_(mask), mask[:, ::2]]
        features = torch.cat([*(planes.flatten(1, 2) for planes in seen), base.context], 1)
        kept = kept or whole(electrons.shape[2:])
        kept_sites = kept.halved()
        detail = self.unet(features, kept_sites)
        if cleanness is not None:
            detail = detail / kept_sites.of(cleanness)
        rgb = mix(to_camera, base.with_detail(detail, kept_sites))
        return kept.within(Window(*(2 * side for side in kept_sites))).of(rgb)

    @abstractmethod
    def sites(self, packed: Tensor) -> Tensor:
        """As (N, colours, sites, H, W)."""

    def _working_to_camera(self, srgb_to_camera: Tensor) -> Tensor:
        """The networks' output is close to sRGB, and grey keeps its mean count of electrons there.

        No network can see a camera's matrix in its samples, so all are given the usual one.
        """
        neutral = srgb_to_camera.sum(-1, keepdim=True)
        if not self.gated:
            srgb_to_camera = neutral * self.from_usual
        return srgb_to_camera / neutral.mean(-2, keepdim=True)


class BayerDenoiser(Denoiser):
    """For an RGGB mosaic."""

    inputs, colours = 4 + 6, RGGB

    def sites(self, packed: Tensor) -> Tensor:
        return packed[:, :, None]


class GeneralDenoiser(Denoiser):
    """For X-Trans, linear and monochrome frames: it is shown which colours each photosite has."""

    inputs, colours = 12 + 8 + 6, slice(3)

    def sites(self, packed: Tensor) -> Tensor:
        return packed.unflatten(1, (-1, 4))

    def start_from(self, bayer: BayerDenoiser) -> None:
        """All but the first layer do that network's job. The first reads each site as it does."""
        weights = bayer.state_dict()
        sites, context = weights["unet.head.weight"].split([4, 6], 1)
        masks = torch.zeros_like(sites).repeat(1, 2, 1, 1)
        weights["unet.head.weight"] = torch.cat([sites, sites, sites, masks, context], 1)
        self.load_state_dict(weights)
