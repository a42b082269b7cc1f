"""The residual UNet that every network of the default engine is built on."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ultraled_cli.nets.blocks import Block, quickened
from ultraled_cli.runtime.device import mixed_precision


class Level(NamedTuple):
    """One scale of a UNet. Model files hold it as a list.

    A plain block is two 3×3 convolutions. With `hidden` channels it is one 3×3 and three 1×1, which
    for the same arithmetic denoise better and reach half as far.
    """

    width: int
    blocks_down: int
    blocks_up: int
    hidden: int | None = None
    second_px: int = 1

    def blocks(self, count: int) -> nn.Sequential:
        sides = ((3, 3),) if self.hidden is None else ((3, self.second_px), (1, 1))
        hidden = self.hidden or self.width
        return nn.Sequential(*(Block(self.width, hidden, *pair) for pair in sides * count))


class UNet(nn.Module):
    """ReLU, additive skips, stride-2 convolutions and no normalisation, so it tiles exactly.

    It starts as the zero function. Sides must be multiples of `stride`.
    """

    def __init__(self, inputs: int, outputs: int, levels: Sequence[Level]) -> None:
        super().__init__()
        levels = [Level(*level) for level in levels]
        widths = [level.width for level in levels]
        self.head = nn.Conv2d(inputs, widths[0], 3, padding=1)
        self.encoders = nn.ModuleList(level.blocks(level.blocks_down) for level in levels)
        self.decoders = nn.ModuleList(level.blocks(level.blocks_up) for level in levels)
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 2, 2) for a, b in pairwise(widths))
        self.ups = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, 2) for a, b in pairwise(widths))
        self.tail = nn.Conv2d(widths[0], outputs, 3, padding=1)
        for parameter in self.tail.parameters():
            nn.init.zeros_(parameter)
        self.stride: int = 2 ** (len(levels) - 1)
        self.reach = 2 + sum(
            2**depth * (conv.kernel_size[0] // 2)
            for side in (self.encoders, self.decoders)
            for depth, blocks in enumerate(side)
            for conv in blocks.modules()
            if isinstance(conv, nn.Conv2d)
        )
        """How far an input pixel is felt beyond its own `stride` × `stride` square."""

    def quicken(self) -> None:
        """For inference on a CPU. The network can't be trained or saved afterwards."""
        for name, block in list(self.named_modules()):
            if isinstance(block, Block):
                self.set_submodule(name, quickened(block))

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
        """(N, inputs, H, W) to (N, outputs, H, W), channels last and perhaps in a narrow float."""
        x = x.to(self.head.weight.dtype).contiguous(memory_format=torch.channels_last)
        with mixed_precision(x.device, enabled=self.training):
            return self.convolve(x)

    def any_size(self, x: Tensor) -> Tensor:
        """As `forward`, for any sides, and as plain float32 planes."""
        height, width = x.shape[2:]
        if height % self.stride or width % self.stride:
            x = functional.pad(x, (0, -width % self.stride, 0, -height % self.stride), "replicate")
        x = self.forward(x)[:, :, :height, :width]
        return x.to(torch.float32, memory_format=torch.contiguous_format)
