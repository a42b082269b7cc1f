"""Finding everything that a RAW or TIFF file, and its sidecars, say of the picture."""

import io
import struct
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

import tifffile
from PIL import Image

from ultraled_cli.files import exif
from ultraled_cli.files.containers import (
    APP13,
    JPEG_START,
    PHOTOSHOP_PREFIX,
    boxes,
    jpeg_blocks,
    jpeg_xmp,
)
from ultraled_cli.files.descriptions import described
from ultraled_cli.files.xmp import MAX_BYTES
from ultraled_cli.metadata import Metadata

IPTC, PHOTOSHOP_RESOURCES, RW2_PREVIEW = 33723, 34377, 46
CR3_XMP = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
RAF_PREVIEW_AT = 84


def with_descriptions(metadata: Metadata, file: BinaryIO) -> Metadata:
    """Adds the XMP and IPTC of a TIFF, or of a RAW file of any make."""
    file.seek(0)
    head = file.read(exif.HEADER_BYTES)
    blocks: dict[int, bytes] = {}
    preview = b""
    if head[4:8] == b"ftyp":
        for kind, part in boxes(head):
            if kind == b"uuid" and head.startswith(CR3_XMP, part.start):
                blocks[exif.XMP] = _read(file, part.start, part.stop - part.start)[len(CR3_XMP) :]
    elif head.startswith(b"FUJIFILM") and len(head) >= RAF_PREVIEW_AT + 8:
        preview = _read(file, *struct.unpack_from(">II", head, RAF_PREVIEW_AT))
    else:
        blocks = _tiff_blocks(file)
        preview = blocks.get(RW2_PREVIEW, b"")
        metadata = with_comment(metadata, file)
    packets, records = jpeg_descriptions(preview) if preview.startswith(JPEG_START) else ([], b"")
    records = blocks.get(IPTC) or blocks.get(PHOTOSHOP_RESOURCES) or records
    return described(metadata, [*packets, blocks.get(exif.XMP, b"")], records)


def jpeg_descriptions(data: bytes) -> tuple[list[bytes], bytes]:
    """A JPEG's XMP packets and IPTC records."""
    return jpeg_xmp(data), b"".join(jpeg_blocks(data, APP13, PHOTOSHOP_PREFIX))


def block_metadata(block: bytes | None) -> Metadata:
    """From the EXIF block of a JPEG, PNG, WebP, HEIC or AVIF file."""
    file = io.BytesIO((block or b"").removeprefix(b"Exif\0\0"))
    return with_comment(exif.read_metadata(file), file)


def with_comment(metadata: Metadata, tiff: BinaryIO) -> Metadata:
    """Adds EXIF's comment, which exifread passes over unless it also decodes the maker's notes."""
    tags = Image.Exif()
    tiff.seek(0)
    # Most files have none, and damaged tags must not cost the picture.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        tags.load_from_fp(tiff)
        comment = tags.get_ifd(exif.EXIF_DIRECTORY)[exif.USER_COMMENT]
        coding, text = comment[:8], comment[8:]
        if coding == b"UNICODE\0" and tags.endian == ">":
            text = text.decode("utf-16-be").encode("utf-16-le")
        if text.strip(b"\0 "):
            found = {exif.USER_COMMENT: (exif.UNDEFINED, coding + text)}
            return replace(metadata, exif_tags=metadata.exif_tags | found)
    return metadata


def _tiff_blocks(file: BinaryIO) -> dict[int, bytes]:
    file.seek(0)
    try:
        tags = tifffile.TiffFile(file, name="tags").pages.first.tags
    except Exception:  # Not every RAW format is a TIFF, and tifffile has many errors for those.
        return {}
    return {
        code: _read(file, tags[code].valueoffset, tags[code].valuebytecount)
        for code in (exif.XMP, IPTC, PHOTOSHOP_RESOURCES, RW2_PREVIEW)
        if code in tags
    }


def _read(file: BinaryIO, start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(min(size, MAX_BYTES + 1))
