"""Colours that an output space can't hold."""

import torch
from torch import Tensor

from ultraled_cli.colour import Space
from ultraled_cli.planes.pointwise import encode_srgb, mix, power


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


def encode_in(linear_srgb: Tensor, space: Space) -> Tensor:
    """Display values in another space, brought into its gamut."""
    linear = into_gamut(mix(torch.from_numpy(space.from_srgb).to(linear_srgb.device), linear_srgb))
    return power(linear.clamp_(min=1e-12), 1 / space.gamma) if space.gamma else encode_srgb(linear)
