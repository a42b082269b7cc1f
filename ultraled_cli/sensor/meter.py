"""Choosing the ratio from the frame itself."""

import cv2
import numpy as np

from ultraled_cli.colour import LUMA
from ultraled_cli.frames import Array
from ultraled_cli.layouts import CELL_PX

LIFTED_SHADOWS = 0.06
"""Where the right ratio puts the darker quarter of a scene, as a share of white."""
MAX_AUTO_RATIO = 200
MAX_LIFTED_NOISE = 0.15
BLOCKS_ACROSS = 64
BARE_CONTRAST, BARE_STOPS = 0.02, 2
"""A sky or wall with less contrast than this holds nothing to lift, and is left so much darker."""


def meter_ratio(balanced: Array, read_sigma: float, *, natural: bool = True) -> float:
    """The gain that a frame lacks, from its white-balanced cells and read noise (white is 1)."""
    # Luminance alone would call a stage under blue light far darker than it looks.
    light = np.maximum(cv2.transform(balanced, LUMA[None]), np.max(cv2.split(balanced), 0) / 3)
    step = max(light.size // 100_000, 1)
    shadows, lit, peak = np.quantile(light.ravel()[::step], [0.25, 0.75, 0.995]).clip(1e-7)
    # Deep shadows in a frame that is otherwise bright belong to a daylight scene.
    for_shadows = min(LIFTED_SHADOWS / shadows, (0.15 / lit) ** 2)
    if natural:
        # That look's curve already brightens a daylight scene, whose shadows should stay shadows.
        for_shadows *= np.interp(for_shadows, [6, 30], [0.58, 1])
        emptiness = np.interp(_bare_share(light, read_sigma), [0.6, 0.9], [0, 1])
        for_shadows = min(for_shadows, MAX_AUTO_RATIO * 1.5) / 2 ** (BARE_STOPS * emptiness)
    for_whole = min(0.8 / peak, 0.2 / max(light.mean(), 1e-7))
    ratio = max(for_shadows, for_whole, 1)
    ratio = np.interp(ratio, [1.4, 4, MAX_AUTO_RATIO], [1, 4, MAX_AUTO_RATIO])
    return float(f"{max(min(ratio, MAX_LIFTED_NOISE / read_sigma), 1):.3g}")


def _bare_share(light: Array, read_sigma: float) -> float:
    """How much of the frame's darker half shows nothing, beyond what noise explains."""
    side = max(max(light.shape) // BLOCKS_ACROSS, 1)
    size = max(light.shape[1] // side, 1), max(light.shape[0] // side, 1)
    blocks = cv2.resize(light, size, interpolation=cv2.INTER_AREA)
    around = cv2.blur(blocks, (3, 3))
    contrast = np.sqrt(cv2.blur(np.square(blocks - around), (3, 3)).clip(0))
    is_bare = contrast < BARE_CONTRAST * around + 2.5 * read_sigma / (side * CELL_PX)
    return float(is_bare[blocks <= np.median(blocks)].mean())
