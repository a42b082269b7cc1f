"""The UNets' residual block: its one definition, and a quicker form of it for a CPU."""

from functools import cache

import torch
from torch import Tensor, nn


class Block(nn.Module):
    def __init__(self, width: int, hidden: int, first_px: int, second_px: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, hidden, first_px, padding=first_px // 2)
        self.second = nn.Conv2d(hidden, width, second_px, padding=second_px // 2)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(x)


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


@cache
def _fuses_rightly(dtype: torch.dtype) -> bool:
    """That form uses private parts of torch, which a version or a processor may lack or change."""
    block = Block(16, 16, 3, 1).requires_grad_(False).to(dtype)
    block.to(memory_format=torch.channels_last)
    x = torch.linspace(-40, 40, 1024).sin().view(1, 8, 8, 16).permute(0, 3, 1, 2).to(dtype)
    try:
        with torch.inference_mode():
            return bool((FusedBlock(block)(x.clone()) - block(x)).abs().max() < 0.1)
    except AttributeError, RuntimeError, TypeError:
        return False


def quickened(block: Block) -> nn.Module:
    return FusedBlock(block) if _fuses_rightly(block.first.weight.dtype) else block
