"""The last stages: from linear sRGB, through a look, to display values from 0 to 1."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from ultraled_cli.colour import SPACES
from ultraled_cli.geometry import Window
from ultraled_cli.options import ColourSpace
from ultraled_cli.pictures import HDR_STOPS
from ultraled_cli.planes.pointwise import decode_srgb
from ultraled_cli.render.gamut import encode_in, into_gamut
from ultraled_cli.render.grade import graded
from ultraled_cli.render.stages import PixelStage

Curve = Callable[[Tensor], Tensor]
"""From lifted linear sRGB, not negative, to encoded sRGB from 0 to 1. It may overwrite its input."""


class RatioMap(Protocol):
    def gain(self, linear_srgb: Tensor, window: Window) -> Tensor: ...


@dataclass(frozen=True)
class Look:
    """A gain for each pixel, and then one tone curve for all. No map is a gain of 1."""

    ratio_map: RatioMap | None
    curve: Curve
    exposure: float = 1
    contrast: float = 1
    saturation: float = 1

    def lifted(self, inside: Tensor, window: Window) -> Tensor:
        if self.ratio_map is None:
            lifted = inside * self.exposure
        else:
            gain = self.ratio_map.gain(inside, window)
            lifted = inside * (gain if self.exposure == 1 else gain.mul_(self.exposure))
        return graded(lifted, self.contrast, self.saturation)


@dataclass(frozen=True)
class Display(PixelStage):
    """Colours inside sRGB look the same in every space.

    With `hdr`, a fourth plane holds what the curve took from each pixel, as a share of `HDR_STOPS`.
    """

    look: Look
    space: ColourSpace = "srgb"
    hdr: bool = False

    def apply(self, rgb: Tensor, window: Window) -> Tensor:
        inside = into_gamut(rgb)
        lifted = self.look.lifted(inside, window)
        peak = lifted.amax(1, keepdim=True) if self.hdr else None
        srgb = self.look.curve(lifted)
        encoded = srgb if self.space == "srgb" else self._widened(srgb, inside, rgb - inside)
        if peak is None:
            return encoded
        taken = peak.clamp_(min=1e-4) / decode_srgb(srgb.amax(1, keepdim=True)).clamp_(min=1e-4)
        return torch.cat([encoded, taken.log_().div_(HDR_STOPS * math.log(2))], 1)

    def _widened(self, srgb: Tensor, inside: Tensor, outside: Tensor) -> Tensor:
        """Give back the saturation that sRGB couldn't hold."""
        shown = decode_srgb(srgb)
        scale = shown.amax(1, keepdim=True) / (inside.amax(1, keepdim=True) + 1e-9)
        shown = shown + outside * scale * min(self.look.saturation, 1) * (
            1 - shown.amin(1, keepdim=True)
        )
        return encode_in(shown, SPACES[self.space])


class Decode(PixelStage):
    """From encoded to linear sRGB."""

    def apply(self, rgb: Tensor, window: Window) -> Tensor:
        return decode_srgb(rgb)


@dataclass(frozen=True)
class GainChart(PixelStage):
    """One plane: 0 where a map's gain is 1, and 1 where it is the full ratio."""

    ratio_map: RatioMap | None
    ratio: float

    def apply(self, rgb: Tensor, window: Window) -> Tensor:
        if self.ratio_map is None:
            return torch.zeros_like(rgb[:, :1])
        gain = self.ratio_map.gain(into_gamut(rgb), window)
        return gain.mean(1, keepdim=True).log2_().div_(max(math.log2(self.ratio), 1))
