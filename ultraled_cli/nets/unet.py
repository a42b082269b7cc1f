"""The residual UNet that every network of the default engine is built on."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ultraled_cli.geometry import Window, whole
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


def _reach(blocks: nn.Module) -> int:
    return sum(conv.kernel_size[0] // 2 for conv in blocks.modules() if isinstance(conv, nn.Conv2d))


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
        self._decoder_reaches = [_reach(blocks) for blocks in self.decoders]
        self.reach = 2 + sum(
            2**depth * _reach(blocks)
            for side in (self.encoders, self.decoders)
            for depth, blocks in enumerate(side)
        )
        """How far an input pixel is felt beyond its own `stride` × `stride` square."""

    def quicken(self) -> None:
        """For inference on a CPU. The network can't be trained or saved afterwards."""
        for name, block in list(self.named_modules()):
            if isinstance(block, Block):
                self.set_submodule(name, quickened(block))

    def forward(self, x: Tensor, kept: Window | None = None) -> Tensor:
        """(N, inputs, H, W) to (N, outputs, H, W), channels last and perhaps in a narrow float.

        With `kept`, only that part comes out, and the decoders skip what it doesn't depend on.
        """
        x = x.to(self.head.weight.dtype).contiguous(memory_format=torch.channels_last)
        kept = kept or whole(x.shape[2:])
        with mixed_precision(x.device, enabled=self.training):
            x = self.head(x)
            skips, wanted, margin = [], kept, 1
            for level, down in enumerate(self.downs):
                x = self.encoders[level](x)
                area = wanted.grown(margin + self._decoder_reaches[level], 2, whole(x.shape[2:]))
                skips.append((x, area))
                x, wanted, margin = down(x), area.halved(), 0
            covered = whole(x.shape[2:])
            x = self.decoders[-1](self.encoders[-1](x))
            for level in reversed(range(len(skips))):
                skip, area = skips.pop()
                x = self.ups[level](area.halved().within(covered).of(x)).add_(area.of(skip))
                del skip
                x, covered = self.decoders[level](x), area
            return kept.within(covered).of(self.tail(x))

    def any_size(self, x: Tensor) -> Tensor:
        """As `forward`, for any sides, and as plain float32 planes."""
        height, width = x.shape[2:]
        if height % self.stride or width % self.stride:
            x = functional.pad(x, (0, -width % self.stride, 0, -height % self.stride), "replicate")
        x = self.forward(x)[:, :, :height, :width]
        return x.to(torch.float32, memory_format=torch.contiguous_format)
