"""The natural look's ratio-map network. It sees a small copy of the whole frame.

No rule on pixel values tells a dark suit in a lit window from the dark street outside.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ultraled_cli.nets.unet import Level, UNet
from ultraled_cli.render.light import DARK, GOOD_LEVEL, NARROWEST_STEP_STOPS, level_of

COPY_PX = 384


class LightNet(nn.Module):
    def __init__(self, levels: Sequence[Level]) -> None:
        super().__init__()
        self.unet = UNet(7, 4, levels)

    def forward(self, lifted: Tensor) -> Tensor:
        """Linear sRGB at the full ratio, not negative and not clipped, to a light map's planes."""
        level = level_of(lifted, 1) - GOOD_LEVEL
        low, high = (sign * functional.max_pool2d(sign * level, 3, 1, 1) for sign in (-1, 1))
        usual = functional.avg_pool2d(level, 5, 1, 2, count_include_pad=False)
        colour = (lifted + DARK).log2() - (level + GOOD_LEVEL)
        features = [level / 3, level - usual, (level - low) / 2, (high - level) / 2, colour / 2]
        light, span, start, width = self.unet.any_size(torch.cat(features, 1)).split(1, 1)
        dark = light * 3
        bright = dark + functional.softplus(span * 4 - 1, beta=2)
        start = low + GOOD_LEVEL + start * 2
        width = functional.softplus(high - low + width * 2) + NARROWEST_STEP_STOPS
        return torch.cat([dark, bright, start, start + width], 1)
