"""Toning a colour without turning its hue."""

import torch
from torch import Tensor


def keeping_hue(rgb: Tensor, low: Tensor, high: Tensor, bottom: Tensor, top: Tensor) -> Tensor:
    """Take the smallest channel to `bottom` and the largest to `top`. The third keeps its place.

    That place stands for hue if `rgb` is close to perceptual, as display values are.
    """
    return torch.addcmul(bottom, rgb - low, (top - bottom) / (high - low + 1e-6))
