"""Reading a finished picture from a TIFF."""

from typing import BinaryIO

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from ultraled_cli.errors import UltraledError
from ultraled_cli.files.dng_tags import Tag
from ultraled_cli.files.exif import read_metadata
from ultraled_cli.files.read.metadata import with_descriptions
from ultraled_cli.files.read.photos.decoded import (
    HALF_COPIED,
    Decoded,
    at_full_range,
    check_tail,
    divide_by_alpha,
    zeros_at_end,
)
from ultraled_cli.files.read.tiff_checks import all_pages, check_tiff

IS_RAW = "a RAW file; `ultraled enhance` gets far more out of it"
COLOURS = {
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.SEPARATED: 4,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.PALETTE: 3,
}
EVIDENCE_BYTES = 24


def read_tiff(file: BinaryIO) -> Decoded:
    metadata = with_descriptions(read_metadata(file), file)
    file.seek(0)
    page = _only_picture(tifffile.TiffFile(file, name="photo"))
    check_tiff(page)
    is_jpeg = (page.compression, page.photometric) == (COMPRESSION.JPEG, PHOTOMETRIC.YCBCR)
    count = 3 if is_jpeg else COLOURS.get(page.photometric)  # type: ignore[call-overload]
    if count is None or page.sampleformat != 1 or page.bitspersample > 16:
        raise UltraledError("not an 8 or 16-bit RGB, grey or CMYK TIFF; save it as one")
    _check_copied(file, page)
    pixels = np.atleast_3d(
        np.moveaxis(page.asarray(), 0, 2) if page.axes == "SYX" else page.asarray()
    )
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        pixels = (page.colormap.T >> 8).astype(np.uint8)[pixels[..., 0].astype(np.uint16)]
    else:
        pixels = at_full_range(pixels, page.bitspersample)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        pixels[..., 0] = ~pixels[..., 0]
    extra = (*page.extrasamples, 0)[0]
    if extra == EXTRASAMPLE.ASSOCALPHA:
        divide_by_alpha(pixels, count)
    has_alpha = extra != 0 or (not page.extrasamples and pixels.shape[2] > count)
    return Decoded(pixels[..., : count + has_alpha], page.iccprofile, metadata, count == 4)


def _only_picture(tiff: tifffile.TiffFile) -> tifffile.TiffPage:
    """Thumbnails, a pyramid's levels and masks are not pictures of their own."""
    pages = all_pages(tiff)
    if any(Tag.VERSION in page.tags or page.photometric == PHOTOMETRIC.CFA for page in pages):
        raise UltraledError(IS_RAW)
    pictures = [page for page in pages if not page.is_reduced and not page.is_mask] or pages[:1]
    if len(pictures) > 1 or (tiff.is_imagej and (tiff.imagej_metadata or {}).get("images", 1) > 1):
        raise UltraledError("a TIFF of several pages; save each page as a file of its own")
    return pictures[0]


def _check_copied(file: BinaryIO, page: tifffile.TiffPage) -> None:
    start, size = max(zip(page.dataoffsets, page.databytecounts, strict=False))
    if page.compression != COMPRESSION.NONE:
        file.seek(start)
        check_tail(file.read(size))
        return
    samples = page.samplesperpixel if page.planarconfig == tifffile.PLANARCONFIG.CONTIG else 1
    row_bytes = -(-(page.tilewidth or page.imagewidth) * samples * page.bitspersample // 8)
    if _stops_in_mid_row(file, min(page.dataoffsets), start + size, row_bytes):
        raise UltraledError(HALF_COPIED)


def _stops_in_mid_row(file: BinaryIO, start: int, end: int, row_bytes: int) -> bool:
    """Plain zeros may be true black, but that doesn't begin in mid-row under a row that is lit."""
    cut, rest = end, 0
    while cut > start and not rest:
        size = min(cut - start, 1 << 20)
        file.seek(cut - size)
        rest = size - zeros_at_end(file.read(size))
        cut -= size - rest
    missing = (end - cut) % row_bytes
    if end - cut < row_bytes or cut - start < row_bytes:
        return False
    file.seek(cut - row_bytes)
    above = np.frombuffer(file.read(missing), np.uint8)
    is_lit = np.count_nonzero(above) > max(missing / 3, EVIDENCE_BYTES)
    return bool(is_lit and above[-EVIDENCE_BYTES:].any())
