"""Small filters whose edges repeat. On a CPU they take one (1, 1, H, W) plane, for OpenCV's speed."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.frames import Array
from ultraled_cli.planes.grid import fold_nearby

SQUARE = np.ones((3, 3), np.uint8)


def filtered(plane: Tensor, taps: Array) -> Tensor:
    """With the same odd number of float32 taps down and across."""
    if plane.is_cpu:
        array = cv2.sepFilter2D(
            plane[0, 0].numpy(), -1, taps, taps, None, (-1, -1), 0, cv2.BORDER_REPLICATE
        )
        return torch.from_numpy(array)[None, None]
    # Sums of shifted planes, since a GPU may round a convolution's inputs to ten bits.
    total = functional.pad(plane, (len(taps) // 2,) * 4, "replicate")
    for axis in (2, 3):
        parts = [
            total.narrow(axis, at, plane.shape[axis]) * tap for at, tap in enumerate(taps.tolist())
        ]
        total = sum(parts[1:], parts[0])
    return total


def lowest_nearby(plane: Tensor) -> Tensor:
    """Of each 3×3 square."""
    if plane.is_cpu:
        return torch.from_numpy(cv2.erode(plane[0, 0].numpy(), SQUARE))[None, None]
    return fold_nearby(plane, 1, torch.minimum)


def highest_nearby(plane: Tensor) -> Tensor:
    """Of each 3×3 square."""
    if plane.is_cpu:
        return torch.from_numpy(cv2.dilate(plane[0, 0].numpy(), SQUARE))[None, None]
    return fold_nearby(plane, 1, torch.maximum)
