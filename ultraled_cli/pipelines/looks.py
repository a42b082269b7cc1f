"""Choosing a frame's ratio map and tone curve, from a small copy of it."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from ultraled_cli.geometry import Size
from ultraled_cli.nets.light import COPY_PX, LightNet
from ultraled_cli.nets.model import Model
from ultraled_cli.nets.ratio import RatioNet
from ultraled_cli.options import Options
from ultraled_cli.pipelines.choices import look_for
from ultraled_cli.pipelines.prepare import Prepared
from ultraled_cli.planes.grid import Grid
from ultraled_cli.render import fusion
from ultraled_cli.render.display import Look, RatioMap
from ultraled_cli.render.gamut import into_gamut
from ultraled_cli.render.light import Lighting, LightMap, as_gains, level_of, local_planes
from ultraled_cli.render.natural import natural_curve
from ultraled_cli.runtime.tiling import Tiler

RATIO_MARGIN_PX = 32
PAPER_KNEE = 0.95
"""The paper's networks learn a picture that already has its shoulder."""

SizedLook = Callable[[Size], Look]
"""The look for a copy of the finished picture that has this size."""


def choose_look(
    prepared: Prepared,
    small: Tensor,
    own_gains: Tensor | None,
    ratio: float,
    model: Model,
    tiler: Tiler,
    options: Options,
) -> SizedLook:
    """`small` is linear sRGB and `own_gains` a scene's `gains`, both in the finished geometry."""
    look = Look(None, natural_curve, 2**options.exposure, options.contrast, options.saturation)
    kind: Callable[[Grid, float], RatioMap] = LightMap
    if look_for(options) == "fusion":
        knee = fusion.knee_for(ratio) if own_gains is None else PAPER_KNEE
        look, kind = replace(look, curve=fusion.FusionCurve(knee)), fusion.FusionMap
    if own_gains is not None:
        planes = own_gains
    elif ratio == 1:
        return lambda _: look
    elif kind is LightMap:
        planes = light_planes(small, ratio, model.get(LightNet), lock=options.lock)
    else:
        planes = _fusion_planes(prepared, small, ratio, model, tiler, lock=options.lock)

    def sized(size: Size) -> Look:
        shrunk = Grid(planes, (1, 1)).shrunk(max(size)).planes
        return replace(look, ratio_map=kind(Grid.covering(shrunk, size), ratio))

    return sized


def light_planes(small: Tensor, ratio: float, net: LightNet, *, lock: bool) -> Tensor:
    copy = Grid(into_gamut(small), (1, 1)).shrunk(COPY_PX).planes
    if lock:
        return as_gains(local_planes(copy * ratio), Lighting.usual(ratio))
    planes = net(copy * ratio)
    return as_gains(planes, Lighting.of(ratio, planes, level_of(copy, ratio)))


def _fusion_planes(
    prepared: Prepared, small: Tensor, ratio: float, model: Model, tiler: Tiler, *, lock: bool
) -> Tensor:
    linear = into_gamut(small).clamp_(0, 1)
    local_share = 1 if lock else fusion.bareness(linear, ratio)
    planes = torch.zeros(())
    if local_share > 0:
        planes = local_share * fusion.local_planes(linear, ratio)
    if local_share < 1:
        net, shrink = model.get(RatioNet), prepared.frame.size[0] / linear.shape[2]
        inputs = torch.cat([linear, fusion.fused_log_gain(linear, ratio)], 1)
        settings = linear.new_tensor([ratio, shrink]).view(2, 1, 1, 1, 1)
        predicted = tiler.map(
            lambda part: net(*part.chunk(2, 1), *settings), inputs, RATIO_MARGIN_PX, net.unet.stride
        )
        planes = planes + (1 - local_share) * predicted
    return planes[:, [1, 1, 1, 3]] if prepared.frame.layout.kind == "mono" else planes
