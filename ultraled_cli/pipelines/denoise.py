"""Clean, demosaiced camera RGB for any window of a frame."""

import numpy as np
import torch
from torch import Tensor

from ultraled_cli.frames import RawFrame
from ultraled_cli.imaging.colour import choose_neutral
from ultraled_cli.imaging.demosaic import spread
from ultraled_cli.imaging.geometry import Window, whole
from ultraled_cli.imaging.grid import Grid
from ultraled_cli.imaging.mosaic import even_bounds, samples_in
from ultraled_cli.imaging.tone import mix
from ultraled_cli.layouts import CELL_PX
from ultraled_cli.nets.black import BlackMeter
from ultraled_cli.nets.coarse import OCTAVES, CoarseDenoiser
from ultraled_cli.nets.denoiser import BayerDenoiser, GeneralDenoiser, base_levels, working_matrix
from ultraled_cli.nets.device import to_planes
from ultraled_cli.nets.model import Model
from ultraled_cli.nets.tiling import Tiler
from ultraled_cli.pipelines.prepare import Prepared
from ultraled_cli.pipelines.scene import Source

MARGIN_CELLS = 64
MARGIN_PX = 48
"""The full-size network reaches further, but what it takes from there is below 8-bit rounding."""


class Denoised:
    """Runs the coarse path once, and then the full-size network on each window asked for."""

    def __init__(self, prepared: Prepared, model: Model, tiler: Tiler) -> None:
        self.frame, self.device = prepared.frame, tiler.device
        noise, layout = prepared.noise, prepared.frame.layout
        self.net = (
            model.get(BayerDenoiser) if layout.kind == "bayer" else model.get(GeneralDenoiser)
        )
        self.gain_dn = noise.gain_dn
        self.read_variance = torch.tensor(
            (noise.read_sigma_dn / noise.gain_dn) ** 2, device=self.device
        )
        to_white = self.gain_dn / self.frame.white_dn
        matrix = working_matrix(prepared.balanced_to_srgb / prepared.neutral)
        self.matrix = torch.from_numpy(matrix).to(self.device)
        self.to_camera = torch.from_numpy(np.linalg.inv(matrix)).to(self.device) * to_white
        coarse_net = model.get(CoarseDenoiser)
        cells = to_planes(prepared.cells, self.device) / self.gain_dn
        self.black_e = 0.0
        if prepared.meters_black:
            neutral = choose_neutral(self.frame.colour, "camera", prepared.cells / self.frame.white_dn)
            as_shot = cells.new_tensor(neutral / neutral.max()).view(1, 3, 1, 1)
            self.black_e = float(model.get(BlackMeter)(cells, self.read_variance, as_shot))

        def clean(cells: Tensor) -> Tensor:
            base = coarse_net.clean_cells(cells - self.black_e, self.read_variance, layout)
            return torch.cat([base * to_white, base_levels(base, self.read_variance)], 1)

        planes = tiler.map(clean, cells, MARGIN_CELLS, 2**OCTAVES)
        self.base = Grid(planes[:, 3:], (CELL_PX, CELL_PX))
        self.coarse = Grid(planes[:, :3], (CELL_PX, CELL_PX))
        """The coarse path's result, on the same scale as a window."""

    def __call__(self, window: Window) -> Tensor:
        frame, kind = self.frame, self.frame.layout.kind
        outer = window.grown_evenly(MARGIN_PX, 2 * self.net.unet.stride, even_bounds(frame))
        electrons = to_planes(samples_in(frame, outer), self.device) / self.gain_dn - self.black_e
        mask = [] if kind == "bayer" else [_sampled(frame, outer, self.device)]
        rgb: Tensor = self.net(
            electrons, self.base.enlarged(outer, step=2), self.read_variance, self.matrix, *mask
        )
        rgb = mix(self.to_camera, rgb)[(..., *window.within(outer).slices)]
        return rgb[:, 1:2].expand_as(rgb) if kind == "mono" else rgb


def with_noise(clean: Source, frame: RawFrame, share: float) -> Source:
    """Put a share of the removed noise back."""

    def noisy(window: Window) -> Tensor:
        outer = window.grown(2, 1, whole(frame.size))
        rgb = clean(outer)
        removed = to_planes(frame.samples[outer.slices], rgb.device) / frame.white_dn - rgb
        if frame.layout.kind in ("bayer", "xtrans"):
            removed = spread(removed, _sampled(frame, outer, rgb.device))
        return (rgb + share * removed)[(..., *window.within(outer).slices)]

    return noisy if share else clean


def _sampled(frame: RawFrame, window: Window, device: torch.device) -> Tensor:
    mask = frame.layout.sampled(*window.size, window.top, window.left)
    return torch.from_numpy(mask)[None].to(device).float()
