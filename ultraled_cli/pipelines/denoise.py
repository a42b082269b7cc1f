"""Clean, demosaiced camera RGB for any window of a frame."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.frames import Array
from ultraled_cli.geometry import Window
from ultraled_cli.layouts import CELL_PX
from ultraled_cli.nets.base import enlarged_to_sites
from ultraled_cli.nets.black import BlackMeter
from ultraled_cli.nets.coarse import OCTAVES, CoarseDenoiser
from ultraled_cli.nets.denoiser import BayerDenoiser, GeneralDenoiser
from ultraled_cli.nets.gated import MOST_GATED_E
from ultraled_cli.nets.model import Model
from ultraled_cli.pipelines.prepare import Prepared
from ultraled_cli.pipelines.scene import SMALL_COPY_PX, Scene
from ultraled_cli.planes.grid import Grid
from ultraled_cli.render.highlights import CLIP_RAMP
from ultraled_cli.render.stages import BatchSource
from ultraled_cli.runtime.device import sampled_planes, to_planes
from ultraled_cli.runtime.tiling import Tiler
from ultraled_cli.sensor.clipping import all_clipped
from ultraled_cli.sensor.mosaic import even_bounds, samples_in

MARGIN_CELLS = 64
WORTH_STEP, BROAD_CELLS = 9, 3


class _Fetched(NamedTuple):
    """A tile's samples on the device. They cover `outer`, and `inner` is the wanted part of it."""

    outer: Window
    inner: Window
    samples: Tensor
    clipped: Tensor | None


class Denoised(BatchSource):
    """Runs the coarse path once, and then the full-size network on each window asked for."""

    def __init__(self, prepared: Prepared, model: Model, tiler: Tiler) -> None:
        self.frame, self.device = prepared.frame, tiler.device
        noise, layout = (prepared.worth or prepared).noise, prepared.frame.layout
        self.net = (
            model.get(BayerDenoiser) if layout.kind == "bayer" else model.get(GeneralDenoiser)
        )
        self.gain_dn = max(noise.gain_dn, self.frame.white_dn / MOST_GATED_E * self.net.gated)
        self.read_variance = torch.full(
            (1, 1, 1, 1), (noise.read_sigma_dn / self.gain_dn) ** 2, device=self.device
        )
        cells = to_planes(prepared.cells, self.device) / self.gain_dn
        self.black_e = 0.0
        if prepared.black_meter_white is not None:
            white = torch.from_numpy(prepared.black_meter_white).to(self.device).view(1, 3, 1, 1)
            guess = model.get(BlackMeter)(cells, self.read_variance, white).flatten() * self.gain_dn
            black_dn, below_dn, above_dn = guess.tolist()
            if reading := prepared.black_reading:
                black_dn = reading.weighed_with(black_dn, below_dn, above_dn, noise.read_sigma_dn)
            self.black_e = black_dn / self.gain_dn
        to_camera = np.linalg.inv(prepared.camera_to_srgb)
        self.to_camera = torch.from_numpy(to_camera).to(self.device)
        self.to_white = to_white = self.gain_dn / self.frame.white_dn
        self.saturation_dn = prepared.saturation_dn
        coarse_net = model.get(CoarseDenoiser)

        def cleaned(worth: float) -> Tensor:
            def clean(cells: Tensor) -> Tensor:
                electrons, variance = (cells - self.black_e) * worth, self.read_variance * worth
                return coarse_net.clean_cells(electrons, variance, layout) / worth

            return tiler.map(clean, cells, MARGIN_CELLS, 2**OCTAVES)

        self.worth = (
            to_planes(_with_broad(prepared.worth.frames), self.device) if prepared.worth else None
        )
        self.cells = cleaned(1) if self.worth is None else _blended(cleaned, self.worth[:, :1])
        self.coarse = Grid(self.cells * to_white, (CELL_PX, CELL_PX))
        """The coarse path's result, on the same scale as a window."""

    def _under(self, cells: Tensor, window: Window) -> Tensor:
        """A window may start a photosite before a cell does, and reach past the last whole one."""
        rows, columns = (
            (torch.arange(side // CELL_PX, device=self.device) + (start + 1) // CELL_PX).clamp_(
                max=count - 1
            )
            for start, side, count in zip(
                window[:2], window.size, self.cells.shape[2:], strict=True
            )
        )
        return cells[:, :, rows[:, None], columns]

    def batch(self, windows: Sequence[Window]) -> list[Tensor]:
        """Tiles of one size go through the network together."""
        results: list[Tensor] = []
        for _, alike in groupby(map(self._fetch, windows), lambda tile: tile.outer.size):
            tiles = list(alike)
            kept = Window.around([tile.inner for tile in tiles])
            computed = zip(tiles, self._compute(tiles, kept).split(1), strict=True)
            results += [
                self._finish(tile, tile.inner.within(kept).of(rgb)) for tile, rgb in computed
            ]
        return results

    def _fetch(self, window: Window) -> _Fetched:
        unet = self.net.unet
        outer = window.grown_evenly(
            2 * unet.reach + CELL_PX // 2, 2 * unet.stride, even_bounds(self.frame)
        )
        samples, inner = samples_in(self.frame, outer), window.within(outer)
        is_clipped = all_clipped(samples, CLIP_RAMP[1] * self.saturation_dn)[inner.slices]
        clipped = to_planes(is_clipped, self.device) if is_clipped.any() else None
        return _Fetched(outer, inner, to_planes(samples, self.device), clipped)

    def _compute(self, tiles: list[_Fetched], kept: Window) -> Tensor:
        layout, outers = self.frame.layout, [tile.outer for tile in tiles]
        electrons = torch.cat([tile.samples for tile in tiles]).clamp_(max=self.saturation_dn)
        electrons = electrons.div_(self.gain_dn).sub_(self.black_e)
        cells, mask = torch.cat([self._under(self.cells, outer) for outer in outers]), None
        if layout.kind != "bayer":
            mask = torch.cat([sampled_planes(layout, outer, self.device) for outer in outers])
        if self.worth is None:
            return self.net(electrons, cells, self.read_variance, self.to_camera, mask, kept=kept)
        # A sum of n frames has n times the electrons and the read variance. The network would
        # take a quick change of n for an edge, and fringe it. So n follows only the broad
        # changes, and it is told the rest as cleanness.
        worth, broad = torch.cat([self._under(self.worth, outer) for outer in outers]).split(1, 1)
        # The base is enlarged as a root of the light, so n must be too.
        at_pixels = functional.interpolate(
            enlarged_to_sites(broad.sqrt()).square_(), outers[0].size
        )
        return self.net(
            electrons * at_pixels,
            cells * broad,
            self.read_variance * broad,
            self.to_camera,
            mask,
            enlarged_to_sites((worth / broad).sqrt_()),
            kept,
        ).div_(kept.of(at_pixels))

    def _finish(self, tile: _Fetched, electrons: Tensor) -> Tensor:
        rgb = electrons * self.to_white
        # A network's guess at a clipped area's edge can fall short in one colour, and tint it.
        if tile.clipped is not None:
            rgb.masked_fill_(tile.clipped, self.saturation_dn / self.frame.white_dn)
        return rgb[:, 1:2].expand_as(rgb) if self.frame.layout.kind == "mono" else rgb


def _with_broad(worth: Array) -> Array:
    """Beside each cell's worth, a smooth one that is seldom above it."""
    least = cv2.erode(worth, np.ones((2 * BROAD_CELLS + 1,) * 2, np.uint8))
    broad = np.exp(cv2.GaussianBlur(np.log(least), (0, 0), BROAD_CELLS))
    return np.dstack([worth, broad])


def _blended(cleaned: Callable[[float], Tensor], worth: Tensor) -> Tensor:
    """Cells that are each cleaned for their own noise, from a few runs that each assume one level.

    In a single run, the coarse network would take changes of `worth` for the scene's own.
    """
    place = worth.log()
    low, high = np.quantile(place[..., ::2, ::2].cpu().numpy(), [0.0005, 0.9]).tolist()
    steps = math.ceil((high - low) / math.log(WORTH_STEP) - 0.1)
    if steps == 0:
        return cleaned(math.exp(high))
    place = ((place - low) / (high - low)).clamp_(0, 1) * steps
    return sum(
        (
            cleaned(math.exp(low + (high - low) * step / steps))
            * (1 - (place - step).abs()).clamp_(0)
            for step in range(steps + 1)
        ),
        torch.zeros(()),
    )


def engine_scene(prepared: Prepared, model: Model, tiler: Tiler) -> Scene:
    denoised = Denoised(prepared, model, tiler)
    size = prepared.frame.size
    return Scene(size, denoised, denoised.coarse.stretched(size).shrunk(SMALL_COPY_PX), False)
