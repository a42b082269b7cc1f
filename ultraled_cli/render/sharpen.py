"""Capture sharpening: undoing the blur of the lens, the photosites and demosaicing."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ultraled_cli.geometry import Size, Window, whole
from ultraled_cli.planes.filters import filtered, highest_nearby, lowest_nearby
from ultraled_cli.planes.grid import Grid
from ultraled_cli.planes.pointwise import mix
from ultraled_cli.render.stages import Stage, Tile

BLUR_PX, GAIN, REACH_PX = 0.8, 2.0, 3
PEAK, DARKEST, OVER = 0.2, 0.9, 0.03


@dataclass(frozen=True)
class Sharpen(Stage):
    size: Size
    amount: float
    weights: Tensor
    floor: float
    noise: float | Grid

    def needs(self, window: Window) -> Window:
        return window.grown_evenly(REACH_PX, 1, whole(self.size))

    def __call__(self, tile: Tile, window: Window) -> Tensor:
        taps = np.exp(-0.5 * (np.arange(-REACH_PX, REACH_PX + 1, dtype="f4") / BLUR_PX) ** 2)
        root = mix(self.weights, tile.planes).clamp_(min=0).add_(self.floor).sqrt_()
        detail = root - filtered(root, taps / taps.sum())
        low, high = lowest_nearby(root), highest_nearby(root)
        span = high - low
        noise = self.noise.enlarged(tile.window) if isinstance(self.noise, Grid) else self.noise
        trust = (span / noise).sub_(1).clamp_(0, 1)
        room = detail.abs().sub_(span, alpha=PEAK).clamp_(min=0).mul_(GAIN * self.amount)
        room.add_(span, alpha=OVER)
        sharp = torch.addcmul(root, detail, trust, value=GAIN * self.amount)
        sharp.clamp_(torch.maximum(low - room, low * DARKEST), high.add_(room))
        gain = sharp.div_(root).square_()
        return tile.part(window) * Tile(gain, tile.window).part(window)
