"""Walking the parts of JPEG and ISO media files, for what their codecs don't hand over."""

import struct
from collections.abc import Iterator

APP1, APP2, APP13, START_OF_SCAN = 0xE1, 0xE2, 0xED, 0xDA
JPEG_START, JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"
EXIF_PREFIX = b"Exif\0\0"
XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"
EXTENDED_XMP_PREFIX = b"http://ns.adobe.com/xmp/extension/\0"
PHOTOSHOP_PREFIX = b"Photoshop 3.0\0"


def jpeg_segments(data: bytes, start: int = 0) -> Iterator[tuple[int, slice]]:
    """The marker and contents of each segment of the JPEG at `start`, up to its first scan."""
    at, marker = start + 2, 0
    while marker != START_OF_SCAN and 0 <= (at := data.find(b"\xff", at)) <= len(data) - 4:
        marker, length = struct.unpack_from(">xBH", data, at)
        if marker in (0, 0xFF):  # Padding.
            at += 1
        else:
            yield marker, slice(at + 4, at + 2 + length)
            at += 2 + length


def jpeg_end(data: bytes, start: int = 0) -> int | None:
    """Where the JPEG at `start` ends, if it has its end marker. A thumbnail's doesn't count."""
    scan = max((part.stop for _, part in jpeg_segments(data, start)), default=start)
    end = data.find(JPEG_END, scan)
    return end + len(JPEG_END) if end > 0 else None


def jpeg_blocks(data: bytes, marker: int, prefix: bytes, start: int = 0) -> list[bytes]:
    """What follows `prefix` in each segment of one kind."""
    return [
        data[part][len(prefix) :]
        for found, part in jpeg_segments(data, start)
        if found == marker and data.startswith(prefix, part.start)
    ]


def jpeg_xmp(data: bytes, start: int = 0) -> list[bytes]:
    """The standard packet, and the extension that holds what didn't fit in its 64 kB."""
    packets = jpeg_blocks(data, APP1, XMP_PREFIX, start)
    standard = b"".join(packets[:1])
    # Each part has the extension's 32-digit name, its length, and the part's offset in it.
    parts = sorted(jpeg_blocks(data, APP1, EXTENDED_XMP_PREFIX, start))
    return [*packets, b"".join(part[40:] for part in parts if part[:32] in standard)]


def boxes(data: bytes, inside: slice = slice(0, None)) -> Iterator[tuple[bytes, slice]]:
    """The type and contents of each box at one level of an AVIF, HEIC or CR3 file."""
    at, end, _ = inside.indices(len(data))
    while at + 8 <= end:
        size, kind = struct.unpack_from(">I4s", data, at)
        header = 16 if size == 1 else 8
        size = int.from_bytes(data[at + 8 : at + 16]) if size == 1 else size or end - at
        if size < header:
            return
        yield kind, slice(at + header, at + size)
        at += size
