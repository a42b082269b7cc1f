"""Measuring the noise in a finished picture, where a camera and a codec have already smeared it."""

import cv2
import numpy as np

from ultraled_cli.frames import Array

PATCH_PX, MAX_PATCHES_ACROSS = 32, 24


def photo_noise(pixels: Array) -> Array:
    """σ of fine grain and of 4-pixel mottle in the flattest patches, as shares of white."""
    rows, columns = (side // PATCH_PX for side in pixels.shape[:2])
    if not rows or not columns:
        return np.zeros(2, np.float32)
    grid = pixels[: rows * PATCH_PX, : columns * PATCH_PX].reshape(
        rows, PATCH_PX, columns, PATCH_PX, -1
    )
    grid = grid[
        :: -(-rows // MAX_PATCHES_ACROSS), :, :: -(-columns // MAX_PATCHES_ACROSS)
    ].swapaxes(1, 2)
    strip = grid.reshape(-1, PATCH_PX, pixels.shape[2]) / np.float32(np.iinfo(pixels.dtype).max)
    count = len(strip) // PATCH_PX
    # Patches that are crushed to black or burnt out have lost their noise.
    level = strip.reshape(count, -1).mean(1)
    usable = (level > 1 / 255) & (level < 0.9)
    sigmas = []
    for image in (
        strip,
        np.atleast_3d(cv2.resize(strip, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)),
    ):
        diagonal = (image[::2, ::2] - image[1::2, ::2] - image[::2, 1::2] + image[1::2, 1::2]) / 2
        spread = np.sqrt((diagonal**2).reshape(count, -1).mean(1))
        sigmas.append(np.quantile(spread[usable] if usable.any() else spread, 0.25))
    return np.array(sigmas, np.float32)
