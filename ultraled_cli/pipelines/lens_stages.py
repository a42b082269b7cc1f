"""The stages that take a frame, or a copy of it, from the sensor's geometry to the picture's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ultraled_cli.frames import Array
from ultraled_cli.geometry import Size, whole
from ultraled_cli.lenses import Lens, grid_of
from ultraled_cli.pipelines.prepare import Prepared
from ultraled_cli.planes.grid import Grid
from ultraled_cli.render.camera import Shading
from ultraled_cli.render.sharpen import Sharpen, gain_for
from ultraled_cli.render.stages import Stage
from ultraled_cli.render.warp import Warp, reader
from ultraled_cli.runtime.device import to_planes
from ultraled_cli.sensor.nodes import node_places

GAIN_CELLS = 192
LUMINANCE = np.array([0.25, 0.5, 0.25], np.float32)
NOISE_LEFT = 0.45
"""Nine denoised pixels of a bare wall span less than this many σ of a photosite's noise."""


@dataclass(frozen=True)
class Correction:
    """The faults to correct, and the frame's `Lens.corner`. Sizes are those of the source."""

    lens: Lens
    corner: complex
    device: torch.device

    def warp(self, size: Size) -> list[Warp]:
        result = self.lens.stretched(size)
        if result == size and self.lens.distortion is None:
            return []
        at = self._on_sensor(*(node_places(side) / side for side in result))
        x, y = at.real / self.corner.real + 1, at.imag / self.corner.imag + 1
        return [Warp(np.array([x * size[1] / 2 - 0.5, y * size[0] / 2 - 0.5], np.float32), size)]

    def shading(self, size: Size) -> list[Stage]:
        """For after the warp."""
        if self._gains is None:
            return []
        return [Shading(Grid.covering(self._gains, self.lens.stretched(size)))]

    def moved(self, planes: Tensor) -> Tensor:
        """A small map over the sensor, in the picture's geometry."""
        source = whole(planes.shape[2:])
        for warp in self.warp(source.size):
            read = reader(warp.nodes, source, planes.split(1, 1), planes[:, :1])
            planes = torch.cat(read(whole(self.lens.stretched(source.size)))[:-1], 1)
        return planes

    @cached_property
    def _gains(self) -> Tensor | None:
        if self.lens.vignetting is None:
            return None
        shares = (np.arange(GAIN_CELLS) + 0.5) / GAIN_CELLS
        gains = self.lens.vignetting.at(self._on_sensor(shares, shares), self.corner)
        return to_planes(gains.astype("f4"), self.device)

    def _on_sensor(self, down: Array, across: Array) -> Array:
        points, bend = grid_of(self.corner, down, across), self.lens.distortion
        return points if bend is None else bend.on_sensor(points * bend.zoom_to_fill(self.corner))


def sharpened(prepared: Prepared, amount: float, stages: list[Stage]) -> list[Stage]:
    """The same stages with sharpening. They are those of the full size, in the sensor's geometry."""
    if amount == 0:
        return stages
    frame, noise = prepared.frame, prepared.noise
    weights = (LUMINANCE * prepared.neutral[1] / prepared.neutral).tolist()
    # Above this floor a photosite's variance is proportional to its value, so its root's is fixed.
    floor = max(noise.read_sigma_dn**2 / noise.gain_dn, 0.01) / frame.white_dn
    sigma = max(noise.gain_dn / frame.white_dn, 1e-9) ** 0.5 / 2
    gain = amount * gain_for(prepared.lens.blur_px)
    faint = max(noise.read_sigma_dn, 0.5) / frame.white_dn
    return [Sharpen(frame.size, gain, weights, floor, faint, NOISE_LEFT * sigma, stages)]
