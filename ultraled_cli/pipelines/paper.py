"""The paper's pipeline: predict the ratio map S, lift to R·x / S, and denoise that."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ultraled_cli.errors import UltraledError
from ultraled_cli.geometry import Window, whole
from ultraled_cli.nets import paper
from ultraled_cli.nets.model import Model
from ultraled_cli.options import PAPER_MAX_RATIO
from ultraled_cli.pipelines.prepare import Prepared
from ultraled_cli.pipelines.scene import SMALL_COPY_PX, Scene, gather
from ultraled_cli.planes.demosaic import demosaic_bayer
from ultraled_cli.planes.grid import Grid
from ultraled_cli.render.highlights import clippedness
from ultraled_cli.runtime.device import to_planes
from ultraled_cli.runtime.tiling import Progress, Tiler, part_of
from ultraled_cli.sensor.mosaic import even_bounds, mirrored_indices, samples_in

MARGIN = 128
"""In packed pixels. It covers the whole reach of either network, so tiles join exactly."""


@dataclass(frozen=True)
class Stages:
    """Packed planes, each (1, C, H, W)."""

    ratio_map: Tensor
    smoothed: Tensor
    denoised: Tensor


def run_networks(
    packed: Tensor, ratio: float, model: Model, tiler: Tiler, progress: Progress | None = None
) -> Stages:
    height, width = packed.shape[2:]
    top, left = -height % paper.STRIDE // 2, -width % paper.STRIDE // 2
    size = height + -height % paper.STRIDE, width + -width % paper.STRIDE
    frame = (..., slice(top, top + height), slice(left, left + width))

    def padded(planes: Tensor) -> Tensor:
        rows = mirrored_indices(-top, size[0] - top, height, 1)
        return planes[:, :, rows][..., mirrored_indices(-left, size[1] - left, width, 1)]

    def tiled(net: Callable[[Window], Tensor], channels: int, stage: tuple[float, float]) -> Tensor:
        def source(window: Window) -> Tensor:
            outer = window.grown(MARGIN, paper.STRIDE, whole(size))
            return window.within(outer).of(net(outer))

        return gather(source, size, channels, packed_tiler, part_of(progress, *stage)).planes[frame]

    def smoothed_part(window: Window) -> Tensor:
        outer = window.grown(paper.SMOOTHING_RADIUS, 1, whole((height, width)))
        return window.within(outer).of(paper.smooth(outer.of(ratio_map)))

    packed_tiler = tiler.halved()
    ratio_net, denoiser = model.get(paper.PaperRatioNet), model.get(paper.PaperDenoiser)
    inputs = padded(packed) * ratio
    ratio_map = tiled(lambda window: ratio_net(window.of(inputs)), 1, (0, 0.45))
    smoothed = gather(smoothed_part, (height, width), 1, packed_tiler, None).planes
    gain = ratio / smoothed.clamp(min=paper.LEAST_RATIO_MAP)
    inputs = padded((packed * gain).clamp_(0, 1))
    control = Grid.covering(denoiser.control(gain), size)
    denoised = tiled(
        lambda window: denoiser(window.of(inputs), control.enlarged(window, 4)),
        4,
        (0.5, 1),
    )
    return Stages(ratio_map, smoothed, denoised)


def paper_scene(prepared: Prepared, model: Model, tiler: Tiler, progress: Progress | None) -> Scene:
    """The lifted result, divided by its gain again so that it renders as the engine's does."""
    frame, ratio = prepared.frame, prepared.ratio
    if frame.layout.kind != "bayer":
        raise UltraledError("the paper's networks take only Bayer frames; use --model fast")
    if ratio > PAPER_MAX_RATIO:
        raise UltraledError(
            f"the paper's networks hold ratios up to {PAPER_MAX_RATIO}; use --model fast"
        )
    bounds = even_bounds(frame)
    area = bounds.grown(0, 2, bounds)
    packed = paper.pack(to_planes(samples_in(frame, area), tiler.device)) / frame.white_dn
    stages = run_networks(packed, ratio, model, tiler, progress)
    gain = ratio / stages.smoothed.clamp(min=paper.LEAST_RATIO_MAP)
    lifted = paper.unpack(stages.denoised)
    neutral = torch.from_numpy(prepared.neutral).to(tiler.device)
    gains = Grid(torch.cat([gain.log2().expand(-1, 3, -1, -1), torch.zeros_like(gain)], 1), (2, 2))
    saturation = prepared.saturation_dn / frame.white_dn

    def clean(window: Window) -> Tensor:
        outer = window.grown(4, 2, area)
        rgb = demosaic_bayer(outer.within(area).of(lifted), neutral)
        rgb = window.within(outer).of(rgb) / gains.enlarged(window)[:, :1].exp2()
        # Clipping is judged from the sensor's values, which the networks have changed.
        shot = demosaic_bayer(
            to_planes(samples_in(frame, outer), tiler.device) / frame.white_dn, neutral
        )
        shot = window.within(outer).of(shot)
        clipped = clippedness(shot, saturation).amin(1, keepdim=True)
        return torch.lerp(rgb, shot.maximum(rgb), clipped)

    stored = gather(clean, frame.size, 3, tiler, None)
    return Scene(frame.size, stored.enlarged, stored.shrunk(SMALL_COPY_PX), True, gains)
