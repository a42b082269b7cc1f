"""Saving a result in any format."""

from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import cv2
import imageio.v3 as iio
import numpy as np

from ultraled_cli.errors import UltraledError
from ultraled_cli.files.atomic import atomic_write
from ultraled_cli.files.write import stamp
from ultraled_cli.files.write.dng import write_dng
from ultraled_cli.files.write.jpeg import write_jpeg
from ultraled_cli.files.write.png import write_png
from ultraled_cli.files.write.tiff import write_tiff
from ultraled_cli.options import Format
from ultraled_cli.pictures import Picture

WEBP_MAX_SIDE_PX = 16383


def write_picture(path: Path, picture: Picture, kind: Format, quality: int) -> None:
    with atomic_write(path) as file:
        encode_picture(file, picture, kind, quality)


def encode_picture(file: BinaryIO, picture: Picture, kind: Format, quality: int) -> None:
    """`file` is empty, and open for reading too. A JPEG keeps any gain map that the picture has."""
    if (kind == "dng") != (picture.camera is not None):
        raise UltraledError(f"this result can't be saved as {kind}; make it with that format")
    if kind == "ultrahdr" and picture.hdr_gain is None:
        raise UltraledError("it has no gain map to make an Ultra HDR file from; use --format jpeg")
    match kind:
        case "tiff":
            write_tiff(file, picture)
        case "dng":
            write_dng(file, picture)
        case "png":
            write_png(file, picture)
        case "jpeg" | "ultrahdr":
            write_jpeg(file, _opaque(_eight_bit(picture)), quality)
        case "webp":
            _write_webp(file, _eight_bit(picture), quality)


def _eight_bit(picture: Picture) -> Picture:
    if picture.pixels.dtype == np.uint8:
        return picture
    return replace(
        picture, pixels=np.atleast_3d(cv2.convertScaleAbs(picture.pixels, alpha=1 / 257))
    )


def _opaque(picture: Picture) -> Picture:
    if picture.pixels.shape[2] % 2:
        return picture
    if picture.pixels[..., -1].min() < 255:
        raise UltraledError("JPEG can't hold its transparency; use --format png")
    return replace(picture, pixels=picture.pixels[..., :-1])


def _write_webp(file: BinaryIO, picture: Picture, quality: int) -> None:
    pixels = picture.pixels
    if max(pixels.shape) > WEBP_MAX_SIDE_PX:
        raise UltraledError(
            f"WebP holds at most {WEBP_MAX_SIDE_PX} pixels a side; use --format png"
        )
    iio.imwrite(
        file,
        pixels[..., 0] if pixels.shape[2] == 1 else pixels,
        plugin="pillow",
        extension=".webp",
        quality=quality,
        method=2,
        exact=True,
        icc_profile=picture.icc if pixels.shape[2] > 2 else None,
        exif=stamp.exif_block(picture),
        xmp=stamp.xmp(picture),
    )
