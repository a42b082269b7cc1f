"""Brightening a finished photo: RISE's gain field, then denoising, tone and colour."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.files import icc
from ultraled_cli.frames import Array
from ultraled_cli.geometry import Window, whole
from ultraled_cli.nets import rise
from ultraled_cli.nets.finisher import MEAN_PX, PhotoDenoiser
from ultraled_cli.nets.model import Model
from ultraled_cli.options import Options
from ultraled_cli.pictures import Photo, Picture
from ultraled_cli.pipelines.rise_hdr import with_gain_map
from ultraled_cli.pipelines.rise_meter import meter
from ultraled_cli.planes.grid import Grid
from ultraled_cli.render import photo_tone
from ultraled_cli.runtime.device import to_pixels, to_planes
from ultraled_cli.runtime.tiling import Progress, Tiler, strips
from ultraled_cli.sensor.photo_noise import photo_noise

MARGIN_PX = 48


@torch.inference_mode()
def brighten(
    photo: Photo, model: Model, tiler: Tiler, options: Options, progress: Progress | None
) -> tuple[Picture, float]:
    """The picture, and the mean gain on its display values."""
    pixels, device = photo.pixels, tiler.device
    size, channels = pixels.shape[:2], pixels.shape[2]
    small = _srgb(_small_copy(photo), photo, device)
    metering = meter(model.get(rise.Rise), small, options.exposure, finish=options.finish)
    gains = Grid.covering(metering.gains, size)
    # Noise that the lift doesn't bring out is the photo's own, and stays.
    brought_out = min(max(metering.mean_gain - 1.01, 0) * 2, 1)
    strength = options.strength * brought_out if options.finish else 0
    denoiser = model.get(PhotoDenoiser)
    noise = torch.from_numpy(photo_noise(pixels)).to(device).view(1, 2, 1, 1)

    dtype = np.uint8 if photo.bits == 8 else np.uint16
    out = np.empty((*size, channels + (photo.alpha is not None)), dtype)
    if photo.alpha is not None:
        out[..., -1] = photo.alpha

    def work(window: Window) -> None:
        outer = window.grown_evenly(MARGIN_PX, MEAN_PX, whole(size)) if strength else window
        dark = _srgb(pixels[outer.slices], photo, device)
        if strength:
            dark = functional.pad(
                dark,
                (0, outer.size[1] - dark.shape[3], 0, outer.size[0] - dark.shape[2]),
                "replicate",
            )
            dark = torch.lerp(dark, denoiser(dark, gains.enlarged(outer, 2), noise), strength)
        for strip in strips(window, device):
            rgb, gain = dark[(..., *strip.within(outer).slices)], gains.enlarged(strip)
            bright = metering.apply(rgb, gain)
            bright = (
                photo_tone.from_srgb(bright, photo.space)
                if channels == 3
                else bright.mean(1, keepdim=True)
            )
            out[(*strip.slices, slice(channels))] = to_pixels(bright * np.iinfo(dtype).max, dtype)

    tiler.run(whole(size), work, progress)
    profile = icc.profile(photo.space) if channels == 3 else None
    picture = with_gain_map(Picture(out, photo.metadata, profile), photo)
    return picture, round(metering.mean_gain, 2)


def _srgb(pixels: Array, photo: Photo, device: torch.device) -> Tensor:
    """sRGB display values, which go outside 0..1 for colours of a wider space."""
    planes = to_planes(pixels.astype(np.float32), device) / np.iinfo(photo.pixels.dtype).max
    return (
        planes.expand(-1, 3, -1, -1)
        if planes.shape[1] == 1
        else photo_tone.to_srgb(planes, photo.space)
    )


def _small_copy(photo: Photo) -> Array:
    """A square copy to meter. What is transparent takes the mean of the rest."""

    def shrunk(image: Array) -> Array:
        strips = [
            cv2.resize(
                rows.astype(np.float32),
                (rise.LUMINANCE_PX, len(rows)),
                interpolation=cv2.INTER_AREA,
            )
            for rows in np.array_split(image, len(image) // 256 + 1)
        ]
        return np.atleast_3d(
            cv2.resize(
                np.concatenate(strips), (rise.LUMINANCE_PX,) * 2, interpolation=cv2.INTER_AREA
            )
        )

    small = shrunk(photo.pixels)
    if photo.alpha is not None:
        seen = shrunk(photo.alpha) > 0.5 * photo.alpha.max()
        if seen.any():
            small = np.where(seen, small, small[seen[..., 0]].mean(0))
    return small
