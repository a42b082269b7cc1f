"""A DNG's shading, warp and pixel shape (DNG 1.7, chapter 7)."""

import struct
from dataclasses import dataclass, replace

import numpy as np
import tifffile
from numpy.polynomial.polynomial import polyval

from ultraled_cli.errors import UltraledError
from ultraled_cli.files import opcodes
from ultraled_cli.files.dng_tags import Tag, numbers, opcode_list
from ultraled_cli.files.opcodes import SHADINGS, WARPS, Code, Opcode
from ultraled_cli.files.read.sensor_data import Box
from ultraled_cli.frames import Array, GainMap
from ultraled_cli.layouts import LAYOUTS, Layout
from ultraled_cli.lenses import (
    GAIN_NODES,
    RADII,
    Aberration,
    Distortion,
    Lens,
    Vignetting,
    bilinear,
    gain_points,
)

MOST_STRETCH = 4
MOST_OPCODES = 64
"""Enough for a gain map on each site of an X-Trans pattern."""
TERMS_PER_PLANE = {Code.WarpRectilinear: 6, Code.WarpFisheye: 4, Code.WarpRectilinear2: 19}


@dataclass(frozen=True)
class _Image:
    """What one list of opcodes works on. `crop` is the frame's place in it."""

    size: tuple[int, int]
    crop: Box
    layout: Layout
    corner: complex

    def point(self, across: float, down: float) -> complex:
        """The lens's point at these shares of the image."""
        top, left, bottom, right = self.crop
        x = (across * self.size[1] - left) / (right - left)
        y = (down * self.size[0] - top) / (bottom - top)
        return complex((2 * x - 1) * self.corner.real, (2 * y - 1) * self.corner.imag)

    def unit(self, centre: complex) -> float:
        """An opcode's radii are 1 at the corner furthest from its centre."""
        return max(abs(self.point(x, y) - centre) for x in (0, 1) for y in (0, 1))


def read_optics(
    page: tifffile.TiffPage, layout: Layout, active: Box, crop: Box
) -> tuple[GainMap | None, Lens]:
    """The shading that is part of decoding, and the rest. `layout` and `crop` are of `active`."""
    size, (top, left, bottom, right) = (crop[2] - crop[0], crop[3] - crop[1]), active
    lens = Lens(stretch=_stretch(page))
    mosaic = _Image((bottom - top, right - left), crop, layout, lens.corner(size))
    in_sensor = crop[0] + top, crop[1] + left, crop[2] + top, crop[3] + left
    stored = _Image((page.imagelength, page.imagewidth), in_sensor, layout, mosaic.corner)
    developed = mosaic if layout.kind == "mono" else replace(mosaic, layout=LAYOUTS["linear"])
    steps = [
        (opcode, image, tag)
        for tag, image in (
            (Tag.OPCODES_1, stored),
            (Tag.OPCODES_2, mosaic),
            (Tag.OPCODES_3, developed),
        )
        for opcode in opcode_list(page, tag)
        if opcode.code in (*WARPS, *SHADINGS)
    ]
    if len(steps) > MOST_OPCODES:
        raise opcodes.unsupported(steps[-1][0])
    # By whether they are part of decoding. A mosaic's gain maps are, since colour relies on them.
    shadings: dict[bool, Array] = {}
    previous = None
    for opcode, image, tag in steps:
        try:
            with np.errstate(all="ignore"):
                if opcode.code in SHADINGS:
                    sites = _shading(opcode, image, lens.distortion)
                    if image is stored:
                        sites = np.roll(sites, (-top, -left), (0, 1))
                    decodes = not opcode.is_optional or (
                        opcode.code == Code.GainMap and tag != Tag.OPCODES_3
                    )
                    shadings[decodes] = shadings.get(decodes, 1) * sites
                elif not (lens.distortion or lens.ca):
                    lens = _with_warp(lens, opcode, image)
                elif previous != Code.WarpRectilinear2:  # What follows that is for older readers.
                    raise ValueError("a second warp")
        except ValueError, IndexError, ZeroDivisionError, struct.error:
            if not opcode.is_optional:
                raise opcodes.unsupported(opcode) from None
        previous = opcode.code
    gains = {decodes: _by_colour(sites, layout) for decodes, sites in shadings.items()}
    if False in gains:
        lens = replace(lens, vignetting=Vignetting("dng", gains[False]))
    return GainMap(gains[True]) if True in gains else None, lens


def _stretch(page: tifffile.TiffPage) -> tuple[float, float]:
    """Only DefaultScale's shape counts: the picture keeps every pixel that it has."""
    scale = numbers(page, Tag.SCALE)
    if len(scale) != 2 or not scale.min() > 0:
        return 1, 1
    across, down = (scale / scale.min()).tolist()
    if max(across, down) > MOST_STRETCH:
        raise UltraledError(f"its DefaultScale stretches it more than {MOST_STRETCH} times")
    return down, across


def _with_warp(lens: Lens, opcode: Opcode, image: _Image) -> Lens:
    (count,), width = struct.unpack_from(">I", opcode.body), TERMS_PER_PLANE[Code(opcode.code)]
    values = np.frombuffer(opcode.body, ">f8", count * width + 2, 4)
    planes, centre = values[:-2].reshape(count, width)[:3], image.point(*values[-2:])
    unit = image.unit(centre)
    radii, tangential = np.maximum(RADII / unit, 1e-6), np.zeros((len(planes), 2))
    if opcode.code == Code.WarpRectilinear:
        scales, tangential = polyval(radii**2, planes[:, :4].T), planes[:, 4:]
    elif opcode.code == Code.WarpFisheye:
        angles = np.arctan(radii)
        scales = polyval(angles**2, planes.T) * angles / radii
    else:
        scales = np.array([polyval(radii.clip(*plane[17:]), plane[:15]) for plane in planes])
        (is_reciprocal,) = struct.unpack_from(">I", opcode.body, 4 + values.nbytes)
        scales, tangential = 1 / scales if is_reciprocal else scales, planes[:, 15:17]
    green = len(planes) // 2
    distortion = Distortion("dng", scales[green], centre, complex(*tangential[green, ::-1]) / unit)
    if not distortion.is_plausible(image.corner):
        raise ValueError("no lens draws like this")
    ca = None
    if len(planes) == 3 and np.ptp(scales, axis=0).any():
        drawn = np.maximum.accumulate(RADII * scales[1])
        beside = np.array([np.interp(RADII, drawn, own / scales[1]) for own in scales[::2]])
        ca = Aberration("dng", beside, centre)
    # Adobe writes a warp that leaves green in place where it knows only the fringes.
    moves_green = distortion.tangential or abs(distortion.scales - 1).max() > 1e-6
    return replace(lens, distortion=distortion if moves_green else None, ca=ca)


def _shading(opcode: Opcode, image: _Image, warp: Distortion | None) -> Array:
    """Gains over the sensor, for each site of the pattern and each channel: (P, P, N, N, 3)."""
    points = gain_points(image.corner)
    # After a warp, an opcode speaks of the corrected picture.
    points = points if warp is None else warp.in_picture(points)
    sites = np.ones((image.layout.period,) * 2 + (GAIN_NODES, GAIN_NODES, 3), np.float32)
    if opcode.code == Code.GainMap:
        _fill_from_gain_map(sites, opcode.body, image, points)
    else:
        *terms, across, down = struct.unpack_from(">7d", opcode.body)
        centre = image.point(across, down)
        radii = np.minimum(abs(points - centre) / image.unit(centre), 1)
        sites *= polyval(radii**2, [1, *terms])[..., None]
    if not Vignetting("dng", sites).is_plausible():
        raise ValueError("no lens shades like this")
    return sites


def _fill_from_gain_map(sites: Array, body: bytes, image: _Image, points: Array) -> None:
    top, left, bottom, right, plane, planes, row_pitch, column_pitch = struct.unpack_from(
        ">8I", body
    )
    rows, columns, step_y, step_x, first_y, first_x, depth = struct.unpack_from(">2I4dI", body, 32)
    table = np.frombuffer(body, ">f4", rows * columns * depth, 76).reshape(rows, columns, depth)
    origin, far = image.point(0, 0), image.point(1, 1)
    y, x = (
        (points - origin).imag / (far - origin).imag,
        (points - origin).real / (far - origin).real,
    )
    gains = bilinear(table, (y - first_y) / (step_y or 1), (x - first_x) / (step_x or 1))
    period = image.layout.period
    if bottom > top and right > left:  # An empty area means the whole image.
        for share, side, start, stop in (
            (y, image.size[0], top, bottom),
            (x, image.size[1], left, right),
        ):
            pixels = share.clip(0, 1) * side
            gains[(pixels < start - period) | (pixels > stop + period)] = 1
    chosen = sites[
        top % row_pitch % period :: row_pitch, left % column_pitch % period :: column_pitch
    ]
    if image.layout.pattern is not None:
        chosen *= gains[..., :1]
    else:
        for channel in range(plane, min(plane + planes, 3)):
            chosen[..., channel] *= gains[..., min(channel - plane, depth - 1)]


def _by_colour(sites: Array, layout: Layout) -> Array:
    """Sites of one colour are averaged."""
    is_mosaic = layout.kind in ("bayer", "xtrans") and len(sites) > 1
    everywhere = np.ones(sites.shape[:2], bool)
    return np.dstack(
        [sites[layout.pattern == c if is_mosaic else everywhere][..., c].mean(0) for c in range(3)]
    )
