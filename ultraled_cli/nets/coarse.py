"""The denoiser's coarse path: it cleans a binned copy of the whole frame.

Colour blotches are hundreds of pixels wide. Removing them here lets the full-size network stay
shallow, and its tiles overlap little.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ultraled_cli.layouts import Layout
from ultraled_cli.nets.unet import Level, UNet
from ultraled_cli.planes.pointwise import channel_mean
from ultraled_cli.planes.stabilise import signed_log, signed_root, stabilise, unstabilise

OCTAVES = 5


def blurred_copies(z: Tensor) -> list[Tensor]:
    """`z`, then copies averaged over 2, 4 ... 2**OCTAVES pixels, all at the size of `z`."""
    height, width = z.shape[2:]
    # Dark cells weigh most, so a lamp doesn't spoil the averages of the wall around it.
    brightness = functional.avg_pool2d(channel_mean(z), 3, 1, 1, count_include_pad=False)
    weight = (1 + brightness.clamp(min=0) / 10).reciprocal().square().square()
    # Cells that hang over the edge are weighed by what they hold, so borders aren't noisier.
    pad = (0, -width % 2**OCTAVES, 0, -height % 2**OCTAVES)
    pooled = functional.pad(torch.cat([z * weight, weight], 1), pad)
    pooled = pooled.contiguous(memory_format=torch.channels_last)
    copies = [z]
    for octave in range(1, OCTAVES + 1):
        pooled = functional.avg_pool2d(pooled, 2)
        large = functional.interpolate(pooled, scale_factor=2**octave, mode="bilinear")
        copies.append(large[:, :3, :height, :width] / large[:, 3:, :height, :width])
    return copies


def _features(z: Tensor, bands: list[Tensor]) -> Tensor:
    evidence = [signed_root(band * 2.0 ** (octave - 2)) for octave, band in enumerate(bands)]
    return torch.cat([*evidence, signed_log((z - bands[0]) / 2) / 2], 1)


class CoarseDenoiser(nn.Module):
    """Predicts how much of each octave of detail is noise, and a small correction."""

    def __init__(self, levels: Sequence[Level]) -> None:
        super().__init__()
        self.unet = UNet(3 * OCTAVES + 3, OCTAVES * 2 + 3, levels)

    def forward(self, electrons: Tensor, read_variance: Tensor) -> Tensor:
        """(N, 3, H, W) sums of electrons, and each sum's read variance, to clean sums."""
        z = stabilise(electrons, read_variance)
        bands = [fine - coarse for fine, coarse in pairwise(blurred_copies(z))]
        out = self.unet.any_size(_features(z, bands))
        noise_share = torch.sigmoid(out[:, 3:] * 4).split(2, 1)
        for band, share in zip(bands, noise_share, strict=True):
            # One share for the band's brightness and one for its colour.
            common = channel_mean(band)
            z = z - common * share[:, :1] - (band - common) * share[:, 1:]
        # Flat areas have no fine band left, and so take no correction that could blotch them.
        flatness = noise_share[1][:, :1]
        z = z + out[:, :3] * (1 - flatness) * 2
        # Averaging square roots loses a quarter of an electron, which would tint the darkest greys.
        return unstabilise(z, read_variance) + flatness * z.clamp(-1, 1) / 4

    def clean_cells(self, cells: Tensor, read_variance: Tensor, layout: Layout) -> Tensor:
        """The same for cell means in electrons, given one photosite's read variance."""
        counts = torch.from_numpy(layout.samples_per_cell()).to(cells.device).view(1, 3, 1, 1)
        clean = self.forward(cells * counts, read_variance * counts) / counts
        return channel_mean(clean).expand_as(clean) if layout.kind == "mono" else clean
