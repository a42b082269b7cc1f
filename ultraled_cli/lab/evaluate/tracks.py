"""Scoring finished pictures against references, and a model on simulated cases."""

from collections import defaultdict
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import torch

from ultraled_cli.api import Engine
from ultraled_cli.colour import linear_to_srgb
from ultraled_cli.errors import UltraledError, UsageError, naming
from ultraled_cli.files.kinds import OUTPUT_MARK, PHOTO_SUFFIXES
from ultraled_cli.frames import Array
from ultraled_cli.lab.evaluate.cases import Case
from ultraled_cli.lab.evaluate.metrics import Score, score
from ultraled_cli.lab.simulate.clean import read_scene
from ultraled_cli.lab.simulate.lighting import viewing_lift
from ultraled_cli.render.fusion import shoulder
from ultraled_cli.render.mertens import fuse

Track = Literal["enhance", "denoise"]
CASE_BORDER_PX = 8


def pair_up(results: Path, references: Path) -> list[tuple[Path, Path]]:
    """Two files, or each picture in a folder with the reference of the same name."""
    if results.is_file() and references.is_file():
        return [(results, references)]
    by_name = defaultdict(list)
    for path in _pictures(references):
        by_name[_name(path)].append(path)
    pairs = []
    for path in _pictures(results):
        if len(by_name[_name(path)]) != 1:
            raise UltraledError(
                f"{path}: {references} has {len(by_name[_name(path)])} pictures of that name; it needs one"
            )
        pairs.append((path, by_name[_name(path)][0]))
    return pairs


def _name(path: Path) -> str:
    return path.stem.removesuffix(OUTPUT_MARK).lower()


def _pictures(place: Path) -> list[Path]:
    paths = sorted(place.iterdir()) if place.is_dir() else [place]
    pictures = [
        path
        for path in paths
        if path.suffix.lower() in PHOTO_SUFFIXES and not path.name.startswith(".")
    ]
    if not pictures:
        raise UsageError(f"{place}: no JPEG, PNG, TIFF, WebP or HEIC pictures here")
    return pictures


def score_pair(result: Path, reference: Path, *, affine: bool, border_px: int) -> Score:
    """Both are compared as sRGB, whatever their depth and profile."""
    pictures = [linear_to_srgb(read_scene(path, max_side_px=None)) for path in (result, reference)]
    with naming(result):
        return score(result.name, *pictures, affine=affine, border_px=border_px)


def fused_truth(case: Case) -> Array:
    return shoulder(torch.from_numpy(fuse(case.truth, case.ratio).clip(0))).numpy()


def score_case(engine: Engine, case: Case, track: Track, *, affine: bool = True) -> Score:
    """`enhance` against the fused clean bracket; `denoise` against the truth, under one lift."""
    if track == "enhance":
        result = engine.enhance(
            case.frame, ratio=case.ratio, look="fusion", lens="off"
        ).pixels / np.float32(65535)
        return score(case.name, result, fused_truth(case), affine=affine, border_px=CASE_BORDER_PX)
    picture = engine.denoise(case.frame, lens="off").picture
    black, white = picture.levels
    camera = (picture.pixels.astype(np.float32) - black) / (white - black)
    if camera.shape[2] == 1:
        linear, truth = (
            camera,
            cv2.transform(case.truth, case.camera.srgb_to_camera[1:2])[..., None],
        )
    else:
        linear, truth = cv2.transform(camera, np.linalg.inv(case.camera.srgb_to_camera)), case.truth
    lift = viewing_lift(case.truth, case.ratio)[..., None]
    return score(
        case.name,
        linear_to_srgb(linear * lift),
        linear_to_srgb(truth * lift),
        border_px=CASE_BORDER_PX,
    )
