"""Stages that undo what is particular to a camera."""

from dataclasses import dataclass

from torch import Tensor

from ultraled_cli.geometry import Window
from ultraled_cli.planes.grid import Grid
from ultraled_cli.planes.pointwise import mix
from ultraled_cli.render.stages import PixelStage


@dataclass(frozen=True)
class Shading(PixelStage):
    """Multiplies by smooth gains: one plane, or one for each colour."""

    gains: Grid

    def apply(self, rgb: Tensor, window: Window) -> Tensor:
        return rgb * self.gains.enlarged(window)


@dataclass(frozen=True)
class Matrix(PixelStage):
    """Changes between linear spaces. Colours outside the new one get negative channels."""

    matrix: Tensor

    def apply(self, rgb: Tensor, window: Window) -> Tensor:
        return mix(self.matrix, rgb)
