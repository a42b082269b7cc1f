"""What a denoised DNG inherits from a RAW file that is a TIFF inside."""

import struct
from collections.abc import Iterable

import numpy as np
import tifffile

from ultraled_cli.files import camera_jpeg, dng_reframe, opcodes
from ultraled_cli.files.dng_tags import (
    GAIN_TABLES,
    JPEG,
    LOOK_PROFILE,
    SONY_LENS_TABLES,
    UNCOMPRESSED,
    Tag,
    copied,
    opcode_list,
)
from ultraled_cli.files.read.tiff_checks import all_pages
from ultraled_cli.frames import Original
from ultraled_cli.geometry import Size, Window
from ultraled_cli.metadata import Tags

PICTURES = (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
LARGEST_BITMAP_PX = 4096


def of_dng(page: tifffile.TiffPage, size: Size, crop: Window) -> Original:
    """`page` holds the sensor's data, `size` is its active area and `crop` the frame in that."""
    first = page.parent.pages.first
    profile = copied(first, LOOK_PROFILE) | _gain_tables(first, [Tag.GAIN_TABLE_2])
    raw_tags = copied(page, (Tag.SCALE, Tag.USER_CROP, *SONY_LENS_TABLES))
    raw_tags |= _gain_tables(page, GAIN_TABLES[: 1 if page is first else 2])
    # Shading that the file demands is part of decoding, and so is in the pixels already.
    lens = [
        opcode
        for opcode in opcode_list(page, Tag.OPCODES_3)
        if opcode.code in opcodes.WARPS or (opcode.code in opcodes.SHADINGS and opcode.is_optional)
    ]
    return Original(
        _largest_preview(page.parent),
        dng_reframe.reframed_tags(profile, size, crop),
        dng_reframe.reframed_tags(raw_tags, size, crop),
        opcodes.pack(dng_reframe.reframed_opcodes(lens, size, crop)),
    )


def makers_tables(tiff: tifffile.TiffFile | None) -> Tags:
    pages = all_pages(tiff) if tiff else []
    return {code: tag for page in pages for code, tag in copied(page, SONY_LENS_TABLES).items()}


def _gain_tables(page: tifffile.TiffPage, codes: Iterable[int]) -> Tags:
    """These are in their file's byte order, and ours is little-endian."""
    tags: Tags = {}
    for code in codes:
        if (data := page.tags.valueof(code)) is None:
            continue
        if page.parent.byteorder == ">":
            layout = "2I4dI5f" if code == Tag.GAIN_TABLE else "2I4dI5fI3f"
            head = struct.unpack_from(f">{layout}", data)
            kind = "u4" if code == Tag.GAIN_TABLE else ("u1", "u2", "u2", "u4")[head[12]]
            gains = np.frombuffer(data, kind, offset=struct.calcsize(f">{layout}"))
            data = struct.pack(f"<{layout}", *head) + gains.byteswap().tobytes()
        tags[code] = int(page.tags[code].dtype), bytes(data)
    return tags


def _largest_preview(tiff: tifffile.TiffFile) -> bytes | None:
    previews = [
        page
        for page in all_pages(tiff)
        if page.subfiletype == 1 and page.photometric in PICTURES and page.dtype == np.uint8
    ]
    for page in sorted(previews, key=lambda page: -page.size):
        starts, sizes = page.dataoffsets, page.databytecounts
        if page.compression == JPEG and len(starts) == 1:
            tiff.filehandle.seek(starts[0])
            return tiff.filehandle.read(min(sizes[0], tiff.filehandle.size))
        is_bitmap = page.compression == UNCOMPRESSED and page.shape[2:] == (3,)
        is_whole = sum(sizes) >= page.size and max(starts) + sizes[-1] <= tiff.filehandle.size
        if is_bitmap and is_whole and max(page.shape) <= LARGEST_BITMAP_PX:
            return camera_jpeg.encode(page.asarray())
    return None
