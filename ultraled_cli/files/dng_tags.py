"""DNG tag codes (DNG 1.7), and their values as numbers."""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np
import tifffile

from ultraled_cli.files.exif import ASCII, RATIONAL, SIGNED_RATIONAL
from ultraled_cli.files.opcodes import Opcode, parse
from ultraled_cli.frames import Array
from ultraled_cli.metadata import Tags

CFA, LINEAR_RAW = 32803, 34892
UNCOMPRESSED, JPEG, JPEG_XL = 1, 7, 52546
D65_ILLUMINANT = 21


class Tag(IntEnum):
    SONY_SHADING = 28721
    SONY_VIGNETTING = 28722
    SONY_FRINGES = 28725
    SONY_DISTORTION = 28727
    CFA_REPEAT = 33421
    CFA_PATTERN = 33422
    VERSION = 50706
    BACKWARD_VERSION = 50707
    CAMERA_MODEL = 50708
    CFA_PLANE_COLOUR = 50710
    CFA_LAYOUT = 50711
    LINEARISATION = 50712
    BLACK_REPEAT = 50713
    BLACK = 50714
    BLACK_DELTA_H = 50715
    BLACK_DELTA_V = 50716
    WHITE = 50717
    SCALE = 50718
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
    HUE_TABLE_1 = 50938
    HUE_TABLE_2 = 50939
    FORWARD_MATRIX_1 = 50964
    FORWARD_MATRIX_2 = 50965
    ROW_INTERLEAVE = 50975
    OPCODES_1 = 51008
    OPCODES_2 = 51009
    OPCODES_3 = 51022
    NOISE_PROFILE = 51041
    USER_CROP = 51125
    GAIN_TABLE = 52525
    ILLUMINANT_3 = 52529
    CALIBRATION_3 = 52530
    COLOUR_MATRIX_3 = 52531
    FORWARD_MATRIX_3 = 52532
    ILLUMINANT_DATA_1 = 52533
    ILLUMINANT_DATA_2 = 52534
    ILLUMINANT_DATA_3 = 52535
    HUE_TABLE_3 = 52537
    GAIN_TABLE_2 = 52544
    COLUMN_INTERLEAVE = 52547


SONY_LENS_TABLES = (Tag.SONY_SHADING, Tag.SONY_VIGNETTING, Tag.SONY_FRINGES, Tag.SONY_DISTORTION)
GAIN_TABLES = (Tag.GAIN_TABLE, Tag.GAIN_TABLE_2)
ILLUMINANT_DATA = (Tag.ILLUMINANT_DATA_1, Tag.ILLUMINANT_DATA_2, Tag.ILLUMINANT_DATA_3)
MATRIX_PROFILE = {
    *(Tag.CAMERA_MODEL, Tag.ANALOG_BALANCE, Tag.ILLUMINANT_1, Tag.ILLUMINANT_2),
    *(Tag.COLOUR_MATRIX_1, Tag.COLOUR_MATRIX_2, Tag.CALIBRATION_1, Tag.CALIBRATION_2),
    *(Tag.ILLUMINANT_DATA_1, Tag.ILLUMINANT_DATA_2),
}
"""The part of a profile that our own rendering uses."""
LOOK_PROFILE = (
    *(Tag.CAMERA_MODEL, 50709, 50931, 50932),  # The camera's names, and calibration signatures.
    *(50934, 50936, 50941, 50942, 52552),  # The profile's names, embedding policy and copyright.
    *(50937, 51107, 50981, 50982, 51108),  # The hue tables' size and encoding, and the look table.
    *(50940, 51109, 51110, 50739, 50734),  # Tone: curve, offset, black, shadow scale, linear limit.
    *(50831, 50832, 50833, 50834, 50879),  # ICC profiles, and the colorimetric reference.
    50732,  # BaselineSharpness
)


def numbers(page: tifffile.TiffPage, code: Tag, *default: float) -> Array:
    """A tag's values, or `default` if it is absent."""
    tag = page.tags.get(code)
    if tag is None:
        return np.array(default, float)
    if tag.dtype in (RATIONAL, SIGNED_RATIONAL):
        top, bottom = _fractions(tag).T
        return top / np.where(bottom == 0, np.inf, bottom)
    return np.array(list(tag.value) if isinstance(tag.value, bytes) else tag.value, float, ndmin=1)


def _fractions(tag: tifffile.TiffTag) -> Array:
    # Read directly: tifffile cuts long lists of rationals short.
    tag.parent.filehandle.seek(tag.valueoffset)
    kind = tag.parent.tiff.byteorder + ("u4" if tag.dtype == RATIONAL else "i4")
    return tag.parent.filehandle.read_array(kind, 2 * tag.count).reshape(-1, 2)


def copied(page: tifffile.TiffPage, codes: Iterable[int]) -> Tags:
    """Those of these tags that the page has, ready for a little-endian file."""
    tags: Tags = {}
    for tag in filter(None, map(page.tags.get, codes)):
        value = tag.value
        if tag.dtype in (RATIONAL, SIGNED_RATIONAL):
            value = tuple(map(tuple, _fractions(tag).tolist()))
        elif tag.dtype == ASCII and isinstance(value, str):
            value = value.encode()
        elif tag.code in ILLUMINANT_DATA and page.parent.byteorder == ">":
            value = value[1::-1] + np.frombuffer(value, "u4", offset=2).byteswap().tobytes()
        elif not isinstance(value, bytes):
            value = tuple(np.ravel(value).tolist())
        if value:
            tags[tag.code] = int(tag.dtype), value
    return tags


def opcode_list(page: tifffile.TiffPage, code: Tag) -> list[Opcode]:
    return parse(bytes(page.tags.valueof(code, b"")))


def rationals(values: Array) -> tuple[tuple[int, int], ...]:
    return tuple((round(value * 1_000_000), 1_000_000) for value in np.ravel(values).tolist())
