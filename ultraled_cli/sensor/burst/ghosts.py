"""Ghosts too faint to be found in any one frame. They add up in the mean, and are found there."""

import math

import cv2
import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.layouts import Layout

SIZES_CELLS = (3.5, 1.7, 0.8)
GREY_CHANCE, COLOUR_CHANCE = 3, 3
"""How many times the noise's energy a patch needs, before any of it is taken for a ghost."""
MOST_SIGMAS = 3.5


def ghosts(differences: Array, variance: Array, layout: Layout) -> Array:
    """The part of the cells' differences from the first frame that noise doesn't explain.

    `variance` is that of one photosite's difference.
    """
    sigma = np.sqrt(variance / layout.samples_per_cell())
    scores = (differences / sigma).clip(-MOST_SIGMAS, MOST_SIGMAS)
    # A change of brightness moves each colour's score by about this much.
    grey = np.sqrt(layout.samples_per_cell() / layout.samples_per_cell().sum())
    repeats = 3 if layout.kind == "mono" else 1
    found = np.zeros_like(scores)
    for size in SIZES_CELLS:
        chance = repeats / (4 * math.pi * size**2)
        patches = cv2.GaussianBlur(scores - found, (0, 0), size)
        common = cv2.transform(patches, np.outer(grey, grey))
        for part, needed in ((common, GREY_CHANCE), (patches - common, 2 * COLOUR_CHANCE)):
            energy = cv2.GaussianBlur(cv2.transform(part * part, np.ones((1, 3))), (0, 0), size / 2)
            found += part * (1 - (needed * chance / (energy + 1e-9)) ** 2).clip(0)[..., None]
    return found * sigma
