"""Where a sensor clips."""

import cv2
import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.layouts import Layout
from ultraled_cli.sensor.mosaic import colour_planes

LEAST_PLATEAU = 12


def all_clipped(samples: Array, level_dn: float) -> Array:
    """(H, W): whether a photosite and the eight around it, and so all colours, are over a level."""
    above = cv2.inRange(samples, (level_dn,) * 4, (np.inf,) * 4)
    return cv2.erode(above, np.ones((3, 3), np.uint8)) > 0


def saturation_dn(samples: Array, layout: Layout, white_dn: float) -> float:
    """Where the sensor really clips: the stated white, or a plateau of samples below it."""
    bright = samples[samples > 0.63 * white_dn]
    # A few stuck photosites may stand above the plateau.
    top = (
        float(np.partition(bright, -LEAST_PLATEAU)[-LEAST_PLATEAU])
        if len(bright) > LEAST_PLATEAU
        else 0
    )
    if not 0.7 * white_dn < top < white_dn:
        return white_dn
    bright = bright[bright > 0.9 * top]
    plateau = bright[bright > 0.985 * top]
    # A plateau is far fuller than the band below it; a bright wall's noise fades out instead.
    if len(plateau) < len(bright) / 2:
        return white_dn
    colours = {
        colour for colour, plane in colour_planes(samples, layout) if plane.max() > 0.985 * top
    }
    return float(np.median(plateau)) if len(colours) > 1 else white_dn
