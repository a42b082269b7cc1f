"""Linear camera RGB, for a DNG."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ultraled_cli.frames import Array
from ultraled_cli.geometry import Window
from ultraled_cli.options import Options
from ultraled_cli.pictures import Picture
from ultraled_cli.pipelines.prepare import Prepared
from ultraled_cli.pipelines.scene import Scene
from ultraled_cli.pipelines.sensor_stages import shading_of
from ultraled_cli.pipelines.view import View
from ultraled_cli.render.camera import Matrix, Shading
from ultraled_cli.render.display import Decode
from ultraled_cli.render.stages import PixelStage
from ultraled_cli.runtime.tiling import Progress

DNG_WHITE = 65535


@dataclass(frozen=True)
class _Whiten(PixelStage):
    """Editors find clipped photosites by their being at white."""

    saturation: float

    def apply(self, rgb: Tensor, window: Window) -> Tensor:
        return rgb.masked_fill(rgb > 0.97 * self.saturation, 1)


@dataclass(frozen=True)
class _Levels(PixelStage):
    black: float
    channels: int

    def apply(self, rgb: Tensor, window: Window) -> Tensor:
        return (rgb[:, : self.channels] * (1 - self.black)).add_(self.black)


def negative(
    prepared: Prepared,
    scene: Scene,
    view: View,
    thumbnail: Array,
    options: Options,
    progress: Progress | None,
) -> Picture:
    """`view` gives the scene's own camera RGB."""
    frame = prepared.frame
    view = view.then(_Whiten(prepared.saturation_dn / frame.white_dn))
    if shading := shading_of(frame, scene.size, view.tiler.device):
        view = view.then(Shading(shading))
    black = _room_below_black(prepared, scene, options.strength)
    picture = _painted(prepared, view, black, thumbnail, progress)
    return replace(picture, baseline_ev=frame.baseline_ev + options.exposure)


def lifted_negative(
    prepared: Prepared, view: View, thumbnail: Array, progress: Progress | None
) -> Picture:
    """`view` gives the finished picture, in sRGB."""
    to_camera = torch.from_numpy(np.linalg.inv(prepared.camera_to_srgb)).to(view.tiler.device)
    return _painted(prepared, view.then(Decode(), Matrix(to_camera)), 0, thumbnail, progress)


def _painted(
    prepared: Prepared, view: View, black: int, thumbnail: Array, progress: Progress | None
) -> Picture:
    frame = prepared.frame
    channels = 1 if frame.layout.kind == "mono" else 3
    (pixels,) = view.then(_Levels(black / DNG_WHITE, channels)).paint(
        np.uint16, [channels], progress
    )
    return Picture(
        pixels,
        frame.metadata,
        camera=replace(frame.colour, neutral=prepared.neutral / prepared.neutral[1]),
        levels=(black, DNG_WHITE),
        preview=thumbnail,
    )


def _room_below_black(prepared: Prepared, scene: Scene, strength: float) -> int:
    """A black level that keeps what is left of the noise from being clipped, and no higher.

    darktable ignores a linear DNG's black level, so any room to spare would tint its shadows.
    """
    noise = prepared.noise.read_sigma_dn / prepared.frame.white_dn
    darkest = float(np.quantile(scene.small.planes[..., ::3, ::3].cpu().numpy(), 0.002))
    room = (0.1 + 4 * (1 - strength)) * noise - darkest
    return min(max(math.ceil(room * DNG_WHITE), 1), DNG_WHITE // 4)
