"""Clean, demosaiced camera RGB for any window of a frame."""

import numpy as np
import torch
from torch import Tensor

from ultraled_cli.geometry import Window
from ultraled_cli.layouts import CELL_PX
from ultraled_cli.nets.black import BlackMeter
from ultraled_cli.nets.coarse import OCTAVES, CoarseDenoiser
from ultraled_cli.nets.denoiser import BayerDenoiser, GeneralDenoiser, working_matrix
from ultraled_cli.nets.gated import MOST_GATED_E
from ultraled_cli.nets.model import Model
from ultraled_cli.pipelines.prepare import Prepared
from ultraled_cli.pipelines.scene import SMALL_COPY_PX, Scene
from ultraled_cli.planes.grid import Grid
from ultraled_cli.planes.pointwise import mix
from ultraled_cli.render.highlights import CLIP_RAMP
from ultraled_cli.runtime.device import sampled_planes, to_planes
from ultraled_cli.runtime.tiling import Tiler
from ultraled_cli.sensor.clipping import all_clipped
from ultraled_cli.sensor.mosaic import even_bounds, samples_in

MARGIN_CELLS = 64


class Denoised:
    """Runs the coarse path once, and then the full-size network on each window asked for."""

    def __init__(self, prepared: Prepared, model: Model, tiler: Tiler) -> None:
        self.frame, self.device = prepared.frame, tiler.device
        noise, layout = prepared.noise, prepared.frame.layout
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
            self.black_e = float(model.get(BlackMeter)(cells, self.read_variance, white))
        matrix, _ = working_matrix(prepared.camera_to_srgb)
        self.matrix = torch.from_numpy(matrix).to(self.device)
        to_white = self.gain_dn / self.frame.white_dn
        self.to_camera = torch.from_numpy(np.linalg.inv(matrix) * to_white).to(self.device)
        self.saturation_dn = prepared.saturation_dn
        coarse_net = model.get(CoarseDenoiser)

        def clean(cells: Tensor) -> Tensor:
            return coarse_net.clean_cells(cells - self.black_e, self.read_variance, layout)

        self.cells = tiler.map(clean, cells, MARGIN_CELLS, 2**OCTAVES)
        self.coarse = Grid(self.cells * to_white, (CELL_PX, CELL_PX))
        """The coarse path's result, on the same scale as a window."""

    def _cells_under(self, window: Window) -> Tensor:
        """A window may start a photosite before a cell does, and reach past the last whole one."""
        rows, columns = (
            (torch.arange(side // CELL_PX, device=self.device) + (start + 1) // CELL_PX).clamp_(
                max=count - 1
            )
            for start, side, count in zip(
                window[:2], window.size, self.cells.shape[2:], strict=True
            )
        )
        return self.cells[:, :, rows[:, None], columns]

    def __call__(self, window: Window) -> Tensor:
        frame, kind, unet = self.frame, self.frame.layout.kind, self.net.unet
        outer = window.grown_evenly(2 * unet.reach, 2 * unet.stride, even_bounds(frame))
        samples = samples_in(frame, outer)
        electrons = to_planes(samples, self.device).clamp(max=self.saturation_dn)
        electrons = electrons.div_(self.gain_dn).sub_(self.black_e)
        mask = [] if kind == "bayer" else [sampled_planes(frame.layout, outer, self.device)]
        rgb: Tensor = self.net(
            electrons, self._cells_under(outer), self.read_variance, self.matrix, *mask
        )
        inner = window.within(outer).slices
        rgb = mix(self.to_camera, rgb)[(..., *inner)]
        # A network's guess at a clipped area's edge can fall short in one colour, and tint it.
        is_clipped = all_clipped(samples, CLIP_RAMP[1] * self.saturation_dn)[inner]
        if is_clipped.any():
            rgb.masked_fill_(
                to_planes(is_clipped, self.device), self.saturation_dn / frame.white_dn
            )
        return rgb[:, 1:2].expand_as(rgb) if kind == "mono" else rgb


def engine_scene(prepared: Prepared, model: Model, tiler: Tiler) -> Scene:
    denoised = Denoised(prepared, model, tiler)
    size = prepared.frame.size
    return Scene(size, denoised, denoised.coarse.stretched(size).shrunk(SMALL_COPY_PX), False)
