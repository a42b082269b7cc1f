"""Offsets that whole rows or columns share."""

import cv2
import numpy as np

from ultraled_cli.frames import Array, NoiseProfile
from ultraled_cli.layouts import Layout

SEGMENT_PX = 48
PROFILE_WINDOW = 21


def remove_banding(samples: Array, layout: Layout, noise: NoiseProfile) -> None:
    """Subtract the offsets that whole rows, and then whole columns, share."""
    height, width = samples.shape[:2]
    rest = (1,) * (samples.ndim - 2)
    if min(height, width) < 4 * SEGMENT_PX:
        return
    across = samples[:, : width // SEGMENT_PX * SEGMENT_PX].reshape(height, width // SEGMENT_PX, -1)
    rows = _line_offsets(np.einsum("rsx->rs", across) / across.shape[2], layout.period, noise)
    samples -= rows.reshape(-1, 1, *rest)
    down = samples[: height // SEGMENT_PX * SEGMENT_PX].reshape(-1, SEGMENT_PX, *samples.shape[1:])
    means = np.atleast_3d(down.mean(1)).mean(2)
    samples -= _line_offsets(np.ascontiguousarray(means.T), layout.period, noise).reshape(-1, *rest)


def _line_offsets(segments: Array, period: int, noise: NoiseProfile) -> Array:
    """The offset of each line, from (lines, segments) means. Scene edges give none."""
    halves, errors = np.zeros((2, 2, len(segments)), np.float32)
    for phase in range(period):
        lines = segments[phase::period]
        steps = np.diff(lines, axis=0)
        # Dark, smooth segments tell the offsets best.
        own = steps - np.median(steps, 1, keepdims=True)
        floor = 2 * noise.variance(cv2.blur(lines[1:], (1, 9))) / SEGMENT_PX
        weights = 1 / np.maximum(cv2.blur(own**2, (1, 15)), floor)
        for half, part in enumerate(np.array_split(np.arange(segments.shape[1]), 2)):
            total = weights[:, part].sum(1)
            profile = np.cumsum((steps * weights)[:, part].sum(1) / total)
            halves[half, phase::period] = _without_trend(np.concatenate([[0], profile]))
            errors[half, phase::period] = np.pad(0.5 / total, (1, 0), "edge")
    # Banding is what the frame's two halves agree on. How they disagree gives the true error.
    agreed, disputed = (
        (1.48 * np.median(np.abs(halves[0] + sign * halves[1])) / 2) ** 2 for sign in (1, -1)
    )
    variance = min(agreed - 1.5 * disputed, noise.read_sigma_dn**2)
    if variance <= 0:
        return np.zeros(len(segments), np.float32)
    error = 1 / (1 / errors).sum(0)
    offsets = (halves / errors).sum(0) * error
    error *= max(4 * disputed / np.median(errors.sum(0)), 1)
    # Offsets far larger than the others are the scene's own lines.
    believable = np.abs(offsets) < 4 * np.sqrt(variance + error)
    return offsets * believable * variance / (variance + error)


def _without_trend(profile: Array) -> Array:
    """Take out the scene: straight lines through runs of rows, mostly those that cross no edge."""
    length = min(PROFILE_WINDOW, len(profile))
    at = np.arange(length) - (length - 1) / 2
    runs = np.lib.stride_tricks.sliding_window_view(profile, length)
    misses = runs - runs.mean(1, keepdims=True) - np.outer(runs @ at / (at @ at), at)
    weights = (np.square(misses).mean(1) * runs.var(1) + 1e-9) ** -3.5
    total, weight = np.zeros((2, len(profile)))
    for place in range(length):
        total[place : place + len(runs)] += misses[:, place] * weights
        weight[place : place + len(runs)] += weights
    return total / weight
