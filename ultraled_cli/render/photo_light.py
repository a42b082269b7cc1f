"""Where a finished photo may be lifted, and how far. Lifts are in `photo_tone`'s stops.

A photo gets one even lift, as far as its lit subjects can bear it, and then a fill that follows
the light and so reaches only the shade. The fill aims at a level, not at a gain, so a second run
finds nothing to do. The constants were set by eye on real night and backlit photos, and on
synthetic pairs from the held-out training scenes.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.planes.grid import fold_nearby
from ultraled_cli.planes.pointwise import encode_srgb
from ultraled_cli.render.photo_tone import luminance, odds_stops

SUBJECT_SHARE = 0.0015
"""A bright area smaller than this share of the picture is a glint or a bulb."""
LIT_LEVEL, STOPS_PER_LEVEL = 0.54, 30
"""The display value of a rightly exposed subject, and the lift that a dimmer one can bear."""
GOOD_LIGHT = 0.185
"""The mean linear value under a light of 0 stops."""
INCIDENTAL_STOPS = 1.5
"""The fill stops at a light that shows as 0 stops, or at this if the lights are incidental."""
STEEPEST_FILL = 0.8
OPEN_LEVELS = (0.2, 0.28, 0.4)
"""The display value that shade is brought to: under a bare night sky, at night, and by day."""
BLACK_LEVELS, BARE_LEVEL = (0.05, 0.065, 0.085), 0.22
"""A mostly empty shade that is under the second is a black sky, and goes no further than the first.
From the third it may be dusk or a wall, and goes as far as `BARE_LEVEL`."""


def ramp(value: Tensor, start: float, stop: float) -> Tensor:
    return ((value - start) / (stop - start)).clamp(0, 1)


def _blurred(plane: Tensor, side_px: int) -> Tensor:
    return fold_nearby(plane, side_px // 2, torch.add) / side_px**2


def _brightness(rgb: Tensor) -> Tensor:
    """A deep blue is brighter than its luminance says."""
    return (luminance(rgb) + rgb.amax(1, keepdim=True)) / 2


def detail(copy: Tensor) -> Tensor:
    """(N, 1, H, W): 1 where there is something to see, and 0 in what is bare, however noisy."""
    grey = luminance(copy).clamp(min=0)
    floor = grey.flatten(1).quantile(0.4, 1).view(-1, 1, 1, 1) / 2 + 0.008
    level = (grey + floor).log()
    smooth = _blurred(level, 3)
    # Noise is mostly in the finer of the two bands, and shapes are in both.
    shapes = (smooth - _blurred(level, 7)).abs() - 0.4 * (level - smooth).abs()
    return ramp(_blurred(shapes, 5), 0.006, 0.016)


def _solid(copy: Tensor) -> Tensor:
    """Brightness without stars, glints and thin lines."""
    return fold_nearby(_brightness(copy), 1, torch.minimum)


def headroom(copy: Tensor) -> float:
    """The even lift that the brightest subject can bear: none, once it is rightly exposed."""
    return max(STOPS_PER_LEVEL * (LIT_LEVEL - float(_solid(copy).quantile(1 - SUBJECT_SHARE))), 0)


@dataclass(frozen=True)
class Shade:
    """The large dark areas of a square copy, as (1, 1, H, W) weights."""

    level: Tensor
    hidden: Tensor
    """Those that hold detail."""
    bare: Tensor

    @classmethod
    def of(cls, copy: Tensor) -> Shade:
        level = _blurred(_brightness(copy), 3)
        shade = ramp(fold_nearby(level, 4, torch.maximum), 0.45, 0.3)
        # Specks on pure black are no detail: no lift would bring anything out between them.
        hidden = shade * detail(copy) * ramp(fold_nearby(level, 2, torch.minimum), 0.001, 0.005)
        return cls(level, hidden, shade - hidden)

    @property
    def held(self) -> Tensor:
        """The share of it that holds detail."""
        return self.hidden.sum() / ((self.hidden + self.bare).sum() + 1e-6)

    @property
    def sky(self) -> Tensor:
        """The level of the bare part, where the brighter places count for more."""
        return mean_over(self.bare, self.level**2).sqrt()

    @property
    def greyness(self) -> Tensor:
        """0 under a black sky, and 1 where what is bare is dusk or a wall."""
        return ramp(self.sky, *BLACK_LEVELS[1:])

    def lack(self, margin: float = 0) -> float:
        """The fill that it needs: none, unless it outweighs the mid-tones."""
        share, mid_tones = self.hidden.mean(), ramp((self.level - 0.48).abs(), 0.18, 0.08).mean()
        by_day = ramp(ramp(self.level, 0.55, 0.7).mean(), 0.1, 0.25)
        # A night scene may keep more shade.
        weight = share / (share + mid_tones + 1e-6) + margin - 0.03 * (1 - by_day)
        need = ramp(weight, 0.66, 0.79) * ramp(share, 0.06, 0.15)
        full = ramp(self.held, 0.5, 0.75).maximum(by_day * self.greyness)
        under_sky, at_night, in_daylight = self.level.new_tensor(OPEN_LEVELS)
        level = under_sky.lerp(at_night, full).lerp(in_daylight, by_day)
        stops = odds_stops(level) - odds_stops(mean_over(self.hidden, self.level))
        limit = BLACK_LEVELS[0] + (BARE_LEVEL - BLACK_LEVELS[0]) * self.greyness
        within_sky = stops.minimum(odds_stops(limit) - odds_stops(self.sky))
        return float(torch.lerp(within_sky, stops, full).clamp(min=0) * need)


def incidental(copy: Tensor, shade: Shade) -> float:
    """1 where the lights are a small part of a full, dim scene, and 0 where they are its subject."""
    lit = ramp(_solid(copy), 0.4, 0.5).mean()
    # In a room, what is bare is as light as the rest, however dark both are. A night sky is darker.
    walls = ramp(shade.sky / (mean_over(shade.hidden, shade.level) + 1e-6), 0.35, 0.55)
    signs_of_fullness = (
        ramp(shade.held, 0.25, 0.4) * shade.greyness,
        ramp(shade.held, 0.52, 0.64) * walls,
        ramp(shade.held, 0.75, 0.85),
    )
    return float(ramp(lit, 0.04, 0.02) * max(signs_of_fullness))


def mean_over(weights: Tensor, plane: Tensor) -> Tensor:
    return (weights * plane).sum() / (weights.sum() + 1e-6)


def room_under(light: Tensor, even: float, incidental: float) -> Tensor:
    """The stops from a light, after the even lift, up to one that needs no fill.

    `light` is in linear stops over a good exposure.
    """
    shown = odds_stops(encode_srgb(light.exp2() * GOOD_LIGHT)) + even
    return functional.softplus(INCIDENTAL_STOPS * incidental - shown, beta=3)


def filled(room: Tensor, shade_room: float, fill: float, incidental: float) -> Tensor:
    """`fill` under the shade's own light, and little more in what is darker, which so keeps its depth.

    It falls off slowly enough that a dimmer place never overtakes a brighter one. Among incidental
    lights it stands for a longer exposure, so it holds until it comes near them.
    """
    most = fill / math.tanh(1)
    gradual = most * (room / max(shade_room, most / STEEPEST_FILL, 1)).tanh()
    nearness = room * (STEEPEST_FILL / (fill + 1e-6))
    return gradual.lerp(fill * nearness / (1 + nearness**4) ** 0.25, incidental)
