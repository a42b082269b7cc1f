"""Sensor faults that are best mended on the whole frame. Each works in place, on DN above black."""

from collections.abc import Iterable
from statistics import NormalDist

import cv2
import numpy as np

from ultraled_cli.frames import Array, NoiseProfile
from ultraled_cli.imaging.mosaic import bin_cells, colour_planes
from ultraled_cli.layouts import Layout

STRIP_ROWS = 128
SEGMENT_PX = 48
PROFILE_WINDOW = 21
LEAST_PLATEAU = 12

_SHARES = np.linspace(0.5 / 256, 1 - 0.5 / 256, 256)
_CUT = np.array([NormalDist().inv_cdf(share) for share in _SHARES])
_DENSITY = np.exp(-(_CUT**2) / 2) / np.sqrt(2 * np.pi)
# For unit normal noise with a given share below a cut: the mean height of all samples above
# the cut, and the mean depth of those below it.
_HEIGHT = _DENSITY - _CUT * (1 - _SHARES)
_DEPTH = (_DENSITY / _SHARES + _CUT) * (_SHARES < 0.97)


def restore_clipped_black(samples: Array, layout: Layout) -> None:
    """Put back the negative half of the noise where a camera has cut it off at black.

    Left alone, the remaining half lifts the shadows, and white balance turns them purple.
    """
    rng = np.random.default_rng(0)
    for _, plane in colour_planes(samples, layout):
        probe = np.ascontiguousarray(plane[:: max(len(plane) // 400, 1)])
        floor = float(probe.min())
        if floor > 0.5 or (probe == floor).mean() < 0.002:
            continue
        sigma = _clipped_sigma(probe - floor)
        if sigma is not None:
            clipped = plane == floor
            share = cv2.blur(clipped.view(np.uint8) * np.uint8(255), (9, 9))[clipped]
            spread = np.abs(rng.standard_normal(len(share), np.float32)) * np.sqrt(np.pi / 2)
            plane[clipped] = floor + np.minimum(
                np.rint(1 - sigma * _DEPTH[share] * spread - 0.5), 0
            )


def _clipped_sigma(heights: Array) -> float | None:
    """The noise near the cut, from runs of samples that cross it at random."""
    runs = heights[:, : heights.shape[1] // 32 * 32].reshape(-1, 32)
    clipped = runs == 0
    share = clipped.mean(1)
    crossings = (clipped[:, 1:] != clipped[:, :-1]).mean(1)
    noisy = (share > 0.1) & (share < 0.8) & (crossings > 1.4 * share * (1 - share))
    if noisy.sum() < max(8, 0.002 * len(runs)):
        return None
    above = runs[noisy].mean(1) - 0.5 * (1 - share[noisy])
    return float(np.median(above / np.interp(share[noisy], _SHARES, _HEIGHT)))


def patch_hot_pixels(samples: Array, layout: Layout, noise: NoiseProfile) -> None:
    """Replace photosites that are far above all 24 around them. A star always lights several."""
    ring = np.ones((5, 5), np.uint8)
    ring[2, 2] = 0
    for top in range(0, len(samples), STRIP_ROWS):
        start = max(top - 2, 0)
        around = cv2.dilate(samples[start : top + STRIP_ROWS + 2], ring)[top - start :][:STRIP_ROWS]
        strip = samples[top : top + STRIP_ROWS]
        found = np.flatnonzero(
            strip > cv2.addWeighted(around, 2.2, around, 0, 3 * noise.read_sigma_dn)
        )
        level = around.ravel()[found]
        found = found[strip.ravel()[found] > 2.2 * level + 3 * np.sqrt(noise.variance(level))]
        y, x, *channel = np.unravel_index(found, strip.shape)
        _patch_lone(samples, (y + top, x, *channel), layout.period, noise)


def _patch_lone(
    samples: Array, spikes: tuple[Array, ...], period: int, noise: NoiseProfile
) -> None:
    """Replace the spikes whose nearest neighbours aren't lit as well."""
    y, x, *channel = spikes

    def at(steps: Iterable[tuple[int, int]]) -> Array:
        height, width = samples.shape[:2]
        return np.array(
            [samples[(_inside(y, dy, height), _inside(x, dx, width), *channel)] for dy, dx in steps]
        )

    cross = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
    usual = np.median(at(cross * period), 0)
    spill = at(cross).sum(0) - at(cross * 3).sum(0)
    is_lone = spill < 0.15 * (samples[spikes] - usual) + 6 * np.sqrt(noise.variance(usual))
    samples[spikes] = np.where(is_lone, usual, samples[spikes])


def _inside(index: Array, step: int, size: int) -> Array:
    moved = index + step
    return np.where((moved >= 0) & (moved < size), moved, index - step)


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


def burnt(samples: Array, level_dn: float) -> Array:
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


def subtract_dark(samples: Array, dark: Array, layout: Layout) -> None:
    """Take away a dark frame's fixed pattern (offset, glow, hot pixels), but not its noise."""
    pairs = zip(colour_planes(samples, layout), colour_planes(dark, layout), strict=True)
    for (_, plane), (_, view) in pairs:
        dark_plane = np.ascontiguousarray(view)
        centre = float(np.median(dark_plane[::4]))
        sigma = 1.48 * float(np.median(np.abs(dark_plane[::4] - centre))) + 0.3
        grid = tuple(max(side // 64, 1) for side in plane.shape[::-1])
        tame = dark_plane.clip(centre - 12 * sigma, centre + 12 * sigma)
        glow = cv2.resize(tame, grid, interpolation=cv2.INTER_AREA)
        # What the cells' own noise could explain is not glow.
        real = max(1 - (tame.var() * glow.size / tame.size) / (glow.var() + 1e-12), 0)
        pattern = cv2.resize(glow.mean() + real * (glow - glow.mean()), plane.shape[::-1])
        plane -= np.where(dark_plane - pattern > 12 * sigma, dark_plane, pattern)


def is_dark(samples: Array, layout: Layout, white_dn: float) -> bool:
    """Whether a frame could have been taken with the lens cap on: level, and with no picture in it."""
    cells = bin_cells(samples, layout).mean(2)
    low, middle, high = np.quantile(cells, [0.05, 0.5, 0.95])
    noise = float(np.median(np.abs(samples[::7] - middle))) + 0.5
    return bool(abs(middle) < white_dn / 500 + noise and high - low < 3 * noise)
