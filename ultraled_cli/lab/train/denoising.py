"""Running the engine's denoisers on a batch of simulated shots, on their device."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ultraled_cli.geometry import whole
from ultraled_cli.lab.simulate.sensor import Optics
from ultraled_cli.lab.train.tasks.task import Batch
from ultraled_cli.layouts import CELL_PX, Layout
from ultraled_cli.nets.coarse import CoarseDenoiser
from ultraled_cli.planes.pointwise import mix
from ultraled_cli.runtime.device import sampled_planes


def matrices(optics: Optics) -> Batch:
    return {
        "to_camera": torch.from_numpy(optics.srgb_to_camera),
        "to_srgb": torch.from_numpy(optics.camera_to_srgb),
    }


def sampled_by(layout: Layout, rgb: Tensor) -> Tensor:
    """What a sensor with one colour at each photosite records of (N, 3, H, W)."""
    return (rgb * sampled_planes(layout, whole(rgb.shape[2:]), rgb.device)).sum(1, keepdim=True)


def denoiser_inputs(coarse: CoarseDenoiser, batch: Batch, layout: Layout) -> Batch:
    """From `electrons`, `read_variance` and the `matrices`, all that `denoised` needs."""
    electrons = batch["electrons"]
    mask = sampled_planes(layout, whole(electrons.shape[2:]), electrons.device)
    seen = torch.ones_like(mask) if layout.kind == "mono" else mask
    cells = functional.avg_pool2d(electrons * seen, CELL_PX) / functional.avg_pool2d(seen, CELL_PX)
    batch = batch | {"cells": coarse.clean_cells(cells, batch["read_variance"], layout)}
    if layout.kind == "bayer":
        return batch
    electrons = electrons.expand(-1, 3, -1, -1)
    return batch | {"electrons": electrons, "sampled": mask.expand_as(electrons)}


def denoised(net: nn.Module, batch: Batch) -> Tensor:
    """In sRGB's primaries."""
    names = "electrons", "cells", "read_variance", "to_camera"
    return mix(batch["to_srgb"], net(*(batch[name] for name in names), batch.get("sampled")))
