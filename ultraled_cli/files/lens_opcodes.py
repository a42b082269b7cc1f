"""A lens's faults as DNG opcodes over the whole frame, for an editor to correct."""

import struct

import numpy as np

from ultraled_cli.files.opcodes import Code, Opcode
from ultraled_cli.frames import Array
from ultraled_cli.lenses import RADII, Distortion, Lens, Vignetting, gain_points

DNG_1_3, OPTIONAL = 0x01030000, 1


def vignette_opcode(vignetting: Vignetting, corner: complex) -> Opcode:
    """For before any warp."""
    radii, gains = abs(gain_points(corner)).ravel(), vignetting.gains.mean(2).ravel()
    terms = _fit(radii, [2, 4, 6, 8, 10], gains - 1, 1 / gains)
    return Opcode(Code.FixVignetteRadial, DNG_1_3, OPTIONAL, struct.pack(">7d", *terms, 0.5, 0.5))


def warp_opcode(lens: Lens, corner: complex) -> Opcode:
    """Distortion and chromatic aberration together, zoomed to leave no corner empty."""
    bend = lens.distortion or Distortion("dng", np.ones_like(RADII))
    zoom, centre = bend.zoom_to_fill(corner), bend.centre
    unit = abs(complex(abs(centre.real), abs(centre.imag)) + corner)
    radii = np.linspace(0, 1, 65)
    green = zoom * np.interp(zoom * unit * radii, RADII, bend.scales)
    beside = np.ones((2, len(RADII))) if lens.ca is None else lens.ca.scales
    red, blue = (green * np.interp(green * unit * radii, RADII, scales) for scales in beside)
    tilt = bend.tangential * unit * zoom**2
    planes = [
        (*_fit(radii, [0, 2, 4, 6], own, radii), tilt.imag, tilt.real) for own in (red, green, blue)
    ]
    place = (centre.real / corner.real + 1) / 2, (centre.imag / corner.imag + 1) / 2
    planes = planes if lens.ca else planes[:1]
    body = struct.pack(">I", len(planes)) + np.r_[np.ravel(planes), place].astype(">f8").tobytes()
    return Opcode(Code.WarpRectilinear, DNG_1_3, OPTIONAL, body)


def _fit(radii: Array, powers: list[int], values: Array, weights: Array) -> Array:
    return np.linalg.lstsq(radii[:, None] ** powers * weights[:, None], values * weights)[0]
