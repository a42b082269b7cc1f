"""Choosing the colour that counts as white."""

import numpy as np

from ultraled_cli.colour import (
    D65,
    Chromaticity,
    kelvin_to_xy,
    light_of,
    uv_to_xy,
    xy_to_kelvin,
    xy_to_uv,
    xy_to_xyz,
    xyz_to_camera,
)
from ultraled_cli.frames import Array, CameraColour

# "daylight" is sRGB's own white, and "fluorescent" is CIE F2.
LIGHTS: dict[str, Chromaticity] = {
    "daylight": D65,
    "cloudy": kelvin_to_xy(7000),
    "shade": kelvin_to_xy(8000),
    "flash": kelvin_to_xy(5500),
    "tungsten": kelvin_to_xy(2856),
    "incandescent": kelvin_to_xy(2856),
    "fluorescent": (0.3721, 0.3751),
}
TINT_PER_UV = 3000
"""The scale of Adobe's tint slider."""
AUTO_KELVIN, AUTO_OFF_LOCUS_UV = (2400, 9000), 0.008
"""The lights that `auto` may find."""
COLOURED_LIGHT_UV = (0.03, 0.07)
"""A frame whose mean lies this far from all of those is lit in colour, and meant to look so."""


def choose_neutral(colour: CameraColour, wb: object, cells: Array, tint: float = 0) -> Array:
    """The camera's (R, G, B) for white under the `wb` option, scaled so that the largest is 1.

    `cells` is the binned frame, from 0 to 1.
    """
    has_matrix = colour.xyz_to_camera is not None
    if isinstance(wb, tuple):
        neutral = np.array(wb)
    elif wb == "camera" and colour.neutral is not None:
        neutral = colour.neutral
    elif wb == "auto" or (wb == "camera" and not has_matrix):
        neutral = _automatic(colour, cells) if has_matrix else _grey_world(cells)
    elif isinstance(wb, str):
        neutral = _seen(colour, LIGHTS.get(wb, D65))
    else:
        neutral = _seen(colour, kelvin_to_xy(float(wb)))  # type: ignore[arg-type]
    if tint:
        light = light_of(colour, neutral)
        # A picture turns magenta when the light is taken to be greener.
        greener = xy_to_uv(light) + _towards_green(xy_to_kelvin(light)) * tint / TINT_PER_UV
        neutral = neutral * _seen(colour, uv_to_xy(greener)) / _seen(colour, light)
    return (neutral / neutral.max()).clip(0.02).astype(np.float32)


def _seen(colour: CameraColour, light: Chromaticity) -> Array:
    return (xyz_to_camera(colour, xy_to_kelvin(light)) @ xy_to_xyz(light)).clip(1e-3)


def _towards_green(kelvin: float) -> complex:
    """The unit normal of the black-body locus."""
    step = 0.98 if kelvin < 4000 else 1 / 0.98
    warmer, cooler = (xy_to_uv(kelvin_to_xy(k)) for k in sorted((kelvin, kelvin * step)))
    return 1j * (warmer - cooler) / abs(warmer - cooler)


def _grey_world(cells: Array) -> Array:
    """The neutral that makes the unclipped part of the frame grey on average."""
    usable = cells[cells.max(-1) < 0.8]
    # Lamps are bright but small; capping their weight lets the lit scene decide.
    level = np.abs(usable).sum(1, keepdims=True)
    cap = np.quantile(level, 0.9) if len(usable) else 1
    mean = (usable / np.maximum(level, cap + 1e-12)).sum(0, dtype=np.float64)
    return mean.clip(mean.max() / 8) if mean.max() > 0 else np.ones(3)


def _automatic(colour: CameraColour, cells: Array) -> Array:
    """The usual light that comes nearest to a grey world, or daylight for a coloured stage."""
    mean = light_of(colour, _grey_world(cells))
    kelvin = float(np.clip(xy_to_kelvin(mean), *AUTO_KELVIN))
    on_locus, green = xy_to_uv(kelvin_to_xy(kelvin)), _towards_green(kelvin)
    off_locus = ((xy_to_uv(mean) - on_locus) / green).real
    light = on_locus + green * float(np.clip(off_locus, -AUTO_OFF_LOCUS_UV, AUTO_OFF_LOCUS_UV))
    doubt = float(np.interp(abs(xy_to_uv(mean) - light), COLOURED_LIGHT_UV, (0, 1)))
    return _seen(colour, uv_to_xy(light + doubt * (xy_to_uv(D65) - light)))
