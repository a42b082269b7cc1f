"""The residual UNet that every network of the default engine is built on."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ultraled_cli.runtime.device import mixed_precision

Level = Sequence[int]
"""Channels, the number of blocks on the way down and on the way up, and perhaps hidden channels.

A plain block is two 3×3 convolutions. With hidden channels it is one 3×3 and three 1×1, which for
the same arithmetic denoise better and reach half as far. A fifth number is the second kernel's side.
"""


def _can_fuse(x: Tensor) -> bool:
    """oneDNN can apply a ReLU or a sum as it writes a convolution's result, but has no gradient."""
    return x.is_cpu and torch.is_inference_mode_enabled() and torch.backends.mkldnn.is_available()


def _arguments(conv: nn.Conv2d) -> tuple[object, ...]:
    return conv.weight, conv.bias, conv.padding, conv.stride, conv.dilation, conv.groups


class Block(nn.Module):
    def __init__(self, width: int, hidden: int, first_px: int, second_px: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, hidden, first_px, padding=first_px // 2)
        self.second = nn.Conv2d(hidden, width, second_px, padding=second_px // 2)

    def forward(self, x: Tensor) -> Tensor:
        """In inference, this may overwrite `x`."""
        if not _can_fuse(x):
            return self.second(self.first(x).relu_()).add_(x)
        hidden = torch.ops.mkldnn._convolution_pointwise(x, *_arguments(self.first), "relu", [], "")
        return torch.ops.mkldnn._convolution_pointwise_.binary(
            x, hidden, *_arguments(self.second), "add", 1.0, None, [], None
        )


def _blocks(count: int, width: int, hidden: int | None = None, second_px: int = 1) -> nn.Sequential:
    if hidden is None:
        return nn.Sequential(*(Block(width, width, 3, 3) for _ in range(count)))
    kernels = ((3, second_px), (1, 1)) * count
    return nn.Sequential(*(Block(width, hidden, *sides) for sides in kernels))


class UNet(nn.Module):
    """ReLU, additive skips, stride-2 convolutions and no normalisation, so it tiles exactly.

    It starts as the zero function. Sides must be multiples of `stride`.
    """

    def __init__(self, inputs: int, outputs: int, levels: Sequence[Level]) -> None:
        super().__init__()
        widths = [level[0] for level in levels]
        self.head = nn.Conv2d(inputs, widths[0], 3, padding=1)
        self.encoders, self.decoders = (
            nn.ModuleList(_blocks(level[side], level[0], *level[3:]) for level in levels)
            for side in (1, 2)
        )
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
