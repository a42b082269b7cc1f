"""Reading JPEG."""

import re
import struct
from dataclasses import replace

import numpy as np

from ultraled_cli.errors import UltraledError
from ultraled_cli.files.containers import JPEG_END, jpeg_end, jpeg_segments
from ultraled_cli.files.kinds import DAMAGED
from ultraled_cli.files.read.metadata import jpeg_descriptions
from ultraled_cli.files.read.photos.decoded import (
    Decoded,
    check_tail,
    metadata_of,
    pixels_and_info,
    profile_of,
)
from ultraled_cli.files.read.photos.gain_map import with_gain_map

SCAN_START = re.compile(b"\xff\xda")
OWN_ZEROS = 8
"""A scan's last blocks can be coded as this many zero bytes."""
FILLER = b"".join(b"\xa5\x5a\xe7" * 32 + bytes((0xFF, 0xD0 + turn % 8)) for turn in range(9))
"""Data for a scan to go on with, after whichever restart marker it expects."""


def read_jpeg(data: bytes) -> Decoded:
    end = jpeg_end(data)
    pixels, info = pixels_and_info(data if end else _with_end_marker(data))
    metadata = metadata_of(info, *jpeg_descriptions(data))
    if metadata.dpi is None and info.get("jfif_unit") and min(info["dpi"]) > 0:
        metadata = replace(metadata, dpi=info["dpi"])
    decoded = Decoded(pixels, profile_of(info), metadata, info["mode"] == "CMYK")
    return with_gain_map(decoded, data, end or len(data))


def _with_end_marker(data: bytes) -> bytes:
    """Some cameras leave it out. The picture is whole if nothing that we append changes it."""
    scan = data[: len(data.rstrip(b"\0")) + OWN_ZEROS].removesuffix(b"\xff")
    plain, filled = (pixels_and_info(scan + tail + JPEG_END)[0] for tail in (b"", FILLER))
    if not np.array_equal(plain, filled) or _coefficients(scan) < 64 * plain.shape[2]:
        check_tail(data)
        raise UltraledError(DAMAGED)
    return scan + JPEG_END


def _coefficients(data: bytes) -> int:
    """How many the scans give to their last bit. A progressive file may end between two scans."""
    *_, (_, first_scan) = jpeg_segments(data)
    count = 0
    for marker in SCAN_START.finditer(data, first_scan.start - 4):
        channels = data[marker.end() + 2]
        first, last, bits = struct.unpack_from("3B", data, marker.end() + 3 + 2 * channels)
        count += 0 if bits % 16 else channels * (last - first + 1)
    return count
