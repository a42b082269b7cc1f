"""The coarse path's blurred colour, which the full-size denoisers measure from and add detail to.

Values are stabilised, so that noise is 1 in the dark, and then companded, so that they turn
logarithmic where the signal stands well above its noise. The networks then see about the same
amplitudes in a starlit wall, in a lamp beside it, and at ISO 100.
"""

import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.geometry import Window
from ultraled_cli.layouts import CELL_PX
from ultraled_cli.planes.packing import as_pairs, weave
from ultraled_cli.planes.pointwise import channel_mean, log, mix
from ultraled_cli.planes.stabilise import signed_log, stabilise, unstabilise

KNEE = 8.0
"""The stabilised level at which companding sets in."""
BRIGHTEST = 9.0
"""No photosite's companded value comes near this."""


def _companded(z: Tensor) -> Tensor:
    """asinh(z / KNEE), which torch takes several times as long over."""
    x = z / KNEE
    return log(x.square().add_(1).sqrt_().add_(x.abs())).copysign_(x)


def _shares(electrons: Tensor, read_variance: Tensor, slope: Tensor, least: float) -> Tensor:
    """How far a change of brightness moves each channel, against the mean of the three.

    Counted so, one pattern of detail means the same under white, blue or sodium light.
    """
    size = electrons.abs()
    moved = size * (size + read_variance + 0.4).rsqrt() * slope + 0.3
    return (moved / channel_mean(moved) + least) / (1 + least)


def enlarged_to_sites(cells: Tensor) -> Tensor:
    """From one value for each cell to one for each 2×2 photosites."""
    scale = CELL_PX // 2
    padded = functional.pad(cells, (0, 0, 1, 1), "replicate")
    rows = functional.interpolate(padded, scale_factor=(1, scale), mode="bilinear")[:, :, :, None]
    # Whole rows at a time is three times as quick as `interpolate` on both axes.
    shares = (torch.arange(scale, device=cells.device)[:, None] + 0.5) / scale
    between = torch.lerp(rows[:, :, :-1], rows[:, :, 1:], shares)
    return between.flatten(2, 3)[:, :, scale // 2 : -scale // 2]


def kept_pairs(planes: Tensor, kept: Window) -> Tensor:
    """Planes of sites, or single values, to go with `as_pairs` of the `kept` sites."""
    return (planes if planes.shape[-1] == 1 else kept.of(planes))[:, :, :, None]


def _of(planes: Tensor, colours: slice | list[int]) -> Tensor:
    """(N, C, 1, H, W). Indexing by a list would wait for a GPU."""
    if isinstance(colours, slice):
        return planes[:, colours, None]
    return torch.stack([planes[:, colour, None] for colour in colours], 1)


class Base:
    """Inputs are in the camera's channels. Detail is added in the working space's, which are
    sRGB's: a small error in one of its weak channels is easy to see.
    """

    def __init__(self, cells: Tensor, read_variance: Tensor, matrix: Tensor) -> None:
        working = mix(matrix, cells)
        camera_z, z = stabilise(cells, read_variance), stabilise(working, read_variance)
        brightness = _companded(channel_mean(z))
        slope = brightness.cosh().reciprocal()
        camera_slope = (1 + (camera_z / KNEE).square()).rsqrt()
        planes = [
            _companded(camera_z),
            KNEE / 2 / _shares(cells, read_variance, camera_slope, 0),
            signed_log(camera_z) / 2,
            (z - channel_mean(z)) * 2 / (channel_mean(z.abs()) + 0.3),
            _shares(working, read_variance, slope, 0.1),
            (z - channel_mean(z)) * slope,
            brightness,
        ]
        self.camera, self.camera_gain, self.context, self.shares, self.colour, self.brightness = (
            enlarged_to_sites(torch.cat(planes, 1)).split([3, 3, 6, 3, 3, 1], 1)
        )
        self.read_variance = read_variance
        if read_variance.shape[-1] > 1:
            self.read_variance = enlarged_to_sites(read_variance)

    def departures(self, electrons: Tensor, colours: slice | list[int]) -> Tensor:
        """How far (N, C, sites, H, W) samples of these colours lie from the base."""
        samples = _companded(stabilise(electrons, self.read_variance[:, :, None]))
        return (samples - _of(self.camera, colours)).mul_(_of(self.camera_gain, colours))

    def with_detail(self, detail: Tensor, kept: Window) -> Tensor:
        """Packed detail to full-size electrons. Its mean moves the companded brightness."""
        shares, colour, brightness, read_variance = (
            kept_pairs(planes, kept)
            for planes in (self.shares, self.colour, self.brightness, self.read_variance)
        )
        change = as_pairs(detail).mul_(shares)
        common = sum(change.split(1, 2), torch.zeros(())) / 3
        growth = brightness.add(common, alpha=2 / KNEE).clamp_(-BRIGHTEST, BRIGHTEST).exp_()
        cosh = growth.reciprocal().add(growth).mul_(0.5)
        level, base_level = (growth / cosh - 1) * KNEE, brightness.tanh() * KNEE
        # Channels are counted against cosh, so brighter light keeps its colour.
        z = torch.add(colour + base_level, change, alpha=2)
        z = z.addcmul_(shares, (level - base_level).sub_(common, alpha=2)).mul_(cosh)
        return weave(unstabilise(z, read_variance))
