"""PSNR and SSIM on display values from 0 to 1."""

from dataclasses import dataclass

import numpy as np
from skimage.metrics import structural_similarity

from ultraled_cli.errors import UltraledError
from ultraled_cli.frames import Array

IDENTICAL_PSNR = 100.0
SSIM_WINDOW = 7


@dataclass(frozen=True)
class Score:
    name: str
    psnr: float
    ssim: float


def affine_fit(result: Array, reference: Array) -> Array:
    """The paper's protocol: the gain and offset, per channel, that best match the reference."""
    centre = reference.mean((0, 1), np.float64)
    varying = result - result.mean((0, 1), np.float64)
    slope = (varying * (reference - centre)).mean((0, 1)) / (
        np.square(varying).mean((0, 1)) + 1e-12
    )
    return (varying * slope + centre).clip(0, 1)


def score(
    name: str, result: Array, reference: Array, *, affine: bool = False, border_px: int = 0
) -> Score:
    if result.shape[:2] != reference.shape[:2]:
        sizes = ("×".join(map(str, image.shape[1::-1])) for image in (result, reference))
        raise UltraledError("is {}, but its reference is {}".format(*sizes))
    height, width = (side - border_px for side in result.shape[:2])
    if min(height, width) - border_px < SSIM_WINDOW:
        raise UltraledError("too small to score")
    result, reference = np.broadcast_arrays(result, reference)
    if affine:
        result = affine_fit(result, reference)
    a, b = (
        image[border_px:height, border_px:width].astype(np.float32) for image in (result, reference)
    )
    error = float(np.square(a - b).mean(dtype=np.float64))
    psnr = min(-10 * np.log10(error), IDENTICAL_PSNR) if error else IDENTICAL_PSNR
    return Score(
        name, float(psnr), float(structural_similarity(b, a, channel_axis=2, data_range=1))
    )
