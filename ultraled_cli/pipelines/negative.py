"""Linear camera RGB, and all else that makes a DNG stand in for its RAW."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch

from ultraled_cli.files import camera_jpeg, dng_reframe, exif
from ultraled_cli.files.dng_tags import MATRIX_PROFILE, SONY_LENS_TABLES, Tag
from ultraled_cli.files.opcodes import Opcode, pack, parse
from ultraled_cli.files.write.dng import Negative
from ultraled_cli.files.write.dng_depth import WHITE, choose_table, codes_of
from ultraled_cli.frames import Array, RawFrame
from ultraled_cli.geometry import Window, crop_window, stored_view, whole
from ultraled_cli.metadata import Tags
from ultraled_cli.options import LensFault, Options
from ultraled_cli.pipelines.prepare import Prepared
from ultraled_cli.pipelines.scene import Scene
from ultraled_cli.pipelines.sensor_stages import shading_of
from ultraled_cli.pipelines.view import View
from ultraled_cli.render.camera import Matrix, Shading
from ultraled_cli.render.display import Decode
from ultraled_cli.render.negative import Levels, WhitenClipped, WhitenHigh
from ultraled_cli.runtime.tiling import Progress

OWN_PREVIEW_PX = 128
"""RawTherapee matches its tone curve to any larger preview, and the RAW had none to match."""


def negative(
    prepared: Prepared,
    scene: Scene,
    view: View,
    thumbnail: Array,
    options: Options,
    progress: Progress | None,
    corrected: Collection[LensFault] = (),
    opcodes: Sequence[Opcode] | None = None,
) -> Negative:
    """`view` gives the scene's own camera RGB, with the faults in `corrected` taken out.

    `opcodes` are lens corrections over the whole frame, to carry in place of the file's own.
    """
    frame = prepared.frame
    if shading := shading_of(frame, scene.size, view.tiler.device):
        view = view.then(Shading(shading))
    whiten = (
        WhitenClipped(frame, prepared.saturation_dn)
        if scene.size == frame.size
        else WhitenHigh(prepared.saturation_dn / frame.white_dn)
    )
    black = _room_below_black(prepared, scene)
    view = view.then(whiten, Levels(black / WHITE, scene.size))
    part = crop_window(options.crop, frame.size, frame.metadata.orientation)
    longest_px = options.size or (max(scene.size) if options.preview else None)
    jpeg = _preview(frame, part, longest_px, thumbnail)
    return replace(
        _painted(prepared, view, jpeg, options, progress),
        levels=(black, WHITE),
        orientation=frame.metadata.orientation,
        baseline_ev=frame.baseline_ev + options.exposure,
        profile=dng_reframe.reframed_tags(frame.original.profile, frame.size, part),
        raw_tags=_raw_tags(frame, part, corrected, opcodes),
    )


def lifted_negative(
    prepared: Prepared, view: View, thumbnail: Array, options: Options, progress: Progress | None
) -> Negative:
    """`view` gives the finished picture, in sRGB. No profile or correction may alter it again."""
    to_camera = torch.from_numpy(np.linalg.inv(prepared.camera_to_srgb)).to(view.tiler.device)
    jpeg = camera_jpeg.encode(thumbnail)
    picture = _painted(prepared, view.then(Decode(), Matrix(to_camera)), jpeg, options, progress)
    assert picture.camera is not None
    tags = {code: tag for code, tag in picture.camera.dng_tags.items() if code in MATRIX_PROFILE}
    return replace(picture, camera=replace(picture.camera, dng_tags=tags))


def _painted(
    prepared: Prepared, view: View, jpeg: bytes, options: Options, progress: Progress | None
) -> Negative:
    frame = prepared.frame
    pixels = view.paint(np.uint16, [1, 2] if frame.layout.kind == "mono" else [3], progress)[0]
    if (table := choose_table(pixels)) is not None:
        nearest = table[codes_of(table)]
        for row in pixels:
            row[...] = nearest.take(row)
    return Negative(
        pixels,
        frame.metadata,
        camera=replace(frame.colour, neutral=prepared.neutral / prepared.neutral[1]),
        levels=(0, WHITE),
        jpeg=jpeg,
        table=table,
        compression=options.compression,
        threads=view.tiler.threads,
    )


def _room_below_black(prepared: Prepared, scene: Scene) -> int:
    """A black level that holds what the denoiser leaves below zero, and no more.

    darktable ignores a linear DNG's black level, and shows it as a tint. So it stays under
    0.4 σ, which is what an editor adds to the RAW's own shadows by cutting their noise off.
    """
    noise = prepared.noise.read_sigma_dn / prepared.frame.white_dn
    darkest = float(np.quantile(scene.small.planes[..., ::3, ::3].cpu().numpy(), 0.002))
    return math.ceil(np.clip(0.1 * noise - darkest, 0, 0.4 * noise) * WHITE)


def _preview(frame: RawFrame, part: Window, longest_px: int | None, thumbnail: Array) -> bytes:
    """The camera's own JPEG, or else a small one of ours."""
    jpeg, orientation = frame.original.jpeg, frame.metadata.orientation
    if jpeg and (fitted := camera_jpeg.fitted(jpeg, frame.size, part, orientation, longest_px)):
        return fitted
    scale = min(OWN_PREVIEW_PX / max(thumbnail.shape), 1)
    size = [max(round(side * scale), 1) for side in thumbnail.shape[1::-1]]
    small = cv2.resize(thumbnail, size, interpolation=cv2.INTER_AREA)
    return camera_jpeg.encode(stored_view(small, orientation))


def _raw_tags(
    frame: RawFrame,
    part: Window,
    corrected: Collection[LensFault],
    opcodes: Sequence[Opcode] | None,
) -> Tags:
    tags = dng_reframe.reframed_tags(frame.original.raw_tags, frame.size, part)
    if part != whole(frame.size):
        # These have no way to say that the picture is only a part of the frame.
        tags = {c: tag for c, tag in tags.items() if c not in (*SONY_LENS_TABLES, Tag.USER_CROP)}
    opcodes = parse(frame.original.opcodes) if opcodes is None else opcodes
    if "ca" in corrected:
        tags = dng_reframe.without_fringe_tags(tags)
        opcodes = dng_reframe.without_fringe_opcodes(opcodes)
    if opcodes := dng_reframe.reframed_opcodes(opcodes, frame.size, part):
        tags[Tag.OPCODES_3] = exif.UNDEFINED, pack(opcodes)
    return tags
