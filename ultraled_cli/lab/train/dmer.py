"""DMER, RISE's training target: what two light meters make of the input alone.

Lines marked ◇ are reconstructions from the paper's prose.
"""

import torch
from torch import Tensor

from ultraled_cli.nets.rise import EPSILON, LUMINANCE_PX, confidence, geometric_mean, lit_mean

GREY = 0.57
"""τ. The relative meter reads lower; with this, their blend is as bright as ordinary photos."""
MID_GREY = 0.18
PIXEL_WEIGHT, FIELD_WEIGHT, MAX_EV = 0.15, 0.85, 12
MAX_GAIN, MAX_LIFTED_LIGHTS = 60, 3
DARK_BELOW, LIT_ABOVE = 0.22, 0.33


def blur(image: Tensor, sigma_px: float) -> Tensor:
    at = torch.arange(LUMINANCE_PX, device=image.device)
    weights = torch.softmax(-((at[:, None] - at) ** 2) / (2 * sigma_px**2), 1)
    return weights @ image @ weights.T


def absolute_meter(luminance: Tensor) -> Tensor:
    gain = GREY / geometric_mean(luminance)
    # Γ: stop before the bright regions clip, or a black sky would have the rest burnt out.
    bright = luminance[:, :, ::2, ::2].flatten(1).quantile(0.92, 1, keepdim=True)
    gain = gain.minimum(1.3 / (bright + EPSILON)).minimum(0.7 / (lit_mean(luminance) + EPSILON))
    return luminance * gain.clamp(1, MAX_GAIN)[..., None, None]


def relative_meter(luminance: Tensor) -> Tensor:
    weights = confidence(luminance) + 1e-6
    field = blur(weights * luminance, 16) / blur(weights, 16)  # ◇
    # ◇ The paper's m is a linear value, and Y is display-encoded.
    mid_grey = MID_GREY ** (1 / 2.2)
    ev = PIXEL_WEIGHT * torch.log2(mid_grey / (luminance + EPSILON)) + FIELD_WEIGHT * torch.log2(
        mid_grey / (field + EPSILON)
    )
    return luminance * torch.exp2(MAX_EV * torch.tanh(ev / MAX_EV))  # ◇


def target(luminance: Tensor) -> Tensor:
    """T, before its blur. Unlike the paper's, it fades to the input for a well-lit picture."""
    metered = 0.6 * absolute_meter(luminance) + 0.4 * relative_meter(luminance)
    # A scene with lights in it is a night scene, and isn't turned to day.
    lights = luminance.flatten(1).quantile(0.995, 1)[:, None, None, None]
    gain = metered.mean((2, 3), keepdim=True) / (luminance.mean((2, 3), keepdim=True) + 1e-6)
    metered = metered * (MAX_LIFTED_LIGHTS / (lights * gain + 1e-6)).clamp(max=1)
    need = ((LIT_ABOVE - lit_mean(luminance)) / (LIT_ABOVE - DARK_BELOW)).clamp(0, 1)
    return torch.lerp(luminance, metered, need[..., None, None])
