"""What every photo decoder returns, and the steps that they share."""

import struct
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import imageio.v3 as iio
import numpy as np
from PIL import ExifTags, Image

from ultraled_cli.errors import UltraledError
from ultraled_cli.files import icc
from ultraled_cli.files.descriptions import described
from ultraled_cli.files.kinds import check_size
from ultraled_cli.files.read.metadata import block_metadata
from ultraled_cli.frames import Array
from ultraled_cli.metadata import Metadata
from ultraled_cli.pictures import HdrScale

ANIMATION = "an animation; export the frame that you want"
HALF_COPIED = "only partly copied (it ends in zeros); copy it again from its source"
DAMAGED_EXIF = (SyntaxError, struct.error)
MOST_ZEROS = 64
"""Compressed pixels that end in more zero bytes than this were never written."""

Image.MAX_IMAGE_PIXELS = None  # `check_size` takes its place.


@dataclass(frozen=True)
class Decoded:
    """(H, W, channels) as stored. The first `colours` channels are grey, RGB or CMYK; then alpha."""

    pixels: Array
    icc: bytes | None
    metadata: Metadata
    is_cmyk: bool = False
    hdr_gain: Array | None = None
    hdr_scale: HdrScale = field(default_factory=HdrScale)

    @property
    def colours(self) -> int:
        return 4 if self.is_cmyk else 3 if self.pixels.shape[2] > 2 else 1


def pixels_and_info(data: bytes) -> tuple[Array, dict[str, Any]]:
    """The first picture of a JPEG or WebP file, and what Pillow has found beside it."""
    with iio.imopen(data, "r", plugin="pillow") as file:
        with suppress(*DAMAGED_EXIF):  # Pillow parses it once, and from then on takes it as empty.
            file.metadata(index=0)
        info = file.metadata(index=0, exclude_applied=False)
        check_size(*info["shape"][::-1])
        return np.atleast_3d(file.read(index=0)), info


def metadata_of(info: dict[str, Any], packets: list[bytes], records: bytes = b"") -> Metadata:
    """From Pillow's findings. Its orientation is XMP's where EXIF has none."""
    metadata = block_metadata(info.get("exif"))
    if info.get("Orientation") in range(1, 9):
        metadata = replace(metadata, orientation=int(info["Orientation"]))
    return described(metadata, packets, records)


def profile_of(info: dict[str, Any]) -> bytes | None:
    """Cameras set to Adobe RGB say so in EXIF instead of embedding a profile."""
    if info.get("icc_profile") or not info.get("exif"):
        return info.get("icc_profile")
    tags = Image.Exif()
    try:
        tags.load(info["exif"])
        return icc.profile("adobe") if tags.get_ifd(ExifTags.IFD.Interop).get(1) == "R03" else None
    except (
        Exception
    ):  # Most files have no such directory, and damaged tags must not cost the picture.
        return None


def zeros_at_end(data: bytes) -> int:
    return len(data) - len(data.rstrip(b"\0"))


def check_tail(compressed: bytes, expected_zeros: int = 0) -> None:
    """For codecs that would decode zeros without complaint."""
    if zeros_at_end(compressed) > MOST_ZEROS + expected_zeros:
        raise UltraledError(HALF_COPIED)


def at_full_range(pixels: Array, bits: int) -> Array:
    """Values of any depth up to 16 bits, scaled to 8 or 16."""
    if bits in (8, 16):
        return pixels
    dtype = np.uint8 if bits < 8 else np.uint16
    return np.rint(pixels * np.float32(np.iinfo(dtype).max / (2**bits - 1))).astype(dtype)


def divide_by_alpha(pixels: Array, colours: int) -> None:
    white = np.iinfo(pixels.dtype).max
    for channel in range(colours):
        pixels[..., channel] = cv2.divide(pixels[..., channel], pixels[..., colours], scale=white)
