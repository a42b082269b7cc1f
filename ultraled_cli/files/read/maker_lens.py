"""The lens corrections that cameras write into their own RAW formats.

The makers publish none of this. Radii are in half-diagonals of the frame.
"""

import io
import struct
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from numpy.polynomial.polynomial import polyval
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from ultraled_cli.files.dng_tags import SONY_LENS_TABLES, Tag
from ultraled_cli.files.exif import EXIF_DIRECTORY
from ultraled_cli.frames import Array, RawFrame
from ultraled_cli.lenses import RADII, Aberration, Distortion, Lens, Vignetting, curve_through

SUB_DIRECTORIES, MAKER_NOTE = 330, 37500
SONY_SHADING_ON = (257, 272)
FUJI_DIRECTORY, FUJI_DISTORTION, FUJI_CA, FUJI_VIGNETTING = 0xF000, 0xF00B, 0xF00F, 0xF010
FUJI_CROP_MODE, FUJI_CROP = 0x104D, 1.25
OLYMPUS_PROCESSING, OLYMPUS_DISTORTION, OLYMPUS_CA = 0x2040, 0x150A, 0x150C
PANASONIC_DISTORTION = 0x0119
NIKON_LENS = 0x0084
HEADER_BYTES = 1 << 20

Directory = Mapping[int, Any]


def with_makers_lens(frame: RawFrame, file: BinaryIO) -> RawFrame:
    return replace(frame, lens=frame.lens.filled_from(read_makers_lens(file, frame.size)))


def read_makers_lens(file: BinaryIO, size: tuple[int, int]) -> Lens:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _read(file, size).plausible(size)
    except Exception:  # Damaged tables must not cost the picture, whatever they raise.
        return Lens()


def _read(file: BinaryIO, size: tuple[int, int]) -> Lens:
    file.seek(0)
    head, corner = file.read(HEADER_BYTES), Lens().corner(size)
    if head.startswith(b"FUJIFILM"):
        file.seek(struct.unpack_from(">I", head, 100)[0])
        tiff = io.BytesIO(file.read(HEADER_BYTES))
        return _fuji(_directory(tiff, _directory(tiff)[FUJI_DIRECTORY]), _fuji_crop(head), corner)
    if not head.startswith((b"II", b"MM")):
        return Lens()
    first = _directory(file)
    if head.startswith(b"IIU\0"):
        return _panasonic(first[PANASONIC_DISTORTION][0], np.hypot(*size) / 2)
    for tags in (
        first,
        *(_directory(file, int(at)) for at in _numbers(first, SUB_DIRECTORIES)[:8]),
    ):
        if tags.keys() & set(SONY_LENS_TABLES):
            return _sony(tags, corner)
    note = _directory(file, first[EXIF_DIRECTORY])[MAKER_NOTE] if EXIF_DIRECTORY in first else b""
    for mark in (b"OLYMPUS\0", b"OM SYSTEM\0\0\0"):
        if note.startswith(mark):
            # Offsets count from the start of the note, but its byte order follows the mark.
            tiff = io.BytesIO(note[len(mark) : len(mark) + 2] + note[2:])
            return _olympus(_directory(tiff, _directory(tiff, len(mark) + 4)[OLYMPUS_PROCESSING]))
    if note.startswith(b"Nikon\0\2"):
        shortest, longest, wide, long = _numbers(_directory(io.BytesIO(note[10:])), NIKON_LENS)
        if longest > shortest:
            return Lens(
                name=f"{shortest:g}-{longest:g}mm f/{wide:g}" + f"-{long:g}" * (long > wide).item()
            )
    return Lens()


def _directory(tiff: BinaryIO, offset: int | None = None) -> Directory:
    """The first directory unless told. Only the byte order is taken from the header."""
    tiff.seek(0)
    header = tiff.read(8)
    is_little = header.startswith(b"II")
    directory = ImageFileDirectory_v2((b"II*\0" if is_little else b"MM\0*") + header[4:])
    tiff.seek(directory.next if offset is None else offset)
    directory.load(tiff)
    return directory


def _numbers(tags: Directory, code: int) -> Array:
    return np.array(tags.get(code, ()), float, ndmin=1)


def _sony(tags: Directory, corner: complex) -> Lens:
    def curves(code: int, count: int) -> Array | None:
        """A lens that tells the camera nothing leaves zeros."""
        table = _numbers(tags, code).astype(int).astype(np.int16)
        if not table[1:].any():
            return None
        rows = table[1 : table[0] + 1].astype(float).reshape(count, -1)
        knots = (np.arange(rows.shape[1]) + 0.5) / (rows.shape[1] - 1)
        return np.array([curve_through(knots, row) for row in rows])

    light, bend = curves(Tag.SONY_VIGNETTING, 1), curves(Tag.SONY_DISTORTION, 1)
    colour = curves(Tag.SONY_FRINGES, 2)
    # With Shading Comp. on, the camera has already put part of the gain into the RAW.
    share = 0.5 if np.isin(_numbers(tags, Tag.SONY_SHADING), SONY_SHADING_ON).any() else 1
    stops = None if light is None else share * (2 ** (light[0] / 2**13) - 1)
    return Lens(
        None if stops is None else Vignetting.radial("sony", 2**stops, corner),
        None if bend is None else Distortion("sony", 1 + bend[0] / 2**14),
        None if colour is None else Aberration("sony", 1 + colour / 2**21),
    )


def _fuji_crop(head: bytes) -> float:
    """The tables are for the whole sensor, even where the camera has kept only its middle."""
    start = head.find(b"FUJIFILM\x0c\0\0\0")
    note = {} if start < 0 else _directory(io.BytesIO(b"II" + head[start + 2 :]), 12)
    return FUJI_CROP if note.get(FUJI_CROP_MODE) in (2, 4) else 1


def _fuji(tags: Directory, crop: float, corner: complex) -> Lens:
    def curves(code: int, count: int, neutral: float) -> Array | None:
        """After one number that we don't need come the knots, and then each curve."""
        table = _numbers(tags, code)[1:].reshape(count + 1, -1)
        if (table[1:] == neutral).all():
            return None
        if count == 1 and table[0, 0] > 0:
            table = np.c_[[0, neutral], table]
        return np.array([curve_through(table[0] * crop, row) for row in table[1:]])

    light, bend = curves(FUJI_VIGNETTING, 1, 100), curves(FUJI_DISTORTION, 1, 0)
    colour = curves(FUJI_CA, 2, 0)
    return Lens(
        None if light is None else Vignetting.radial("fuji", 100 / light[0], corner),
        None if bend is None else Distortion.from_sensor("fuji", RADII / (1 + bend[0] / 100)),
        None if colour is None else Aberration("fuji", 1 + colour),
    )


def _olympus(tags: Directory) -> Lens:
    bend, colour = _numbers(tags, OLYMPUS_DISTORTION), _numbers(tags, OLYMPUS_CA)
    distortion = ca = None
    if bend[:3].any():
        scale = bend[3]
        distortion = Distortion("olympus", scale * polyval((scale * RADII) ** 2, [1, *bend[:3]]))
    if colour.any():
        ca = Aberration("olympus", 1 + polyval(RADII**2, colour.reshape(2, 3).T))
    return Lens(None, distortion, ca)


def _panasonic(table: bytes, half_diagonal_px: float) -> Lens:
    words = np.frombuffer(table, "<i2", 16).astype(int)
    terms = words[[8, 4, 11]] / (2**15 + words[5])
    if not words[7] & 15 or not terms.any():
        return Lens()
    # The table says how long its unit is: that of the whole sensor, where the frame is 16:9 or 1:1.
    unit = words[12] / half_diagonal_px
    radii = RADII / unit if 0.9 < unit < 1.4 else RADII
    return Lens(None, Distortion.from_sensor("panasonic", RADII * polyval(radii**2, [1, *terms])))
