"""Checking a TIFF or DNG header, before it can make us allocate or decode anything."""

import logging
import math

import tifffile

from ultraled_cli.errors import UltraledError
from ultraled_cli.files.kinds import DAMAGED, check_size

MAX_SAMPLES_PER_PIXEL = 8

logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def check_tiff(page: tifffile.TiffPage) -> None:
    """Refuse a page that is too large, or whose pixels aren't all in the file."""
    check_size(page.imagelength, page.imagewidth)
    check_size(page.tilelength, page.tilewidth)
    parts = list(zip(page.dataoffsets, page.databytecounts, strict=False))
    is_whole = len(parts) >= math.prod(page.chunked) and all(
        size > 0 and start + size <= page.parent.filehandle.size for start, size in parts
    )
    if not is_whole or page.samplesperpixel > MAX_SAMPLES_PER_PIXEL or page.imagedepth > 1:
        raise UltraledError(DAMAGED)
