"""The few rigid motions that explain most of a frame: the ground's, the sky's, a near wall's."""

import cv2
import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.geometry import Size
from ultraled_cli.layouts import CELL_PX
from ultraled_cli.sensor.burst.guides import Guide
from ultraled_cli.sensor.burst.maps import places, resized, size_of

MATCHED_SIDE, PATCH, REACH = 1024, 24, 28
"""Patches are matched in the first band that is no larger; `REACH` is how far they are sought."""
MOST_PATCHES, LEAST_ENERGY, LEAST_LIKENESS = 600, 1.4, 0.45
TOLERANCE, LEAST_TOLERANCE_PX = 0.22, 1
STILL_SHARE = 0.06
MOST_LAYERS, LEAST_MATCHES, LEAST_STILL_MATCHES = 3, 6, 3


def find_layers(first: Guide, other: Guide, expected: Array) -> tuple[list[Array], int]:
    """For each layer, how far each cell has moved, in pixels; and the band that told it.

    `expected` is a guess at that. Where a band is too noisy to tell, the next coarser one is asked.
    """
    steps = sorted(step for step, band in first.items() if max(band.shape) <= MATCHED_SIDE)
    shift_px = None
    for step_px in steps:
        guess = resized(expected, size_of(first[step_px])) / step_px
        shift = _common_shift(first[step_px], other[step_px], guess)
        if shift_px is None and shift is not None:
            shift_px = shift * step_px
        guess += 0 if shift is None else shift
        if layers := _layers(
            *_matches(first[step_px], other[step_px], guess),
            size_of(guess),
            size_of(expected),
            step_px,
        ):
            return layers, step_px
    return [np.zeros_like(expected) if shift_px is None else expected + shift_px], steps[0]


def _layers(starts: Array, ends: Array, band: Size, cells: Size, step_px: int) -> list[Array]:
    scale = np.array([cells[1] / band[1], cells[0] / band[0]], np.float32) * CELL_PX
    starts, ends, tolerance_px = (
        (starts + 0.5) * scale,
        (ends + 0.5) * scale,
        max(TOLERANCE * step_px, LEAST_TOLERANCE_PX),
    )
    is_still = np.hypot(*(ends - starts).T) < tolerance_px
    layers: list[Array] = []
    # On a tripod the ground is set aside first, or one motion would be stretched over sky and ground.
    if is_still.sum() >= max(LEAST_MATCHES, STILL_SHARE * len(starts)):
        layers.append(_flow(np.eye(3), cells))
        starts, ends, is_still = starts[~is_still], ends[~is_still], is_still[~is_still]
    while len(layers) < MOST_LAYERS and (found := _motion(starts, ends, tolerance_px)):
        layers.append(_flow(found[0], cells))
        starts, ends, is_still = starts[~found[1]], ends[~found[1]], is_still[~found[1]]
    # Dark ground under the stars may offer only a few patches.
    if layers and is_still.sum() >= LEAST_STILL_MATCHES:
        layers.append(_flow(np.eye(3), cells))
    return layers


def _matches(first: Array, other: Array, guess: Array) -> tuple[Array, Array]:
    """The centres of patches that stand out from the noise, and where they are in `other`."""
    rows, columns = (side // PATCH for side in first.shape)
    pairs = [np.empty((0, 4), np.float32)]
    if rows and columns:
        energy = resized(np.square(first[: rows * PATCH, : columns * PATCH]), (rows, columns))
        corners = np.argwhere(energy > LEAST_ENERGY) * PATCH
        for top, left in corners[:: len(corners) // MOST_PATCHES + 1]:
            patch = first[top : top + PATCH, left : left + PATCH]
            near = np.rint(guess[top + PATCH // 2, left + PATCH // 2]) + np.array([left, top])
            if (place := _sought(patch, other, near.astype(int))) is not None:
                pairs.append(np.array([[left, top, *place]], np.float32) + (PATCH - 1) / 2)
    found = np.concatenate(pairs)
    return found[:, :2].copy(), found[:, 2:].copy()


def _common_shift(first: Array, other: Array, expected: Array) -> Array | None:
    """What the whole frame has moved beyond what was expected. Lamps count no more than the rest."""
    sources = places(size_of(first)) + expected
    moved = cv2.remap(other, sources, None, cv2.INTER_LINEAR)
    size = [cv2.getOptimalDFTSize(side) for side in first.shape]
    a, b = (np.fft.rfft2(np.tanh(band / 4), size) for band in (first, moved))
    likeness = np.fft.irfft2(a.conj() * b, size)
    peak = np.array(np.unravel_index(likeness.argmax(), size))
    shift = ((peak + np.array(size) // 2) % size - np.array(size) // 2)[::-1]
    return shift.astype(np.float32) if likeness.max() > 6 * likeness.std() else None


def _sought(patch: Array, image: Array, near: Array) -> Array | None:
    """The (x, y) of the patch's corner in the image, to a fraction of an element."""
    (left, top), (right, bottom) = (near - REACH).clip(0), (near + PATCH + REACH).clip(0)
    area = image[top:bottom, left:right]
    if min(area.shape) < PATCH + 2:
        return None
    likeness = cv2.matchTemplate(area, patch, cv2.TM_CCORR_NORMED)
    _, best, _, (x, y) = cv2.minMaxLoc(likeness)
    if best < LEAST_LIKENESS or not (0 < x < likeness.shape[1] - 1 and 0 < y < len(likeness) - 1):
        return None
    before, after = likeness[[y, y - 1], [x - 1, x]], likeness[[y, y + 1], [x + 1, x]]
    return np.array([left + x, top + y]) + (after - before) / (
        4 * best - 2 * (after + before) + 1e-6
    )


def _motion(starts: Array, ends: Array, tolerance_px: float) -> tuple[Array, Array] | None:
    """The homography that most matches agree on, and which they are.

    Perspective has to earn its place: fitted to one corner, it is far off in the others.
    """
    if len(starts) < LEAST_MATCHES:
        return None
    rigid, agree = cv2.estimateAffinePartial2D(starts, ends, ransacReprojThreshold=tolerance_px)
    free, agree_freely = cv2.findHomography(starts, ends, cv2.RANSAC, tolerance_px, maxIters=500)
    if rigid is None:
        return None
    motion = np.vstack([rigid, [0, 0, 1]])
    if free is not None and agree_freely.sum() > 1.15 * agree.sum() + 4:
        motion, agree = free, agree_freely
    return (motion, agree.ravel() > 0) if agree.sum() >= LEAST_MATCHES else None


def _flow(motion: Array, cells: Size) -> Array:
    centres = (places(cells) + 0.5) * CELL_PX
    limit = max(cells) * CELL_PX
    return (cv2.perspectiveTransform(centres, motion) - centres).clip(-limit, limit)
