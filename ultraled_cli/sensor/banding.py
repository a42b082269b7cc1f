"""Offsets that whole rows or columns share."""

import cv2
import numpy as np

from ultraled_cli.frames import Array, NoiseProfile
from ultraled_cli.layouts import Layout

SEGMENT_PX, LEAST_SIDE_PX = 12, 192
CALM_SHARE = 0.3
CALM_SPREADS = {15: 1.6, 127: 1.3}
"""Over this many lines, how much busier than the calmest a segment can be by chance."""
TREND_PX = 42
CHANCE_AGREEMENT = 7
"""Over the root of the number of lines: two standard errors of a ratio of `_spread`s."""


def remove_banding(samples: Array, layout: Layout, noise: NoiseProfile) -> None:
    """Subtract the offsets that whole rows, and then whole columns, share."""
    height, width = samples.shape[:2]
    rest = (1,) * (samples.ndim - 2)
    if min(height, width) < LEAST_SIDE_PX:
        return
    # In X-Trans, lines three apart hold the same mix of colours.
    period = 3 if layout.kind == "xtrans" else layout.period
    across = samples[:, : width // SEGMENT_PX * SEGMENT_PX].reshape(height, width // SEGMENT_PX, -1)
    rows = _line_offsets(np.einsum("rsx->rs", across) / across.shape[2], period, noise)
    samples -= rows.reshape(-1, 1, *rest)
    down = samples[: height // SEGMENT_PX * SEGMENT_PX].reshape(-1, SEGMENT_PX, *samples.shape[1:])
    means = np.atleast_3d(down.mean(1)).mean(2)
    samples -= _line_offsets(np.ascontiguousarray(means.T), period, noise).reshape(-1, *rest)


def _line_offsets(segments: Array, period: int, noise: NoiseProfile) -> Array:
    """The offset of each line, from (lines, segments) means. Scene edges give none."""
    count = segments.shape[1]
    roughness = np.square(segments[period:] - segments[:-period]).mean(0)
    is_first, rank = np.arange(count) < count // 2, roughness.argsort().argsort()
    calm = [(rank < CALM_SHARE * count) & (rank % 2 == parity) for parity in (0, 1)]
    members = np.stack([is_first, ~is_first, *calm], 1).astype(np.float32)
    profiles, errors = np.zeros((2, 4, len(segments)), np.float32)
    for phase in range(period):
        steps = np.diff(segments[phase::period], axis=0)
        weights = _weights(steps, noise.variance(cv2.blur(segments[phase::period][1:], (1, 9))))
        totals = (weights @ members).T
        profiles[:, phase + period :: period] = np.cumsum(
            ((steps * weights) @ members).T / totals, 1
        )
        errors[:, phase::period] = np.pad(0.5 / totals, ((0, 0), (1, 0)), "edge")
    halves = np.stack([_without_trend(profile, period) for profile in profiles])
    # Banding is what the frame's two sides agree on, and its calmest parts too: a row of lit
    # windows is only in the busy ones. How the sides disagree gives the true error.
    (agreed, disputed), (calm_agreed, calm_disputed) = (
        (_spread(a + b) / 4, _spread(a - b) / 4) for a, b in (halves[:2], halves[2:])
    )
    by_chance = calm_disputed * (1 + CHANCE_AGREEMENT / len(segments) ** 0.5)
    variance = min(agreed - 1.5 * disputed, 2 * (calm_agreed - by_chance), noise.read_sigma_dn**2)
    if variance <= 0:
        return np.zeros(len(segments), np.float32)
    halves, errors = halves[:2], errors[:2]
    error = 1 / (1 / errors).sum(0)
    offsets = (halves / errors).sum(0) * error
    error *= max(4 * disputed / np.median(errors.sum(0)), 1)
    # Offsets far larger than the others are the scene's own lines.
    believable = np.abs(offsets) < 4 * np.sqrt(variance + error)
    return offsets * believable * variance / (variance + error)


def _spread(values: Array) -> float:
    """A variance that outliers don't move."""
    return float(1.48 * np.median(np.abs(values))) ** 2


def _weights(steps: Array, variance: Array) -> Array:
    """Dark, smooth segments tell the offsets best. A step that only some have is the scene's."""
    floor, squares = 2 * variance / SEGMENT_PX, steps**2
    excess = np.ones_like(steps)
    for lines, spread in CALM_SPREADS.items():
        busyness = np.maximum(cv2.blur(squares, (1, lines)) / floor, 1)
        calm = np.quantile(busyness[:, :: busyness.shape[1] // 32 + 1], 0.2, 1, keepdims=True)
        np.maximum(excess, busyness / (spread * calm), out=excess)
    return 1 / (floor * np.square(np.square(excess.clip(max=100))))


def _without_trend(profile: Array, period: int) -> Array:
    """Take out the scene: straight lines through runs of like rows, mostly those that cross no edge."""
    padded = np.r_[profile, profile[-period:][: -len(profile) % period]]
    phases, length = padded.reshape(-1, period).T.astype(float), TREND_PX // max(period, 2)
    at = np.arange(length) - (length - 1) / 2
    runs = np.lib.stride_tricks.sliding_window_view(phases, length, 1)
    misses = runs - runs.mean(2, keepdims=True) - (runs @ at / (at @ at))[..., None] * at
    misfit = np.square(misses).mean(2) * runs.var(2) + 1e-9
    # Banding can hide an edge from one kind of row, but seldom from all.
    weights = misfit**-1.5 * misfit.mean(0) ** -2.5
    total, weight = np.zeros((2, *phases.shape))
    for place in range(length):
        total[:, place : place + runs.shape[1]] += misses[..., place] * weights
        weight[:, place : place + runs.shape[1]] += weights
    return (total / weight).T.ravel()[: len(profile)].astype(np.float32)
