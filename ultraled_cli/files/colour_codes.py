"""Colour that a file states by the code numbers of ITU-T H.273, as an ICC profile."""

import numpy as np

from ultraled_cli.colour import SPACES, Space, srgb_to_linear
from ultraled_cli.errors import UltraledError
from ultraled_cli.files import icc

ILLUMINANT_C = (0.310, 0.316)
SMPTE_170 = Space("SMPTE 170M", ((0.630, 0.340), (0.310, 0.595), (0.155, 0.070)))
PRIMARIES = {
    1: SPACES["srgb"],
    2: SPACES["srgb"],  # Unspecified.
    4: Space("BT.470 M", ((0.67, 0.33), (0.21, 0.71), (0.14, 0.08)), ILLUMINANT_C),
    5: Space("BT.470 BG", ((0.64, 0.33), (0.29, 0.60), (0.15, 0.06))),
    6: SMPTE_170,
    7: SMPTE_170,
    8: Space("Film", ((0.681, 0.319), (0.243, 0.692), (0.145, 0.049)), ILLUMINANT_C),
    9: Space("BT.2020", ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046))),
    11: Space("DCI-P3", SPACES["p3"].primaries, (0.314, 0.351)),
    12: SPACES["p3"],
    22: Space("EBU 3213", ((0.630, 0.340), (0.295, 0.605), (0.155, 0.077))),
}
SRGB_CURVES, BT709_CURVES, HDR_CURVES = (2, 13), (1, 6, 14, 15), (16, 18)
GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0}
EXPORT = "export it as an ordinary JPEG or TIFF first"


def profile(primaries: int, transfer: int, *, full_range: bool = True) -> bytes:
    if transfer in HDR_CURVES:
        raise UltraledError(f"an HDR (PQ or HLG) picture; {EXPORT}")
    if primaries not in PRIMARIES or transfer not in (*SRGB_CURVES, *BT709_CURVES, *GAMMAS):
        raise UltraledError(f"its colour codes ({primaries}/{transfer}) aren't supported; {EXPORT}")
    encoded = np.linspace(0, 1, icc.CURVE_POINTS)
    if not full_range:
        encoded = ((encoded * 255 - 16) / 219).clip(0, 1)
    if transfer in BT709_CURVES:
        light = np.where(encoded < 0.081, encoded / 4.5, ((encoded + 0.099) / 1.099) ** (1 / 0.45))
    else:
        light = encoded ** GAMMAS[transfer] if transfer in GAMMAS else srgb_to_linear(encoded)
    return icc.matrix_profile(PRIMARIES[primaries], light)
