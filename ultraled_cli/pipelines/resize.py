"""Making a result smaller. Light is averaged, not display values, which would dim stars."""

from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from ultraled_cli.frames import Array
from ultraled_cli.geometry import Size
from ultraled_cli.pictures import Picture

GAMMA = 2.2
"""Near enough to the curve of each of our spaces."""


def shrunk(picture: Picture, long_edge_px: int) -> Picture:
    """A picture that already fits is returned as it is."""
    scale = long_edge_px / max(picture.pixels.shape[:2])
    if scale >= 1:
        return picture

    def size_of(image: Array) -> Size:
        return max(round(image.shape[0] * scale), 1), max(round(image.shape[1] * scale), 1)

    pixels, gain = picture.pixels, picture.hdr_gain
    shrink = _display_values if picture.camera is None else _means
    return replace(
        picture,
        pixels=np.atleast_3d(shrink(pixels, size_of(pixels))),
        hdr_gain=None if gain is None else _means(gain, size_of(gain)),
    )


def _means(image: Array, size: Size) -> Array:
    return cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA)


def _display_values(pixels: Array, size: Size) -> Array:
    """Colours are weighted by alpha, so that what is transparent doesn't bleed into the rest."""
    white, channels = np.iinfo(pixels.dtype).max, pixels.shape[2]
    to_light = np.linspace(0, 1, white + 1, dtype=np.float32) ** GAMMA
    out = np.empty((*size, channels), pixels.dtype)
    has_alpha = channels % 2 == 0
    if has_alpha:
        alpha = pixels[..., -1] / np.float32(white)
        cover = _sharp(alpha, size)
        out[..., -1] = np.rint(cover.clip(0, 1) * white)
    for channel in range(channels - has_alpha):
        light = to_light[pixels[..., channel]]
        light = _sharp(light * alpha, size) / cover.clip(1e-6) if has_alpha else _sharp(light, size)
        out[..., channel] = np.rint(light.clip(0, 1) ** (1 / GAMMA) * white)
    return out


def _sharp(plane: Array, size: Size) -> Array:
    """Lanczos, held between the nearby means: in linear light it would ring lamps with black."""
    if len(plane) > 3 * size[0] and plane.shape[1] > 3 * size[1]:
        plane = _means(plane, (3 * size[0], 3 * size[1]))
    sharp = np.asarray(Image.fromarray(plane).resize(size[::-1], Image.Resampling.LANCZOS))
    means, nearby = _means(plane, size), np.ones((3, 3), np.uint8)
    return sharp.clip(cv2.erode(means, nearby), cv2.dilate(means, nearby))
