"""The `--compare` sheet."""

import cv2
import numpy as np

from ultraled_cli.frames import Array


def compare_sheet(before: Array, lift: Array, after: Array) -> Array:
    """Two RGB pictures, with a chart between them of `lift`, which is (H, W, 1) uint8."""
    chart = cv2.applyColorMap(lift, cv2.COLORMAP_INFERNO)[..., ::-1].astype(after.dtype)
    return np.concatenate([before, chart * (np.iinfo(after.dtype).max // 255), after], 1)
