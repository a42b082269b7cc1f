"""Deciding a photo's lift and tone, from a small copy of it."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.geometry import Size
from ultraled_cli.nets import rise, tone
from ultraled_cli.nets.light import LightNet
from ultraled_cli.nets.model import Model
from ultraled_cli.planes.grid import Grid
from ultraled_cli.planes.pointwise import decode_srgb
from ultraled_cli.render.photo_light import (
    Shade,
    filled,
    headroom,
    incidental,
    mean_over,
    ramp,
    room_under,
)
from ultraled_cli.render.photo_stages import Relight
from ultraled_cli.render.photo_tone import Tone, luminance

GAINS_LEFT_ALONE = (1.15, 1.45)
"""A photo to which RISE gives less than the first is well exposed; from the second it is dark."""
STOPS_LEFT_ALONE = (0.5, 1.0)
"""A lift under the first isn't worth making; from the second it is made in full."""
SETTLED_STOPS, SETTLING_STEPS, MAX_FILL_STOPS = 0.2, 4, 7
SETTLING_MARGIN = 0.04
"""Denoising uncovers some detail, so the finished picture has more in its shade than the copy."""
LINEAR_STOPS = 1.3
"""Stops of light to a stop of lift, in the shadows."""


def rise_gains(net: rise.Rise, copy: Tensor) -> Tensor:
    """The paper's gain on display values, (1, 1, 64, 64)."""
    grey = luminance(_square(copy, rise.LUMINANCE_PX)).clamp(0, 1)
    return rise.enlarge(net(grey).log_gain).exp()


@dataclass(frozen=True)
class Reading:
    """What a photo lacks, in stops: a lift all over, and then one for its shade."""

    even: float
    fill: float
    incidental: float
    shade: Shade
    tone: Tone


def _read(model: Model, copy: Tensor, margin: float = 0) -> Reading:
    square = _square(copy, tone.COPY_PX).clamp(0, 1)
    stops, shadows = model.get(tone.ToneMeter)(tone.summary(square))
    darkness = ramp(rise_gains(model.get(rise.Rise), copy).log().mean().exp(), *GAINS_LEFT_ALONE)
    wanted = float(stops * darkness)
    even = min(wanted, headroom(copy))
    lights = incidental(copy, Shade.of(square))
    withheld = (wanted - even) * lights
    shade = Shade.of(shadows.lifted(square, torch.full_like(stops, even)))
    fill = max(shade.lack(margin), withheld)
    return Reading(
        even, fill, lights, shade, shadows.trusted((even + withheld) / (even + fill + 1e-6))
    )


def relighting(model: Model, copy: Tensor, size: Size) -> Relight:
    """For a photo of `size`."""
    reading = _read(model, copy)
    worth = float(ramp(torch.tensor(reading.even + reading.fill), *STOPS_LEFT_ALONE))
    even, fill = reading.even * worth, min(reading.fill * worth, MAX_FILL_STOPS)
    shadows = reading.tone

    ratio = 2 ** (LINEAR_STOPS * min(even + fill + 1, MAX_FILL_STOPS))
    lifted = decode_srgb(copy.clamp(0, 1)) * ratio
    lights, steps = model.get(LightNet)(lifted).chunk(2, 1)
    room = room_under(lights - math.log2(ratio), even, reading.incidental)
    shade_room = float(mean_over(reading.shade.hidden, _square(room[:, :1], tone.COPY_PX)))
    # Go on until the result lacks nothing, so that a second run leaves it alone.
    for _ in range(SETTLING_STEPS):
        lifts = even + filled(room, shade_room, fill, reading.incidental)
        relight = Relight(Grid.covering(torch.cat([lifts, steps], 1), size), ratio, shadows)
        again = _read(model, shadows.lifted(copy, relight.overview(copy)), SETTLING_MARGIN)
        if not worth or again.even + again.fill < SETTLED_STOPS:
            break
        even, fill = even + again.even, min(fill + again.fill, MAX_FILL_STOPS)
    return relight


def _square(copy: Tensor, side_px: int) -> Tensor:
    return functional.interpolate(copy, (side_px, side_px), mode="bilinear", antialias=True)
