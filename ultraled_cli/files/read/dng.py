"""Reading DNG. Levels and geometry come from the tags, since LibRaw rounds or omits them."""

from typing import BinaryIO

import numpy as np
import tifffile

from ultraled_cli.errors import UltraledError
from ultraled_cli.files.dng_tags import CFA, LINEAR_RAW, Tag, numbers
from ultraled_cli.files.kinds import DAMAGED
from ultraled_cli.files.read import libraw, original
from ultraled_cli.files.read.dng_colour import read_colour
from ultraled_cli.files.read.dng_opcodes import apply_polynomials, read_gain_map
from ultraled_cli.files.read.sensor_data import Box, SensorData, layout_of
from ultraled_cli.files.read.tiff_checks import all_pages, check_tiff
from ultraled_cli.frames import Array, NoiseProfile, RawFrame
from ultraled_cli.geometry import Window
from ultraled_cli.layouts import LAYOUTS, Layout
from ultraled_cli.metadata import Metadata

LOSSLESS_JPEG = 7
FLOAT_WHITE_DN = 65535
"""Floating-point samples have no unit of their own, so they are given this one."""


def read_dng(
    file: BinaryIO, tiff: tifffile.TiffFile, metadata: Metadata, black_level: float | None
) -> RawFrame | None:
    """None if the file is no DNG, or holds a sensor that only LibRaw can develop."""
    first, pages = tiff.pages.first, all_pages(tiff)
    if Tag.VERSION not in first.tags:
        return None
    raws = [
        page for page in pages if page.photometric in (CFA, LINEAR_RAW) and not page.subfiletype
    ]
    if not raws:
        raise UltraledError(DAMAGED)
    page = raws[0]
    check_tiff(page)
    layout = _layout(page)
    return None if layout is None else _frame(file, first, page, layout, metadata, black_level)


def _layout(page: tifffile.TiffPage) -> Layout | None:
    """As seen from the corner of the active area."""
    if page.photometric == LINEAR_RAW:
        return {1: LAYOUTS["mono"], 3: LAYOUTS["linear"]}.get(page.samplesperpixel)
    colours = numbers(page, Tag.CFA_PLANE_COLOUR, 0, 1, 2).astype(int)
    shape = numbers(page, Tag.CFA_REPEAT, 2, 2).astype(int)
    return layout_of(colours[numbers(page, Tag.CFA_PATTERN).astype(int)].reshape(shape))


def _frame(
    file: BinaryIO,
    first: tifffile.TiffPage,
    page: tifffile.TiffPage,
    layout: Layout,
    metadata: Metadata,
    black_level: float | None,
) -> RawFrame:
    values = _values(file, page)
    is_float = values.dtype.kind == "f"
    top, left, bottom, right = _box(numbers(page, Tag.ACTIVE_AREA, 0, 0, *values.shape[:2]))
    size = min(bottom, values.shape[0]) - top, min(right, values.shape[1]) - left
    crop = _default_crop(page, size)
    repeat = numbers(page, Tag.BLACK_REPEAT, 1, 1).astype(int)
    black = np.resize(numbers(page, Tag.BLACK, 0), (*repeat, page.samplesperpixel))
    white = numbers(page, Tag.WHITE, 1 if is_float else 2**page.bitspersample - 1).min()
    masked = tuple(_box(area) for area in numbers(page, Tag.MASKED_AREAS).reshape(-1, 4))
    data = SensorData(
        values,
        layout.shifted(-top, -left),
        np.roll(black, (top, left), (0, 1)),
        white,
        _box(np.add(crop, (top, left, top, left))),
        masked or ((top, 0, bottom, left), (0, left, top, right)),
    )
    samples, cropped_layout, black_dn, is_measured = data.above_black(black_level)
    for axis, tag in enumerate((Tag.BLACK_DELTA_V, Tag.BLACK_DELTA_H)):
        if black_level is None and len(deltas := numbers(page, tag)) == size[axis]:
            np.moveaxis(samples, axis, -1)[...] -= deltas[crop[axis] : crop[axis + 2]]
            black_dn += deltas.mean()
    white_dn = float(white - black_dn)
    if is_float:
        samples *= FLOAT_WHITE_DN / white_dn
        np.nan_to_num(samples, copy=False, posinf=FLOAT_WHITE_DN, neginf=0)
        white_dn = FLOAT_WHITE_DN
    opcodes = bytes(page.tags.valueof(Tag.OPCODES_2, b""))
    apply_polynomials(opcodes, samples, white_dn, crop[:2])
    return RawFrame(
        samples,
        cropped_layout,
        white_dn,
        read_colour(first),
        metadata,
        black_dn=float(black_dn),
        baseline_ev=float(numbers(first, Tag.BASELINE_EXPOSURE, 0)[0].clip(-8, 8)),
        gain_map=read_gain_map(opcodes, layout, size, crop),
        file_noise=_noise(page, white_dn) or _noise(first, white_dn),
        black_is_measured=is_measured,
        original=original.of_dng(page, size, Window(*crop)),
    )


def _box(edges: Array) -> Box:
    top, left, bottom, right = (round(edge) for edge in edges)
    return top, left, bottom, right


def _default_crop(page: tifffile.TiffPage, size: tuple[int, int]) -> Box:
    corner = numbers(page, Tag.CROP_ORIGIN, 0, 0)[::-1].round()
    return _box(
        np.r_[corner, np.minimum(corner + numbers(page, Tag.CROP_SIZE, *size[::-1])[::-1], size)]
    )


def _values(file: BinaryIO, page: tifffile.TiffPage) -> Array:
    if page.compression == LOSSLESS_JPEG and page.photometric == CFA:
        # Cameras fold a mosaic's tiles into JPEG frames in many ways, and LibRaw knows them.
        return libraw.read_values(file)
    values = page.asarray(maxworkers=2)
    if page.axes == "SYX":
        values = np.moveaxis(values, 0, 2)
    for axis, tag in enumerate((Tag.ROW_INTERLEAVE, Tag.COLUMN_INTERLEAVE)):
        if (fields := int(numbers(page, tag, 1)[0])) > 1:
            stored = np.argsort(np.arange(values.shape[axis]) % fields, kind="stable")
            values = values.take(np.argsort(stored), axis)
    table = numbers(page, Tag.LINEARISATION).astype(np.uint16)
    return np.pad(table, (0, 65536 - len(table)), "edge")[values] if len(table) else values


def _noise(page: tifffile.TiffPage, white_dn: float) -> NoiseProfile | None:
    """The tag gives each plane's variance as slope × x + offset, for x from 0 to 1."""
    planes = numbers(page, Tag.NOISE_PROFILE).reshape(-1, 2)
    if not len(planes) or not np.isfinite(planes).all() or planes[:, 0].min() <= 0:
        return None
    slope, offset = planes.mean(0)
    return NoiseProfile(
        float(slope * white_dn), float(max(offset * white_dn**2, 1 / 12) ** 0.5), "file"
    )
