"""The two networks of the UltraLED paper (Meng et al., 2025), at any width.

Layers are named as in the authors' checkpoints, so that those load unchanged. Planes are in the
order R, G1, B, G2, and sides are multiples of 16.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ultraled_cli.geometry import Size
from ultraled_cli.runtime.device import mixed_precision

STRIDE = 16
ENCODED_GAINS, ENCODING_SIGMA = 300, 30
CONTROL_GRID = 128, 128
LEAST_RATIO_MAP = 0.05
SMOOTHING_RADIUS, SMOOTHING_SIGMA = 7, 15
RESIDUAL_LEVELS = (3, 4, 6, 7)
PLANE_ORDER = [0, 1, 3, 2]
"""From reading order to the paper's, and back."""


def pack(mosaic: Tensor) -> Tensor:
    return functional.pixel_unshuffle(mosaic, 2)[:, PLANE_ORDER]


def unpack(planes: Tensor) -> Tensor:
    return functional.pixel_shuffle(planes[:, PLANE_ORDER], 2)


def _act(x: Tensor) -> Tensor:
    return functional.leaky_relu_(x, 0.2)


def _conv(inputs: int, outputs: int) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, 3, padding=1)
    nn.init.kaiming_normal_(conv.weight, 1.0)
    return conv


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = _conv(width, width), _conv(width, width)

    def forward(self, h: Tensor, shortcut: Tensor | None = None) -> Tensor:
        return self.conv2(_act(self.conv1(h))) + (h if shortcut is None else shortcut)


class _PaperUNet(nn.Module):
    def __init__(self, width: int, outputs: int, residual_levels: tuple[int, ...]) -> None:
        super().__init__()
        previous = 4
        for level in range(1, 10):
            channels = width << (4 - abs(level - 5))
            if level > 5:
                self.add_module(f"upv{level}", nn.ConvTranspose2d(previous, channels, 2, 2))
            self.add_module(f"conv{level}_1", _conv(previous, channels))
            second = _Residual(channels) if level in residual_levels else _conv(channels, channels)
            self.add_module(f"conv{level}_2", second)
            previous = channels
        self.conv10_1 = nn.Conv2d(width, outputs, 1)

    def forward(self, x: Tensor, control: Tensor | None = None) -> Tensor:
        layers = dict(self.named_children())
        skips: list[Tensor] = []
        x = x.contiguous(memory_format=torch.channels_last)
        with mixed_precision(x.device, enabled=self.training):
            for level in range(1, 10):
                if level > 5:
                    x = torch.cat([layers[f"upv{level}"](x), skips.pop()], 1)
                h = _act(layers[f"conv{level}_1"](x))
                if level == 3 and control is not None:
                    skip = h + control
                    x = _act(layers["conv3_2"](h, skip))
                else:
                    x = skip = _act(layers[f"conv{level}_2"](h))
                if level < 5:
                    skips.append(skip)
                    x = functional.max_pool2d(x, 2)
        return self.conv10_1(x.float()).contiguous()


class PaperRatioNet(_PaperUNet):
    """R·x to the ratio map S."""

    def __init__(self, width: int) -> None:
        super().__init__(width, 1, ())
        nn.init.ones_(self.conv10_1.bias)  # type: ignore[arg-type]


class PaperDenoiser(_PaperUNet):
    """The lifted, noisy frame and `control` features, at a quarter of its size, to clean RAW."""

    def __init__(self, width: int) -> None:
        super().__init__(width, 4, RESIDUAL_LEVELS)
        self.conv0_1 = nn.Linear(ENCODED_GAINS, 8 * width)
        self.conv0_2 = nn.Linear(8 * width, 4 * width)
        for parameter in self.conv0_2.parameters():
            nn.init.zeros_(parameter)

    def control(self, gain: Tensor, grid: Size = CONTROL_GRID) -> Tensor:
        """Features of the local gain r, (N, 4 × width, *grid), still to be resized.

        The paper resizes first and then applies two linear layers. Those steps commute.
        """
        r = functional.interpolate(gain, grid, mode="bilinear").permute(0, 2, 3, 1)
        distance = (r - torch.arange(ENCODED_GAINS, device=r.device)) / ENCODING_SIGMA
        encoding = torch.exp(distance.square().clamp(max=120) / -2) / (
            math.sqrt(2 * math.pi) * ENCODING_SIGMA * r
        )
        bias = self.conv0_2(self.conv0_1.bias)
        return functional.linear(encoding, self.conv0_2.weight @ self.conv0_1.weight, bias).permute(
            0, 3, 1, 2
        )


def smooth(ratio_map: Tensor) -> Tensor:
    """A bilateral filter with a square window, a spatial σ of 15 and a range σ of 1."""
    height, width = ratio_map.shape[2:]
    padded = functional.pad(ratio_map, (SMOOTHING_RADIUS,) * 4, "reflect")
    total, weights = torch.zeros_like(ratio_map), torch.zeros_like(ratio_map)
    to_base_2 = -0.5 / math.log(2)
    for y in range(2 * SMOOTHING_RADIUS + 1):
        for x in range(2 * SMOOTHING_RADIUS + 1):
            spatial = (
                (y - SMOOTHING_RADIUS) ** 2 + (x - SMOOTHING_RADIUS) ** 2
            ) / SMOOTHING_SIGMA**2
            difference = padded[:, :, y : y + height, x : x + width] - ratio_map
            weight = difference.square().add_(spatial).clamp_(max=120).mul_(to_base_2).exp2_()
            total.addcmul_(weight, difference)
            weights += weight
    return ratio_map + total / weights
