"""Finding true black from the shape of the noise, whatever the scene's colours.

Read noise is symmetric, and shot noise leans to the bright side by as much as there is light. So
the lean falls along a line to zero at true black. It is read from the phase of the noise's
characteristic function, which stray photosites hardly move. The constants were chosen on
simulated shots of training scenes.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ultraled_cli.frames import Array, NoiseProfile, RawFrame
from ultraled_cli.layouts import CELL_PX

if TYPE_CHECKING:
    from torch import Tensor

BLOCK_PX, RIM_PX, MOST_BLOCKS, LEAST_PLANES = 32, 3, 2000, 64
WEIGHTS = np.array([1] + [-1 / 8] * 8)
"""A residual is a photosite less the mean of the eight nearest of its plane."""
MOST_VARIANCE, MOST_BUSYNESS, BANDS = 1.7, 3, 4
TEXTURE, TEXTURE_DOUBT = 0.8, 2
"""The variance that texture adds, for each unit of adjacent residuals' covariance."""
GAIN_DOUBT, LEAST_RANGE, MOST_CELL_BUSYNESS = 0.04, 1.3, 30
READ_SKEW, DARK_CURRENT_E_PER_S = 0.01, 0.3
"""Allowances for a real sensor's own lean."""
LARGEST_ERROR, LEAST_DOUBT = 0.6, 0.07
"""Of black, and of a guess at it, as shares of the read noise."""
MISGUESSED_SHARE, MISREAD_SHARE = 0.2, 0.005
"""How often a guess, and a reading, mean nothing."""
GUESSED_SHARE = 0.15
"""The least of a true error that the guess is expected to find."""


def two_sided_t[Values: (Array, Tensor)](
    miss: Values, below: Values | float, above: Values | float
) -> Values:
    """Student's density with three degrees of freedom, unscaled, and with a width for each side."""
    widths = miss * (miss < 0) / below + miss * (miss >= 0) / above
    return (1 + widths**2 / 3) ** -2 / (below + above)


@dataclass(frozen=True)
class Reading:
    """True black is at `black_dn`. Dark current leans as light does, so it may be higher still."""

    black_dn: float
    error_dn: float
    dark_current_dn: float

    def weighed_with(
        self, guess_dn: float, below_dn: float, above_dn: float, read_sigma_dn: float
    ) -> float:
        """The black to expect, given also a guess from other evidence, and its usual misses."""
        if self.error_dn == 0:
            return self.black_dn
        black = read_sigma_dn * np.linspace(-LARGEST_ERROR, LARGEST_ERROR, 481)
        doubts = np.hypot([below_dn, above_dn], LEAST_DOUBT * read_sigma_dn).tolist()
        prior = two_sided_t(black - guess_dn, *doubts)
        prior += MISGUESSED_SHARE * prior.mean()
        wider = np.hypot(self.error_dn, self.dark_current_dn)
        miss = (black - self.black_dn) / np.where(black > self.black_dn, wider, self.error_dn)
        likelihood = 0.8 / (wider + self.error_dn) * np.exp(miss**2 / -2)
        posterior = prior * (likelihood + MISREAD_SHARE / (2 * read_sigma_dn))
        expected = min(float(posterior @ black / posterior.sum()), max(self.black_dn, guess_dn))
        # A real sensor can lean as a tenth of an electron does. That reads as a low black, and
        # would turn shadows purple, so the guess must bear such a reading out.
        return max(expected, min(guess_dn / GUESSED_SHARE, 0))


def read_black(frame: RawFrame, cells: Array, noise: NoiseProfile) -> Reading | None:
    """For a Bayer frame with its noise as the sensor made it. None if it has no calm shadows."""
    rows, columns = ((side - 2 * RIM_PX) // BLOCK_PX for side in frame.size)
    if 4 * rows * columns < LEAST_PLANES or min(rows, columns) < 1:
        return None
    step = BLOCK_PX // CELL_PX
    cells = cells[: rows * step, : columns * step]
    levels, squares = (
        cv2.resize(values, (columns, rows), None, 0, 0, cv2.INTER_AREA)
        for values in (cells, cells[..., 1] ** 2)
    )
    if _is_unlit(levels, noise.read_sigma_dn):
        return Reading(float(np.median(levels.mean(2))), 0, 0)
    if not _shows_gain(levels[..., 1], squares, noise):
        return None
    bands = _bands(_dark_blocks(frame.samples, levels[..., 1]), noise)
    if bands is None:
        return None
    black_dn, error_dn = _intercept(*bands, noise)
    own_lean_dn = READ_SKEW * noise.read_sigma_dn**3 / noise.gain_dn**2
    dark_current_dn = DARK_CURRENT_E_PER_S * (frame.metadata.shutter_s or 1) * noise.gain_dn
    return Reading(black_dn, float(np.hypot(error_dn, own_lean_dn)), dark_current_dn)


def _is_unlit(levels: Array, read_sigma_dn: float) -> bool:
    """As under a lens cap: even, and no higher in green, which any usual light would be.

    Such a frame has no second level to draw a line through.
    """
    low, middle, high = np.quantile(levels, [0.05, 0.5, 0.95], (0, 1)) / read_sigma_dn
    level, tint = abs(middle.mean()), abs(middle[1] - (middle[0] + middle[2]) / 2)
    return bool(level < LARGEST_ERROR and (high - low).max() < 0.5 and tint < 0.2 * level + 0.02)


def _shows_gain(levels: Array, squares: Array, noise: NoiseProfile) -> bool:
    """The lean is read against the gain, which takes calm blocks at several levels to measure.

    An even sky has one level, with or without a moon in it.
    """
    variances = noise.variance(levels)
    busyness = (squares - levels**2) * (CELL_PX**2 / 2) / variances
    calm = variances[busyness < MOST_CELL_BUSYNESS]
    if not len(calm):
        return False
    least, most = np.quantile(calm, [0.02, 0.98])
    return bool(most >= LEAST_RANGE * least)


def _dark_blocks(samples: Array, levels: Array) -> Array:
    """(N, side, side): blocks with their rims, spread over the darker parts of the frame."""
    side, columns = BLOCK_PX + 2 * RIM_PX, levels.shape[1]
    windows = np.lib.stride_tricks.sliding_window_view(samples, (side, side))
    windows = windows[::BLOCK_PX, ::BLOCK_PX]
    # Picked by their own levels, they would be those whose noise happens to be low.
    darkest = np.argsort(cv2.blur(levels, (3, 3)) - levels / 9, None)[: 4 * MOST_BLOCKS]
    return windows[np.divmod(darkest[:: -(-len(darkest) // MOST_BLOCKS)], columns)]


def _plane_means(blocks: Array) -> Array:
    """(N, 32, 32) to (N, 4)."""
    half = BLOCK_PX // 2
    return np.einsum("nyaxb->nab", blocks.reshape(-1, half, 2, half, 2)).reshape(-1, 4) / half**2


def _bands(blocks: Array, noise: NoiseProfile) -> tuple[Array, float] | None:
    """Rows of (level, texture, count, φ(t), φ(t / 2)) for groups of like planes, and that t."""
    kernel, inner = np.zeros((5, 5), np.float32), np.s_[:, RIM_PX:-RIM_PX, RIM_PX:-RIM_PX]
    kernel[::2, ::2], kernel[2, 2] = WEIGHTS[1], WEIGHTS[0]
    residual = cv2.filter2D(blocks.reshape(-1, blocks.shape[2]), -1, kernel)
    adjacent = cv2.filter2D(residual, -1, np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]) / 4)
    residual, adjacent = (x.reshape(blocks.shape)[inner] for x in (residual, adjacent))
    level = _plane_means(blocks[inner])
    patches = np.einsum("nyaxb->nyx", blocks[inner].reshape(-1, 8, 4, 8, 4)) / 4
    busyness = np.repeat(patches.var((1, 2)) / noise.variance(level.mean(1)), 4)
    light = level.clip(0) + noise.gain_dn / 2
    beside = (light[:, [1, 0, 0, 1]] + light[:, [2, 3, 3, 2]]) / 2
    texture = (_plane_means(residual * adjacent) * light / beside).ravel()
    level = level.ravel()
    least = float(noise.variance(np.quantile(level, [0.1]))[0])
    usable = (noise.variance(level) < MOST_VARIANCE * least) & (busyness < MOST_BUSYNESS)
    if usable.sum() < LEAST_PLANES:
        return None
    t = (1.4 / least) ** 0.5
    full, half = (
        (_plane_means(np.cos(angle)) + 1j * _plane_means(np.sin(angle))).ravel()
        for angle in (residual * t, residual * (t / 2))
    )
    chosen = np.flatnonzero(usable)
    rows = [
        (level[i].mean(), texture[i].mean(), len(i) * 256, full[i].mean(), half[i].mean())
        for band in np.array_split(chosen[np.argsort(level[chosen])], BANDS)
        for i in np.array_split(band[np.argsort(busyness[band])], 2)
    ]
    return np.array(rows, complex), t


def _intercept(bands: Array, t: float, noise: NoiseProfile) -> tuple[float, float]:
    """The level at which the lean is zero, and its standard error, over all likely gains."""
    (level, texture, count), (full, half) = bands[:, :3].real.T, bands[:, 3:].T
    texture = texture.clip(0)
    lean, u = np.angle(full) - 2 * np.angle(half), -2 * np.log(np.abs(full).clip(0.01, 0.99))
    variance = -8 * np.log(np.abs(half).clip(0.01, 0.999)) / t**2 / (WEIGHTS @ WEIGHTS)
    changes = np.linspace(-0.3, 0.2, 51)[:, None]
    gain = noise.gain_dn * np.exp(changes)
    # For each DN of light, by Poisson's law: the lean, and the variance that φ shows.
    angles = gain * t * WEIGHTS
    slope = (np.sin(angles) - 2 * np.sin(angles / 2)).sum(1, keepdims=True) / gain
    spread = (1 - np.cos(angles / 2)).sum(1, keepdims=True) * 8 / gain / t**2 / (WEIGHTS @ WEIGHTS)
    _, _, gain_misfit = _weighted_mean(
        variance - spread * level - TEXTURE * texture,
        variance**2 * (2.6 / count + 1e-5) + (TEXTURE_DOUBT * texture) ** 2,
    )
    # Texture leans as three times its variance does.
    chance = (np.sinh(u) - 4 * np.sinh(u / 2) + 4 * np.sinh(u / 4) + 0.02 * u) / count
    black, error, misfit = _weighted_mean(
        level + 3 * TEXTURE * texture / gain - lean / slope,
        chance / slope**2 + (3 * TEXTURE_DOUBT * texture / gain) ** 2,
    )
    cost = gain_misfit + misfit + ((changes[:, 0] + 0.02) / GAIN_DOUBT) ** 2
    shares = np.exp((cost.min() - cost) / 2)
    mean = np.average(black, weights=shares)
    doubt = np.average(error + (black - mean) ** 2, weights=shares)
    # Noise that doesn't follow the model, such as a camera has smoothed, gives no firm reading.
    unexpected = np.log(np.median(variance / noise.variance(level))) / 0.3
    doubt *= max(cost.min() / (2 * len(bands)), 1) * (1 + unexpected**8)
    return float(mean), float(np.sqrt(doubt))


def _weighted_mean(values: Array, variances: Array) -> tuple[Array, Array, Array]:
    """Along the last axis: the mean, its variance, and χ²."""
    weights = np.broadcast_to(1 / variances, values.shape)
    mean = np.average(values, -1, weights)
    return mean, 1 / weights.sum(-1), ((values - mean[..., None]) ** 2 * weights).sum(-1)
