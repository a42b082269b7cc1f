"""From a prepared RAW frame to a result: denoise, map the ratio on a small copy, render."""

from dataclasses import replace

import numpy as np
import torch

from ultraled_cli.geometry import crop_window, whole
from ultraled_cli.nets.model import Model
from ultraled_cli.options import Options
from ultraled_cli.pictures import Picture
from ultraled_cli.pipelines.engine import engine_scene
from ultraled_cli.pipelines.outputs import Painter, View
from ultraled_cli.pipelines.paper import paper_scene
from ultraled_cli.pipelines.prepare import Prepared
from ultraled_cli.pipelines.render import Camera, Display
from ultraled_cli.pipelines.scene import SMALL_COPY_PX
from ultraled_cli.render.tone import PLAIN_KNEE
from ultraled_cli.runtime.tiling import Progress, Tiler

THUMBNAIL_PX = 256


@torch.inference_mode()
def develop(
    prepared: Prepared,
    model: Model,
    tiler: Tiler,
    options: Options,
    progress: Progress | None,
    *,
    lift: bool,
) -> Picture:
    """With `lift` false this is `denoise`: the same stages, at a gain of 1."""
    frame, kind = prepared.frame, options.format
    area = crop_window(options.crop, frame.size, frame.metadata.orientation)
    if model.header.method == "paper":
        scene = paper_scene(prepared, model, tiler, options, progress)
    else:
        scene = engine_scene(prepared, model, tiler, options, progress, lift=lift)
    display = Display(options.color_space, scene.knee, 2**options.exposure)

    def small_view(longest: int) -> View:
        small = scene.small_copy(longest)
        return View(whole(small.size), small, Camera(prepared, small.size, tiler.device), display)

    if options.preview or (options.compare and not options.crop):
        view = small_view(min(SMALL_COPY_PX, max(frame.size) // 2))
    else:
        view = View(area, scene, Camera(prepared, frame.size, tiler.device), display)
    painter = Painter(prepared, tiler, None if scene.is_kept else progress)
    aside = Painter(prepared, tiler, None)
    if kind == "dng":
        small = view if options.crop else small_view(THUMBNAIL_PX)
        thumbnail = aside.display(replace(small, display=replace(display, space="srgb")), np.uint8)
        return painter.linear(view, thumbnail.pixels, options.strength, lifted=lift)
    dtype = np.uint16 if kind in ("tiff", "png") else np.uint8
    after = painter.display(view, dtype, hdr=kind == "ultrahdr")
    if not options.compare:
        return after
    as_shot = replace(
        view, scene=replace(view.scene, gains=None), display=Display(display.space, PLAIN_KNEE)
    )
    panels = [aside.display(as_shot, dtype).pixels, aside.ratio_map(view, dtype), after.pixels]
    return replace(after, pixels=np.concatenate(panels, 1))
