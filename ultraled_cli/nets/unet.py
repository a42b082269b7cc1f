"""The residual UNet that every network of the default engine is built on."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ultraled_cli.nets.device import mixed_precision

Level = Sequence[int]
"""Channels, then the number of blocks on the way down and on the way up."""


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(x)


class UNet(nn.Module):
    """ReLU, additive skips, stride-2 convolutions and no normalisation, so it tiles exactly.

    It starts as the zero function. Sides must be multiples of `stride`.
    """

    def __init__(self, inputs: int, outputs: int, levels: Sequence[Level]) -> None:
        super().__init__()
        widths = [level[0] for level in levels]
        self.head = nn.Conv2d(inputs, widths[0], 3, padding=1)
        self.encoders, self.decoders = (
            nn.ModuleList(
                nn.Sequential(*(Block(level[0]) for _ in range(level[side]))) for level in levels
            )
            for side in (1, 2)
        )
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 2, 2) for a, b in pairwise(widths))
        self.ups = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, 2) for a, b in pairwise(widths))
        self.tail = nn.Conv2d(widths[0], outputs, 3, padding=1)
        for parameter in self.tail.parameters():
            nn.init.zeros_(parameter)
        self.stride: int = 2 ** (len(levels) - 1)

    def convolve(self, x: Tensor) -> Tensor:
        x = self.head(x)
        skips = []
        for encoder, down in zip(self.encoders, self.downs, strict=False):
            skips.append(encoder(x))
            x = down(skips[-1])
        x = self.decoders[-1](self.encoders[-1](x))
        for level in reversed(range(len(skips))):
            x = self.decoders[level](self.ups[level](x).add_(skips.pop()))
        return self.tail(x)

    def forward(self, x: Tensor) -> Tensor:
        """(N, inputs, H, W) to (N, outputs, H, W), float32 whatever the weights are."""
        x = x.to(self.head.weight.dtype).contiguous(memory_format=torch.channels_last)
        with mixed_precision(x.device, enabled=self.training):
            x = self.convolve(x)
        return x.to(torch.float32, memory_format=torch.contiguous_format)

    def any_size(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        if height % self.stride or width % self.stride:
            x = functional.pad(x, (0, -width % self.stride, 0, -height % self.stride), "replicate")
        return self.forward(x)[:, :, :height, :width]
