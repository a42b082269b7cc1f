"""The natural look's tone curve. It keeps hue, and takes bright colours to white."""

import torch
from torch import Tensor

from ultraled_cli.planes.pointwise import power
from ultraled_cli.render.gamut import lighten_blue
from ultraled_cli.render.hue import keeping_hue

HALF, WHITE, CONTRAST = 0.15, 1.3, 1.26
"""The lifted values that are shown at half of the curve's asymptote and as white, and its slope."""
TOE = 0.003
INSET, PALING = 0.025, 0.16
"""How much white a pure colour gets in the dark, and how much more as it brightens."""
SHADOW_COLOUR, COLOUR_RISE = 0.62, 0.45
"""The toe would double the saturation of lifted shadows, so they keep this share of it."""


def _tone(lifted: Tensor) -> Tensor:
    """A log-logistic curve, straight to encoded values."""
    x = power(lifted + TOE, CONTRAST - 1).mul_(lifted)
    return (x / (x + HALF**CONTRAST)).mul_(1 + (HALF / WHITE) ** CONTRAST).clamp_(max=1)


def natural_curve(lifted: Tensor) -> Tensor:
    """The largest and smallest channel take the curve; the third keeps its place between them."""
    lighten_blue(lifted)
    high, low = lifted.amax(1, keepdim=True), lifted.amin(1, keepdim=True)
    pale = torch.lerp(low, high, (high * PALING).add_(INSET).clamp_(max=1))
    top = _tone(high)
    colour = (top - _tone(pale)).mul_((top * COLOUR_RISE).add_(SHADOW_COLOUR).clamp_(max=1))
    # Square roots are close enough to perceptual for that place to stand for hue.
    return keeping_hue(lifted.sqrt(), low.sqrt(), high.sqrt(), top - colour, top)
