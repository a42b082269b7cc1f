"""Finding the error in a frame's black level from the picture itself.

An error of a tenth of the read noise is invisible by day. At ×200 it turns the deepest shadows
green or magenta, and more so the darker they are.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ultraled_cli.planes.pointwise import channel_mean
from ultraled_cli.planes.stabilise import signed_log

BINNED_CELLS = 4
LARGEST_ERROR = 0.2
"""As a share of the read noise. No scene can talk the meter into more."""
USUAL_DOUBT, LEAST_DOUBT = 0.11, 0.015
VOTES, LOUDEST_VOTE = 4, 30


def _tints(rgb: Tensor) -> Tensor:
    red, green, blue = rgb.split(1, 1)
    return torch.cat([(red + blue) / 2 - green, red - blue], 1)


def _binned(planes: Tensor) -> Tensor:
    return functional.avg_pool2d(planes, BINNED_CELLS, ceil_mode=True)


def _shading_lines(rgb: Tensor, neutral: Tensor) -> list[Tensor]:
    """Shading moves a surface's colour along a line through true black, under any light.

    At two scales: the tint at which that line meets black, and how long the line is.
    """
    # With these weights, the grey's noise is nearly independent of the tints'.
    weights = neutral**1.5 * neutral.new_tensor([1, 2, 1]).view(3, 1, 1)
    grey = channel_mean(rgb * weights) / channel_mean(weights)
    values = torch.cat([grey, _tints(rgb)], 1)
    near = _binned(torch.cat([values, values * grey], 1))
    features = []
    for moments in (near, functional.avg_pool2d(near, 3, 1, 1, count_include_pad=False)):
        means, products = moments.chunk(2, 1)
        level = means[:, :1]
        covariances = products - means * level
        variance = covariances[:, :1].clamp(min=0) + 0.01 + 1e-3 * level.square()
        at_black = means[:, 1:] - level * covariances[:, 1:] / variance
        length = variance.sqrt()
        features += [signed_log(at_black * 5), length / (level.abs() + 0.3), length.log1p()]
    return features


def _features(cells: Tensor, read_variance: Tensor, neutral: Tensor) -> Tensor:
    fine = cells / (neutral * read_variance.sqrt())
    rgb = _binned(fine)
    grey, tints = channel_mean(rgb), _tints(rgb)
    camera = [read_variance.log().clamp(-2, 4) / 2, channel_mean(1 / neutral).clamp(max=3) - 1.7]
    return torch.cat(
        [
            signed_log(torch.cat([grey * 2, rgb * 3, tints * 5], 1)),
            tints * 2 / (channel_mean(rgb.abs()) + 0.3),
            *_shading_lines(fine, neutral),
            *(value.expand_as(grey) for value in camera),
        ],
        1,
    )


class BlackMeter(nn.Module):
    """Each part of the frame votes, and says how sure it is. With no deep shadows, none is.

    `doubts` is false for weights from a version 1 file, which are always as sure.
    """

    def __init__(self, width: int, doubts: bool = False) -> None:
        super().__init__()
        self.look = nn.Sequential(
            nn.Conv2d(18, width, 3, padding=1, padding_mode="replicate"),
            nn.SiLU(),
            nn.Conv2d(width, width, 1),
            nn.SiLU(),
        )
        self.local, self.overall = nn.Conv2d(width, width, 1), nn.Conv2d(width, width, 1)
        self.vote = nn.Conv2d(width, 2 * VOTES, 1)
        self.count = nn.Sequential(nn.Conv2d(2 * VOTES, 16, 1), nn.SiLU(), nn.Conv2d(16, VOTES, 1))
        self.doubt = None
        if doubts:
            self.doubt = nn.Sequential(
                nn.Conv2d(2 * VOTES + width, 32, 1), nn.SiLU(), nn.Conv2d(32, 2, 1)
            )

    def forward(self, cells: Tensor, read_variance: Tensor, neutral: Tensor) -> Tensor:
        """(N, 3, H, W) cell means in electrons, to (N, 3, 1, 1): the electrons by which all are
        too high, and how far below and above that guess the truth usually is.

        `neutral` is (N, 3, 1, 1), with 1 as its largest.
        """
        seen = self.look(_features(cells, read_variance, neutral))
        seen = functional.silu(self.local(seen) + self.overall(seen.mean((2, 3), keepdim=True)))
        votes, sureness = self.vote(seen).chunk(2, 1)
        weights = torch.sigmoid(sureness * 2 - 3) * LOUDEST_VOTE
        total = weights.mean((2, 3), keepdim=True) + 1
        votes = (votes * weights).mean((2, 3), keepdim=True) / total
        tally = torch.cat([votes, total.log()], 1)
        guess = channel_mean(votes * torch.sigmoid(self.count(tally))).tanh() * LARGEST_ERROR
        doubt = torch.full_like(guess, USUAL_DOUBT).expand(-1, 2, -1, -1)
        if self.doubt:
            overview = torch.cat([tally, seen.mean((2, 3), keepdim=True)], 1)
            doubt = LEAST_DOUBT + 2 * doubt * torch.sigmoid(self.doubt(overview) - 1)
        return torch.cat([guess, doubt], 1) * read_variance.sqrt()
