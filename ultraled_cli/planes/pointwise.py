"""Per-pixel maths on (N, C, H, W) images, in the forms that are quickest on a CPU."""

import math
from collections.abc import Iterable
from functools import reduce

import numpy as np
import torch
from torch import Tensor


def mix(matrix: Tensor, image: Tensor) -> Tensor:
    """Apply a colour matrix, or one for each image."""
    return (matrix @ image.flatten(2)).unflatten(2, image.shape[2:])


def weighted_sum(image: Tensor, weights: Iterable[float]) -> Tensor:
    """Of three channels."""
    (red, green, blue), (r, g, b) = map(float, weights), image.split(1, 1)
    return (r * red).add_(g, alpha=green).add_(b, alpha=blue)


def channel_mean(image: Tensor) -> Tensor:
    """`mean(1, keepdim=True)`, which torch takes six times as long over on a CPU."""
    return reduce(torch.add, image.split(1, 1)) / image.shape[1]


def log(x: Tensor) -> Tensor:
    """numpy's logarithm takes a quarter of the time of torch's."""
    return torch.from_numpy(np.log(x.numpy())) if x.is_cpu and not x.requires_grad else x.log()


def power(x: Tensor, exponent: float) -> Tensor:
    """For x above 0. Several times faster than `pow` on a CPU."""
    return log(x).mul_(exponent / math.log(2)).exp2_()


def encode_srgb(linear: Tensor) -> Tensor:
    """The sRGB curve, continued above 1."""
    curve = power(linear.clamp(min=0.0031308), 1 / 2.4) * 1.055
    return torch.minimum(linear * 12.92, curve.sub_(0.055))


def decode_srgb(encoded: Tensor) -> Tensor:
    curve = power((encoded.clamp(min=0.04045) + 0.055) / 1.055, 2.4)
    return torch.where(encoded < 0.04045, encoded / 12.92, curve)
