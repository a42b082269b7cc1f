"""The meter for a photo that is dark all over: how far to lift it, and with what tone."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ultraled_cli.render.photo_light import detail
from ultraled_cli.render.photo_tone import Tone, luminance, odds_stops

COPY_PX = 96
QUANTILES = (0.005, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.995)
BANDS = (0, 0.04, 0.2, 0.5, 0.85, 1)
"""The pixels are sorted by luminance and cut here, to see how colour changes with it."""
FEATURES = 2 + 2 * len(QUANTILES) + 3 * (len(BANDS) - 1)


def summary(copy: Tensor) -> Tensor:
    """(N, FEATURES) from a square copy: its mean first, and then nothing of its layout."""
    grey, order = luminance(copy).flatten(2).sort(2)
    rgb = copy.flatten(2).gather(2, order.expand(-1, 3, -1))
    count, mean = grey.shape[2], grey.mean(2)
    ranks = [int(share * count) for share in QUANTILES]
    peak = rgb.amax(1).sort(1).values
    levels = torch.cat([grey[:, 0, ranks], peak[:, ranks]], 1)
    features = [odds_stops(mean) / 2 + 1.5, detail(copy).mean((2, 3)) * 3 - 1.5]
    features.append(((levels + 0.002) / (mean + 0.002)).log())
    for band in rgb.tensor_split([int(share * count) for share in BANDS[1:-1]], 2):
        red, green, blue = band.mean(2).split(1, 1)
        spread = (band.amax(1) - band.amin(1)).mean(1, keepdim=True)
        colours = torch.cat([red - blue, red + blue - 2 * green, spread * 2], 1)
        features.append(colours * 3 / (red + green + blue + 0.3 * mean + 0.004))
    return torch.cat(features, 1)


class ToneMeter(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            nn.Linear(FEATURES, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()
        )
        self.last = nn.Linear(width, 7)
        for parameter in self.last.parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor) -> tuple[Tensor, Tone]:
        """From a `summary`: the lift in stops, (N, 1, 1, 1), and its tone."""
        found = self.last(self.hidden(features))[..., None, None]
        to_mid_grey = (3 - 2 * features[:, :1])[..., None, None]
        stops = functional.softplus(to_mid_grey + 2 * found[:, :1], beta=4)
        # These limits keep the curve rising, and a cast within a few 8-bit steps.
        cast, contrast, bend, colour = found[:, 1:].tanh().split([3, 1, 1, 1], 1)
        return stops, Tone(cast * 0.02, contrast * 2.5, bend * 5, colour * 0.6)
