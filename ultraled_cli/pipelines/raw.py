"""From a prepared RAW frame to a result: denoise, choose the look on a small copy, render."""

from collections.abc import Sequence

import numpy as np
import torch

from ultraled_cli.geometry import Window, crop_window, whole
from ultraled_cli.nets.model import Model
from ultraled_cli.options import Options
from ultraled_cli.pictures import Picture
from ultraled_cli.pipelines.choices import look_for
from ultraled_cli.pipelines.denoise import engine_scene
from ultraled_cli.pipelines.find_lens import to_correct
from ultraled_cli.pipelines.lens_data import marked, opcodes_to_carry
from ultraled_cli.pipelines.lens_stages import Correction, sharpened
from ultraled_cli.pipelines.looks import choose_look
from ultraled_cli.pipelines.negative import lifted_negative, negative
from ultraled_cli.pipelines.paper import paper_scene
from ultraled_cli.pipelines.prepare import Prepared
from ultraled_cli.pipelines.scene import SMALL_COPY_PX, Scene
from ultraled_cli.pipelines.screen import for_screen
from ultraled_cli.pipelines.sensor_stages import noise_stages, sensor_stages
from ultraled_cli.pipelines.view import View
from ultraled_cli.render.camera import Matrix
from ultraled_cli.render.display import Display
from ultraled_cli.render.stages import Stage, run
from ultraled_cli.runtime.tiling import Progress, Tiler

THUMBNAIL_PX = 256
GRAIN = {"natural": 0.65, "fusion": 1}
"""The natural curve is steeper, so less grain shows as much."""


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
    frame, ratio = prepared.frame, prepared.ratio if lift else 1
    orientation = frame.metadata.orientation
    lens = to_correct(prepared.lens, options, lift=lift)
    correction = Correction(lens, prepared.lens.corner(frame.size), tiler.device)
    area = crop_window(options.crop, lens.stretched(frame.size), orientation)
    is_paper, look_name = model.header.method == "paper", look_for(options)
    is_preview = options.preview or (options.compare and not options.crop)
    preview_px = min(SMALL_COPY_PX, max(frame.size) // 2)
    scene = (
        paper_scene(prepared, model, tiler, progress)
        if is_paper
        else engine_scene(prepared, model, tiler)
    )
    # Fusion weighs each exposure by its fine detail, which the coarse path doesn't have.
    if look_name == "fusion" and ratio > 1 and not is_preview:
        scene = scene.cached(tiler, progress)
    small = scene.small_copy(SMALL_COPY_PX)
    if is_preview and max(small.size) < preview_px // 2:
        scene = scene.cached(tiler, progress)
        small = scene.small_copy(SMALL_COPY_PX) if look_name == "fusion" else small
    progress = None if scene.is_cached else progress
    to_srgb = torch.from_numpy(prepared.camera_to_srgb * 2**frame.baseline_ev).to(tiler.device)

    def to_linear_srgb(copy: Scene, first: Sequence[Stage] = (), sharpen: float = 0) -> list[Stage]:
        return [
            *sharpened(prepared, sharpen, [*first, *sensor_stages(prepared, copy)]),
            *correction.warp(copy.size),
            *correction.shading(copy.size),
            Matrix(to_srgb),
        ]

    def view_of(copy: Scene, stages: list[Stage], area: Window | None = None) -> View:
        area = area or whole(lens.stretched(copy.size))
        return View(copy.source, stages, area, orientation, tiler)

    linear = run(small.source, to_linear_srgb(small), whole(lens.stretched(small.size)))
    own_gains = None if scene.gains is None else correction.moved(scene.gains.planes)
    look_at = choose_look(prepared, linear, own_gains, ratio, model, tiler, options)

    if is_preview:
        scene = scene.small_copy(preview_px)
        camera, view = view_of(scene, []), view_of(scene, to_linear_srgb(scene))
    else:
        grain = GRAIN[look_name] if lift and not is_paper else 0
        noise = noise_stages(prepared, options.strength, grain=grain)
        sharpen = options.sharpen if look_name == "natural" else 0
        camera = view_of(scene, noise, area)
        view = view_of(scene, to_linear_srgb(scene, noise, sharpen), area)
    look = look_at(lens.stretched(scene.size))
    if options.format != "dng":
        return marked(for_screen(prepared, view, look, options, progress), frame, lens, options)

    finished = view.then(Display(look))
    tiny = scene.small_copy(THUMBNAIL_PX)
    tiny_look = look_at(lens.stretched(tiny.size))
    thumbnail = view_of(tiny, [*to_linear_srgb(tiny), Display(tiny_look)])
    (preview,) = (finished if options.crop else thumbnail).paint(np.uint8)
    if lift:
        picture = lifted_negative(prepared, finished, preview, options, progress)
    else:
        carried = opcodes_to_carry(frame, prepared.lens, lens, options)
        picture = negative(
            prepared, scene, camera, preview, options, progress, lens.sources, carried
        )
    return marked(picture, frame, lens, options)
