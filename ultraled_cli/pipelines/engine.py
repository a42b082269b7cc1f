"""The default engine: a denoiser that is told the noise, then a ratio map from a small copy."""

import torch
from torch import Tensor

from ultraled_cli.geometry import whole
from ultraled_cli.nets.model import Model
from ultraled_cli.nets.ratio import RatioNet
from ultraled_cli.options import Options
from ultraled_cli.pipelines.denoise import Denoised
from ultraled_cli.pipelines.grain import with_grain, with_noise
from ultraled_cli.pipelines.prepare import Prepared
from ultraled_cli.pipelines.render import Camera
from ultraled_cli.pipelines.scene import SMALL_COPY_PX, Scene, Source, gather
from ultraled_cli.planes.grid import Grid
from ultraled_cli.render import ratio_map
from ultraled_cli.render.gamut import into_gamut
from ultraled_cli.render.tone import knee_for
from ultraled_cli.runtime.tiling import Progress, Tiler

LARGE_FRAME_PX = 4096
"""From this size up, the coarse path's result has enough detail to be the small copy."""
RATIO_MARGIN_PX = 32


def engine_scene(
    prepared: Prepared,
    model: Model,
    tiler: Tiler,
    options: Options,
    progress: Progress | None,
    *,
    lift: bool,
) -> Scene:
    frame, ratio = prepared.frame, prepared.ratio if lift else 1
    denoised = Denoised(prepared, model, tiler)
    source: Source = denoised
    small = denoised.coarse
    is_kept = max(frame.size) < LARGE_FRAME_PX and (ratio > 1 or options.preview or options.compare)
    if is_kept:
        small = gather(denoised, frame.size, 3, tiler, progress)
        source = small.enlarged
    small = small.shrunk(SMALL_COPY_PX)
    gains = None
    if ratio > 1:
        camera = Camera(prepared, small.size, tiler.device)
        linear = into_gamut(camera.corrected(small.planes, whole(small.size))).clamp_(0, 1)
        local_share = 1 if options.lock else ratio_map.bareness(linear, ratio)
        planes = torch.zeros(())
        if local_share > 0:
            planes = local_share * ratio_map.local_planes(linear, ratio)
        if local_share < 1:
            predicted = _predict(model.get(RatioNet), linear, ratio, small.cell_px[0], tiler)
            planes = planes + (1 - local_share) * predicted
        if frame.layout.kind == "mono":
            planes = planes[:, [1, 1, 1, 3]]
        gains = Grid(planes, small.cell_px)
    source = with_grain(source, prepared) if lift else source
    source = with_noise(source, prepared, 1 - options.strength)
    return Scene(frame.size, source, small, gains, ratio, knee_for(ratio), is_kept)


def _predict(net: RatioNet, linear: Tensor, ratio: float, shrink: float, tiler: Tiler) -> Tensor:
    inputs = torch.cat([linear, ratio_map.fused_log_gain(linear, ratio)], 1)
    settings = linear.new_tensor([ratio, shrink]).view(2, 1, 1, 1, 1)
    return tiler.map(
        lambda part: net(*part.chunk(2, 1), *settings), inputs, RATIO_MARGIN_PX, net.unet.stride
    )
