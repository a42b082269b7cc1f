"""Highlights that the first frame has clipped, and a darker one has kept."""

import math
from dataclasses import replace

import cv2
import numpy as np

from ultraled_cli.frames import Array, NoiseProfile
from ultraled_cli.geometry import Size
from ultraled_cli.layouts import CELL_PX, Layout
from ultraled_cli.sensor.burst.maps import cells_of, spread, tiles
from ultraled_cli.sensor.burst.shot import Shot
from ultraled_cli.sensor.burst.sites import Sites
from ultraled_cli.sensor.mosaic import bin_cells

CUT_OFF, RECOVERED = 0.99, 1.02
"""Shares of the first frame's saturation level."""
CLEAR_OF_CLIPPING = 0.85
"""Where the brightest sample goes if nothing is clipped any more."""


def with_headroom(merged: Shot, weight: Array, ceiling_dn: float) -> Shot:
    """The merge scaled down until its highlights fit, with a baseline exposure that undoes it.

    `weight` is 0 where no frame gave a true value. `ceiling_dn` is where the darkest one clips.
    """
    frame, noise, saturation_dn = merged.frame, merged.noise, merged.saturation_dn
    samples = frame.samples
    _fill(samples, weight, frame.layout, frame.size, saturation_dn)
    scale = saturation_dn / min(ceiling_dn, float(samples.max()) / CLEAR_OF_CLIPPING)
    samples *= scale
    np.minimum(samples, saturation_dn, out=samples)
    return Shot(
        replace(frame, baseline_ev=frame.baseline_ev - math.log2(scale)),
        NoiseProfile(noise.gain_dn * scale, noise.read_sigma_dn * scale, noise.source),
        bin_cells(samples, frame.layout),
        saturation_dn,
    )


def _fill(samples: Array, weight: Array, layout: Layout, size: Size, saturation_dn: float) -> None:
    """Raise what is still cut off to the highlights around it. Left as it is, it would turn pink.

    That is where the darker frame had a branch in the way, or didn't reach.
    """
    sums, counts = np.empty((2, *(side // CELL_PX for side in size), 3), np.float32)
    for window in tiles(size):
        tile = samples[window.slices]
        is_known = tile > RECOVERED * saturation_dn
        sums[cells_of(window)] = bin_cells(tile * is_known, layout)
        counts[cells_of(window)] = bin_cells(is_known.astype(np.float32), layout)
    around, sites = cv2.split(spread(sums, counts, 0.1)), Sites(layout)
    for window in tiles(size):
        tile = samples[window.slices]
        is_cut = (weight[window.slices] == 0) & (tile > CUT_OFF * saturation_dn)
        if is_cut.any():
            np.maximum(tile, sites.values(around, window), out=tile, where=is_cut)
