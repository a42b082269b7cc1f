"""Reading PNG."""

import io
import struct
from contextlib import suppress
from dataclasses import replace
from typing import Any

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from ultraled_cli.colour import SPACES, Space
from ultraled_cli.errors import UltraledError
from ultraled_cli.files import colour_codes, icc
from ultraled_cli.files.kinds import check_size
from ultraled_cli.files.read.photos.decoded import (
    ANIMATION,
    DAMAGED_EXIF,
    Decoded,
    metadata_of,
    profile_of,
)
from ultraled_cli.frames import Array

FIRST_CHUNK = 8
SRGB_GAMMA = 1 / 2.2


def read_png(data: bytes) -> Decoded:
    with Image.open(io.BytesIO(data), formats=["PNG"]) as image:
        check_size(image.height, image.width)
        if getattr(image, "is_animated", False):
            raise UltraledError(ANIMATION)
        image.load()  # Text may follow the pixels.
        info: dict[Any, Any] = dict(image.info)
        with suppress(*DAMAGED_EXIF):
            info["Orientation"] = image.getexif().get(ExifTags.Base.Orientation)
    info["exif"] = info.get("exif") or _raw_profile(info, "exif") or _raw_profile(info, "APP1")
    packets = [_raw_profile(info, "xmp"), info.get("xmp") or b""]
    metadata = metadata_of(info, packets, _raw_profile(info, "iptc") or _raw_profile(info, "8bim"))
    if min(info.get("dpi", [0])) > 0:
        # PNG counts whole pixels a metre, so 300 dpi is stored as 299.9994.
        metadata = replace(metadata, dpi=(round(info["dpi"][0], 1), round(info["dpi"][1], 1)))
    # Pillow would cut 16-bit colour to 8 bits.
    pixels = np.atleast_3d(imagecodecs.png_decode(data))
    return Decoded(pixels, _profile(data, info), metadata)


def _raw_profile(info: dict[str, Any], name: str) -> bytes:
    """ImageMagick's way to hold a block in text: its name, its length, and then hexadecimal."""
    try:
        return bytes.fromhex("".join(info.get(f"Raw profile type {name}", "").split()[2:]))
    except ValueError:
        return b""


def _profile(data: bytes, info: dict[str, Any]) -> bytes | None:
    """The standard ranks the ways to state colour: cICP, iCCP, sRGB, and then cHRM with gAMA."""
    if codes := _chunk(data, b"cICP"):
        return colour_codes.profile(codes[0], codes[1], full_range=bool(codes[3]))
    if (profile := profile_of(info)) or "srgb" in info:
        return profile
    space, gamma = SPACES["srgb"], info.get("gamma")
    stated: Array = np.reshape(info.get("chromaticity", ()), (-1, 2))
    is_srgb = not stated.any() or np.allclose(stated, (space.white, *space.primaries), atol=1e-3)
    # A gamma of 2.2 with sRGB's primaries is how older programs say sRGB.
    if is_srgb and abs((gamma or SRGB_GAMMA) - SRGB_GAMMA) < 0.005:
        return None
    white, red, green, blue = (space.white, *space.primaries) if is_srgb else stated.tolist()
    return icc.matrix_profile(Space("PNG", (red, green, blue), white, 1 / gamma if gamma else None))


def _chunk(data: bytes, wanted: bytes) -> bytes:
    """One of those before the pixels, or nothing."""
    at, kind = FIRST_CHUNK, b""
    while kind != b"IDAT":
        size, kind = struct.unpack_from(">I4s", data, at)
        if kind == wanted:
            return data[at + 8 : at + 8 + size]
        at += 12 + size
    return b""
