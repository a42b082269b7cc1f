"""Tone and colour for a brightened photo. Images are (N, 3, H, W) sRGB display values.

A camera's curve is close to a log-logistic one, as the natural look's is. Under such a curve more
light multiplies the odds v / (1 - v) of a display value v, so a lift is counted in stops of those
odds. It never clips, and a lift of 0 changes nothing.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from ultraled_cli.colour import LUMA_601, SPACES
from ultraled_cli.options import ColourSpace
from ultraled_cli.planes.pointwise import decode_srgb, encode_srgb, mix, power, weighted_sum
from ultraled_cli.render.gamut import encode_in, into_gamut
from ultraled_cli.render.grade import CONTRAST_STOPS
from ultraled_cli.render.hue import keeping_hue

GAMMA = 2.2
HALF_TONED_STOPS = 2
"""The lift that gets half of a `Tone`."""
COLOURLESS = (2 / 255, 8 / 255)
"""Under these, colour is more error than scene: once the cast is known, and while it isn't."""
CAST_REACH = 0.1
"""The display value at which a camera's curve has flattened enough to halve an error in black."""


@dataclass(frozen=True)
class Tone:
    """How one camera's shadows differ from its mid-tones, and so what a lift must make good.

    `cast` is its error in black, (N, 3, 1, 1). The others are (N, 1, 1, 1), and 0 when neutral.
    """

    cast: Tensor
    contrast: Tensor
    bend: Tensor
    colour: Tensor
    colourless: float = COLOURLESS[0]

    def trusted(self, share: float) -> Tone:
        """Among lamps, a camera's curve and cast can't be read, so deep shadows go greyer instead."""
        known, unknown = COLOURLESS
        read = (self.cast, self.contrast, self.bend, self.colour)
        cast, contrast, bend, colour = (part * share for part in read)
        return Tone(cast, contrast, bend, colour, unknown + share * (known - unknown))

    def lifted(self, rgb: Tensor, stops: Tensor) -> Tensor:
        share = stops / (stops + HALF_TONED_STOPS)
        grey = luminance(rgb)
        rgb = torch.addcmul(rgb, self.cast, share / (grey.abs() / -CAST_REACH - 1))
        trust = 1 - 1 / ((grey / self.colourless).square() + 1)
        rgb = torch.lerp(luminance(rgb), rgb, share * (trust * (self.colour + 1) - 1) + 1)
        ends, gain = _ends(rgb), stops.exp2()
        place = raised(ends, gain) - 0.5
        slope = torch.addcmul(self.contrast, self.bend, place)
        return _between_ends(
            rgb, ends, raised(ends, torch.addcmul(stops, slope * share, place).exp2())
        )


def raised(values: Tensor, gain: Tensor | float) -> Tensor:
    """Display values with their odds multiplied by a gain of about 1 or more."""
    return values * gain / (values.abs() * (gain - 1) + 1)


def odds_stops(values: Tensor) -> Tensor:
    """0 at a display value of a half."""
    values = values.clamp(0.002, 0.998)
    return (values / (1 - values)).log2()


def adjusted(rgb: Tensor, exposure_ev: float, contrast: float, saturation: float) -> Tensor:
    """The user's own changes. Less exposure darkens white too; more doesn't clip."""
    if saturation != 1:
        rgb = torch.lerp(luminance(rgb), rgb, saturation)
    if saturation > 1:
        rgb = into_gamut(rgb)
        rgb = rgb / rgb.amax(1, keepdim=True).clamp_(min=1)
    if exposure_ev < 0:
        rgb = rgb * 2 ** (exposure_ev / GAMMA)
    if exposure_ev <= 0 and contrast == 1:
        return rgb
    ends = _ends(rgb)
    inside = ends.clamp(1e-5, 1 - 1e-5)
    odds = power(
        inside / (1 - inside) * 2 ** max(exposure_ev, 0), 2 ** ((contrast - 1) * CONTRAST_STOPS)
    )
    return _between_ends(rgb, ends, odds / (odds + 1) + ends - inside)


def _ends(rgb: Tensor) -> Tensor:
    return torch.cat([rgb.amin(1, keepdim=True), rgb.amax(1, keepdim=True)], 1)


def _between_ends(rgb: Tensor, ends: Tensor, toned: Tensor) -> Tensor:
    return keeping_hue(rgb, *ends.split(1, 1), *toned.split(1, 1))


def luminance(rgb: Tensor) -> Tensor:
    return weighted_sum(rgb, LUMA_601)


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
