"""How finely a DNG's bright values are stored.

Sixteen even bits spend most of a bright, detailed picture's bytes on steps far finer than its
photon noise. Such a picture gets a LinearizationTable, as many cameras' own files do.
"""

import numpy as np

from ultraled_cli.frames import Array

WHITE = 65535
EXACT_BELOW = 1024
"""The shadows, from six stops under white, always keep every value."""
SPREADS = (36, 16)
"""Above them a step is √(1 + value / spread). At 16, that is a quarter of the photon noise
of a sensor that fills at 65,000 electrons. Over 36, a table outgrows RawTherapee's 4096 entries."""
TARGET_BITS = 7.3
"""For each sample. With a preview, this comes to just under three bytes a pixel."""
PROBED_ROWS = 64


def choose_table(pixels: Array) -> Array | None:
    """The finest table with which these compress to the target; None if they need none."""
    probe = pixels[:: -(-len(pixels) // PROBED_ROWS)]
    table, codes = None, probe
    for spread in SPREADS:
        if _bits(codes) * pixels.shape[2] <= 3 * TARGET_BITS:
            break
        table = _table(spread)
        codes = codes_of(table)[probe]
    return table


def codes_of(table: Array) -> Array:
    """For each 16-bit value, the last of the nearest entries."""
    middles = (table[1:] + table[:-1].astype(float)) / 2
    return np.searchsorted(middles, np.arange(WHITE + 1), "right").astype(np.uint16)


def _table(spread: int) -> Array:
    steps = np.arange(2 * np.sqrt(spread * WHITE))
    values = np.rint(EXACT_BELOW + steps + steps**2 / (4 * spread))
    # White comes twice: darktable dithers each value towards the entries beside it.
    return np.r_[np.arange(EXACT_BELOW), values[values < WHITE], WHITE, WHITE].astype(np.uint16)


def _bits(codes: Array) -> float:
    """What lossless JPEG spends on a sample: the length of its step from the left, then the step."""
    lengths = np.frexp(np.diff(codes.astype(np.float32), axis=1))[1].ravel()
    shares = np.bincount(lengths) / max(len(lengths), 1)
    return float(shares @ (np.arange(len(shares)) - np.log2(shares.clip(1e-9))))
