"""Carrying a photo's gain map over to its brightened picture."""

from dataclasses import replace

import cv2
import numpy as np

from ultraled_cli.colour import LUMA, SPACES
from ultraled_cli.frames import Array
from ultraled_cli.pictures import Photo, Picture

DARKEST = 1e-4


def with_gain_map(picture: Picture, photo: Photo) -> Picture:
    """The lift is taken out of the gain, so nothing is brightened twice.

    An HDR screen then shows lamps as bright as they were, and shadows as in the new picture.
    """
    if photo.hdr_gain is None:
        return picture
    scale, values = photo.hdr_scale, np.atleast_3d(photo.hdr_gain)

    def light(pixels: Array) -> Array:
        small = np.atleast_3d(cv2.resize(pixels, values.shape[1::-1], interpolation=cv2.INTER_AREA))
        linear = SPACES[photo.space].decode(small / np.float32(np.iinfo(pixels.dtype).max))
        if values.shape[2] == 1:
            linear = (linear * LUMA).sum(2, keepdims=True)
        return linear + max(scale.sdr_offset, DARKEST)

    step_ev = (scale.high_ev - scale.low_ev) / 255
    lift = np.log2(light(picture.pixels) / light(photo.pixels)).clip(0) / step_ev
    adjusted = np.maximum(values - lift, np.minimum(values, np.float32(-scale.low_ev / step_ev)))
    hdr_gain = adjusted.round().astype(np.uint8).reshape(photo.hdr_gain.shape)
    return replace(picture, hdr_gain=hdr_gain, hdr_scale=scale)
