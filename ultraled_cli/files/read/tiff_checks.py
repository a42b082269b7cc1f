"""Checking a TIFF or DNG header, before it can make us allocate or decode anything."""

import itertools
import logging
import math
from contextlib import suppress
from typing import BinaryIO

import tifffile

from ultraled_cli.errors import UltraledError
from ultraled_cli.files.kinds import DAMAGED, TIFF_MAGIC, check_size

MAX_SAMPLES_PER_PIXEL = 8
MAX_PAGES = 16

logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def open_tiff(file: BinaryIO) -> tifffile.TiffFile | None:
    """None if the file is no TIFF inside. Most RAW files are one, loosely."""
    file.seek(0)
    if file.read(4) not in TIFF_MAGIC:
        return None
    file.seek(0)
    try:
        tiff = tifffile.TiffFile(file, name="raw")
    except Exception:  # Makers bend TIFF in ways that only LibRaw knows.
        return None
    return tiff if tiff.pages else None


def all_pages(tiff: tifffile.TiffFile) -> list[tifffile.TiffPage]:
    """The first directories, each followed by its sub-directories, as far as they can be read."""
    pages = []
    with suppress(Exception):
        for top in itertools.islice(tiff.pages, MAX_PAGES):
            pages.append(top.aspage())
            for page in itertools.islice(top.pages or (), MAX_PAGES):
                pages.append(page.aspage())
    return pages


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
