"""Exposure fusion (Mertens, Kautz and Van Reeth, 2007) of a bracket made from one linear image."""

import cv2
import numpy as np

from ultraled_cli.colour import LUMA_601
from ultraled_cli.frames import Array

EXPOSURES = 9
GREY = np.array([LUMA_601], np.float32)
FLAT_CONTRAST, FLAT_SATURATION = 0.01, 0.01


def bracket(linear_srgb: Array, ratio: float) -> list[Array]:
    """Nine sRGB-encoded, clipped exposures, evenly spaced in stops from ×`ratio` down to ×1."""
    linear = np.maximum(linear_srgb, np.float32(1e-9))
    root = cv2.exp(cv2.log(linear) / np.float32(2.4))
    exposures = []
    for gain in np.geomspace(ratio, 1, EXPOSURES):
        curve = cv2.addWeighted(root, 1.055 * gain ** (1 / 2.4), root, 0, -0.055)
        toe = linear * np.float32(12.92 * gain)
        exposures.append(np.minimum(toe, curve.clip(0.04045, 1, out=curve), out=curve))
    return exposures


def fuse(linear_srgb: Array, ratio: float) -> Array:
    """The published fusion, which training aims for. It overshoots 0..1 beside bright areas."""
    exposures = [exposure * np.float32(255) for exposure in bracket(linear_srgb, ratio)]
    return cv2.createMergeMertens(1, 1, 1).process(exposures)


def fuse_steadily(linear_srgb: Array, ratio: float) -> Array:
    """As `fuse`, but with weights that stay meaningful on bare walls and grey scenes.

    There the published contrast and saturation are both zero, and leftover noise picks the exposure.
    """
    exposures = bracket(linear_srgb, ratio)
    weights = [_weight(exposure) for exposure in exposures]
    scale = 1 / sum(weights)
    depth = int(np.log2(min(linear_srgb.shape[:2])))
    blended: list[Array] = []
    weight: Array
    for exposure, share in zip(exposures, weights, strict=True):
        image, weight = exposure, share * scale
        for level in range(depth + 1):
            band = image
            if level < depth:
                image = cv2.pyrDown(image)
                band = band - cv2.pyrUp(image, dstsize=band.shape[1::-1])
            if level == len(blended):
                blended.append(np.zeros_like(band))
            cv2.accumulateProduct(band, cv2.merge([weight] * 3), blended[level])
            weight = cv2.pyrDown(weight)
    fused = blended.pop()
    for band in reversed(blended):
        fused = band + cv2.pyrUp(fused, dstsize=band.shape[1::-1])
    return fused


def _weight(exposure: Array) -> Array:
    red, green, blue = cv2.split(exposure)
    grey = cv2.transform(exposure, GREY)
    # What a little texture and colour would add; clipped channels can show neither.
    response = grey * (np.minimum(np.minimum(red, green), blue) < 1)
    contrast = np.abs(cv2.Laplacian(grey, cv2.CV_32F)) + FLAT_CONTRAST * response
    spread = (red - green) ** 2 + (green - blue) ** 2 + (blue - red) ** 2
    saturation = np.sqrt(spread / 3) + FLAT_SATURATION * response
    off_centre = (red - 0.5) ** 2 + (green - 0.5) ** 2 + (blue - 0.5) ** 2
    return contrast * saturation * cv2.exp(off_centre / -0.08) + 1e-12
