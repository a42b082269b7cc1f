"""Tone and colour for a brightened photo. Images are (N, 3, H, W) sRGB display values."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ultraled_cli.imaging import tone
from ultraled_cli.imaging.colour import SPACES
from ultraled_cli.options import ColourSpace

PIVOT, TOE = 0.42, 0.06
FULL_CONTRAST, FULL_SATURATION, FULL_AT_GAIN = 0.72, 0.72, 5
KNEE = 0.6


@dataclass(frozen=True)
class Look:
    """A camera's curve gives shadows more contrast and colour than mid-tones. Lifted, they are garish."""

    contrast: float
    saturation: float

    @classmethod
    def for_gain(cls, gain: float, small: Tensor) -> "Look":
        share = min(max(math.log(gain) / math.log(FULL_AT_GAIN), 0), 1)
        return cls(1 + share * (FULL_CONTRAST - 1), 1 + share * (FULL_SATURATION - 1))

    def apply(self, rgb: Tensor, gain: Tensor) -> Tensor:
        """With a gain of 1 and a neutral look, nothing changes."""
        grey = (0.299 * rgb[:, :1]).add_(rgb[:, 1:2], alpha=0.587).add_(rgb[:, 2:], alpha=0.114)
        rgb = torch.lerp(grey, rgb, self.saturation)
        rgb, gain = rgb, gain * self._curve(grey.clamp(min=0) * gain)
        return rgb * self._shoulder(rgb.amax(1, keepdim=True) * gain, gain) * gain

    def _curve(self, lifted: Tensor) -> Tensor:
        """The factor of a power curve about mid-grey. It is straight near black, which stays black."""
        return tone.power((lifted + TOE) / (PIVOT + TOE), self.contrast - 1)

    @staticmethod
    def _shoulder(peak: Tensor, white: Tensor) -> Tensor:
        """The factor that brings the input's white, now at `white`, smoothly to 1."""
        excess, room = (peak - KNEE).clamp_(min=0), 1 - KNEE
        bend = 1 / room - 1 / (white - KNEE).clamp_(min=room)
        return 1 - (excess - excess / (1 + bend * excess)) / peak.clamp(min=KNEE)


def to_srgb(encoded: Tensor, space: ColourSpace) -> Tensor:
    if space == "srgb":
        return encoded
    gamma = SPACES[space].gamma
    linear = tone.power(encoded.clamp(min=1e-9), gamma) if gamma else tone.decode_srgb(encoded)
    linear = tone.mix(torch.linalg.inv(torch.from_numpy(SPACES[space].from_srgb)).to(encoded.device), linear)
    return tone.encode_srgb(linear.abs()).copysign_(linear)


def from_srgb(encoded: Tensor, space: ColourSpace) -> Tensor:
    if space == "srgb":
        return encoded
    return tone.encode_in(tone.decode_srgb(encoded.abs()).copysign_(encoded), SPACES[space])
