"""Where a sensor clips."""

import cv2
import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.layouts import Layout

LEAST_PLATEAU, MOST_ROWS = 6, 600


def all_clipped(samples: Array, level_dn: float) -> Array:
    """(H, W): whether a photosite and the eight around it, and so all colours, are over a level."""
    above = cv2.inRange(samples, (level_dn,) * 4, (np.inf,) * 4)
    return cv2.erode(above, np.ones((3, 3), np.uint8)) > 0


def saturation_dn(samples: Array, layout: Layout, white_dn: float) -> float:
    """Where the sensor really clips: the stated white, or a plateau of samples below it."""
    period = layout.period
    rows = np.flatnonzero(
        samples[:-period].reshape(len(samples) - period, -1).max(1) > 0.63 * white_dn
    )
    rows = rows[:: len(rows) // MOST_ROWS * period + 1]
    here, below = (np.atleast_3d(samples[rows + step]) for step in (0, period))
    y, x, channel = np.nonzero(here[:, :-period] > 0.63 * white_dn)
    # Stuck photosites stand above the plateau, but alone.
    bright = here[y, x, channel]
    together = np.minimum(bright, np.minimum(here[y, x + period, channel], below[y, x, channel]))
    top = (
        float(np.partition(together, -LEAST_PLATEAU)[-LEAST_PLATEAU])
        if len(y) > LEAST_PLATEAU
        else 0
    )
    if not 0.7 * white_dn < top < white_dn:
        return white_dn
    on_plateau = np.abs(bright - top) < 0.015 * top
    # A plateau is far fuller than the band below it; a bright wall's noise fades out instead.
    if on_plateau.sum() < (bright > 0.9 * top).sum() / 2:
        return white_dn
    colours = channel if layout.pattern is None else layout.pattern[rows[y] % period, x % period]
    is_shared = np.count_nonzero(np.bincount(colours[on_plateau])) > 1
    return float(np.median(bright[on_plateau])) if is_shared else white_dn
