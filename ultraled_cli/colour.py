"""Colour spaces, camera matrices and white balance."""

from dataclasses import dataclass

import numpy as np

from ultraled_cli.frames import Array, CameraColour
from ultraled_cli.options import KELVIN_RANGE, ColourSpace

LUMA = np.array([0.2126, 0.7152, 0.0722], np.float32)
LUMA_601 = (0.299, 0.587, 0.114)
D65, D50 = (0.3127, 0.3290), (0.3457, 0.3585)
BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)

Chromaticity = tuple[float, float]


def xy_to_xyz(xy: Chromaticity) -> Array:
    return np.array([xy[0], xy[1], 1 - xy[0] - xy[1]]) / xy[1]


def adaptation(source: Chromaticity, target: Chromaticity) -> Array:
    """The Bradford transform of XYZ under one white to XYZ under another."""
    cones = (BRADFORD @ xy_to_xyz(target)) / (BRADFORD @ xy_to_xyz(source))
    return np.linalg.inv(BRADFORD) @ np.diag(cones) @ BRADFORD


@dataclass(frozen=True)
class Space:
    """An RGB space. A `gamma` of None is the sRGB curve."""

    title: str
    primaries: tuple[Chromaticity, Chromaticity, Chromaticity]
    white: Chromaticity = D65
    gamma: float | None = None

    def to_xyz(self, white: Chromaticity = D65) -> Array:
        columns = np.stack([xy_to_xyz(primary) for primary in self.primaries], 1)
        scaled = columns * np.linalg.solve(columns, xy_to_xyz(self.white))
        return adaptation(self.white, white) @ scaled

    def decode(self, encoded: Array) -> Array:
        return (encoded**self.gamma).astype(np.float32) if self.gamma else srgb_to_linear(encoded)

    @property
    def from_srgb(self) -> Array:
        return np.linalg.solve(self.to_xyz(), SRGB_TO_XYZ).astype(np.float32)


SPACES: dict[ColourSpace, Space] = {
    "srgb": Space("sRGB", ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06))),
    "p3": Space("Display P3", ((0.68, 0.32), (0.265, 0.69), (0.15, 0.06))),
    "adobe": Space(
        "Adobe RGB (1998) compatible", ((0.64, 0.33), (0.21, 0.71), (0.15, 0.06)), D65, 563 / 256
    ),
    "prophoto": Space(
        "ProPhoto RGB", ((0.7347, 0.2653), (0.1596, 0.8404), (0.0366, 0.0001)), D50, 1.8
    ),
}
SRGB_TO_XYZ = SPACES["srgb"].to_xyz()


def srgb_to_linear(encoded: Array) -> Array:
    x = encoded.clip(0)
    return np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4).astype(np.float32)


def linear_to_srgb(linear: Array) -> Array:
    """Clips to 0..1."""
    x = linear.clip(0, 1)
    return np.where(x <= 0.0031308, 12.92 * x, 1.055 * x ** (1 / 2.4) - 0.055).astype(np.float32)


def kelvin_to_xy(kelvin: float) -> Chromaticity:
    """A black body below 4000 K (Krystek, 1985), and CIE daylight from there up."""
    t = kelvin
    if t < 4000:
        u = (0.860117757 + 1.54118254e-4 * t + 1.28641212e-7 * t**2) / (
            1 + 8.42420235e-4 * t + 7.08145163e-7 * t**2
        )
        v = (0.317398726 + 4.22806245e-5 * t + 4.20481691e-8 * t**2) / (
            1 - 2.89741816e-5 * t + 1.61456053e-7 * t**2
        )
        return uv_to_xy(complex(u, v))
    terms = (
        (-4.6070, 2.9678, 0.09911, 0.244063) if t <= 7000 else (-2.0064, 1.9018, 0.24748, 0.23704)
    )
    x = float(np.polyval(terms, 1000 / t))
    return x, -3 * x**2 + 2.87 * x - 0.275


def xy_to_kelvin(xy: Chromaticity) -> float:
    """The nearest of `kelvin_to_xy`'s lights. Formulas for this fail on stage and sodium light."""
    return float(_KELVINS[np.abs(_LOCUS_UV - xy_to_uv(xy)).argmin()])


def xy_to_uv(xy: Chromaticity) -> complex:
    """CIE 1960, as u + iv."""
    return complex(4 * xy[0], 6 * xy[1]) / (12 * xy[1] - 2 * xy[0] + 3)


def uv_to_xy(uv: complex) -> Chromaticity:
    scale = 2 * uv.real - 8 * uv.imag + 4
    return 3 * uv.real / scale, 2 * uv.imag / scale


_KELVINS = 1 / np.linspace(1 / KELVIN_RANGE[0], 1 / KELVIN_RANGE[1], 275)
_LOCUS_UV = np.array([xy_to_uv(kelvin_to_xy(kelvin)) for kelvin in _KELVINS.tolist()])


def is_usable(xyz_to_camera: Array) -> bool:
    """Whether a stated matrix can be inverted, and gives white a positive value in each channel."""
    if xyz_to_camera.shape != (3, 3) or not np.isfinite(xyz_to_camera).all():
        return False
    return bool(
        abs(np.linalg.det(xyz_to_camera)) > 1e-6 and (xyz_to_camera @ xy_to_xyz(D65) > 0).all()
    )


def xyz_to_camera(colour: CameraColour, kelvin: float | None = None) -> Array:
    """The camera's matrix: for daylight, or between its calibrations by the light's mired.

    Without any, its white-balanced channels are taken to be sRGB.
    """
    if kelvin is not None and len(colour.matrices_by_kelvin) > 1:
        lights = sorted(colour.matrices_by_kelvin, reverse=True)
        shares = [
            np.interp(1 / kelvin, np.reciprocal(lights, dtype=float), one)
            for one in np.eye(len(lights))
        ]
        return np.tensordot(shares, [colour.matrices_by_kelvin[light] for light in lights], 1)
    if colour.xyz_to_camera is not None:
        return colour.xyz_to_camera
    neutral = np.ones(3) if colour.neutral is None else colour.neutral
    return neutral[:, None] * np.linalg.inv(SRGB_TO_XYZ)


def light_of(colour: CameraColour, neutral: Array) -> Chromaticity:
    """The light that the camera sees as `neutral`. The matrix depends on it, so this iterates."""
    kelvin = None
    for _ in range(4):
        xyz = np.linalg.solve(xyz_to_camera(colour, kelvin), neutral).clip(1e-6)
        xy = xyz[0] / xyz.sum(), xyz[1] / xyz.sum()
        kelvin = xy_to_kelvin(xy)
    return xy


def balanced_to_srgb(colour: CameraColour, neutral: Array | None = None) -> Array:
    """From camera RGB that is balanced for `neutral` to linear sRGB. Grey stays grey."""
    srgb_to_camera = xyz_to_camera(colour) @ SRGB_TO_XYZ
    if neutral is not None and len(colour.matrices_by_kelvin) > 1:
        kelvin = xy_to_kelvin(light_of(colour, neutral))
        # A calibration holds for colours as they are under its own light (DNG 1.7, chapter 6).
        calibrated = np.clip(kelvin, min(colour.matrices_by_kelvin), max(colour.matrices_by_kelvin))
        to_light = adaptation(D65, kelvin_to_xy(calibrated))
        srgb_to_camera = xyz_to_camera(colour, kelvin) @ to_light @ SRGB_TO_XYZ
    return np.linalg.inv(srgb_to_camera / srgb_to_camera.sum(1, keepdims=True)).astype(np.float32)
