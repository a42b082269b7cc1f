"""Measuring a trained UNet for eight-bit arithmetic."""

from collections import defaultdict
from collections.abc import Callable

import torch
from torch import Tensor, nn

from ultraled_cli.nets.blocks import Block, Ranges
from ultraled_cli.nets.unet import UNet

CLIPPED_SHARE = 2e-5
"""Of the places, those where a block's strongest channel may be out of range."""


@torch.no_grad()
def measure_ranges(unet: UNet, run: Callable[[], object]) -> list[Ranges]:
    """`run` passes examples through `unet`. Its weights are rescaled, to the same function."""
    blocks = unet.inner_blocks()
    lows, highs, hidden = (defaultdict[nn.Module, list[Tensor]](list) for _ in range(3))

    def watch(conv: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        lows[conv].append(inputs[0].amin(1).flatten())
        highs[conv].append(inputs[0].amax(1).flatten())
        hidden[conv].append(output.amax((2, 3)))

    hooks = [block.first.register_forward_hook(watch) for block in blocks]
    run()
    for hook in hooks:
        hook.remove()
    return [
        Ranges(
            -_nearly_largest(-torch.cat(lows[block.first])),
            _nearly_largest(torch.cat(highs[block.first])),
            _even_out(block, torch.cat(hidden[block.first]).float()),
        )
        for block in blocks
    ]


def _nearly_largest(values: Tensor) -> float:
    return round(max(float(values.topk(int(CLIPPED_SHARE * len(values)) + 1).values[-1]), 0.01), 3)


def _even_out(block: Block, peaks: Tensor) -> float:
    """Bring all hidden channels to one range, so that the weak ones keep their digits."""
    reach = peaks.quantile(0.995, 0).clamp(min=1e-3)
    common = round(float(reach.mean()), 3)
    scale = (common / reach).clamp(max=16)
    assert block.first.bias is not None
    block.first.weight.mul_(scale.view(-1, 1, 1, 1))
    block.first.bias.mul_(scale)
    block.second.weight.div_(scale.view(1, -1, 1, 1))
    return common
