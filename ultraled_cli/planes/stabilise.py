"""A variance-stabilising transform for signed Poisson-Gaussian data, and its exact inverse."""

import torch
from torch import Tensor

ANSCOMBE_OFFSET = 3 / 8


def stabilise(electrons: Tensor, read_variance: Tensor) -> Tensor:
    """z = 2x / (√(|x| + c) + √c), with c = σ² + 3/8. The noise in z is about 1 at any level."""
    c = read_variance + ANSCOMBE_OFFSET
    return electrons / torch.add(c.sqrt() / 2, electrons.abs().add_(c).sqrt_(), alpha=0.5)


def unstabilise(z: Tensor, read_variance: Tensor) -> Tensor:
    """x = z√c + z|z|/4."""
    return z.abs().mul_(0.25).add_((read_variance + ANSCOMBE_OFFSET).sqrt()).mul_(z)


def signed_root(x: Tensor) -> Tensor:
    """Linear near 0, and a square root far from it: keeps edges from swamping a network."""
    return x * (x.abs() + 1).rsqrt()


def signed_log(x: Tensor) -> Tensor:
    return x.abs().log1p().copysign(x)
