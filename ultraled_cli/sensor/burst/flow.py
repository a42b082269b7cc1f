"""How far each cell of the first frame has moved in another one, to a fraction of a pixel.

Each layer's motion is bent to the frame by Lucas and Kanade's (1981) least squares, as far as the
noise allows. Then each cell takes the layer that the nearest detail speaks for.
"""

import cv2
import numpy as np

from ultraled_cli.frames import Array
from ultraled_cli.geometry import Size
from ultraled_cli.layouts import CELL_PX
from ultraled_cli.sensor.burst.guides import Guide
from ultraled_cli.sensor.burst.layers import find_layers
from ultraled_cli.sensor.burst.maps import (
    displaced,
    halved,
    is_inside,
    mean_around,
    places,
    resized,
    size_of,
    spread,
)

NODE = 8
"""One set of equations is kept for this many elements squared of a band."""
NOISE_SLOPE = 0.85
"""The squared slopes, across and down together, of a band that is only noise."""
INDEPENDENT = NODE**2 / 6
BEND = 0.0015
"""By how many pixels a motion is expected to leave its surroundings', for each pixel of distance."""
COMPARED = 10
"""Layers are compared over about this many elements squared."""
CHANCE_LEAD, DOUBT = 0.8, 0.15
"""The log of the ratio that noise alone puts between two layers' costs; and how much of a lead,
beyond that, outweighs what the surroundings say."""


class Aligner:
    """Each frame is first sought where the last one was found, so a sky is followed as it turns."""

    def __init__(self, cells: Size) -> None:
        self.flow = np.zeros((*cells, 2), np.float32)

    def refer_to(self, first: Guide) -> None:
        self.first, self.slopes = first, {step: _Slopes(band) for step, band in first.items()}

    def align(self, other: Guide) -> Array:
        """(rows, columns, 2): the x and y by which each cell has moved, in pixels."""
        layers, matched_px = find_layers(self.first, other, self.flow)
        owners = self._owners(layers, other, [matched_px])
        for step in sorted(self.first, reverse=True):
            if step <= 2 * matched_px:
                layers = [
                    self._refined(flow, owners == index, other, step)
                    for index, flow in enumerate(layers)
                ]
        owners = self._owners(layers, other, sorted(self.first)[:2])
        self.flow = layers[0]
        for index, flow in enumerate(layers[1:], 1):
            cv2.copyTo(flow, (owners == index).view(np.uint8), self.flow)
        return self.flow

    def _refined(self, flow: Array, is_owned: Array, other: Guide, step_px: int) -> Array:
        """Only by the layer's own cells: a horizon would hold back the sky above it."""
        misses = self.first[step_px] - _moved(other[step_px], flow, step_px)
        equations = self.slopes[step_px].equations(misses)
        equations *= resized(is_owned.astype(np.float32), size_of(equations))[..., None] ** 4
        change = _solved(equations, _affine(equations), NODE * BEND)
        return flow + resized(change.clip(-1.5, 1.5) * step_px, size_of(flow))

    def _owners(self, layers: list[Array], other: Guide, steps_px: list[int]) -> Array:
        """For each cell, the index of its layer."""
        cells = size_of(self.flow)
        owners = np.zeros(cells, np.uint8)
        if len(layers) == 1:
            return owners

        def cost_of(flow: Array) -> Array:
            cost = np.zeros(cells, np.float32)
            for step in steps_px:
                misses = self.first[step] - _moved(other[step], flow, step)
                cost += resized(np.square(misses, out=misses), cells)
            side = COMPARED * steps_px[0] // CELL_PX | 1
            return mean_around(cost, side) / len(steps_px) + 0.5

        best_cost, best_is_inside = cost_of(layers[0]), is_inside(layers[0])
        for index, flow in enumerate(layers[1:], 1):
            cost, its_inside = cost_of(flow), is_inside(flow)
            lead = np.log(best_cost / cost)
            sureness = (np.abs(lead) - CHANCE_LEAD).clip(0, 1) * (best_is_inside & its_inside)
            is_better = spread(np.sign(lead) * sureness, sureness, DOUBT) > 0
            owners[is_better] = index
            best_cost = np.where(is_better, cost, best_cost)
            best_is_inside = np.where(is_better, its_inside, best_is_inside)
        return owners


class _Slopes:
    """The side of the equations that depends on the first frame alone."""

    def __init__(self, band: Array) -> None:
        self.x, self.y = (cv2.Sobel(band, -1, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0))
        products = self.x * self.x, self.x * self.y, self.y * self.y
        self.products = np.dstack([_at_nodes(product) for product in products])
        energy = self.products[..., 0] + self.products[..., 2]
        # The slopes of noise would hold a flat area to wherever it happens to lie.
        self.real = (1 - 1.3 * NOISE_SLOPE / (energy + 1e-9)).clip(0)
        self.products *= self.real[..., None]

    def equations(self, misses: Array) -> Array:
        """Five sums at each node: xx, xy, yy, and the misses along x and y.

        A node counts by how well it fits, so that what moves by itself is left out.
        """
        along = [_at_nodes(slope * misses) for slope in (self.x, self.y)]
        weight = self.real * INDEPENDENT / np.maximum(_at_nodes(misses * misses), 2)
        return np.dstack([self.products, *along]) * weight[..., None]


def _at_nodes(values: Array) -> Array:
    rows, columns = (max(round(side / NODE), 1) for side in values.shape)
    return resized(values, (rows, columns))


def _moved(band: Array, flow: Array, step_px: int) -> Array:
    return displaced(band, resized(flow / step_px, size_of(band)))


def _affine(equations: Array) -> Array:
    """The one affine change that fits all nodes best."""
    xx, xy, yy, along_x, along_y = equations.reshape(-1, 5).T.astype(float)
    size = size_of(equations)
    terms = np.c_[places(size).reshape(-1, 2) / max(size) - 0.5, np.ones(len(xx))]
    a, b, c = (terms.T * weight @ terms for weight in (xx, xy, yy))
    left = np.block([[a, b], [b, c]]) + 4 * np.eye(6)
    change = np.linalg.solve(left, np.r_[along_x @ terms, along_y @ terms])
    return (terms @ change.reshape(2, 3).T).reshape(*size, 2).astype(np.float32)


def _solved(equations: Array, overall: Array, bend: float) -> Array:
    """The change at each node: that of its surroundings, unless its own equations know better."""
    xx, xy, yy, along_x, along_y = cv2.split(equations)
    along_x -= xx * overall[..., 0] + xy * overall[..., 1]
    along_y -= xy * overall[..., 0] + yy * overall[..., 1]
    levels = [[4 * cv2.GaussianBlur(sums, (3, 3), 0) for sums in (xx, xy, yy, along_x, along_y)]]
    while max(levels[-1][0].shape) > 4:
        levels.append([4 * cv2.GaussianBlur(halved(sums), (3, 3), 0) for sums in levels[-1]])
    x, y = np.zeros((2, 1, 1), np.float32)
    for octave, (xx, xy, yy, along_x, along_y) in reversed(list(enumerate(levels))):
        hold = (bend * 2**octave) ** -2
        xx, yy = xx + hold, yy + hold
        along_x = along_x + hold * resized(x, size_of(xx))
        along_y = along_y + hold * resized(y, size_of(xx))
        determinant = xx * yy - xy * xy
        x, y = (
            (yy * along_x - xy * along_y) / determinant,
            (xx * along_y - xy * along_x) / determinant,
        )
    return overall + np.dstack([x, y])
