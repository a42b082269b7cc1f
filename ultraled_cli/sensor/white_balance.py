"""Choosing the colour that counts as white."""

import numpy as np

from ultraled_cli.colour import D65, kelvin_to_xy, xy_to_xyz, xyz_to_camera
from ultraled_cli.frames import Array, CameraColour


def grey_world(cells: Array) -> Array:
    """The neutral that makes the unclipped part of a binned frame (0 to 1) grey on average."""
    usable = cells[cells.max(-1) < 0.8]
    # Lamps are bright but small; capping their weight lets the lit scene decide.
    level = np.abs(usable).sum(1, keepdims=True)
    cap = np.quantile(level, 0.9) if len(usable) else 1
    mean = (usable / np.maximum(level, cap + 1e-12)).sum(0, dtype=np.float64)
    return mean.clip(mean.max() / 8) if mean.max() > 0 else np.ones(3)


def choose_neutral(colour: CameraColour, wb: object, cells: Array) -> Array:
    """The camera's (R, G, B) for white under the `wb` option, scaled so that the largest is 1."""
    has_matrix = colour.xyz_to_camera is not None
    if isinstance(wb, tuple):
        neutral = np.array(wb)
    elif wb == "camera" and colour.neutral is not None:
        neutral = colour.neutral
    elif wb == "auto" or (wb == "camera" and not has_matrix):
        neutral = grey_world(cells)
    else:
        white = D65 if isinstance(wb, str) else kelvin_to_xy(float(wb))  # type: ignore[arg-type]
        neutral = xyz_to_camera(colour) @ xy_to_xyz(white)
    return (neutral / neutral.max()).clip(0.02).astype(np.float32)
