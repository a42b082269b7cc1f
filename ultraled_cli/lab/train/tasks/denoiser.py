"""Training a full-size denoiser, on what the frozen coarse path really leaves it."""

from collections.abc import Sequence
from dataclasses import astuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.frames import Array
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.simulate.sensor import Sensor, exposed, exposing_device, for_each
from ultraled_cli.lab.simulate.shots import (
    CLEANER_MIX,
    EXPOSURE_MIX,
    SensorSource,
    Shot,
    random_shot,
)
from ultraled_cli.lab.train.denoising import denoised, denoiser_inputs, matrices, sampled_by
from ultraled_cli.lab.train.losses import as_seen, picture_loss, rms
from ultraled_cli.lab.train.tasks.task import Batch, Task, cropped, mirrored, on_device, planes
from ultraled_cli.layouts import CELL_PX, LAYOUTS, Kind, Layout
from ultraled_cli.nets.coarse import CoarseDenoiser
from ultraled_cli.nets.denoiser import BayerDenoiser, GeneralDenoiser
from ultraled_cli.planes.demosaic import demosaic_bayer
from ultraled_cli.planes.pointwise import channel_mean, mix

SHOT_PX, WIDE = 256, 32
OTHER_KINDS: tuple[Kind, ...] = ("xtrans", "linear", "mono")
OTHER_MIX = (0.55, 0.3, 0.15)
TEACHER_SHARE, LITTLE_BURIED = 0.85, 0.012
NOISELESS_WHITE_E = 1e5
BAYER = LAYOUTS["bayer"]


class DenoiserTask(Task):
    """`teachers` stand in for most of the truth: their results hold none of the detail that noise
    has buried, which a network can't learn and which only shakes its gradients.

    The CPU only draws clean shots. They are exposed, and go through the frozen networks, on the
    device.
    """

    reuse, exposures, crops_per_side = 4, 1, 2

    def __init__(
        self,
        net: BayerDenoiser | GeneralDenoiser,
        coarse: CoarseDenoiser,
        camera: SensorSource | None = None,
        teachers: Sequence[BayerDenoiser] = (),
    ) -> None:
        self.net, self.coarse, self.camera, self.teachers = net, coarse, camera, teachers
        self.is_general = isinstance(net, GeneralDenoiser)
        # A wide network has room to learn more of demosaicing without denoising worse.
        self.mix = CLEANER_MIX if net.unet.head.out_channels >= WIDE else EXPOSURE_MIX

    def suit_a_gpu(self) -> None:
        self.reuse, self.exposures, self.crops_per_side = 1, 4, 1

    def draw(self, library: Library, rng: np.random.Generator, count: int) -> list[Batch]:
        kind = (
            OTHER_KINDS[rng.choice(len(OTHER_KINDS), p=OTHER_MIX)] if self.is_general else "bayer"
        )
        return [
            _clean(
                random_shot(library, rng, LAYOUTS[kind], SHOT_PX, camera=self.camera, mix=self.mix)
            )
            | {"kind": torch.tensor(list(LAYOUTS).index(kind))}
            for _ in range(-(-count // (self.exposures * self.crops_per_side**2)))
        ]

    def finish(self, drawn: Batch, rng: np.random.Generator) -> Batch:
        device = exposing_device(self.device)
        for frozen in (self.coarse, *self.teachers):
            frozen.to(device)
        layout = list(LAYOUTS.values())[drawn.pop("kind")[0]]
        sensors = [Sensor(*values) for values in drawn.pop("sensor").tolist()] * self.exposures
        clean = mirrored(on_device(drawn, device), self.exposures)
        examples = self._exposures(clean, sensors, layout, rng)
        return on_device(cropped(examples, self.crops_per_side), self.device)

    @torch.no_grad()
    def _exposures(
        self, clean: Batch, sensors: list[Sensor], layout: Layout, rng: np.random.Generator
    ) -> Batch:
        signal = clean["signal"]
        lifted = mix(clean["to_srgb"], signal.clamp(0, 1)) * clean["lift"]
        # The meter is a little off on real frames, and more often high than low.
        misjudged = for_each(np.exp(rng.normal(0.03, 0.08, len(sensors))), signal)
        variances = (sensor.read_variance * np.exp(rng.normal(0, 0.15)) for sensor in sensors)
        white_e = for_each((sensor.white_e for sensor in sensors), signal)
        batch = {
            "electrons": _expose(clean, sensors, layout, rng) / misjudged,
            "read_variance": for_each(variances, signal) / misjudged**2,
            "lift": clean["lift"] * (misjudged / white_e),
            "light": channel_mean(lifted),
            "blocks": _blocks(lifted),
        } | {key: clean[key] for key in ("to_camera", "to_srgb", "stars")}
        batch = denoiser_inputs(self.coarse, batch, layout)
        batch["target"] = truth = as_seen(lifted)
        if self.teachers:
            taught = self._taught(batch, rng)
            taught = (taught - _cast(taught, batch)) * batch["lift"]
            # On bare walls and clean frames little is buried, and a teacher's specks would be copied.
            missed = as_seen(taught) - truth
            buried = (missed.square().mean((1, 2, 3), keepdim=True) / LITTLE_BURIED**2).clamp(max=1)
            share = TEACHER_SHARE * buried * (white_e < NOISELESS_WHITE_E)
            batch["truth"], batch["target"] = truth, truth + share * missed
            batch["blocks"].lerp_(_blocks(taught), share)
        return batch

    def _taught(self, batch: Batch, rng: np.random.Generator) -> Tensor:
        """A random teacher's result on the mosaic mirrored, turned and moved at random.

        Each errs in its own way, so the pupil learns their mean, which is better than any.
        """
        is_mirrored, is_turned = rng.random(2) < 0.5, rng.random() < 0.5
        axes = (np.flatnonzero(is_mirrored) + 2).tolist()
        # Mirroring swaps a mosaic's colours, and an odd step swaps them back.
        top, left = (2 * rng.integers(CELL_PX // 2, size=2) + is_mirrored).tolist()
        padding = left, CELL_PX - left, top, CELL_PX - top
        seen = functional.pad(batch["electrons"].flip(axes), padding, "reflect")
        inputs = batch | {"electrons": seen.mT.contiguous() if is_turned else seen}
        teacher = self.teachers[int(rng.integers(len(self.teachers)))]
        rgb = denoised(teacher, denoiser_inputs(self.coarse, inputs, BAYER))
        rgb = rgb.mT if is_turned else rgb
        return rgb[..., top : top + SHOT_PX, left : left + SHOT_PX].flip(axes)

    def pictures(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return as_seen(denoised(self.net, batch) * batch["lift"]), batch.get(
            "truth", batch["target"]
        )

    def loss(self, batch: Batch) -> Tensor:
        result = denoised(self.net, batch)
        lifted = result * batch["lift"]
        # A teacher's results have had their cast taken out.
        cast = 0 if self.teachers else _cast(result, batch).abs().mean()
        keeping_light = rms(_blocks(lifted) - batch["blocks"]).mean()
        # The display curve makes a star's likeliest error a loss of light. This weighs against it.
        kept, true = (
            (x * batch["stars"]).sum((1, 2, 3)) for x in (channel_mean(lifted), batch["light"])
        )
        keeping_stars = ((kept - true).abs() / (true + 1)).mean()
        return (
            picture_loss(as_seen(lifted), batch["target"])
            + 0.5 * keeping_light
            + 0.02 * keeping_stars
            + 0.02 * cast
        )


def _clean(shot: Shot) -> Batch:
    srgb = cv2.transform(shot.signal.clip(0, 1), shot.optics.camera_to_srgb)
    return matrices(shot.optics) | {
        "signal": planes(shot.signal),
        "neutral": planes(shot.optics.neutral[None, None]),
        "lift": planes(shot.lift),
        "stars": torch.from_numpy(_stars_in(srgb, shot.sensor))[None],
        "sensor": torch.tensor(astuple(shot.sensor)),
    }


def _stars_in(linear_srgb: Array, sensor: Sensor) -> Array:
    """1 on and around small lights that stand well clear of their ground and its noise."""
    light = cv2.transform(linear_srgb.astype(np.float32), np.full((1, 3), sensor.white_e / 3))
    square = np.ones((5, 5), np.uint8)
    ground = cv2.morphologyEx(light, cv2.MORPH_OPEN, square).clip(0)
    is_star = light > 6 * ground + 20 * np.sqrt(ground + sensor.read_variance)
    # Texture has peaks too, but no even ground around them.
    is_star &= cv2.medianBlur(light, 5) < 2 * ground
    return cv2.dilate(is_star.view(np.uint8), square)


def _blocks(lifted: Tensor) -> Tensor:
    """Light summed before the display curve: a star that loses some of its own shows here."""
    return as_seen(functional.avg_pool2d(lifted, CELL_PX))


def _cast(result: Tensor, batch: Batch) -> Tensor:
    """(N, 3, 1, 1): electrons by which the shadows lie above the coarse path's, which is unbiased.

    Under the display curve, buried texture is best guessed a little dark, and that tints a bare wall.
    """
    coarse = mix(batch["to_srgb"], batch["cells"])
    light = functional.max_pool2d(channel_mean(batch["cells"]), 3, 1, 1)
    weight = (light.clamp(min=0) + 2) ** -2
    excess = (functional.avg_pool2d(result, CELL_PX) - coarse) * weight
    # A bright shot has no shadows to judge by.
    return excess.mean((2, 3), keepdim=True) / (weight.mean((2, 3), keepdim=True) + 1e-3)


def _expose(
    clean: Batch, sensors: list[Sensor], layout: Layout, rng: np.random.Generator
) -> Tensor:
    signal = clean["signal"]
    if layout.kind != "linear":
        return exposed(sampled_by(layout, signal), sensors, rng)
    if rng.random() < 0.5:
        return exposed(signal, sensors, rng)
    # Most linear files were demosaiced in the camera, which smears the noise.
    mosaic = exposed(sampled_by(BAYER, signal), sensors, rng)
    balanced = mosaic / sampled_by(BAYER, clean["neutral"].expand_as(signal))
    return demosaic_bayer(balanced, balanced.new_ones(3)) * clean["neutral"]
