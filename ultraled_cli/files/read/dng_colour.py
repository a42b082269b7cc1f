"""A DNG's colour matrices and white balance."""

import numpy as np
import tifffile

from ultraled_cli.colour import is_usable, xy_to_kelvin, xy_to_xyz
from ultraled_cli.files.dng_tags import Tag, copied, numbers, rationals
from ultraled_cli.files.exif import ASCII, RATIONAL
from ultraled_cli.frames import Array, CameraColour
from ultraled_cli.metadata import Tags

# EXIF light sources. Any other is taken for daylight.
ILLUMINANT_KELVIN = {2: 4200, 3: 2850, 10: 6500, 11: 7500, 12: 6400, 13: 5000, 14: 4200, 15: 3500}
ILLUMINANT_KELVIN |= {
    16: 2900,
    17: 2856,
    18: 4874,
    19: 6774,
    21: 6504,
    22: 7500,
    23: 5003,
    24: 3200,
}
PARTS = "ILLUMINANT COLOUR_MATRIX CALIBRATION FORWARD_MATRIX HUE_TABLE ILLUMINANT_DATA"
CALIBRATIONS = [[Tag[f"{part}_{slot}"] for part in PARTS.split()] for slot in (1, 2, 3)]
"""A DNG holds up to three. A forward matrix is only right with the hue table made for it."""


def read_colour(page: tifffile.TiffPage) -> CameraColour:
    """The daylight matrix and as-shot neutral, with the tags that a DNG made from this keeps."""
    balance = numbers(page, Tag.ANALOG_BALANCE, 1, 1, 1)
    kept: Tags = {}
    matrices: dict[float, Array] = {}
    free_slots = iter(CALIBRATIONS)
    for codes in CALIBRATIONS:
        illuminant, matrix_tag, calibration = codes[:3]
        matrix = numbers(page, matrix_tag)
        if matrix.size != 9 or not is_usable(matrix.reshape(3, 3)):
            continue
        source = int(numbers(page, illuminant, 21)[0])
        correction = numbers(page, calibration, *np.eye(3).ravel()).reshape(3, 3)
        correction = correction if is_usable(correction) else np.eye(3)
        for code, target in zip(codes, next(free_slots), strict=True):
            if numbers(page, code).any():
                kept[target] = copied(page, [code])[code]
        matrices[ILLUMINANT_KELVIN.get(source, 5500)] = balance[:, None] * (
            correction @ matrix.reshape(3, 3)
        )
    stated = numbers(page, Tag.NEUTRAL)[:3]
    neutral = stated if stated.size == 3 and (stated > 0).all() else None
    if not matrices:
        return CameraColour(None, neutral)
    white_xy = numbers(page, Tag.WHITE_XY)
    if neutral is None and white_xy.size == 2 and (white_xy > 0).all():
        warm, cool = min(matrices), max(matrices)
        share = np.interp(1 / xy_to_kelvin(tuple(white_xy)), [1 / cool, 1 / warm], [0, 1])
        neutral = (share * matrices[warm] + (1 - share) * matrices[cool]) @ xy_to_xyz(
            tuple(white_xy)
        )
    kept[Tag.ANALOG_BALANCE] = RATIONAL, rationals(balance)
    if isinstance(name := page.tags.valueof(Tag.CAMERA_MODEL), str) and name:
        kept[Tag.CAMERA_MODEL] = ASCII, name.encode()
    daylight = matrices[min(matrices, key=lambda kelvin: abs(kelvin - 6504))]
    return CameraColour(daylight, neutral, kept, matrices)
