"""The UNets' residual block: its one definition, and quicker forms of it for a CPU."""

import warnings
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn

WEIGHT_STEPS = 63
"""Seven bits, since AVX2 adds two products of eight-bit numbers in sixteen bits."""


class Block(nn.Module):
    def __init__(self, width: int, hidden: int, first_px: int, second_px: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, hidden, first_px, padding=first_px // 2)
        self.second = nn.Conv2d(hidden, width, second_px, padding=second_px // 2)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(x)


class Ranges(NamedTuple):
    """What a block's input lies between, and the most that its hidden channels reach."""

    low: float
    high: float
    hidden: float


class FusedBlock(nn.Module):
    """oneDNN applies the ReLU and the sum as it writes each result. It overwrites its input."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        self.first, self.second = (
            (conv.weight, conv.bias, conv.padding, conv.stride, conv.dilation, conv.groups)
            for conv in (block.first, block.second)
        )

    def forward(self, x: Tensor) -> Tensor:
        hidden = torch.ops.mkldnn._convolution_pointwise(x, *self.first, "relu", [], "")
        return torch.ops.mkldnn._convolution_pointwise_.binary(
            x, hidden, *self.second, "add", 1.0, None, [], None
        )


class IntegerBlock(nn.Module):
    """The convolutions run in eight bits. The sum stays a float, so what passes by loses nothing."""

    def __init__(self, block: Block, ranges: Ranges) -> None:
        super().__init__()
        self.step, self.hidden_step = (ranges.high - ranges.low) / 255, ranges.hidden / 255
        self.zero = round(-ranges.low / self.step)
        self.first = self._packed(block.first, self.step, self.zero)
        self.second = self._packed(block.second, self.hidden_step, 0)
        # The only quick way to round a tensor is on its way out. `quickened` notices when it goes.
        warnings.filterwarnings("ignore", "torch.quantize_per_tensor", module=__name__)

    @staticmethod
    def _packed(
        conv: nn.Conv2d, step: float, zero: int
    ) -> tuple[tuple[Tensor, ...], tuple[object, ...]]:
        steps = conv.weight.abs().amax((1, 2, 3)).clamp(min=1e-9) / WEIGHT_STEPS
        whole = (conv.weight / steps.view(-1, 1, 1, 1)).round().to(torch.int8).contiguous()
        geometry = conv.stride, conv.padding, conv.dilation, conv.groups
        packed = torch.ops.onednn.qconv_prepack(whole, steps, step, zero, *geometry, None)
        return (packed, steps, torch.zeros(len(steps), dtype=torch.long)), (conv.bias, *geometry)

    def forward(self, x: Tensor) -> Tensor:
        whole = torch.quantize_per_tensor(x, self.step, self.zero, torch.quint8).int_repr()
        weights, rest = self.first
        hidden = torch.ops.onednn.qconv_pointwise(
            whole, self.step, self.zero, *weights, *rest, self.hidden_step, 0, None, "relu", [], ""
        )
        weights, rest = self.second
        sum_in_float = 1.0, 0, torch.float32, 1.0, 0, "sum", None, None, list[float](), None
        return torch.ops.onednn.qconv2d_pointwise.binary(
            hidden, self.hidden_step, 0, *weights, x, *rest, *sum_in_float
        )


@cache
def _agrees(kind: type[nn.Module], dtype: torch.dtype) -> bool:
    """These forms use private parts of torch, which a version or a processor may lack or change."""
    block = Block(16, 16, 3, 1).requires_grad_(False).to(dtype)
    block.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    x = torch.linspace(-40, 40, 1024).sin().view(1, 8, 8, 16).permute(0, 3, 1, 2).to(dtype)
    try:
        with torch.inference_mode():
            quick = kind(block, Ranges(-1, 1, 4)) if kind is IntegerBlock else kind(block)
            return bool((quick(x.clone()) - block(x)).abs().max() < 0.1)
    except (AttributeError, RuntimeError, TypeError):
        return False


def quickened(block: Block, ranges: Ranges | None) -> nn.Module:
    """The quickest form for this CPU. Eight bits gain little on one that multiplies bfloat16."""
    dtype = block.first.weight.dtype
    has_avx = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if ranges and has_avx and dtype == torch.float32 and _agrees(IntegerBlock, dtype):
        return IntegerBlock(block, ranges)
    return FusedBlock(block) if _agrees(FusedBlock, dtype) else block
