"""Writing 8 and 16-bit PNG. Strips are compressed in parallel: libpng alone takes many seconds."""

import os
import struct
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

import numpy as np
from isal import isal_zlib as zlib

from ultraled_cli.files.write import stamp
from ultraled_cli.frames import Array
from ultraled_cli.pictures import Picture

COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
SUB_FILTER, METRE = 1, 1
STRIP_BYTES = 1 << 21


def _chunk(kind: bytes, data: bytes) -> bytes:
    return (
        struct.pack(">I", len(data))
        + kind
        + data
        + struct.pack(">I", zlib.crc32(data, zlib.crc32(kind)))
    )


def _deflated(strip: Array) -> tuple[Array, bytes]:
    """Filtered rows, and a chunk of deflate blocks that can be joined to the next strip's."""
    pixel_bytes = strip.shape[2] * strip.itemsize
    rows = (
        strip.astype(strip.dtype.newbyteorder(">"), order="C")
        .view(np.uint8)
        .reshape(len(strip), -1)
    )
    filtered = np.empty((len(rows), rows.shape[1] + 1), np.uint8)
    filtered[:, 0] = SUB_FILTER
    filtered[:, 1 : pixel_bytes + 1] = rows[:, :pixel_bytes]
    np.subtract(rows[:, pixel_bytes:], rows[:, :-pixel_bytes], filtered[:, pixel_bytes + 1 :])
    deflater = zlib.compressobj(1, wbits=-15)
    return filtered, _chunk(
        b"IDAT", deflater.compress(filtered.data) + deflater.flush(zlib.Z_FULL_FLUSH)
    )


def write_png(file: BinaryIO, picture: Picture) -> None:
    pixels = picture.pixels
    height, width, channels = pixels.shape
    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, COLOUR_TYPES[channels])
    file.write(b"\x89PNG\r\n\x1a\n" + _chunk(b"IHDR", header))
    if picture.icc:
        file.write(_chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(picture.icc)))
    if picture.metadata.dpi:
        per_metre = (round(dots / 0.0254) for dots in stamp.dpi(picture))
        file.write(_chunk(b"pHYs", struct.pack(">IIB", *per_metre, METRE)))
    file.write(_chunk(b"eXIf", stamp.exif_block(picture)))
    file.write(_chunk(b"iTXt", b"XML:com.adobe.xmp" + bytes(5) + stamp.xmp(picture)))
    file.write(_chunk(b"IDAT", b"\x78\x01"))
    strips = np.array_split(pixels, min(pixels.nbytes // STRIP_BYTES + 1, height))
    checksum, workers = zlib.adler32(b""), min(os.cpu_count() or 1, 8)
    with ThreadPoolExecutor(workers) as pool:
        for start in range(0, len(strips), 4 * workers):
            for filtered, chunk in pool.map(_deflated, strips[start : start + 4 * workers]):
                checksum = zlib.adler32(filtered.data, checksum)
                file.write(chunk)
    last_block = zlib.compressobj(1, wbits=-15).flush()
    file.write(_chunk(b"IDAT", last_block + struct.pack(">I", checksum)) + _chunk(b"IEND", b""))
