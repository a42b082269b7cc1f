"""What `--lock` holds over a sequence, and how each frame makes up for its own exposure."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ultraled_cli.frames import Array, RawFrame
from ultraled_cli.options import MAX_RATIO

DRIFT_EV = 0.5
"""How far a sequence follows a change of the light, once the exposure has changed too."""
MAX_ANCHOR_GAIN = 4.5
"""A frame that is brighter than the median by more than this is a stray, and no anchor."""
BLACK_DOUBT_DN = 0.5


class Lock(NamedTuple):
    """A ratio and neutral, and the exposure (0 if unknown) and level of the frame they suit."""

    ratio: float
    red: float
    green: float
    blue: float
    exposure: float
    level_dn: float

    @property
    def neutral(self) -> Array:
        return np.array([self.red, self.green, self.blue], np.float32)


def exposure_and_level(frame: RawFrame, cells: Array) -> tuple[float, float]:
    """ISO × seconds over the f-number squared, and the mean of the middle half of the greens."""
    shot = frame.metadata
    exposure = (shot.iso or 0) * (shot.shutter_s or 0) / (shot.aperture or 1) ** 2
    greens = np.sort(cells[..., 1].ravel()[:: cells.size // 300_000 + 1])
    level_dn = float(greens[len(greens) // 4 : len(greens) * 3 // 4 + 1].mean())
    return exposure, max(level_dn * 2**frame.baseline_ev, 1e-3)


def compensation(lock: Lock, exposure: float, level_dn: float) -> float:
    """The gain that takes a frame's change of exposure back out.

    Where the exposure was changed to follow the light, as from dusk to night, only its steps
    are taken out. A sequence at one exposure gets none, so a fade stays a fade.
    """
    if not (lock.exposure and exposure):
        return 1
    stated_ev, seen_ev = math.log2(lock.exposure / exposure), math.log2(lock.level_dn / level_dn)
    leeway_ev = DRIFT_EV + math.log2(1 + BLACK_DOUBT_DN / min(level_dn, lock.level_dn))
    gain_ev = min(max(stated_ev, seen_ev - leeway_ev), seen_ev + leeway_ev)
    return 2 ** min(max(gain_ev, -abs(stated_ev)), abs(stated_ev))


def combined(frames: Sequence[Lock], *, is_metered: bool) -> Lock:
    """One lock from those that suit single frames.

    The brightest frame is the anchor: pulling a frame down would turn its clipped lamps grey.
    """
    limit_dn = MAX_ANCHOR_GAIN * statistics.median_low(frame.level_dn for frame in frames)
    anchor = max((f for f in frames if f.level_dn <= limit_dn), key=lambda f: f.level_dn)
    ratio = anchor.ratio
    if is_metered:
        ratio = statistics.median(
            frame.ratio / compensation(anchor, frame.exposure, frame.level_dn) for frame in frames
        )
        ratio = min(max(float(f"{ratio:.3g}"), 1), MAX_RATIO)
    red, green, blue = np.median([frame.neutral for frame in frames], 0).tolist()
    return anchor._replace(ratio=ratio, red=red, green=green, blue=blue)
