"""Moving red and blue on to green, before demosaicing.

Afterwards is too late: a demosaicer takes the colours to be aligned, and draws their finest detail
in one place. Moving that apart again would leave worse fringes than the lens did.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from ultraled_cli.frames import Array, NoiseProfile, RawFrame
from ultraled_cli.geometry import Size, Window, whole
from ultraled_cli.lenses import Lens, grid_of
from ultraled_cli.sensor.nodes import node_places, positions, read_at

STILL_PX = 0.05
"""A colour that would move less than this everywhere is left alone."""
STRIP_ROWS = 96
"""A multiple of every layout's period."""
MOST_RATIO = 2
"""Where a colour is stronger than this beside green, green would lend it only noise."""
EDGE_SIGMAS = 2.5
"""Where green varies by less than this, nothing moves, and the noise stays as the networks know it."""
CROSS = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]], np.float32) / 4
TENT = np.array([1e-3, 0.5, 1, 0.5, 1e-3], np.float32)


def align_colours(frame: RawFrame, lens: Lens, noise: NoiseProfile) -> None:
    """Corrects `lens.ca` in `frame.samples`, in place."""
    green = _green(frame)
    for colour in (0, 2):
        _align(frame, colour, green, lens, noise)


def _green(frame: RawFrame) -> Array:
    """At every photosite, from green ones alone."""
    if frame.layout.kind == "linear":
        return np.ascontiguousarray(frame.samples[..., 1])
    green = np.empty_like(frame.samples)
    is_green = frame.layout.colours(STRIP_ROWS + 12, frame.size[1]) == 1
    for strip, outer in _strips(frame.size, 6):
        samples = frame.samples[outer.slices]
        known = is_green[: len(samples)]
        is_bayer = frame.layout.kind == "bayer"
        filled = cv2.filter2D(samples * known, -1, CROSS) if is_bayer else _filled(samples, known)
        green[strip.slices] = filled[strip.within(outer).slices]
    return green


def _align(frame: RawFrame, colour: int, green: Array, lens: Lens, noise: NoiseProfile) -> None:
    """A colour is worked on in a square grid: Bayer's is half the size, and X-Trans's has gaps."""
    layout, step, start = frame.layout, 1, np.zeros(2, int)
    if layout.kind == "bayer":
        step, start = 2, np.argwhere(layout.pattern == colour)[0]
    grid = np.s_[start[0] :: step, start[1] :: step]
    sites = (frame.samples[..., colour] if layout.kind == "linear" else frame.samples)[grid]
    places = np.array(np.meshgrid(node_places(sites.shape[1]), node_places(sites.shape[0]))) - 0.5
    places_px = places * step + start[::-1, None, None]
    shift_px = _shift_px(lens, colour, places_px, frame.size)
    if abs(shift_px).max() < STILL_PX:
        return
    ahead, behind = (places + shift_px / step).astype("f4"), (places_px - shift_px).astype("f4")
    original, is_sparse = sites.copy(), layout.kind == "xtrans"
    square = np.ones((5, 5) if is_sparse else (3, 3), np.uint8)
    for strip, outer in _strips(original.shape, int(abs(shift_px[1]).max() / step) + 5):
        values, inner = original[outer.slices], strip.within(outer).slices
        at, own = positions(ahead, strip, outer), original[strip.slices]
        # The green that saw the same point of the scene as each of these photosites.
        seen = read_at(green, positions(behind, outer, whole(frame.size)), cv2.INTER_LINEAR)
        if is_sparse:
            known = layout.colours(*outer.size, outer.top) == colour
            values, seen = _filled(values, known), _filled(seen, known)
        level = cv2.blur(seen, (3, 3)).clip(0)
        if layout.kind == "linear":
            moved = read_at(values, at, cv2.INTER_CUBIC)
        else:
            # Only the difference from green is interpolated: green has the detail between photosites.
            ratio = cv2.blur(values, (3, 3)).clip(0) / (level + 3 * noise.read_sigma_dn + 1)
            np.minimum(ratio, MOST_RATIO, out=ratio)
            moved = read_at(values - ratio * seen, at, cv2.INTER_CUBIC)
            moved += ratio[inner] * green[grid][strip.slices]
        # A cubic would ring around lamps, and lift clipped areas past their level.
        np.maximum(moved, read_at(cv2.erode(values, square), at, cv2.INTER_NEAREST), out=moved)
        np.minimum(moved, read_at(cv2.dilate(values, square), at, cv2.INTER_NEAREST), out=moved)
        contrast = cv2.morphologyEx(seen, cv2.MORPH_GRADIENT, square)[inner]
        share = (contrast / (EDGE_SIGMAS * np.sqrt(noise.variance(level[inner])) + 1e-3) - 1).clip(
            0, 1
        )
        sites[strip.slices] = own + (moved - own) * (share * known[inner] if is_sparse else share)


def _shift_px(lens: Lens, colour: int, places_px: Array, size: Size) -> Array:
    """The x and y by which the lens drew this colour away from green."""
    assert lens.ca is not None
    corner, (height, width) = lens.corner(size), size
    points = grid_of(corner, (places_px[1, :, 0] + 0.5) / height, (places_px[0, 0] + 0.5) / width)
    shift = (lens.ca.beside(points)[colour // 2] - points) / 2
    return np.array([shift.real / corner.real * width, shift.imag / corner.imag * height])


def _strips(size: tuple[int, ...], margin: int) -> Iterator[tuple[Window, Window]]:
    """Each without its margin, and with it."""
    for top in range(0, size[0], STRIP_ROWS):
        strip = Window(top, 0, min(top + STRIP_ROWS, size[0]), size[1])
        yield strip, strip.grown(margin, 1, whole(size))


def _filled(values: Array, known: Array) -> Array:
    total, weight = (
        cv2.sepFilter2D(x, -1, TENT, TENT) for x in (values * known, known.astype("f4"))
    )
    return np.where(known, values, total / np.maximum(weight, 1e-9))
