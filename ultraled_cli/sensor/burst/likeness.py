"""Whether two frames are of one scene."""

import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.sensor.burst.maps import mean_around, mean_colour

DETAIL = 6
"""Detail has this many times the energy that noise and flicker could give it."""
LEAST_DETAILED, LEAST_SIDE = 0.2, 12
"""Detail in less of the frame than this may be one thing that moves, as a bird in a bare sky."""
LEAST_ALIKE, MOST_MISSED = 0.15, 0.3


def is_same_scene(ours: Array, theirs: Array, variance: Array) -> bool:
    """From small, aligned copies at one brightness, and the variance of their difference.

    Some of the detail in either must be in the other too. Frames with no detail can't be told apart.
    """
    ours, theirs, variance = map(mean_colour, (ours, theirs, variance))
    ours, theirs = (grey - mean_around(grey, 7) for grey in (ours, theirs))
    energy = mean_around(ours**2 + theirs**2, 7)
    has_detail = energy > DETAIL * mean_around(variance, 7)
    is_alike = mean_around(np.square(ours - theirs), 7) < MOST_MISSED * energy
    can_tell = has_detail.mean() >= LEAST_DETAILED and min(ours.shape) >= LEAST_SIDE
    return bool(not can_tell or is_alike[has_detail].mean() >= LEAST_ALIKE)
