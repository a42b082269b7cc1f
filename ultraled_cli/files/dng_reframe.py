"""A DNG's lens corrections, restated for a part of the picture that they were made for."""

import struct
from collections.abc import Iterable

import numpy as np

from ultraled_cli.files import exif
from ultraled_cli.files.dng_tags import GAIN_TABLES, Tag
from ultraled_cli.files.opcodes import WARPS, Code, Opcode
from ultraled_cli.frames import Array
from ultraled_cli.geometry import Size, Window, whole
from ultraled_cli.metadata import Tags

# The power of the radius that goes with each of a plane's terms. Negative ones are radii.
POWERS: dict[int, tuple[int, ...]] = {
    Code.FixVignetteRadial: (2, 4, 6, 8, 10),
    Code.WarpRectilinear: (0, 2, 4, 6, 1, 1),
    Code.WarpRectilinear2: (*range(15), 1, 1, -1, -1),
}
FISHEYE_POWERS = np.array([1, 3, 5, 7])
VIGNETTE_GRID = 33


def reframed_opcodes(opcodes: Iterable[Opcode], size: Size, part: Window) -> list[Opcode]:
    """A warp is left out if its centre is outside `part`, which DNG has no way to say."""
    if part == whole(size):
        return list(opcodes)
    moved = (
        _gain_map(opcode, size, part)
        if opcode.code == Code.GainMap
        else _radial(opcode, size, part)
        for opcode in opcodes
    )
    return [opcode for opcode in moved if opcode is not None]


def reframed_tags(tags: Tags, size: Size, part: Window) -> Tags:
    """The same for a profile's gain tables, such as ProRAW's local tone map."""
    return tags | {
        code: (exif.UNDEFINED, _regridded(tags[code][1], "<", 8, size, part))
        for code in GAIN_TABLES
        if code in tags
    }


def without_fringe_opcodes(opcodes: Iterable[Opcode]) -> list[Opcode]:
    """For pixels whose colours have been aligned: every plane is warped as green is."""
    plain = []
    for opcode in opcodes:
        if opcode.code in WARPS and struct.unpack_from(">I", opcode.body)[0] == 3:
            length = 8 * _term_count(opcode)
            head, green = opcode.body[:4], opcode.body[4 + length : 4 + 2 * length]
            opcode = opcode._replace(body=head + 3 * green + opcode.body[4 + 3 * length :])
        plain.append(opcode)
    return plain


def without_fringe_tags(tags: Tags) -> Tags:
    """Editors use Sony's three tables only together, so this one stays, as zeros."""
    if Tag.SONY_FRINGES not in tags:
        return tags
    kind, (count, *shifts) = tags[Tag.SONY_FRINGES]
    return tags | {Tag.SONY_FRINGES: (kind, (count, *[0] * len(shifts)))}


def _term_count(opcode: Opcode) -> int:
    return len(POWERS.get(opcode.code, FISHEYE_POWERS))


def _radial(opcode: Opcode, size: Size, part: Window) -> Opcode | None:
    """Radii count in distances from the centre to the farthest corner, which a crop changes."""
    is_warp = opcode.code in WARPS
    start, planes = (4, struct.unpack_from(">I", opcode.body)[0]) if is_warp else (0, 1)
    values = np.frombuffer(opcode.body, ">f8", planes * _term_count(opcode) + 2, start)
    terms, centre_px = values[:-2].reshape(planes, -1), values[-2:][::-1] * size
    reach_px = _reach(centre_px, size)
    centre_px -= part[:2]
    centre = centre_px / part.size
    if centre.min() < 0 or centre.max() > 1:
        return None if is_warp else _vignette_map(opcode, terms[0], centre_px, reach_px, part.size)
    scale = _reach(centre_px, part.size) / reach_px
    if opcode.code == Code.WarpFisheye:
        radii = np.linspace(0, 1, 64)[:, None]
        wanted = np.arctan(radii * scale) ** FISHEYE_POWERS @ terms.T / scale
        terms = np.linalg.lstsq(np.arctan(radii) ** FISHEYE_POWERS, wanted)[0].T
    else:
        terms = terms * scale ** np.array(POWERS[opcode.code])
    if opcode.code == Code.WarpRectilinear2:
        terms[:, -2:] = terms[:, -2:].clip(0, 1)
    moved = np.r_[terms.ravel(), centre[::-1]].astype(">f8").tobytes()
    return opcode._replace(body=opcode.body[:start] + moved + opcode.body[start + len(moved) :])


def _reach(centre_px: Array, size: Size) -> float:
    return float(np.hypot(*np.maximum(centre_px, size - centre_px)))


def _vignette_map(
    opcode: Opcode, terms: Array, centre_px: Array, reach_px: float, size: Size
) -> Opcode:
    y, x = (np.linspace(0, size[axis], VIGNETTE_GRID) - centre_px[axis] for axis in (0, 1))
    gains = np.polyval([*terms[::-1], 1], np.add.outer(y**2, x**2) / reach_px**2)
    step = 1 / (VIGNETTE_GRID - 1)
    head = struct.pack(">10I4dI", 0, 0, *size, 0, 3, 1, 1, *gains.shape, step, step, 0, 0, 1)
    return opcode._replace(code=Code.GainMap, body=head + gains.astype(">f4").tobytes())


def _gain_map(opcode: Opcode, size: Size, part: Window) -> Opcode | None:
    *area, _, _, row_pitch, column_pitch = struct.unpack_from(">8I", opcode.body)
    start, stop = np.subtract(area[:2], part[:2]), np.subtract(area[2:], part[:2])
    start, stop = np.maximum(start, start % (row_pitch, column_pitch)), np.minimum(stop, part.size)
    if (start >= stop).any():
        return None
    body = struct.pack(">4I", *start, *stop) + opcode.body[16:]
    return opcode._replace(body=_regridded(body, ">", 40, size, part))


def _regridded(data: bytes, order: str, offset: int, size: Size, part: Window) -> bytes:
    """At `offset` are a grid's spacing and origin, as shares of the height and width."""
    spacing, origin = np.frombuffer(data, f"{order}f8", 4, offset).reshape(2, 2) * size
    grid = np.array([spacing, origin - part[:2]]) / part.size
    return data[:offset] + grid.astype(f"{order}f8").tobytes() + data[offset + 32 :]
