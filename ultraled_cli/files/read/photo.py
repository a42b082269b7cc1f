"""Reading finished pictures, as phones and editors save them."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np

from ultraled_cli.errors import UltraledError, UsageError
from ultraled_cli.files import icc
from ultraled_cli.files.containers import JPEG_START
from ultraled_cli.files.kinds import DAMAGED, RAW_SUFFIXES, TIFF_MAGIC
from ultraled_cli.files.read.photos import heif
from ultraled_cli.files.read.photos.decoded import HALF_COPIED, MOST_ZEROS, Decoded
from ultraled_cli.files.read.photos.jpeg import read_jpeg
from ultraled_cli.files.read.photos.png import read_png
from ultraled_cli.files.read.photos.tiff import IS_RAW, read_tiff
from ultraled_cli.files.read.photos.webp import read_webp
from ultraled_cli.files.sidecar import with_sidecar
from ultraled_cli.frames import Array
from ultraled_cli.geometry import upright_view
from ultraled_cli.metadata import Metadata
from ultraled_cli.pictures import Photo

NOT_A_PHOTO = "not a JPEG, PNG, TIFF, WebP, HEIC or AVIF picture; save it as one of those"
PNG_START = b"\x89PNG"
HEAD_BYTES = 256


def as_photo(pixels: Array) -> Photo:
    pixels = np.atleast_3d(pixels)
    if (
        pixels.dtype not in (np.uint8, np.uint16)
        or pixels.ndim != 3
        or pixels.shape[2] > 4
        or not pixels.size
    ):
        raise UsageError("a photo is a uint8 or uint16 array of (H, W) or (H, W, 1 to 4)")
    return _photo(Decoded(pixels, None, Metadata()))


def read_photo(path: Path) -> Photo:
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        head = file.read(HEAD_BYTES)
        if path.suffix.lower() in RAW_SUFFIXES and not head.startswith((JPEG_START, PNG_START)):
            raise UltraledError(IS_RAW)
        try:
            photo = _photo(_decode(file, head))
        except UltraledError, MemoryError:
            raise
        except Exception as error:  # Each codec has its own errors.
            file.seek(max(path.stat().st_size - MOST_ZEROS, 0))
            raise UltraledError(DAMAGED if any(file.read()) else HALF_COPIED) from error
    return replace(photo, metadata=with_sidecar(photo.metadata, path))


def _decode(file: BinaryIO, head: bytes) -> Decoded:
    """By what the file holds, whatever its name says."""
    file.seek(0)
    if head.startswith(TIFF_MAGIC):
        return read_tiff(file)
    if head.startswith(JPEG_START):
        return read_jpeg(file.read())
    if head.startswith(PNG_START):
        return read_png(file.read())
    if head.startswith(b"RIFF") and head[8:12] == b"WEBP":
        return read_webp(file.read())
    if heif.brands(head) & heif.AVIF_BRANDS:
        return heif.read_avif(file.read())
    if heif.brands(head) & heif.HEIC_BRANDS:
        return heif.read_heic(file.read())
    raise UltraledError(NOT_A_PHOTO if any(head) else DAMAGED)


def _photo(decoded: Decoded) -> Photo:
    pixels = upright_view(decoded.pixels, decoded.metadata.orientation)
    bits, count = 8 * pixels.itemsize, decoded.colours
    colours, alpha = (
        pixels[..., :count],
        pixels[..., count].copy() if pixels.shape[2] > count else None,
    )
    model = icc.colour_model(decoded.icc) if decoded.icc else None
    if model == "rgb" and count == 1:
        colours = np.repeat(colours, 3, 2)
    photo = Photo(colours, bits, "srgb", alpha, decoded.metadata, hdr_scale=decoded.hdr_scale)
    if decoded.hdr_gain is not None:
        turned = upright_view(decoded.hdr_gain, decoded.metadata.orientation)
        photo = replace(photo, hdr_gain=np.ascontiguousarray(turned))
    if decoded.icc and model == {1: "gray", 3: "rgb", 4: "cmyk"}[colours.shape[2]]:
        colours, space = icc.to_our_space(colours, decoded.icc, grey=count == 1)
        photo = replace(photo, space=space)
    elif count == 4:
        white = np.iinfo(colours.dtype).max
        colours = cv2.multiply(
            ~colours[..., :3], np.repeat(~colours[..., 3:], 3, 2), scale=1 / white
        )
    return replace(photo, pixels=np.ascontiguousarray(colours[..., :1] if count == 1 else colours))
