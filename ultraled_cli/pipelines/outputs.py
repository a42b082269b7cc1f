"""Turning a view of the frame into each kind of result."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch import Tensor

from ultraled_cli.files import icc
from ultraled_cli.frames import Array
from ultraled_cli.geometry import Window
from ultraled_cli.pictures import Picture
from ultraled_cli.pipelines.prepare import Prepared
from ultraled_cli.pipelines.render import Camera, Display
from ultraled_cli.pipelines.scene import Scene
from ultraled_cli.planes.pointwise import decode_srgb
from ultraled_cli.render.gamut import into_gamut
from ultraled_cli.runtime.canvas import Canvas
from ultraled_cli.runtime.device import to_pixels
from ultraled_cli.runtime.tiling import Progress, Tiler, strips

DNG_WHITE = 65535


@dataclass(frozen=True)
class View:
    """An area of the frame, or of a small copy of it, and how to show it."""

    area: Window
    scene: Scene
    camera: Camera
    display: Display


class Painter:
    def __init__(self, prepared: Prepared, tiler: Tiler, progress: Progress | None) -> None:
        self.prepared, self.tiler, self.progress = prepared, tiler, progress
        self.frame = prepared.frame

    def _paint(
        self, view: View, canvases: list[Canvas], shade: Callable[[Window, Tensor], list[Tensor]]
    ) -> None:
        def work(window: Window) -> None:
            rgb = view.scene.source(window)
            for strip in strips(window, rgb.device):
                layers = shade(strip, rgb[(..., *strip.within(window).slices)])
                for canvas, planes in zip(canvases, layers, strict=True):
                    canvas.paint(strip, to_pixels(planes, canvas.dtype))

        self.tiler.run(view.area, work, self.progress)

    def _canvas(self, view: View, channels: int, dtype: type) -> Canvas:
        return Canvas(view.area, self.frame.metadata.orientation, channels, dtype)

    def display(self, view: View, dtype: type, *, hdr: bool = False) -> Picture:
        canvases = [self._canvas(view, 3, dtype)] + [self._canvas(view, 1, np.uint8)] * hdr

        def shade(window: Window, rgb: Tensor) -> list[Tensor]:
            linear = view.camera.corrected(rgb, window)
            inside = into_gamut(linear)
            gain = view.scene.gain(window, inside)
            layers = [view.display.encode(linear, inside, gain).mul_(np.iinfo(dtype).max)]
            return [*layers, view.display.hdr_gain(inside, gain) * 255] if hdr else layers

        self._paint(view, canvases, shade)
        hdr_gain = canvases[1].pixels[..., 0] if hdr else None
        return Picture(
            canvases[0].pixels,
            self.frame.metadata,
            icc.profile(view.display.space),
            hdr_gain=hdr_gain,
        )

    def linear(self, view: View, thumbnail: Array, strength: float, *, lifted: bool) -> Picture:
        """Camera RGB for a DNG: as denoised, or with the lift and shoulder worked in."""
        prepared, frame = self.prepared, self.frame
        black, white = 0 if lifted else self._room_below_black(view, strength), DNG_WHITE
        channels = 1 if frame.layout.kind == "mono" else 3
        canvas = self._canvas(view, channels, np.uint16)

        def shade(window: Window, rgb: Tensor) -> list[Tensor]:
            if lifted:
                inside = into_gamut(view.camera.corrected(rgb, window))
                encoded = replace(view.display, space="srgb").encode(
                    inside, inside, view.scene.gain(window, inside)
                )
                rgb = view.camera.from_srgb(decode_srgb(encoded))
            else:
                rgb = view.camera.from_srgb(rgb)
                # Editors find clipped photosites by their being at white.
                rgb = view.camera.unshaded(
                    rgb.masked_fill(rgb > 0.97 * view.camera.saturation, 1), window
                )
            return [(rgb[:, :channels] * (white - black)).add_(black)]

        self._paint(view, [canvas], shade)
        return Picture(
            canvas.pixels,
            frame.metadata,
            camera=replace(frame.colour, neutral=prepared.neutral / prepared.neutral[1]),
            levels=(black, white),
            baseline_ev=0 if lifted else frame.baseline_ev + math.log2(view.display.exposure),
            preview=thumbnail,
        )

    def _room_below_black(self, view: View, strength: float) -> int:
        """A black level that keeps what is left of the noise from being clipped, and no higher.

        darktable ignores a linear DNG's black level, so any room to spare would tint its shadows.
        """
        noise = self.prepared.noise.read_sigma_dn / self.frame.white_dn
        small = view.camera.from_srgb(view.scene.small.planes[..., ::3, ::3])
        darkest = float(np.quantile(small.cpu().numpy(), 0.002))
        room = (0.1 + 4 * (1 - strength)) * noise - darkest
        return min(max(math.ceil(room * DNG_WHITE), 1), DNG_WHITE // 4)

    def ratio_map(self, view: View, dtype: type) -> Array:
        """Black where the gain is 1, and pale yellow where it is the full ratio."""
        canvas = self._canvas(view, 1, np.uint8)
        stops = max(math.log2(self.prepared.ratio), 1)

        def shade(window: Window, rgb: Tensor) -> list[Tensor]:
            inside = into_gamut(view.camera.corrected(rgb, window))
            gain = torch.ones_like(inside) * view.scene.gain(window, inside)
            return [gain.mean(1, keepdim=True).log2_() * (255 / stops)]

        self._paint(view, [canvas], shade)
        colours = cv2.applyColorMap(canvas.pixels, cv2.COLORMAP_INFERNO)[..., ::-1]
        return colours.astype(dtype) * (np.iinfo(dtype).max // 255)
