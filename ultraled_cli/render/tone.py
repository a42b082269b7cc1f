"""Tone curves."""

import math

from torch import Tensor

FUSION_KNEE, PLAIN_KNEE = 0.7, 0.92


def shoulder(encoded: Tensor, knee: float = FUSION_KNEE) -> Tensor:
    """Leave values under `knee` alone, and bring all those above it smoothly under 1."""
    room = 1 - knee
    approach = (encoded.clamp(min=knee) + (room - knee)).reciprocal_()
    return encoded.clamp(max=knee).add_(approach, alpha=-(room**2)).add_(room)


def knee_for(ratio: float) -> float:
    """A frame that is hardly lifted has no overshoot to make room for."""
    return PLAIN_KNEE + (FUSION_KNEE - PLAIN_KNEE) * lift_share(ratio)


def lift_share(ratio: float) -> float:
    """0 at a ratio of 1, rising to 1 at a ratio of 8."""
    return min(math.log2(ratio) / 3, 1)
