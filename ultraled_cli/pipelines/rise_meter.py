"""Deciding a photo's gain and look, from a 64×64 copy of it."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ultraled_cli.nets import rise
from ultraled_cli.render.photo_tone import Look, luminance

DISPLAY_GAMMA = 2.2
GAINS_LEFT_ALONE = (1.15, 1.45)
"""A photo that lacks less than the first is well exposed; from the second it gets its whole gain."""
SETTLED_GAIN, SETTLING_STEP, SETTLING_STEPS = 1.07, 1.08, 10


@dataclass(frozen=True)
class Metering:
    gains: Tensor
    """(1, 1, 64, 64), on display values."""
    look: Look | None
    """None for RISE's plain gain."""

    @property
    def mean_gain(self) -> float:
        return float(self.gains.log().mean().exp())

    def apply(self, rgb: Tensor, gains: Tensor) -> Tensor:
        return self.look.apply(rgb, gains) if self.look else rgb * gains


def meter(net: rise.Rise, small: Tensor, exposure_ev: float, *, finish: bool) -> Metering:
    def predict(rgb: Tensor) -> Tensor:
        return rise.enlarge(net(luminance(rgb).clamp(0, 1)).log_gain)

    log_gain, exposure = predict(small), 2 ** (exposure_ev / DISPLAY_GAMMA)
    if not finish:
        return Metering(log_gain.exp() * exposure, None)
    low, high = (math.log(gain) for gain in GAINS_LEFT_ALONE)
    gains = torch.exp(log_gain.clamp(min=0) * ((log_gain.mean() - low) / (high - low)).clamp(0, 1))
    # Go on until the result counts as well exposed, so that a second run leaves it alone.
    for _ in range(SETTLING_STEPS if log_gain.mean() > low else 0):
        trial = _finished(small, gains)
        if predict(trial.apply(small, trial.gains)).mean() < math.log(SETTLED_GAIN):
            break
        gains = gains * SETTLING_STEP
    return _finished(small, gains * exposure)


def _finished(small: Tensor, gains: Tensor) -> Metering:
    look = Look.for_gain(Metering(gains, None).mean_gain)
    return Metering(gains * look.make_up(small, gains), look)
