"""Pictures for a screen: the finished one, and the sheet that compares it."""

from dataclasses import replace

import numpy as np

from ultraled_cli.files import icc
from ultraled_cli.options import Options
from ultraled_cli.pictures import Picture
from ultraled_cli.pipelines.prepare import Prepared
from ultraled_cli.pipelines.sheet import compare_sheet
from ultraled_cli.pipelines.view import View
from ultraled_cli.render.display import Display, GainChart, Look
from ultraled_cli.render.fusion import PLAIN_KNEE, FusionCurve
from ultraled_cli.runtime.tiling import Progress


def for_screen(
    prepared: Prepared, view: View, look: Look, options: Options, progress: Progress | None
) -> Picture:
    """`view` gives linear sRGB."""
    space, is_hdr = options.color_space, options.format == "ultrahdr"
    dtype = np.uint16 if options.format in ("tiff", "png") else np.uint8
    pixels, *hdr_gain = view.then(Display(look, space, is_hdr)).paint(
        dtype, (3, 1) if is_hdr else (3,), progress
    )
    picture = Picture(pixels, prepared.frame.metadata, icc.profile(space))
    if is_hdr:
        return replace(picture, hdr_gain=hdr_gain[0][..., 0])
    if not options.compare:
        return picture
    (as_shot,) = view.then(Display(Look(None, FusionCurve(PLAIN_KNEE)), space)).paint(dtype)
    (stops,) = view.then(GainChart(look.ratio_map, prepared.ratio)).paint(np.uint8, [1])
    return replace(picture, pixels=compare_sheet(as_shot, stops, pixels))
