"""Brightening a finished photo: denoise it, lift what is dark, and tone the result."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.files import icc
from ultraled_cli.frames import Array
from ultraled_cli.geometry import Size, Window, whole
from ultraled_cli.nets.finisher import MEAN_PX, PhotoDenoiser
from ultraled_cli.nets.light import COPY_PX
from ultraled_cli.nets.model import Model
from ultraled_cli.nets.rise import LUMINANCE_PX, Rise
from ultraled_cli.options import Options
from ultraled_cli.pictures import Photo, Picture
from ultraled_cli.pipelines.rise_hdr import with_gain_map
from ultraled_cli.pipelines.rise_meter import relighting, rise_gains
from ultraled_cli.pipelines.sheet import compare_sheet
from ultraled_cli.pipelines.view import View
from ultraled_cli.planes.grid import Grid
from ultraled_cli.render import photo_tone
from ultraled_cli.render.photo_light import ramp
from ultraled_cli.render.photo_stages import Adjust, AsStored, LiftChart, PlainGain, Relight
from ultraled_cli.render.stages import Stage, Tile
from ultraled_cli.runtime.device import to_planes
from ultraled_cli.runtime.tiling import Progress, Tiler
from ultraled_cli.sensor.photo_noise import photo_noise

MARGIN_PX = 64
SHORTEST_COPY_PX = 96
DENOISED_GAINS = (1.1, 1.8)
"""Noise that the lift doesn't bring out is the photo's own, and stays. All goes from the second."""


@dataclass(frozen=True)
class Denoise(Stage):
    net: PhotoDenoiser
    gains: Grid
    noise: Tensor
    strength: float
    area: Window

    def needs(self, window: Window) -> Window:
        outer = window.grown_evenly(MARGIN_PX, MEAN_PX, self.area)
        return outer._replace(
            bottom=min(outer.bottom, self.area.bottom), right=min(outer.right, self.area.right)
        )

    def __call__(self, tile: Tile, window: Window) -> Tensor:
        share = ramp(self.gains.enlarged(window), *DENOISED_GAINS) * self.strength
        if not share.any():
            return tile.part(window)
        outer = tile.window.grown(0, MEAN_PX, self.area)
        edges = (0, outer.right - tile.window.right, 0, outer.bottom - tile.window.bottom)
        dark = functional.pad(tile.planes, edges, "replicate") if any(edges) else tile.planes
        clean = self.net(dark, self.gains.enlarged(outer, 2), self.noise)
        return torch.lerp(tile.part(window), Tile(clean, outer).part(window), share)


@torch.inference_mode()
def brighten(
    photo: Photo, model: Model, tiler: Tiler, options: Options, progress: Progress | None
) -> tuple[Picture, float]:
    """The picture, and the mean over it of the gain that a dark pixel gets."""
    device, size = tiler.device, photo.pixels.shape[:2]
    copy = _srgb(_small_copy(photo, _copy_size(size, finish=options.finish)), photo, device)
    view = as_shot = View(
        lambda window: _srgb(photo.pixels[window.slices], photo, device), [], whole(size), 1, tiler
    )
    lift: Relight | PlainGain
    if options.finish:
        lift, exposure_ev = relighting(model, copy, size), options.exposure
    else:
        gains = rise_gains(model.get(Rise), copy) * 2 ** (options.exposure / photo_tone.GAMMA)
        lift, exposure_ev = PlainGain(Grid.covering(gains, size)), 0
    stops = lift.overview(copy)
    gains = (stops + exposure_ev).exp2()
    if options.finish and options.strength and gains.max() > DENOISED_GAINS[0]:
        noise = torch.from_numpy(photo_noise(photo.pixels)).to(device).view(1, 2, 1, 1)
        net = model.get(PhotoDenoiser)
        view = view.then(
            Denoise(net, Grid.covering(gains, size), noise, options.strength, view.area)
        )
    if stops.any():
        view = view.then(lift)
    view = view.then(Adjust(exposure_ev, options.contrast, options.saturation))

    pixels, alpha = _painted(photo, view, progress), photo.alpha
    if options.compare:
        (chart,) = as_shot.then(LiftChart(lift, float(stops.max()))).paint(np.uint8, [1])
        # The chart needs colour, even beside a grey photo.
        before, after = (
            np.broadcast_to(panel, (*size, 3)) for panel in (_painted(photo, as_shot, None), pixels)
        )
        pixels = compare_sheet(before, chart, after)
        alpha = None if alpha is None else np.tile(alpha, 3)
    profile = icc.profile(photo.space) if pixels.shape[2] == 3 else None
    picture = Picture(
        pixels if alpha is None else np.dstack([pixels, alpha]), photo.metadata, profile
    )
    mean_gain = round(float(gains.log().mean().exp()), 2)
    return picture if options.compare else with_gain_map(picture, photo), mean_gain


def _painted(photo: Photo, view: View, progress: Progress | None) -> Array:
    """With the photo's own depth, channels and space."""
    channels, dtype = photo.pixels.shape[2], np.uint8 if photo.bits == 8 else np.uint16
    return view.then(AsStored(photo.space, channels)).paint(dtype, [channels], progress)[0]


def _srgb(pixels: Array, photo: Photo, device: torch.device) -> Tensor:
    """sRGB display values, which go outside 0..1 for colours of a wider space."""
    planes = to_planes(pixels.astype(np.float32), device) / np.iinfo(photo.pixels.dtype).max
    return (
        planes.expand(-1, 3, -1, -1)
        if planes.shape[1] == 1
        else photo_tone.to_srgb(planes, photo.space)
    )


def _copy_size(size: Size, *, finish: bool) -> Size:
    """As large for a thumbnail as for its photo."""
    if not finish:
        return LUMINANCE_PX, LUMINANCE_PX
    height, width = (max(round(side * COPY_PX / max(size)), SHORTEST_COPY_PX) for side in size)
    return height, width


def _small_copy(photo: Photo, size: Size) -> Array:
    """A copy to meter. What is transparent takes the mean of the rest."""
    height, width = size

    def shrunk(image: Array) -> Array:
        strips = [
            cv2.resize(rows.astype(np.float32), (width, len(rows)), interpolation=cv2.INTER_AREA)
            for rows in np.array_split(image, len(image) // 256 + 1)
        ]
        return np.atleast_3d(
            cv2.resize(np.concatenate(strips), (width, height), interpolation=cv2.INTER_AREA)
        )

    small = shrunk(photo.pixels)
    if photo.alpha is not None:
        seen = shrunk(photo.alpha) > 0.5 * photo.alpha.max()
        if seen.any():
            small = np.where(seen, small, small[seen[..., 0]].mean(0))
    return small
