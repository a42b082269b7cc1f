"""SOAP (Vyas et al., 2024) on the convolutions and Adam on the rest, under one schedule."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from pytorch_optimizer import SOAP
from torch import Tensor, nn

SOAP_RATE, ADAM_RATE = 0.004, 0.002
WARM_UP_STEPS = 60
SHORT_RUN_STEPS = 2000
"""Longer runs do better at a lower rate."""
LONGEST_FILTER = 450
"""Longer filters are conditioned over taps and channels apart, which is far cheaper."""


def _as_filters(weight: Tensor) -> Tensor:
    """A view of a channels-last kernel with one filter in each row."""
    filters = weight.detach().permute(0, 2, 3, 1).flatten(1, 2)
    return filters if filters[0].numel() > LONGEST_FILTER else filters.flatten(1)


@contextmanager
def _narrow_products() -> Iterator[None]:
    """SOAP's rotations need few digits, and take half the time with them."""
    usual = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(usual)


class Optimiser:
    def __init__(self, net: nn.Module, rate: float, *, soap: bool = True) -> None:
        self.rate = rate
        self.parameters = [p for p in net.parameters() if p.requires_grad]
        self.kernels = [p for p in self.parameters if soap and p.ndim == 4]
        # MPS can't find eigenvectors, so there SOAP works on copies that the CPU holds.
        self.filters = [
            _as_filters(kernel).to("cpu" if kernel.is_mps else kernel.device)
            for kernel in self.kernels
        ]
        rest = [p for p in self.parameters if not any(p is kernel for kernel in self.kernels)]
        self.parts: list[tuple[torch.optim.Optimizer, float]] = [
            (torch.optim.Adam(rest, betas=(0.9, 0.98), fused=True), ADAM_RATE)
        ]
        if self.filters:
            optimiser = SOAP(
                self.filters,
                betas=(0.95, 0.99),
                precondition_frequency=40,
                eps=1e-10,
                weight_decay=0.03,
            )
            self.parts.append((optimiser, SOAP_RATE))

    def step(self, index: int, total: int) -> None:
        """Apply and clear the gradients. The rate warms up, then falls linearly to zero."""
        peak = min(SHORT_RUN_STEPS / total, 1) ** 0.27
        schedule = peak * min((index + 1) / WARM_UP_STEPS, 1 - index / total)
        nn.utils.clip_grad_norm_(self.parameters, 0.3)
        # If one wasn't finite, this leaves all at zero. Asking whether one was would stall a GPU.
        for parameter in self.parameters:
            if parameter.grad is not None:
                parameter.grad.nan_to_num_()
        for filters, kernel in zip(self.filters, self.kernels, strict=True):
            filters.copy_(_as_filters(kernel))
            grad = kernel.grad
            filters.grad = None if grad is None else _as_filters(grad).to(filters.device)
        for optimiser, rate in self.parts:
            optimiser.param_groups[0]["lr"] = rate * self.rate * schedule
            with _narrow_products():
                optimiser.step()
        for filters, kernel in zip(self.filters, self.kernels, strict=True):
            _as_filters(kernel).copy_(filters)
        for parameter in self.parameters:
            parameter.grad = None

    def state_dict(self) -> list[dict[str, Any]]:
        return [optimiser.state_dict() for optimiser, _ in self.parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for (optimiser, _), state in zip(self.parts, states, strict=True):
            optimiser.load_state_dict(state)
