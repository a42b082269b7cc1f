"""A DNG's sensor values, however they are compressed and ordered."""

import math
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import tifffile

from ultraled_cli.errors import UltraledError
from ultraled_cli.files.dng_tags import JPEG, Tag, numbers
from ultraled_cli.frames import Array

VC5 = 9
WORKERS = 2


def stored_values(page: tifffile.TiffPage) -> Array:
    """(H, W) or (H, W, 3), in the sensor's order and not yet linearised."""
    if page.compression == VC5:
        raise UltraledError(
            "GoPro's VC-5 compression can't be decoded; convert it with Adobe DNG Converter"
        )
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise UltraledError(
            f"DNG compression {page.compression} isn't supported; "
            "convert it with Adobe DNG Converter"
        )
    if page.axes == "SYX":
        values = np.moveaxis(page.asarray(maxworkers=WORKERS), 0, 2)
    else:
        values = _unfolded(page) if page.compression == JPEG else page.asarray(maxworkers=WORKERS)
    for axis, tag in enumerate((Tag.ROW_INTERLEAVE, Tag.COLUMN_INTERLEAVE)):
        if (fields := int(numbers(page, tag, 1)[0])) > 1:
            stored = np.argsort(np.arange(values.shape[axis]) % fields, kind="stable")
            values = values.take(np.argsort(stored), axis)
    return values


def linearised(values: Array, page: tifffile.TiffPage) -> Array:
    table = numbers(page, Tag.LINEARISATION).astype(np.uint16)
    return np.pad(table, (0, 65536 - len(table)), "edge")[values] if len(table) else values


def _unfolded(page: tifffile.TiffPage) -> Array:
    """Lossless JPEG. A strip or tile may be a frame of any shape, with its samples in order."""
    values = np.empty(page.shape, np.uint16)
    height, width, *channels = page.chunks
    across = -(-page.imagewidth // width)

    def decode(segment: tuple[bytes | None, int]) -> None:
        data, index = segment
        assert data is not None
        part = values[index // across * height :, index % across * width :][:height, :width]
        samples = imagecodecs.jpeg_decode(data)
        # Some writers leave out what overhangs the picture.
        shape = part.shape if samples.size == part.size else (-1, width, *channels)
        part[...] = samples.reshape(shape)[: len(part), : part.shape[1]]

    segments = page.parent.filehandle.read_segments(
        page.dataoffsets, page.databytecounts, length=math.prod(page.chunked), flat=True
    )
    with ThreadPoolExecutor(WORKERS, "dng") as pool:
        list(pool.map(decode, segments))
    return values
