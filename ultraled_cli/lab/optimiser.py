"""Muon on the inner convolutions and Adam on the rest, under one schedule."""

from typing import Any

import torch
from torch import Tensor, nn

MUON_RATE, ADAM_RATE = 0.01, 0.002
WARM_UP_STEPS = 60


def _as_matrix(weight: Tensor) -> Tensor:
    """A view of a channels-last kernel with one row per filter."""
    return weight.detach().permute(0, 2, 3, 1).reshape(len(weight), -1)


class Optimiser:
    def __init__(self, net: nn.Module, rate: float, *, muon: bool = True) -> None:
        self.rate = rate
        self.parameters = [p for p in net.parameters() if p.requires_grad]
        self.kernels = [
            p for p in self.parameters if muon and p.ndim == 4 and min(p.shape[:2]) >= 16
        ]
        self.matrices = [_as_matrix(kernel) for kernel in self.kernels]
        rest = [p for p in self.parameters if not any(p is kernel for kernel in self.kernels)]
        self.parts: list[tuple[torch.optim.Optimizer, float]] = [
            (torch.optim.Adam(rest, betas=(0.9, 0.98), fused=True), ADAM_RATE)
        ]
        if self.matrices:
            self.parts.append((torch.optim.Muon(self.matrices, weight_decay=0.02), MUON_RATE))

    def step(self, index: int, total: int) -> None:
        """Apply and clear the gradients. The rate warms up, then falls linearly to zero."""
        schedule = min((index + 1) / WARM_UP_STEPS, 1 - index / total)
        if nn.utils.clip_grad_norm_(self.parameters, 0.3, foreach=True).isfinite():
            for matrix, kernel in zip(self.matrices, self.kernels, strict=True):
                matrix.grad = None if kernel.grad is None else _as_matrix(kernel.grad)
            for optimiser, rate in self.parts:
                optimiser.param_groups[0]["lr"] = rate * self.rate * schedule
                optimiser.step()
        for parameter in self.parameters:
            parameter.grad = None

    def state_dict(self) -> list[dict[str, Any]]:
        return [optimiser.state_dict() for optimiser, _ in self.parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for (optimiser, _), state in zip(self.parts, states, strict=True):
            optimiser.load_state_dict(state)
