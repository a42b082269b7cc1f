"""Measuring a frame's noise from the frame itself: Haar detail against block means."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ultraled_cli.frames import Array, NoiseProfile, RawFrame
from ultraled_cli.layouts import Layout

BLOCK, PATCH = 6, 6
QUIET_COMPONENTS, READ_TAILS = 8, 1.15
"""The flattest patches lack the read noise's tails, which are this much of its σ."""
MAX_BLOCKS = 40_000
FLATTEST_SHARE = 0.3
USUAL_READ_NOISE_E, MOST_READ_NOISE_E = 1.7, 20
CHI_SQUARE_MEDIAN = 0.455
ROUNDING_SIGMA_DN = 12**-0.5
MAX_WHITE_E = 2**22
"""It bounds the gain on noise-free frames."""
LEAST_WHITE_E, USUAL_WHITE_E = 1000, 10_000
"""At ISO 100: what the smallest photosites hold, and those between a phone's and a camera's."""
TEXTURED_CORRELATION = 0.1
SMOOTHING_SIDE, LEAST_SMOOTHING, SMOOTHED_LIKENESS = 6, 2, 0.8
COARSE_GAIN = 1.77
"""The variance that white noise has in the coarse pattern of `_smoothing`."""


@dataclass(frozen=True)
class Measurement:
    """`trusted` is false where the frame is too small or too busy to tell noise from detail.

    `textured` is true where even its flattest parts are mostly detail, so the noise may be far less.
    """

    profile: NoiseProfile
    trusted: bool
    textured: bool = False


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


def _beneath_texture(
    samples: Array, layout: Layout, profile: NoiseProfile, white_dn: float
) -> tuple[NoiseProfile, float]:
    """A profile without the texture that `profile` holds, and how alike flat areas' neighbours are.

    Texture is shared by neighbours of all colours. So in some patterns of a small patch it
    cancels, and only noise is left: they are the patches' last principal components.
    """
    rows, columns = (side // PATCH for side in samples.shape)
    grid = samples[: rows * PATCH, : columns * PATCH].reshape(rows, PATCH, columns, PATCH)
    patches = grid[:: rows * columns // MAX_BLOCKS + 1].swapaxes(1, 2).reshape(-1, PATCH**2)
    patches = patches[(patches.max(1) < 0.8 * white_dn) & (np.ptp(patches, axis=1) > 0)]
    if len(patches) < 1500:
        return profile, 0.0
    colours = layout.colours(PATCH, PATCH).ravel()
    same = (colours[:, None] == colours).astype(np.float32)
    means = patches @ (same / same.sum(0))
    variance = profile.variance(means)
    scaled = (patches - means) / np.sqrt(variance)
    # The first few components are those means, which have just been taken out.
    skipped = len(set(colours.tolist()))
    blocks = np.empty((len(patches), 3), np.float32)
    for half in (0, 1):
        # Components are found on the other half, where they would fit chance as well.
        own, other = np.s_[half::2], scaled[1 - half :: 2]
        components = np.linalg.eigh(other.T @ other)[1][:, skipped:]
        shares = np.square(components[:, :QUIET_COMPONENTS]).mean(1) / variance[own]
        total = shares.sum(1, keepdims=True)
        energy = np.square(scaled[own] @ components) / total
        blocks[own, 0] = (means[own] * shares).sum(1) / total[:, 0]
        blocks[own, 1] = energy[:, :QUIET_COMPONENTS].mean(1)
        blocks[own, 2] = energy[:, QUIET_COMPONENTS:].mean(1)
    busyness = blocks[:, 2] / profile.variance(blocks[:, 0])
    flat = scaled[np.argsort(busyness)[: len(scaled) // 5]].reshape(-1, PATCH, PATCH)
    # Banding makes neighbours alike along one axis only.
    alike = min((x[:, 1:] * x[:, :-1]).mean() for x in (flat, flat.swapaxes(1, 2))) / flat.var()
    levels = _flat_levels(blocks)
    expected = profile.variance(levels[:, 0])
    if expected.max() < 2 * expected.min():
        # Patches mix the colours, so an even scene leaves them no slope to find.
        share = float(np.median(levels[:, 1] / expected)) * READ_TAILS**2
        return _scaled(profile, min(share, 1)), float(alike)
    gain, read = _fit(levels)
    return NoiseProfile(gain, min(read * READ_TAILS, profile.read_sigma_dn)), float(alike)


def _smoothing(samples: Array, layout: Layout, profile: NoiseProfile) -> float:
    """How much stronger coarse noise is than fine, where a camera has smoothed each colour.

    It is read from the difference between the two greens, in which coarse texture cancels.
    """
    side = 2 * SMOOTHING_SIDE
    span = 2 * side + 2
    rows, columns = (length // span for length in samples.shape[:2])
    if layout.kind != "bayer" or rows * columns < 200:
        return 1.0
    grid = samples[: rows * span, : columns * span].reshape(rows, span, columns, span)
    patches = grid[:: rows * columns // 4000 + 1].swapaxes(1, 2).reshape(-1, span, span)
    if layout.colours(1, 1)[0, 0] != 1:
        patches = patches[..., ::-1]
    corners, green = patches[:, ::2, ::2], patches[:, 1:-1:2, 1:-1:2]
    pairs = corners[:, 1:] + corners[:, :-1]
    difference = green - (pairs[..., 1:] + pairs[..., :-1]) / 4
    fine = difference[:, ::2] - difference[:, 1::2]
    fine = np.square(fine[..., ::2] - fine[..., 1::2]).mean((1, 2)) / 4
    signs = np.repeat(np.array([1, -1], np.float32), SMOOTHING_SIDE)
    coarse = np.square(difference @ signs @ signs) / side**2 / COARSE_GAIN
    varies = fine > 0
    if varies.sum() < 200:
        return 1.0
    # In texture, a diamond of both greens varies less than a wider square of one. Smoothing
    # calms only the square.
    square = np.diff(np.diff(corners, axis=1), axis=2)
    diamond = pairs[..., 1:-1] - green[..., 1:] - green[..., :-1]
    square, diamond = (np.square(x[varies]).mean((1, 2)) for x in (square, diamond))
    if np.median(square / (diamond + 1e-9)) > SMOOTHED_LIKENESS:
        return 1.0
    expected = profile.variance(green[varies].mean((1, 2)))
    excess = float(np.median(coarse[varies] / expected)) / CHI_SQUARE_MEDIAN
    return excess if excess > LEAST_SMOOTHING * max(np.median(fine[varies] / expected), 1) else 1.0


def _scaled(profile: NoiseProfile, factor: float) -> NoiseProfile:
    return NoiseProfile(profile.gain_dn * factor, profile.read_sigma_dn * factor**0.5)


def measure_noise(samples: Array, layout: Layout, white_dn: float) -> Measurement:
    """Fit variance = gain × signal + read² to the flattest parts of a frame."""
    blocks = _blocks(samples, layout, white_dn)
    least_gain = white_dn / MAX_WHITE_E
    if len(blocks) == 0:
        return Measurement(NoiseProfile(least_gain, ROUNDING_SIGMA_DN), trusted=False)
    levels = _flat_levels(blocks)
    found = NoiseProfile(*_fit(levels))
    factor = _smoothing(samples, layout, found)
    # Detail that pure noise doesn't explain is texture, unless the noise was smoothed.
    plausible = factor > 1 or levels[:, 3].min() < 1.3
    alike = 0.0
    if factor == 1 and layout.kind != "linear":
        found, alike = _beneath_texture(samples, layout, found, white_dn)
    found = _scaled(found, factor)
    plausible &= found.gain_dn < white_dn / 30 and found.read_sigma_dn < white_dn / 20
    return Measurement(
        NoiseProfile(max(found.gain_dn, least_gain), max(found.read_sigma_dn, ROUNDING_SIGMA_DN)),
        trusted=len(blocks) >= 200 and bool(plausible),
        textured=alike > TEXTURED_CORRELATION,
    )


def noise_of(frame: RawFrame) -> NoiseProfile:
    """The frame's measured noise, held within what its file and its ISO allow."""
    measured = measure_noise(frame.samples, frame.layout, frame.white_dn)
    found, stated = measured.profile, frame.file_noise
    if stated and (not measured.trusted or (measured.textured and stated.gain_dn < found.gain_dn)):
        return stated
    least_white_e = 0.0 if measured.trusted else 100.0
    if frame.metadata.iso:
        at_100 = USUAL_WHITE_E if measured.textured else LEAST_WHITE_E
        least_white_e = at_100 * 100 / frame.metadata.iso
    if not least_white_e:
        return found
    most_gain = frame.white_dn / least_white_e
    most_read = max(min(MOST_READ_NOISE_E * most_gain, frame.white_dn / 50), ROUNDING_SIGMA_DN)
    return NoiseProfile(min(found.gain_dn, most_gain), min(found.read_sigma_dn, most_read))
