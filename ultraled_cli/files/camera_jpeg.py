"""The JPEG that a camera puts in its RAW file, made fit to be a DNG's preview."""

import io
import struct

import numpy as np
from PIL import Image

from ultraled_cli.frames import Array
from ultraled_cli.geometry import Size, Window, stored_view, whole

BASELINE, START_OF_SCAN, END = 0xC0, 0xDA, b"\xff\xd9"
# Quantisation, frame, Huffman and restart segments: what decoding needs, and no metadata.
PICTURE_SEGMENTS = (0xDB, BASELINE, 0xC4, 0xDD)
TIFF_SUBSAMPLINGS = ((1, 1), (2, 1), (2, 2))
ASPECT_TOLERANCE = 0.02


def encode(rgb: Array) -> bytes:
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=95, subsampling=0)
    return file.getvalue()


def subsampling(jpeg: Image.Image) -> tuple[int, int]:
    """How many pixels, across and down, share their colour."""
    return jpeg.layer[0][1:3]  # type: ignore[attr-defined]


def fitted(
    jpeg: bytes, size: Size, part: Window, orientation: int, longest_px: int | None
) -> bytes | None:
    """`part` of a frame of `size`, as it lies on the sensor, with no metadata.

    The camera's own bytes where they will do. None if they are damaged, or can't be cropped.
    """
    try:
        image = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
        # A few phones store their preview upright.
        is_turned = orientation > 4 and (image.width - image.height) * (size[1] - size[0]) < 0
        is_small_enough = longest_px is None or max(image.size) <= longest_px
        is_plain = image.mode == "RGB" and "adobe" not in image.info and not is_turned
        is_plain = is_plain and subsampling(image) in TIFF_SUBSAMPLINGS
        if is_plain and is_small_enough and part == whole(size) and (bare := _bare(jpeg)):
            return bare
        rgb = np.asarray(image.convert("RGB"))
    except OSError, struct.error, Image.DecompressionBombError:
        return None
    rgb = stored_view(rgb, orientation) if is_turned else rgb
    if part != whole(size):
        down, across = np.divide(rgb.shape[:2], size)
        if abs(down / across - 1) > ASPECT_TOLERANCE:
            return None
        top, left, bottom, right = np.multiply(part, (down, across, down, across)).astype(int)
        rgb = rgb[top : max(bottom, top + 1), left : max(right, left + 1)]
    shrunk = Image.fromarray(rgb)
    shrunk.thumbnail((longest_px or max(rgb.shape),) * 2)
    return encode(np.asarray(shrunk))


def _bare(jpeg: bytes) -> bytes | None:
    """A whole baseline JPEG without its EXIF, XMP, comments and trailer. None for any other."""
    segments, position = [], 2
    while jpeg[position + 1 : position + 2] != bytes([START_OF_SCAN]):
        marker, length = struct.unpack_from(">xBH", jpeg, position)
        if marker in PICTURE_SEGMENTS or jpeg.startswith(b"ICC_PROFILE", position + 4):
            segments.append(jpeg[position : position + 2 + length])
        position += 2 + length
    end = jpeg.find(END, position)
    if end < 0 or not any(segment[1] == BASELINE for segment in segments):
        return None
    return b"".join([jpeg[:2], *segments, jpeg[position:end], END])
