"""Measuring a frame's noise from the frame itself: Haar detail against block means."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ultraled_cli.frames import Array, NoiseProfile
from ultraled_cli.layouts import Layout

BLOCK, PATCH = 6, 6
QUIET_COMPONENTS, PURE_NOISE_SHARE = 6, 0.8
MAX_BLOCKS = 40_000
FLATTEST_SHARE = 0.3
USUAL_READ_NOISE_E = 1.7
ROUNDING_SIGMA_DN = 12**-0.5
MAX_WHITE_E = 2**17
"""No photosite holds more; it bounds the gain on noise-free frames."""


@dataclass(frozen=True)
class Measurement:
    """`trusted` is false where the frame is too small or too busy to tell noise from detail."""

    profile: NoiseProfile
    trusted: bool


def _quads(samples: Array, layout: Layout) -> Iterator[list[Array]]:
    """Four views of neighbouring samples of one colour: top left, top right, bottom left, right."""
    if layout.kind == "xtrans":
        # Green photosites touch in squares of four, one square in every 3×3.
        top, left = (-shift % 3 for shift in layout.phase() or (0, 0))
        starts, gap, step = [(top, left)], 1, 3
    elif layout.kind == "bayer":
        starts, gap, step = list(np.ndindex(2, 2)), 2, 4
    elif layout.kind == "mono":
        starts, gap, step = [(0, 0)], 1, 2
    else:
        # Neighbours share noise if the camera has demosaiced them.
        samples, starts, gap, step = samples[..., 1], [(0, 0), (1, 1), (0, 1), (1, 0)], 2, 4
    for top, left in starts:
        yield [samples[top + y * gap :: step, left + x * gap :: step] for y, x in np.ndindex(2, 2)]


def _blocks(samples: Array, layout: Layout, white_dn: float) -> Array:
    """Rows of (mean, diagonal detail², other detail²) for blocks that aren't clipped."""
    found = [np.empty((0, 3), np.float32)]
    quads = list(_quads(samples, layout))
    for quad in quads:
        rows, columns = (side // BLOCK for side in quad[3].shape)
        if rows * columns == 0:
            continue
        skip = int(np.ceil(rows * columns * len(quads) / MAX_BLOCKS))
        a, b, c, d = (
            view[: rows * BLOCK, : columns * BLOCK]
            .reshape(rows, BLOCK, columns, BLOCK)[::skip]
            .copy()
            for view in quad
        )
        level = (a + b + c + d) / 4
        detail = ((a + b - c - d) ** 2 + (a - b + c - d) ** 2) / 8
        block = np.stack([x.mean(1).mean(2) for x in (level, (a - b - c + d) ** 2 / 4, detail)], -1)
        # Blocks without any variation are padding, or clipped.
        found.append(block[(level.max(1).max(2) < 0.8 * white_dn) & (block[..., 2] > 0)])
    return np.concatenate(found)


def _flat_levels(blocks: Array) -> Array:
    """Rows of (mean, variance, weight, busyness), one for each band of brightness."""
    blocks = blocks[np.argsort(blocks[:, 0])]
    rows = []
    for band in np.array_split(blocks, int(np.clip(len(blocks) // 150, 1, 48))):
        # Blocks are picked on other detail than the one measured, so the pick adds no bias.
        flat = band[np.argsort(band[:, 2])[: max(int(len(band) * FLATTEST_SHARE), 1)]]
        variance = np.minimum(flat[:, 1], 3 * np.median(flat[:, 1])).mean() + 1e-6
        busyness = np.median(band[:, 2]) / (np.median(band[:, 1]) + 1e-6)
        weight = min(len(flat), 100) / 100 / max(flat[:, 2].mean() / variance + 0.15, 1) ** 3
        rows.append((max(flat[:, 0].mean(), 0), variance, weight, busyness))
    return np.array(rows)


def _fit(levels: Array) -> tuple[float, float]:
    """Gain and read noise, by a search that forgives points above the line: they hold texture."""
    mean, variance, weight = levels[:, :3].T
    weight = weight / weight.max()
    gain = np.geomspace(1e-4, 1e4, 160)[:, None]
    read_e = np.geomspace(0.3, 60, 40)[None]
    for _ in range(3):
        model = gain[..., None] * mean + (gain * read_e)[..., None] ** 2
        miss = np.log(variance / model) / 0.06
        cost = np.where(miss > 0, np.log1p(miss**2), 2.5 * np.log1p(miss**2 / 2)) @ weight
        # One even brightness can't tell shot noise from read noise; usual sensors break the tie.
        cost += 0.7 * np.log(read_e / USUAL_READ_NOISE_E) ** 2
        row, column = np.unravel_index(cost.argmin(), cost.shape)
        best_gain, best_read_e = gain[row, 0], read_e[0, column]
        gain = best_gain * (gain[1, 0] / gain[0, 0]) ** np.linspace(-3, 3, 25)[:, None]
        read_e = best_read_e * (read_e[0, 1] / read_e[0, 0]) ** np.linspace(-3, 3, 25)[None]
    return float(best_gain), float(best_gain * best_read_e)


def _noise_share(samples: Array, layout: Layout, profile: NoiseProfile, white_dn: float) -> float:
    """How much of a profile's variance is really noise, where the rest is texture.

    Texture is shared by neighbours of all colours. So in some patterns of a small patch it
    cancels, and only noise is left: they are the patches' last principal components.
    """
    rows, columns = (side // PATCH for side in samples.shape)
    grid = samples[: rows * PATCH, : columns * PATCH].reshape(rows, PATCH, columns, PATCH)
    patches = grid[:: rows * columns // MAX_BLOCKS + 1].swapaxes(1, 2).reshape(-1, PATCH**2)
    patches = patches[(patches.max(1) < 0.8 * white_dn) & (np.ptp(patches, axis=1) > 0)]
    if len(patches) < 1500:
        return 1.0
    colours = layout.colours(PATCH, PATCH).ravel()
    same = (colours[:, None] == colours).astype(np.float32)
    means = patches @ (same / same.sum(0))
    scaled = (patches - means) / np.sqrt(profile.variance(means))
    # The first few components are those means, which have just been taken out.
    skipped = len(set(colours.tolist()))
    found, held_out = scaled[::2], scaled[1::2]
    components = np.linalg.eigh(found.T @ found)[1][:, skipped:]
    energy = np.square(held_out @ components)
    flattest = np.argsort(energy[:, QUIET_COMPONENTS:].sum(1))[: len(energy) // 5]
    return float(energy[flattest, :QUIET_COMPONENTS].mean())


def measure_noise(samples: Array, layout: Layout, white_dn: float) -> Measurement:
    """Fit variance = gain × signal + read² to the flattest parts of a frame."""
    blocks = _blocks(samples, layout, white_dn)
    least_gain = white_dn / MAX_WHITE_E
    if len(blocks) == 0:
        return Measurement(NoiseProfile(least_gain, ROUNDING_SIGMA_DN), trusted=False)
    levels = _flat_levels(blocks)
    gain, read = _fit(levels)
    if layout.kind != "linear":
        share = _noise_share(samples, layout, NoiseProfile(gain, read), white_dn)
        # Pure noise gives a little under 1, as picking the flattest patches drops its outliers.
        share = min(share / PURE_NOISE_SHARE, 1)
        gain, read = gain * share, read * share**0.5
    profile = NoiseProfile(max(gain, least_gain), max(read, ROUNDING_SIGMA_DN))
    # Detail that pure noise doesn't explain, or more noise than any sensor has, is texture.
    plausible = levels[:, 3].min() < 1.3 and gain < white_dn / 30 and read < white_dn / 20
    return Measurement(profile, trusted=len(blocks) >= 200 and bool(plausible))


def fallback_noise(doubtful: NoiseProfile, white_dn: float) -> NoiseProfile:
    """For a doubtful measurement with nothing to back it: no more noise than a sensor can have."""
    return NoiseProfile(
        min(doubtful.gain_dn, white_dn / 100), min(doubtful.read_sigma_dn, white_dn / 50)
    )
