"""The Tukey-lambda distribution, which read noise follows. Its tails grow as its shape falls."""

import numpy as np

from ultraled_cli.frames import Array

EDGE = 2**-17
"""Quantiles nearer than this to 0 or 1 are left out."""
_QUANTILES = np.arange(EDGE, 1, 2 * EDGE)


def tukey_quantiles(shape: float, quantiles: Array = _QUANTILES) -> Array:
    """At a scale of 1."""
    shape = shape or 1e-6
    return ((quantiles**shape - (1 - quantiles) ** shape) / shape).astype(np.float32)
