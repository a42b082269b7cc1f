"""Choosing the ratio: from the frame, or from EXIF."""

import numpy as np

from ultraled_cli.colour import LUMA
from ultraled_cli.errors import UltraledError
from ultraled_cli.frames import Array
from ultraled_cli.metadata import Metadata

LIFTED_SHADOWS = 0.06
"""Where the right ratio puts the darker quarter of a scene, as a share of white."""
MAX_AUTO_RATIO = 200
MAX_LIFTED_NOISE = 0.15
BODY_SERIAL_NUMBER = 42033


def meter_ratio(balanced: Array, read_sigma: float) -> float:
    """The gain that a frame lacks, from its white-balanced cells and read noise (white is 1)."""
    cells = balanced.reshape(-1, 3)[:: max(balanced.size // 300_000, 1)]
    # Luminance alone would call a stage under blue light far darker than it looks.
    light = np.maximum(cells @ LUMA, cells.max(1) / 3)
    shadows, lit, peak = np.quantile(light, [0.25, 0.75, 0.995]).clip(1e-7)
    # Deep shadows in a frame that is otherwise bright belong to a daylight scene.
    for_shadows = min(LIFTED_SHADOWS / shadows, (0.15 / lit) ** 2)
    for_whole = min(0.8 / peak, 0.2 / max(light.mean(), 1e-7))
    ratio = max(for_shadows, for_whole, 1)
    ratio = np.interp(ratio, [1.4, 4, MAX_AUTO_RATIO], [1, 4, MAX_AUTO_RATIO])
    return float(f"{max(min(ratio, MAX_LIFTED_NOISE / read_sigma), 1):.3g}")


def body_of(metadata: Metadata) -> object:
    """What tells two cameras of one model apart, or None."""
    return metadata.exif_tags.get(BODY_SERIAL_NUMBER)


def exposure_of(metadata: Metadata, whose: str = "this file") -> float:
    """ISO × shutter time."""
    if metadata.iso is None or metadata.shutter_s is None:
        missing = "ISO" if metadata.iso is None else "shutter time"
        raise UltraledError(f"{whose} doesn't state its {missing}; use --ratio instead")
    return metadata.iso * metadata.shutter_s


def reference_ratio(frame: Metadata, reference: Metadata) -> float:
    """How much more light the reference recorded. Aperture counts where both state it."""
    ratio = exposure_of(reference, "the reference") / exposure_of(frame)
    if frame.aperture and reference.aperture:
        ratio *= (frame.aperture / reference.aperture) ** 2
    return ratio
