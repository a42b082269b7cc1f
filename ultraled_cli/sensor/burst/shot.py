"""What goes into a merge, and what comes out beside the picture."""

from dataclasses import dataclass

from ultraled_cli.frames import Array, NoiseProfile, RawFrame

UNCLIPPED = 0.9
"""The share of the saturation level up to which a frame's samples are merged."""


@dataclass(frozen=True)
class Shot:
    """A mended frame. `cells` are its 8×8 means in DN."""

    frame: RawFrame
    noise: NoiseProfile
    cells: Array
    saturation_dn: float
    has_own_noise: bool = False
    """Whether the noise is all as the sensor made it."""


@dataclass(frozen=True)
class Worth:
    """How much noise a merge has left in each place."""

    noise: NoiseProfile
    """That of the first frame alone."""
    frames: Array
    """For each cell, how many frames like the first it would take to be as clean."""
    usual: float
