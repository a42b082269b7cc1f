"""Finished pictures: those that `rise` reads, and every command's result."""

from dataclasses import dataclass, field
from typing import Any

from ultraled_cli.frames import CameraColour
from ultraled_cli.layouts import Array
from ultraled_cli.metadata import Metadata
from ultraled_cli.options import ColourSpace

HDR_STOPS = 3
"""How much brighter than white an HDR screen may show a result."""


@dataclass(frozen=True)
class HdrScale:
    """What a gain map's values mean: HDR = (ordinary + sdr_offset) × 2^stops − hdr_offset.

    Values of 0 to 255 stand for `low_ev` to `high_ev`. A screen starts to apply the map at the
    first of `headroom_ev`, and applies all of it at the second.
    """

    low_ev: float = 0
    high_ev: float = HDR_STOPS
    headroom_ev: tuple[float, float] = (0, HDR_STOPS)
    sdr_offset: float = 0
    hdr_offset: float = 0


@dataclass(frozen=True)
class Photo:
    """A finished picture as `rise` reads it: upright, (H, W, 1 or 3), uint8 or uint16.

    `bits` is the file's depth, 8 or 16, and `alpha` is (H, W) at that depth. `pixels` is deeper
    if it had to be converted to `space`. The gain map is as in `Picture`.
    """

    pixels: Array
    bits: int
    space: ColourSpace = "srgb"
    alpha: Array | None = None
    metadata: Metadata = field(default_factory=Metadata)
    hdr_gain: Array | None = None
    hdr_scale: HdrScale = field(default_factory=HdrScale)


@dataclass(frozen=True)
class Picture:
    """A result, upright, ready to be written.

    Without `camera`, `pixels` is (H, W, 1 to 4) uint8 or uint16, display-encoded as `icc`
    describes, with alpha last if the count is even. With `camera` it is linear camera RGB
    between `levels` (black, white). `hdr_gain` is a uint8 gain map on `hdr_scale`, (h, w) or
    (h, w, 3), which covers the picture at any size.
    """

    pixels: Array
    metadata: Metadata = field(default_factory=Metadata)
    icc: bytes | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    camera: CameraColour | None = None
    levels: tuple[float, float] = (0, 1)
    baseline_ev: float = 0
    hdr_gain: Array | None = None
    hdr_scale: HdrScale = field(default_factory=HdrScale)
