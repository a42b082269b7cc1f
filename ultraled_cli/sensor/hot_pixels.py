"""Photosites that read far from their neighbours."""

from collections.abc import Iterable

import cv2
import numpy as np

from ultraled_cli.frames import Array, NoiseProfile
from ultraled_cli.layouts import Layout

STRIP_ROWS = 128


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
