"""Errors as a viewer would see them: after the colour matrix, the lift and a display curve."""

import torch
from torch import Tensor
from torch.nn import functional

TOE = 0.006


def as_seen(linear: Tensor) -> Tensor:
    """Close to sRGB's curve from 0 to 1, but odd and unclipped, so every error has a slope."""
    return linear * (linear.abs() + TOE).log().mul(-0.55).exp()


def rms(error: Tensor) -> Tensor:
    """Per example, so that clean examples count beside noisy ones."""
    return (error.square().mean((1, 2, 3)) + 1e-6).sqrt()


def picture_loss(result: Tensor, target: Tensor) -> Tensor:
    """RMS error, and again over blocks: a faint blotch is small in the first but easy to see."""
    # What lies above white counts for less.
    error = functional.leaky_relu(1 - target, 0.3) - functional.leaky_relu(1 - result, 0.3)
    return rms(error).mean() + 0.1 * rms(functional.avg_pool2d(error, 8)).mean()


def psnr(result: Tensor, target: Tensor) -> float:
    return float(-20 * torch.log10(rms(result.clamp(0, 1) - target.clamp(0, 1))).mean())
