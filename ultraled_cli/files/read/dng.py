"""Reading DNG. Levels and geometry come from the tags, since LibRaw rounds or omits them."""

import numpy as np
import tifffile

from ultraled_cli.errors import UltraledError
from ultraled_cli.files.dng_tags import CFA, LINEAR_RAW, Tag, numbers, opcode_list
from ultraled_cli.files.kinds import DAMAGED
from ultraled_cli.files.read import original
from ultraled_cli.files.read.dng_colour import read_colour
from ultraled_cli.files.read.dng_edits import edit_samples, edited_values
from ultraled_cli.files.read.dng_lens import read_optics
from ultraled_cli.files.read.dng_pixels import linearised, stored_values
from ultraled_cli.files.read.sensor_data import Box, SensorData, layout_of
from ultraled_cli.files.read.tiff_checks import all_pages, check_tiff
from ultraled_cli.frames import Array, NoiseProfile, RawFrame
from ultraled_cli.geometry import Window
from ultraled_cli.layouts import LAYOUTS, Layout
from ultraled_cli.metadata import Metadata

FLOAT_WHITE_DN = 65535
"""Floating-point samples have no unit of their own, so they are given this one."""


def read_dng(
    tiff: tifffile.TiffFile, metadata: Metadata, black_level: float | None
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
    return None if layout is None else _frame(first, page, layout, metadata, black_level)


def _layout(page: tifffile.TiffPage) -> Layout | None:
    """As seen from the corner of the active area."""
    if page.photometric == LINEAR_RAW:
        return {1: LAYOUTS["mono"], 3: LAYOUTS["linear"]}.get(page.samplesperpixel)
    colours = numbers(page, Tag.CFA_PLANE_COLOUR, 0, 1, 2).astype(int)
    shape = numbers(page, Tag.CFA_REPEAT, 2, 2).astype(int)
    pattern = colours[numbers(page, Tag.CFA_PATTERN).astype(int)].reshape(shape)
    if not (shape % 2).any() and (pattern == np.tile(pattern[:2, :2], shape // 2)).all():
        pattern = pattern[:2, :2]
    is_staggered = numbers(page, Tag.CFA_LAYOUT, 1)[0] != 1
    layout = None if is_staggered else layout_of(pattern)
    # LibRaw would misread a wider pattern as one that is two photosites across.
    if layout is None and pattern.shape[1] > 2:
        name = "Quad Bayer" if pattern.shape == (4, 4) else "{}×{}".format(*pattern.shape)
        raise UltraledError(
            f"its {name} filter pattern isn't supported; shoot at the camera's usual, binned size"
        )
    return layout


def _frame(
    first: tifffile.TiffPage,
    page: tifffile.TiffPage,
    layout: Layout,
    metadata: Metadata,
    black_level: float | None,
) -> RawFrame:
    values = stored_values(page)
    is_float = values.dtype.kind == "f"
    top, left, bottom, right = _box(numbers(page, Tag.ACTIVE_AREA, 0, 0, *values.shape[:2]))
    size = min(bottom, values.shape[0]) - top, min(right, values.shape[1]) - left
    crop = _default_crop(page, size)
    sensor_layout = layout.shifted(-top, -left)
    values = edited_values(opcode_list(page, Tag.OPCODES_1), values, sensor_layout)
    repeat = numbers(page, Tag.BLACK_REPEAT, 1, 1).astype(int)
    black = np.resize(numbers(page, Tag.BLACK, 0), (*repeat, page.samplesperpixel))
    whites = numbers(page, Tag.WHITE, 1 if is_float else 2**page.bitspersample - 1)
    masked = tuple(_box(area) for area in numbers(page, Tag.MASKED_AREAS).reshape(-1, 4))
    masked = masked or ((top, 0, bottom, left), (0, left, top, right))
    deltas = [numbers(page, tag) for tag in (Tag.BLACK_DELTA_V, Tag.BLACK_DELTA_H)]
    data = SensorData(
        linearised(values, page),
        sensor_layout,
        np.roll(black, (top, left), (0, 1)),
        whites.min(),
        _box(np.add(crop, (top, left, top, left))),
        # Deltas were measured on the covered photosites, so those would correct black twice.
        () if np.concatenate(deltas).any() else masked,
    )
    samples, cropped_layout, black_dn, is_measured = data.above_black(black_level)
    for axis, delta in enumerate(deltas):
        if black_level is None and len(delta) == size[axis]:
            np.moveaxis(samples, axis, -1)[...] -= delta[crop[axis] : crop[axis + 2]]
            black_dn += delta.mean()
    white_dn = float(whites.min() - black_dn)
    if samples.ndim == 3:
        # Each plane runs from its own black to its own white.
        blacks = black.mean((0, 1)) - black.mean() + black_dn if black_level is None else black_dn
        samples *= (white_dn / (np.resize(whites, 3) - blacks)).astype(np.float32)
    if is_float:
        samples *= FLOAT_WHITE_DN / white_dn
        np.nan_to_num(samples, copy=False, posinf=FLOAT_WHITE_DN, neginf=0)
        white_dn = FLOAT_WHITE_DN
    edit_samples(opcode_list(page, Tag.OPCODES_2), samples, white_dn, size, crop[:2])
    # The third list is for demosaiced values, which a mosaic's aren't yet.
    last, has_all_colours = opcode_list(page, Tag.OPCODES_3), page.photometric == LINEAR_RAW
    edit_samples(last, samples, white_dn, size, crop[:2], can_apply=has_all_colours)
    gain_map, lens = read_optics(page, layout, (top, left, top + size[0], left + size[1]), crop)
    return RawFrame(
        samples,
        cropped_layout,
        white_dn,
        read_colour(first),
        metadata,
        black_dn=float(black_dn),
        baseline_ev=float(numbers(first, Tag.BASELINE_EXPOSURE, 0)[0].clip(-8, 8)),
        gain_map=gain_map,
        lens=lens,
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


def _noise(page: tifffile.TiffPage, white_dn: float) -> NoiseProfile | None:
    """The tag gives each plane's variance as slope × x + offset, for x from 0 to 1."""
    planes = numbers(page, Tag.NOISE_PROFILE).reshape(-1, 2)
    if not len(planes) or not np.isfinite(planes).all() or planes[:, 0].min() <= 0:
        return None
    slope, offset = planes.mean(0)
    return NoiseProfile(
        float(slope * white_dn), float(max(offset * white_dn**2, 1 / 12) ** 0.5), "file"
    )
