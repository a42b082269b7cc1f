"""Per-pixel steps from camera RGB to display values. Images are (N, 3, H, W)."""

import math
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from ultraled_cli.imaging.colour import Space

CLIP_RAMP = (0.88, 0.955)
"""Shares of the saturation level between which a channel comes to count as clipped."""
FUSION_KNEE, PLAIN_KNEE = 0.7, 0.92


def mix(matrix: Tensor, image: Tensor) -> Tensor:
    """Apply a colour matrix, or one for each image."""
    return (matrix @ image.flatten(2)).unflatten(2, image.shape[2:])


def channel_mean(image: Tensor) -> Tensor:
    """`mean(1, keepdim=True)`, which torch takes six times as long over on a CPU."""
    return reduce(torch.add, image.split(1, 1)) / image.shape[1]


def clippedness(camera: Tensor, saturation: float) -> Tensor:
    """0 to 1 for each channel."""
    low, high = (share * saturation for share in CLIP_RAMP)
    clipped = ((camera - low) / (high - low)).clamp_(0, 1)
    # Green clips first. Where it seems not to have but another did, and all are high,
    # it was only misjudged.
    red, green, blue = clipped.split(1, 1)
    all_high = (camera.amin(1, keepdim=True) * (4 / saturation)).sub_(1.2).clamp_(0, 1)
    green.clamp_(min=all_high.mul_(torch.maximum(red, blue)))
    return clipped


def mend_highlights(balanced: Tensor, clipped: Tensor) -> Tensor:
    """Raise each clipped channel to the brightest one, so that burnt areas are white, not pink."""
    brightest = balanced.amax(1, keepdim=True)
    # Where all three are clipped, the light was brighter than any of them says.
    brightest = brightest * (1 + 3 * clipped.amin(1, keepdim=True))
    return torch.lerp(balanced, brightest, clipped)


def into_gamut(rgb: Tensor) -> Tensor:
    """Add white to colours that have a negative channel. Hue and the largest channel stay.

    Clipping each channel would flatten all of a blue LED's shades to plain blue.
    """
    low, high = rgb.amin(1, keepdim=True).clamp_(max=0), rgb.amax(1, keepdim=True).clamp_(min=0)
    # The further outside, the paler, since sRGB's own blue is too dark to show any shading.
    white = (low / (high + 1e-9)).clamp_(min=-0.25).sub_(1).mul_(low)
    return (rgb + white).mul_(high / (high + white + 1e-12))


def lighten_blue(rgb: Tensor) -> None:
    """Give the purest blues a little green, in place. They would be dark specks among the others."""
    red, green, blue = rgb.split(1, 1)
    green.add_((blue * 0.07).sub_(green).sub_(red, alpha=0.5).clamp_(min=0), alpha=0.8)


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


def encode_in(linear_srgb: Tensor, space: Space) -> Tensor:
    """Display values in another space, brought into its gamut."""
    linear = into_gamut(mix(torch.from_numpy(space.from_srgb).to(linear_srgb.device), linear_srgb))
    return power(linear.clamp_(min=1e-12), 1 / space.gamma) if space.gamma else encode_srgb(linear)


def shoulder(encoded: Tensor, knee: float = FUSION_KNEE) -> Tensor:
    """Leave values under `knee` alone, and bring all those above it smoothly under 1."""
    room = 1 - knee
    approach = (encoded.clamp(min=knee) + (room - knee)).reciprocal_()
    return encoded.clamp(max=knee).add_(approach, alpha=-(room**2)).add_(room)


def knee_for(ratio: float) -> float:
    """A frame that is hardly lifted has no overshoot to make room for."""
    return PLAIN_KNEE + (FUSION_KNEE - PLAIN_KNEE) * lift_share(ratio)


def lift_share(ratio: float) -> float:
    """0 at a ratio of 1, rising to 1 at a ratio of 8."""
    return min(math.log2(ratio) / 3, 1)
