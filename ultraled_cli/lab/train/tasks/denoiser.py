"""Training a full-size denoiser, on what the frozen coarse path really leaves it."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ultraled_cli.frames import Array
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.simulate.sensor import Optics
from ultraled_cli.lab.simulate.shots import SensorSource, Shot, random_shot
from ultraled_cli.lab.train.losses import as_seen, picture_loss, rms
from ultraled_cli.lab.train.tasks.task import Batch, Task, crops, planes, scalar, stack
from ultraled_cli.layouts import CELL_PX, LAYOUTS, Kind, Layout
from ultraled_cli.nets.coarse import CoarseDenoiser
from ultraled_cli.nets.denoiser import BayerDenoiser, GeneralDenoiser
from ultraled_cli.planes.demosaic import demosaic_bayer
from ultraled_cli.planes.pointwise import mix
from ultraled_cli.sensor.mosaic import bin_cells

SHOT_PX, CROP_PX = 256, 128
OTHER_KINDS: tuple[Kind, ...] = ("xtrans", "linear", "mono")
TEACHER_SHARE, LITTLE_BURIED = 0.85, 0.012
NOISELESS_WHITE_E = 1e5
OTHER_MIX = (0.55, 0.3, 0.15)


class DenoiserTask(Task):
    """`teachers` stand in for most of the truth: their results hold none of the detail that noise
    has buried, which a network can't learn and which only shakes its gradients.
    """

    reuse = 4

    def __init__(
        self,
        net: BayerDenoiser | GeneralDenoiser,
        coarse: CoarseDenoiser,
        camera: SensorSource | None = None,
        teachers: Sequence[BayerDenoiser] = (),
    ) -> None:
        self.net, self.coarse, self.camera, self.teachers = net, coarse, camera, teachers
        self.is_general = isinstance(net, GeneralDenoiser)

    def examples(self, library: Library, rng: np.random.Generator, count: int) -> list[Batch]:
        examples: list[Batch] = []
        while len(examples) < count:
            other = (
                OTHER_KINDS[rng.choice(len(OTHER_KINDS), p=OTHER_MIX)] if self.is_general else None
            )
            layout = LAYOUTS[other or "bayer"]
            shot = random_shot(library, rng, layout, SHOT_PX, camera=self.camera)
            examples += crops(self._example(shot, layout, rng), SHOT_PX // CROP_PX)
        return examples

    @torch.no_grad()
    def _example(self, shot: Shot, layout: Layout, rng: np.random.Generator) -> Batch:
        # The meter is a little off on real frames, and more often high than low.
        misjudged = np.float32(np.exp(rng.normal(0.07, 0.1)))
        electrons = _expose(shot, layout, rng) / misjudged
        read_variance = shot.sensor.read_variance / misjudged**2 * np.exp(rng.normal(0, 0.15))
        example = denoiser_inputs(self.coarse, electrons, read_variance, layout, shot.optics)
        example["lift"] = planes(shot.lift * (misjudged / shot.sensor.white_e))
        clean = cv2.transform(shot.signal.clip(0, 1), shot.optics.camera_to_srgb)
        lifted = planes(clean).contiguous() * planes(shot.lift)
        if self.is_general:
            example["electrons"] = example["electrons"].expand(3, -1, -1)
            example["sampled"] = torch.from_numpy(layout.sampled(SHOT_PX, SHOT_PX))
        example["truth"] = example["target"] = as_seen(lifted)
        example["blocks"] = _blocks(lifted)
        if self.teachers and shot.sensor.white_e < NOISELESS_WHITE_E:
            taught = self._taught(electrons, read_variance, shot.optics, rng) * example["lift"]
            # On bare walls and clean frames little is buried, and a teacher's specks would be copied.
            missed = as_seen(taught) - example["truth"]
            share = TEACHER_SHARE * (missed.square().mean() / LITTLE_BURIED**2).clamp(max=1)
            example["target"] = example["truth"] + share * missed
            example["blocks"].lerp_(_blocks(taught), share)
        return example

    def _taught(
        self, electrons: Array, read_variance: float, optics: Optics, rng: np.random.Generator
    ) -> Tensor:
        """A random teacher's result on the mosaic mirrored, turned and moved at random.

        Each errs in its own way, so the pupil learns their mean, which is better than any.
        """
        is_mirrored, is_turned = rng.random(2) < 0.5, rng.random() < 0.5
        axes = tuple(np.flatnonzero(is_mirrored).tolist())
        # Mirroring swaps a mosaic's colours, and an odd step swaps them back.
        top, left = 2 * rng.integers(CELL_PX // 2, size=2) + is_mirrored
        padding = np.array([(step, CELL_PX - step) for step in (top, left)])
        seen = np.pad(np.flip(electrons, axes), padding, "reflect")
        seen = np.ascontiguousarray(seen.T if is_turned else seen)
        inputs = denoiser_inputs(self.coarse, seen, read_variance, LAYOUTS["bayer"], optics)
        teacher = self.teachers[int(rng.integers(len(self.teachers)))]
        rgb = denoised(teacher, stack([inputs]))[0]
        rgb = (rgb.mT if is_turned else rgb)[:, top : top + SHOT_PX, left : left + SHOT_PX]
        return rgb.flip([axis + 1 for axis in axes])

    def pictures(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return as_seen(denoised(self.net, batch) * batch["lift"]), batch["truth"]

    def loss(self, batch: Batch) -> Tensor:
        lifted = denoised(self.net, batch) * batch["lift"]
        keeping_light = rms(_blocks(lifted) - batch["blocks"]).mean()
        return picture_loss(as_seen(lifted), batch["target"]) + 0.5 * keeping_light


def denoised(net: nn.Module, batch: Batch) -> Tensor:
    """In sRGB's primaries."""
    mask = [batch["sampled"].float()] if "sampled" in batch else []
    rgb = net(batch["electrons"], batch["cells"], batch["read_variance"], batch["to_camera"], *mask)
    return mix(batch["to_srgb"], rgb)


def _blocks(lifted: Tensor) -> Tensor:
    """Light summed before the display curve: a star that loses some of its own shows here."""
    return as_seen(functional.avg_pool2d(lifted, CELL_PX))


def denoiser_inputs(
    coarse: CoarseDenoiser, electrons: Array, read_variance: float, layout: Layout, optics: Optics
) -> Batch:
    """A full-size network's arguments for a shot."""
    variance = scalar(read_variance)
    cells = coarse.clean_cells(planes(bin_cells(electrons, layout))[None], variance, layout)
    return {
        "electrons": planes(electrons),
        "cells": cells[0],
        "read_variance": variance,
        "to_camera": torch.from_numpy(optics.srgb_to_camera),
        "to_srgb": torch.from_numpy(optics.camera_to_srgb),
    }


def _expose(shot: Shot, layout: Layout, rng: np.random.Generator) -> Array:
    if layout.kind != "linear" or rng.random() < 0.5:
        return shot.sensor.expose(layout.sample(shot.signal), rng)
    # Most linear files were demosaiced in the camera, which smears the noise.
    mosaic = planes(shot.sensor.expose(LAYOUTS["bayer"].sample(shot.signal), rng))
    return (
        demosaic_bayer(mosaic[None], torch.from_numpy(shot.optics.neutral))[0]
        .permute(1, 2, 0)
        .numpy()
    )
