"""What the denoisers of version 1 model files were trained with, in place of `Base`.

It isn't companded, and gates keep a lamp's blur and the network's errors off the wall beside it.
"""

import torch
from torch import Tensor

from ultraled_cli.geometry import Window
from ultraled_cli.nets.base import enlarged_to_sites, kept_pairs
from ultraled_cli.planes.grid import fold_nearby
from ultraled_cli.planes.packing import as_pairs, weave
from ultraled_cli.planes.pointwise import channel_mean, mix, power
from ultraled_cli.planes.stabilise import signed_log, stabilise, unstabilise

MOST_GATED_E = 2**17
"""The most electrons at white that such a network has seen."""


def _levels(cells: Tensor, read_variance: Tensor) -> Tensor:
    """Seven planes from the coarse path's electrons: its stabilised level, and the nearby extremes."""
    level = stabilise(cells, read_variance)
    brightness = channel_mean(level)
    # A soft minimum: a hard one would spread one stray cell's colour over its neighbours.
    weight = power(brightness.clamp(min=0) / 2 + 1, -8)
    sums = fold_nearby(torch.cat([level * weight, weight], 1), 2, torch.add)
    return torch.cat(
        [level, sums[:, :3] / sums[:, 3:], fold_nearby(brightness, 1, torch.maximum)], 1
    )


class GatedBase:
    def __init__(
        self,
        cells: Tensor,
        read_variance: Tensor,
        matrix: Tensor,
        sites: Tensor,
        colours: slice | list[int],
        mask: Tensor | None,
    ) -> None:
        level, darkest, brightest = enlarged_to_sites(_levels(cells, read_variance)).split(3, 1)
        if read_variance.shape[-1] > 1:
            read_variance = enlarged_to_sites(read_variance)
        z = stabilise(sites, read_variance[:, :, None])
        departure = z - darkest[:, colours, None]
        departure = (
            (departure if mask is None else departure * mask).abs_().flatten(1, 2).amax(1, True)
        )
        floor = channel_mean(darkest)
        # Beside a lamp the network's slightest error would outshine the wall, which takes no detail.
        contrast = (brightest - floor).clamp_(min=1)
        self.has_detail = departure.clamp(min=2.2).mul_(12).div_(contrast).clamp_(max=1).square_()
        # There, too, the blur is a thousand times too bright. Dark samples take the dark side's.
        height = (channel_mean(z.flatten(1, 2)) - floor).mul_(2).add_(3)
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

    def departures(self, electrons: Tensor, colours: slice | list[int]) -> Tensor:
        z = stabilise(electrons, self.read_variance[:, :, None])
        return (z - self.camera_level[:, colours, None]).div_(self.camera_scale[:, colours, None])

    @property
    def context(self) -> Tensor:
        level = self.level
        chroma = (level - channel_mean(level)).mul_(2 / (channel_mean(level.abs()) + 0.3))
        return torch.cat([signed_log(self.camera_level).mul_(0.5), chroma], 1)

    def with_detail(self, detail: Tensor, kept: Window) -> Tensor:
        scale = self.scale * self.has_detail
        z = as_pairs(detail).mul_(kept_pairs(scale, kept)).add_(kept_pairs(self.level, kept))
        return weave(unstabilise(z, kept_pairs(self.read_variance, kept)))
