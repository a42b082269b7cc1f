"""Where each kind of file keeps its picture, apart from the metadata that editors rewrite."""

import io
import logging
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, BinaryIO

import tifffile

Span = tuple[int, int]
"""An offset and a length, in bytes."""

PNG_MAGIC = b"\x89PNG"
MAX_PAGES = 16
START_OF_SCAN, COMMENT, ICC_SEGMENT = 0xDA, 0xFE, b"ICC_PROFILE"
PANASONIC_RAW_OFFSET = 0x118
PICTURE_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"iCCP", b"cICP", b"VP8 ", b"VP8L", b"ALPH"}
SHAPING_TAGS = (
    *(33422, 50712, 50714, 50717, 50829),  # The pattern, the levels and the active area.
    *(50718, 50719, 50720),  # The default scale and crop.
    *(34675, 50721, 50722, 50728, 50729, 50730),  # Colour, white balance and baseline exposure.
    *(51008, 51009, 51022),  # Opcodes.
)

logging.getLogger("tifffile").setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Contents:
    spans: list[Span]
    shaping_tags: tuple[Any, ...] = ()
    software: str = ""
    is_plain_pixels: bool = False
    """A finished picture without compression: a retouch changes only the bytes under it."""


def contents_of(file: BinaryIO) -> Contents:
    """A file of an unknown kind, or a damaged one, counts as picture throughout."""
    size = file.seek(0, io.SEEK_END)
    try:
        found = _parsed(file, size)
        if found.spans and all(0 < length <= size - start for start, length in found.spans):
            return found
    except Exception:  # The decoder will say what is wrong with it, whatever tifffile raises.
        pass
    return Contents([(0, size)])


def read_at(file: BinaryIO, offset: int, length: int) -> bytes:
    file.seek(offset)
    return file.read(length)


def _parsed(file: BinaryIO, size: int) -> Contents:
    head = read_at(file, 0, 108)
    if head.startswith(b"\xff\xd8"):
        return Contents(list(_jpeg_spans(file, size)))
    if head.startswith((PNG_MAGIC, b"RIFF")):
        chunks = png_chunks(file) if head.startswith(PNG_MAGIC) else _riff_chunks(file)
        return Contents([span for kind, span in chunks if kind in PICTURE_CHUNKS and span[1]])
    if head.startswith(b"FUJIFILM"):
        return Contents([struct.unpack(">II", head[100:])])
    if head[4:8] == b"ftyp":
        boxes = _boxes(file, (0, size))
        is_canon = head[8:12] == b"crx "
        return Contents([boxes[b"mdat"]] if is_canon else list(_heif_spans(file, boxes[b"meta"])))
    return _tiff_contents(file, size, is_panasonic=head.startswith(b"IIU\0"))


def _tiff_contents(file: BinaryIO, size: int, *, is_panasonic: bool) -> Contents:
    file.seek(0)
    with tifffile.TiffFile(file, name="picture") as tiff:
        first = tiff.pages.first
        if is_panasonic:
            start = first.tags[PANASONIC_RAW_OFFSET].value
            return Contents([(start, size - start)])
        pages = [
            page.aspage()
            for top in islice(tiff.pages, MAX_PAGES)
            for page in (top, *islice(top.pages or (), MAX_PAGES))
        ]
        # Editors replace the previews.
        main = max(pages, key=lambda page: (not page.is_reduced, sum(page.databytecounts)))
        tags = [page.tags.valueof(code) for page in (first, main) for code in SHAPING_TAGS]
        return Contents(
            list(zip(main.dataoffsets, main.databytecounts, strict=True)),
            tuple(tags),
            first.software,
            is_plain_pixels=main.compression == 1 and main.photometric in (1, 2),
        )


def _jpeg_spans(file: BinaryIO, size: int) -> Iterator[Span]:
    offset = 2
    while (head := read_at(file, offset, 4 + len(ICC_SEGMENT)))[0] == 0xFF:
        marker, length = head[1], 2 + int.from_bytes(head[2:4])
        if marker == START_OF_SCAN:
            yield offset, size - offset
            return
        is_metadata = marker == COMMENT or 0xE0 <= marker <= 0xEF
        if not is_metadata or head.endswith(ICC_SEGMENT):
            yield offset, length
        offset += length
    raise ValueError("no scan")


def png_chunks(file: BinaryIO) -> Iterator[tuple[bytes, Span]]:
    """Each chunk's type, and its data."""
    offset = 8
    while (head := read_at(file, offset, 8))[4:].isalpha():
        length = int.from_bytes(head[:4])
        yield head[4:], (offset + 8, length)
        offset += length + 12


def _riff_chunks(file: BinaryIO) -> Iterator[tuple[bytes, Span]]:
    offset = 12
    while (head := read_at(file, offset, 8))[:3].isalnum():
        length = int.from_bytes(head[4:], "little")
        yield head[:4], (offset + 8, length)
        offset += 8 + length + length % 2


def _each_box(file: BinaryIO, within: Span) -> Iterator[tuple[bytes, Span]]:
    """ISO/IEC 14496-12: each box's type, and its body."""
    offset, end = within[0], sum(within)
    while offset + 8 <= end:
        head = read_at(file, offset, 16)
        length = int.from_bytes(head[:4]) or end - offset
        skip, length = (16, int.from_bytes(head[8:])) if length == 1 else (8, length)
        yield head[4:8], (offset + skip, length - skip)
        offset += max(length, skip)


def _boxes(file: BinaryIO, within: Span) -> dict[bytes, Span]:
    """The largest box of each type."""
    return dict(sorted(_each_box(file, within), key=lambda box: box[1][1]))


def _heif_spans(file: BinaryIO, meta: Span) -> Iterator[Span]:
    """HEIC and AVIF keep their EXIF and XMP as items among the picture's tiles."""
    boxes = _boxes(file, (meta[0] + 4, meta[1] - 4))
    start, length = boxes[b"iinf"]
    skip = 8 if read_at(file, start, 1)[0] else 6
    metadata = set()
    for _, (offset, _) in _each_box(file, (start + skip, length - skip)):
        entry = read_at(file, offset, 14)
        item, kind = (entry[4:6], entry[8:12]) if entry[0] == 2 else (entry[4:8], entry[10:14])
        if kind in (b"Exif", b"mime"):
            metadata.add(int.from_bytes(item))
    table = io.BytesIO(read_at(file, *boxes[b"iloc"]))

    def number(width: int) -> int:
        if len(data := table.read(width)) < width:
            raise ValueError("the table is cut short")
        return int.from_bytes(data)

    version = number(4) >> 24
    offset_width, length_width, base_width, index_width = (int(n, 16) for n in table.read(2).hex())
    id_width = 4 if version == 2 else 2
    for _ in range(number(id_width) if length_width else 0):
        item_id, is_elsewhere = number(id_width), number(2 if version else 0) + number(2)
        base = number(base_width)
        for _ in range(number(2)):
            number(index_width if version else 0)
            span = base + number(offset_width), number(length_width)
            if item_id not in metadata and not is_elsewhere:
                yield span
