"""The running mean of a burst. Each frame is weighed in and then let go."""

import math
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from ultraled_cli.frames import Array, NoiseProfile
from ultraled_cli.geometry import Window
from ultraled_cli.sensor.burst import agreement
from ultraled_cli.sensor.burst.clipped import with_headroom
from ultraled_cli.sensor.burst.flow import Aligner
from ultraled_cli.sensor.burst.ghosts import ghosts
from ultraled_cli.sensor.burst.guides import guide_of
from ultraled_cli.sensor.burst.levels import BLACK_DRIFT, match_levels, rough_gain
from ultraled_cli.sensor.burst.maps import (
    cells_of,
    enlarged,
    is_inside,
    largest_around,
    mean_colour,
    resized,
    size_of,
    tiles,
)
from ultraled_cli.sensor.burst.resample import Resampler
from ultraled_cli.sensor.burst.shot import UNCLIPPED, Shot, Worth
from ultraled_cli.sensor.burst.sites import Sites
from ultraled_cli.sensor.mosaic import bin_cells, colour_planes

CLIPPED = 0.97
"""The share of the saturation level from which the first frame's own samples have no weight."""
DARKER = 1.2
"""A frame that clips this much later than the first is asked for its highlights."""
LAST_RESORT, NEXT_TO_NONE = 1e-5, 1e-3
"""Weights: of a highlight that is only better than a clipped one, and the most that such add up to."""
TORN_PX = 3


class Stack:
    """The mean takes the place of the first frame's samples. Weights are 1 for that frame."""

    def __init__(self, first: Shot, workers: Executor) -> None:
        self.first, self.workers, self.layout = first, workers, first.frame.layout
        self.sites = Sites(self.layout)
        self.aligner = Aligner(size_of(first.cells))
        self.guide_ceiling_dn = 0.0
        self.mean, self.cells = first.frame.samples, first.cells
        self.weight = (self.mean < CLIPPED * first.saturation_dn).astype(np.float32)
        self.is_clipped = bin_cells(self.weight, self.layout).min(2) < 0.999
        self.worth = np.ones(size_of(self.cells), np.float32)
        self.moved = np.empty_like(self.mean)
        self.ceiling_dn = first.saturation_dn
        self.black_error_dn, self.least_gain = np.zeros(3, np.float32), 1 / DARKER

    def add(self, shot: Shot) -> float:
        """Returns the share of the frame that could be used."""
        first, windows = self.first, tiles(self.first.frame.size)
        gain = rough_gain(first, shot)
        flow = self._flow(shot, gain)
        levels = match_levels(first, shot, flow, gain)
        ceiling_dn = shot.saturation_dn * float(levels.gains.min())
        ours = first.noise.variance(self.cells)
        theirs = levels.gain**2 * shot.noise.variance(self.cells / levels.gain)
        variance, is_seen = theirs + ours / self.worth[..., None], _is_seen(flow)
        summed = self._compared(Resampler(shot, flow, levels, self.sites), variance, ceiling_dn)
        trust = agreement.trust(summed, self.cells, variance, self.layout) * is_seen
        weights = trust * mean_colour(ours) / mean_colour(theirs)
        list(self.workers.map(partial(self._weigh_in, weights, is_seen, ceiling_dn), windows))

        if self._has_highlights(ceiling_dn):
            self.ceiling_dn = max(self.ceiling_dn, ceiling_dn)
        if levels.gain < self.least_gain:
            most_dn = BLACK_DRIFT * first.noise.read_sigma_dn
            self.black_error_dn = levels.offsets_dn.clip(-most_dn, most_dn)
            self.least_gain = levels.gain
        return float(trust.mean())

    def finish(self) -> tuple[Shot, Worth]:
        """The merged frame, whose `noise` is that of its usual cell."""
        self._remove_ghosts()
        # Frames were brought to the first one's black, but a brighter frame's is the truer.
        for colour, plane in colour_planes(self.mean, self.layout):
            plane -= self.black_error_dn[colour]
        merged = replace(self.first, cells=bin_cells(self.mean, self.layout))
        if self.ceiling_dn > self.first.saturation_dn:
            merged = with_headroom(merged, self.weight, self.ceiling_dn)
        frames, one = 1 / cv2.GaussianBlur(1 / self.worth, (3, 3), 0), merged.noise
        usual = float(np.median(frames))
        noise = NoiseProfile(one.gain_dn / usual, one.read_sigma_dn / usual**0.5, one.source)
        return replace(merged, noise=noise), Worth(one, frames, usual)

    def _flow(self, shot: Shot, gain: float) -> Array:
        """Clipping moves a bright edge, so the frames of a bracket are compared clipped alike."""
        first = self.first
        low_dn, high_dn = sorted([first.saturation_dn, shot.saturation_dn * gain])
        ceiling_dn = low_dn if high_dn > DARKER * low_dn else math.inf
        if ceiling_dn != self.guide_ceiling_dn:
            self.aligner.refer_to(guide_of(first.frame, 1, first.noise, ceiling_dn))
            self.guide_ceiling_dn = ceiling_dn
        return self.aligner.align(guide_of(shot.frame, gain, first.noise, ceiling_dn))

    def _remove_ghosts(self) -> None:
        first, cells = self.first, bin_cells(self.mean, self.layout)
        variance = first.noise.variance(cells) * (1 - 1 / self.worth).clip(0.2)[..., None]
        differences = cells - first.cells
        differences[largest_around(self.is_clipped.view(np.uint8)) > 0] = 0
        found = cv2.split(ghosts(differences, variance, self.layout))

        def subtract(window: Window) -> None:
            self.mean[window.slices] -= self.sites.values(found, window)

        list(self.workers.map(subtract, tiles(first.frame.size)))

    def _has_highlights(self, ceiling_dn: float) -> bool:
        return bool(self.is_clipped.any()) and ceiling_dn > DARKER * self.first.saturation_dn

    def _compared(self, resample: Resampler, variance: Array, ceiling_dn: float) -> Array:
        """Fills `moved`, and sums up how it differs from the mean."""
        summed = np.empty((*self.worth.shape, 3 + len(agreement.BINNED_PX)), np.float32)
        limits, top_dn = agreement.spike_limits(self.cells, variance), UNCLIPPED * ceiling_dn

        def compare(window: Window) -> None:
            self.moved[window.slices] = moved = resample(window)
            differences = np.minimum(moved, top_dn) - np.minimum(self.mean[window.slices], top_dn)
            if not self.weight[window.slices].min():
                # Anything brighter agrees with a clipped sample.
                differences[(self.weight[window.slices] == 0) & (differences > 0)] = 0
            summed[cells_of(window)] = agreement.summary(
                differences, enlarged(limits, window), self.layout
            )

        list(self.workers.map(compare, tiles(self.first.frame.size)))
        return summed

    def _weigh_in(self, weights: Array, is_seen: Array, ceiling_dn: float, window: Window) -> None:
        moved, mean, total = (
            whole[window.slices] for whole in (self.moved, self.mean, self.weight)
        )
        weight = enlarged(weights, window)
        weight = np.dstack([weight] * 3) if moved.ndim == 3 else weight
        is_clear: Array | bool = True
        if max(moved.max(), mean.max()) > UNCLIPPED * ceiling_dn:
            is_clear = largest_around(np.maximum(moved, mean)) < UNCLIPPED * ceiling_dn
            weight *= is_clear
        if self._has_highlights(ceiling_dn) and not total.min():
            seen = enlarged(is_seen.astype(np.float32), window) > 0.99
            is_higher = (
                (total == 0) & (moved > mean) & (seen[..., None] if moved.ndim == 3 else seen)
            )
            np.copyto(mean, moved, where=is_higher)
            weight[is_higher & is_clear] += LAST_RESORT
        total += weight
        moved -= mean
        weight /= total + 1e-12
        cv2.accumulateProduct(moved, weight, mean)
        cells = cells_of(window)
        counted = total if total.min() > NEXT_TO_NONE else np.where(total > NEXT_TO_NONE, total, 1)
        self.worth[cells] = resized(mean_colour(counted), size_of(self.worth[cells]))


def _is_seen(flow: Array) -> Array:
    """Whether each cell lies within the other frame, and within one layer of it."""
    tear = largest_around(flow) + largest_around(-flow)
    return is_inside(flow) & (np.maximum(tear[..., 0], tear[..., 1]) < TORN_PX)
