"""Capture sharpening: undoing the blur of the lens, the photosites and demosaicing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ultraled_cli.geometry import Size, Window, whole
from ultraled_cli.planes.filters import filtered, highest_nearby, lowest_nearby
from ultraled_cli.planes.pointwise import weighted_sum
from ultraled_cli.render.stages import Stage, Tile, run_in_strips

TAPS = np.array([0.22, 0.56, 0.22], np.float32)
"""Nearly blind to a pattern of alternate pixels, which is where demosaicing leaves its errors."""
REACH_PX = 2
OVERSHOOT, DESCENT = 0.05, 0.7
"""A pixel may pass its brightest neighbour by this share of their span, and go this share of the
way to its darkest."""
RIDGE, SHALLOW_SPANS = 0.3, 3
"""On a ridge or in a groove it may go further, by this share of the height for each unit of gain.
One of fewer noise spans than this doesn't count: it would become a speck or a pit."""
GLARE = 4
"""Beside a root this many times its own, a pixel's ripples are the denoiser's, and the gain fades."""
DARKEST = 0.5
"""The least share of its light that a pixel keeps."""


def gain_for(blur_px: float) -> float:
    """What brings edges of this blur near the sharpest that pixels can show without steps.

    Tuned on the slanted edges of benchmarks/sharpness.py.
    """
    return float(np.interp(blur_px, [0.4, 0.5, 0.7, 0.9, 1.2], [2, 2.7, 5.9, 6.5, 7.5]))


@dataclass(frozen=True)
class Sharpen(Stage):
    """A band-limited inverse of the blur, on the square root of luminance. Colours keep their ratios.

    Ringing is cut off: an edge gets steeper between its own two levels, and only a line or a point
    gains contrast. So a star or a lamp gets no dark ring.
    """

    size: Size
    gain: float
    weights: Sequence[float]
    """Camera RGB to luminance."""
    floor: float
    """Added to luminance, so that the noise of its root is the same at every level."""
    faint: float
    """Luminance under this is changed less, since its colour is mostly noise."""
    noise_span: float
    """Nine roots that span less than this are left alone. At twice this they get the whole gain."""
    stages: Sequence[Stage] = ()
    """Run after the picture is judged and before it is changed: they need it as the sensor saw it,
    and the grain that they add is not to be sharpened."""

    def needs(self, window: Window) -> Window:
        for stage in reversed(self.stages):
            window = stage.needs(window)
        return window.grown_evenly(REACH_PX, 1, whole(self.size))

    def __call__(self, tile: Tile, window: Window) -> Tensor:
        result = tile.planes.new_empty((1, 3, *window.size))
        for strip in run_in_strips(tile.part, self.stages, window):
            outer = strip.window.grown(REACH_PX, 1, whole(self.size))
            change = Tile(self._change(tile.part(outer)), outer).part(strip.window)
            torch.mul(strip.planes, change, out=Tile(result, window).part(strip.window))
        return result

    def _change(self, rgb: Tensor) -> Tensor:
        luminance = weighted_sum(rgb, self.weights)
        root = (luminance.clamp_(min=0) + self.floor).sqrt_()
        low, high = lowest_nearby(root), highest_nearby(root)
        span, smooth = high - low, filtered(root, TAPS)
        gain = (span * (self.gain / self.noise_span)).sub_(self.gain).clamp_(0, self.gain)
        gain.mul_((highest_nearby(high) / root).div_(-GLARE).add_(2).clamp_(0, 1))
        sharp = torch.addcmul(root, smooth.sub_(filtered(smooth, TAPS)), gain)
        # An opening and a closing leave an edge as it is, and flatten a line or a point.
        ridge, groove = highest_nearby(low).sub_(root), lowest_nearby(high).sub_(root)
        ridge.add_(SHALLOW_SPANS * self.noise_span).clamp_(max=0)
        groove.sub_(SHALLOW_SPANS * self.noise_span).clamp_(min=0)
        most = high.add_(span, alpha=OVERSHOOT).sub_(ridge, alpha=RIDGE * self.gain)
        least = low.lerp_(root, 1 - DESCENT).sub_(groove, alpha=RIDGE * self.gain)
        sharp.clamp_(least, most).square_().sub_(self.floor - self.faint)
        return sharp.div_(luminance.add_(self.faint)).clamp_(min=DARKEST)
