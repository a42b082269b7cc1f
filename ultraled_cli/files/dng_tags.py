"""DNG tag codes (DNG 1.7), and their values as numbers."""

from enum import IntEnum

import numpy as np
import tifffile

from ultraled_cli.files.exif import RATIONAL, SIGNED_RATIONAL
from ultraled_cli.frames import Array

CFA, LINEAR_RAW = 32803, 34892


class Tag(IntEnum):
    CFA_REPEAT = 33421
    CFA_PATTERN = 33422
    VERSION = 50706
    BACKWARD_VERSION = 50707
    CAMERA_MODEL = 50708
    CFA_PLANE_COLOUR = 50710
    LINEARISATION = 50712
    BLACK_REPEAT = 50713
    BLACK = 50714
    BLACK_DELTA_H = 50715
    BLACK_DELTA_V = 50716
    WHITE = 50717
    CROP_ORIGIN = 50719
    CROP_SIZE = 50720
    COLOUR_MATRIX_1 = 50721
    COLOUR_MATRIX_2 = 50722
    CALIBRATION_1 = 50723
    CALIBRATION_2 = 50724
    ANALOG_BALANCE = 50727
    NEUTRAL = 50728
    WHITE_XY = 50729
    BASELINE_EXPOSURE = 50730
    ILLUMINANT_1 = 50778
    ILLUMINANT_2 = 50779
    ACTIVE_AREA = 50829
    MASKED_AREAS = 50830
    FORWARD_MATRIX_1 = 50964
    FORWARD_MATRIX_2 = 50965
    ROW_INTERLEAVE = 50975
    OPCODES_2 = 51009
    NOISE_PROFILE = 51041
    COLUMN_INTERLEAVE = 52547


def numbers(page: tifffile.TiffPage, code: Tag, *default: float) -> Array:
    """A tag's values, or `default` if it is absent."""
    tag = page.tags.get(code)
    if tag is None:
        return np.array(default, float)
    if tag.dtype in (RATIONAL, SIGNED_RATIONAL):
        # Read directly: tifffile cuts long lists of rationals short.
        page.parent.filehandle.seek(tag.valueoffset)
        kind = page.parent.byteorder + ("u4" if tag.dtype == RATIONAL else "i4")
        pairs = page.parent.filehandle.read_array(kind, 2 * tag.count).astype(float)
        return pairs[::2] / np.where(pairs[1::2] == 0, np.inf, pairs[1::2])
    return np.array(list(tag.value) if isinstance(tag.value, bytes) else tag.value, float, ndmin=1)


def rationals(values: Array) -> tuple[tuple[int, int], ...]:
    return tuple((round(value * 1_000_000), 1_000_000) for value in np.ravel(values).tolist())
