"""Files whose copying stopped after their space was set aside, so that they end in zeros.

Most decoders make a picture of the zeros without complaint. But sound files are padded with
zeros too, so what counts is whether the picture depends on them.
"""

import io
from collections.abc import Callable
from typing import BinaryIO

import numpy as np

from ultraled_cli.errors import UltraledError
from ultraled_cli.files.camera_jpeg import END
from ultraled_cli.files.read.tiff_checks import all_pages, open_tiff
from ultraled_cli.frames import RawFrame

HALF_COPIED = "damaged: it ends in zeros, as a half-copied file does; copy it again from its source"
SHORTEST_BYTES, LONG_BYTES, BLOCK_BYTES = 64, 1 << 16, 1 << 16
OWN_BYTES = 4
"""The last value in a sound file may itself end in zero bytes."""
JPEG_COMPRESSIONS = (6, 7, 34892)
LOW_BLACK_DN, MOST_BLANK_ROWS = 4, 8


def decode_if_whole(file: BinaryIO, decode: Callable[[BinaryIO], RawFrame]) -> RawFrame:
    size = file.seek(0, io.SEEK_END)
    start = _start_of_zeros(file, size)
    if size - start < SHORTEST_BYTES or not _may_hold_pixels(file, start):
        return decode(file)
    try:
        frame = decode(file)
    except MemoryError:
        raise
    except Exception as error:  # Codecs and tag parsers each have their own errors.
        if isinstance(error, UltraledError) and size - start < max(LONG_BYTES, size // 50):
            raise
        raise UltraledError(HALF_COPIED) from error
    file.seek(0)
    # Low bytes make neither a JPEG marker nor a float that isn't finite.
    noise = np.random.default_rng(0).integers(1, 64, size - start - OWN_BYTES, np.uint8).tobytes()
    try:
        is_whole = _is_same_picture(frame, decode(io.BytesIO(file.read(start + OWN_BYTES) + noise)))
    except MemoryError:
        raise
    except Exception:  # The decoder reads there, if only to look ahead.
        is_whole = size - start < 4096
    if not is_whole:
        raise UltraledError(HALF_COPIED)
    return frame


def _start_of_zeros(file: BinaryIO, size: int) -> int:
    for stop in range(size, 0, -BLOCK_BYTES):
        start = file.seek(max(stop - BLOCK_BYTES, 0))
        if content := file.read(stop - start).rstrip(b"\0"):
            return start + len(content)
    return 0


def _may_hold_pixels(file: BinaryIO, start: int) -> bool:
    """Whether the zeros need a closer look. A TIFF's directories can often tell."""
    tiff = open_tiff(file)
    parts = [
        (page.compression, offset, offset + count)
        for page in (all_pages(tiff) if tiff else [])
        for offset, count in zip(page.dataoffsets, page.databytecounts, strict=False)
        if count
    ]
    reached = [part for part in parts if part[2] > start + OWN_BYTES]
    for compression, offset, _ in reached:
        file.seek(offset)
        head = file.read(2)
        file.seek(start - len(END))
        is_cut = offset >= start or (head == b"\xff\xd8" and file.read(len(END)) != END)
        if compression in JPEG_COMPRESSIONS and is_cut:
            raise UltraledError(HALF_COPIED)
    return bool(reached) or max((stop for *_, stop in parts), default=0) < 0.9 * start


def _is_same_picture(frame: RawFrame, altered: RawFrame) -> bool:
    """Or one that differs only where a sensor might truly have recorded zeros."""
    if frame.samples.shape != altered.samples.shape:
        return False
    samples = frame.samples.reshape(len(frame.samples), -1)
    differs = samples != altered.samples.reshape(samples.shape)
    if not differs.any():
        return True
    first = int(differs.any(1).argmax())
    # A copy stops anywhere, but blank rows begin where a row does.
    is_whole_rows = first > 0 and differs[first, OWN_BYTES:].mean() > 0.99
    if frame.black_dn >= LOW_BLACK_DN:
        return bool(is_whole_rows) and len(samples) - first <= MOST_BLANK_ROWS
    is_blank = np.abs(samples[max(first - 2, 0) :] + frame.black_dn) < 0.5
    # As a fisheye's circle does: the rows before are mostly blank, and end in blanks as well.
    fades_out = is_blank[:2].mean() > 0.7 and is_blank[:2, -samples.shape[1] // 16 :].all()
    return bool(is_blank[differs[max(first - 2, 0) :]].all() and (is_whole_rows or fades_out))
