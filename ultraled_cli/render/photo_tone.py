"""Tone and colour for a brightened photo. Images are (N, 3, H, W) sRGB display values."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ultraled_cli.colour import LUMA_601, SPACES
from ultraled_cli.options import ColourSpace
from ultraled_cli.planes.pointwise import decode_srgb, encode_srgb, mix, power
from ultraled_cli.render.gamut import encode_in

PIVOT, TOE = 0.42, 0.04
CONTRAST_LOSS, SATURATION_LOSS, DEEPEST_GAIN = 0.18, 0.25, 30
KNEE = 0.6


@dataclass(frozen=True)
class Look:
    """A camera's curve gives shadows more contrast and colour than mid-tones. Lifted, they are garish."""

    contrast: float
    saturation: float

    @classmethod
    def for_gain(cls, gain: float) -> "Look":
        gain = min(max(gain, 1), DEEPEST_GAIN)
        return cls(gain**-CONTRAST_LOSS, gain**-SATURATION_LOSS)

    def apply(self, rgb: Tensor, gain: Tensor) -> Tensor:
        """With a gain of 1 and a neutral look, nothing changes."""
        grey = luminance(rgb)
        rgb = torch.lerp(grey, rgb, self.saturation)
        gain = gain * self._curve(grey.clamp(min=0) * gain)
        return rgb * (self._shoulder(rgb.amax(1, keepdim=True) * gain, gain) * gain)

    def make_up(self, small: Tensor, gain: Tensor) -> float:
        """The extra gain that gives back the mean brightness that the curve and shoulder take."""
        wanted, extra = (luminance(small) * gain).clamp(0, 1).mean() + 1e-4, 1.0
        for _ in range(4):
            extra *= float(wanted / (luminance(self.apply(small, gain * extra)).mean() + 1e-4))
        return min(extra, 2)

    def _curve(self, lifted: Tensor) -> Tensor:
        """The factor of a power curve about mid-grey. It is straight near black, which stays black."""
        return power((lifted + TOE) / (PIVOT + TOE), self.contrast - 1)

    @staticmethod
    def _shoulder(peak: Tensor, white: Tensor) -> Tensor:
        """The factor that brings the input's white, now at `white`, smoothly to 1."""
        excess, room = (peak - KNEE).clamp_(min=0), 1 - KNEE
        bend = 1 / room - 1 / (white - KNEE).clamp_(min=room)
        return 1 - (excess - excess / (1 + bend * excess)) / peak.clamp(min=KNEE)


def luminance(rgb: Tensor) -> Tensor:
    red, green, blue = LUMA_601
    return (red * rgb[:, :1]).add_(rgb[:, 1:2], alpha=green).add_(rgb[:, 2:], alpha=blue)


def to_srgb(encoded: Tensor, space: ColourSpace) -> Tensor:
    if space == "srgb":
        return encoded
    gamma = SPACES[space].gamma
    linear = power(encoded.clamp(min=1e-9), gamma) if gamma else decode_srgb(encoded)
    linear = mix(
        torch.linalg.inv(torch.from_numpy(SPACES[space].from_srgb)).to(encoded.device), linear
    )
    return encode_srgb(linear.abs()).copysign_(linear)


def from_srgb(encoded: Tensor, space: ColourSpace) -> Tensor:
    if space == "srgb":
        return encoded
    return encode_in(decode_srgb(encoded.abs()).copysign_(encoded), SPACES[space])
