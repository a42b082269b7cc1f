"""Moving red and blue on to green, before demosaicing.

Afterwards is too late: a demosaicer takes the colours to be aligned, and draws their finest detail
in one place. Moving that apart again would leave worse fringes than the lens did.
"""

import math
from itertools import product

import cv2
import numpy as np

from ultraled_cli.frames import Array, NoiseProfile, RawFrame
from ultraled_cli.geometry import Window, whole
from ultraled_cli.lenses import Lens, grid_of
from ultraled_cli.sensor.nodes import node_places, positions, read_at

STILL_PX = 0.05
"""A colour that would move less than this everywhere is left alone."""
TILE_PX = 480
"""Small enough to stay in a core's cache."""
MOST_RATIO = 2
"""Where a colour is stronger than this beside green, green would lend it only noise."""
EDGE_SIGMAS = 2.5
"""Where green varies by less than this, nothing moves, and the noise stays as the networks know it."""
CROSS = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]], np.float32) / 4
PAIR = np.array([[0.5, 0, 0.5]], np.float32)
TENT = np.array([1e-3, 0.5, 1, 0.5, 1e-3], np.float32)


def align_colours(frame: RawFrame, lens: Lens, noise: NoiseProfile) -> None:
    """Corrects `lens.ca` in `frame.samples`, in place."""
    colours = [_Colour(frame, colour, lens, noise) for colour in (0, 2)]
    if not (moving := [colour for colour in colours if colour.reach_px > STILL_PX]):
        return
    originals = [colour.sites.copy() for colour in moving]
    # Green is read a reach away from photosites that are themselves a reach away.
    margin = 2 * math.ceil(max(colour.reach_px for colour in moving)) + 14
    height, width = frame.size
    for top, left in product(range(0, height, TILE_PX), range(0, width, TILE_PX)):
        tile = Window(top, left, min(top + TILE_PX, height), min(left + TILE_PX, width))
        outer = tile.grown(margin, 1, whole(frame.size))
        green = _green(frame, outer)
        for colour, original in zip(moving, originals, strict=True):
            colour.move(tile, original, green, outer)


def _green(frame: RawFrame, window: Window) -> Array:
    """At every photosite, from green ones alone."""
    samples, layout = frame.samples[window.slices], frame.layout
    if layout.kind == "linear":
        return samples[..., 1].copy()
    known = layout.colours(*window.size, window.top, window.left) == 1
    if layout.kind == "bayer":
        return cv2.filter2D(samples * known, -1, CROSS)
    # Each red or blue of X-Trans lies between two greens, in its row or in its column.
    beside = layout.colours(window.size[0], window.size[1] + 2, window.top, window.left - 1) == 1
    across, down = (cv2.filter2D(samples, -1, pair) for pair in (PAIR, PAIR.T))
    return np.where(known, samples, np.where(beside[:, :-2] & beside[:, 2:], across, down))


class _Colour:
    """Red or blue, on a square grid: Bayer's is half the frame's size, and X-Trans's has gaps."""

    def __init__(self, frame: RawFrame, colour: int, lens: Lens, noise: NoiseProfile) -> None:
        assert lens.ca is not None
        self.layout, self.colour, self.noise = frame.layout, colour, noise
        self.step, self.start = 1, [0, 0]
        if self.layout.kind == "bayer":
            self.step, self.start = 2, np.argwhere(self.layout.pattern == colour)[0].tolist()
        plane = frame.samples[..., colour] if self.layout.kind == "linear" else frame.samples
        self.sites = plane[self.start[0] :: self.step, self.start[1] :: self.step]

        corner, (height, width) = lens.corner(frame.size), frame.size
        places = np.array(np.meshgrid(*map(node_places, self.sites.shape[::-1]))) - 0.5
        x, y = places_px = places * self.step + np.reshape(self.start[::-1], (2, 1, 1))
        points = grid_of(corner, (y[:, 0] + 0.5) / height, (x[0] + 0.5) / width)
        shift = (lens.ca.beside(points)[colour // 2] - points) / 2
        shift_px = np.array([shift.real / corner.real * width, shift.imag / corner.imag * height])
        self.reach_px = float(abs(shift_px).max())
        self.drawn = (places + shift_px / self.step).astype("f4")
        """Where on the grid the lens drew what belongs at each site."""
        self.belongs = (places_px - shift_px).astype("f4")
        """Where in the frame green saw what each site saw."""

    def move(self, tile: Window, original: Array, green: Array, green_window: Window) -> None:
        step, kind, noise = self.step, self.layout.kind, self.noise
        edges = zip(tile, 2 * self.start, strict=True)
        window = Window(*(-((start - edge) // step) for edge, start in edges))
        if min(window.size) == 0:
            return
        reach = math.ceil(self.reach_px / step)
        outer = window.grown(reach + 4, 1, whole(original.shape))
        inner, at = window.within(outer).slices, positions(self.drawn, window, outer)
        values = original[outer.slices]
        seen = read_at(green, positions(self.belongs, outer, green_window), cv2.INTER_LINEAR)
        if kind == "xtrans":
            known = self.layout.colours(*outer.size, outer.top, outer.left) == self.colour
            values, seen = _filled(values, known), _filled(seen, known)
        level = cv2.blur(seen, (3, 3)).clip(0, np.inf)
        if kind == "linear":
            moved = read_at(values, at, cv2.INTER_CUBIC)
        else:
            # Only the difference from green is interpolated: green has the detail between photosites.
            ratio = cv2.blur(values, (3, 3)) / (level + (3 * noise.read_sigma_dn + 1))
            ratio.clip(0, MOST_RATIO, out=ratio)
            moved = read_at(values - ratio * seen, at, cv2.INTER_CUBIC)
            top = window.top * step + self.start[0] - green_window.top
            left = window.left * step + self.start[1] - green_window.left
            moved += ratio[inner] * green[top::step, left::step][whole(window.size).slices]
        # A cubic would ring around lamps, and lift clipped areas past their level.
        square = np.ones((2 * (reach + (kind == "xtrans")) + 1,) * 2, np.uint8)
        np.maximum(moved, cv2.erode(values, square)[inner], out=moved)
        np.minimum(moved, cv2.dilate(values, square)[inner], out=moved)
        contrast = cv2.morphologyEx(seen, cv2.MORPH_GRADIENT, square)[inner]
        sigma = np.sqrt(noise.gain_dn * level[inner] + (noise.read_sigma_dn**2 + 1e-6))
        share = (contrast / (EDGE_SIGMAS * sigma) - 1).clip(0, 1)
        if kind == "xtrans":
            share *= known[inner]
        self.sites[window.slices] += (moved - values[inner]) * share


def _filled(values: Array, known: Array) -> Array:
    total, weight = (
        cv2.sepFilter2D(x, -1, TENT, TENT) for x in (values * known, known.astype("f4"))
    )
    return np.where(known, values, total / np.maximum(weight, 1e-9))
