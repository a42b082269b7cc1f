"""Training the black meter, on whole night scenes made directly at its scale."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.lab.simulate.lighting import haze, night_light
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.simulate.sensor import log_uniform
from ultraled_cli.lab.simulate.shots import SensorSource, random_shot
from ultraled_cli.lab.train.losses import as_seen, rms
from ultraled_cli.lab.train.tasks.task import Batch, Task, planes, scalar
from ultraled_cli.layouts import LAYOUTS
from ultraled_cli.nets.black import BINNED_CELLS, BlackMeter
from ultraled_cli.planes.pointwise import mix

SIDE_CELLS = 80
ERROR_SIGMA, EXACT_SHARE = 0.065, 0.3
"""Black errors as a share of the read noise, and the share of cameras that have none."""
GREY_SHARE, NIGHT_LIGHT_SHARE, HAZE_SHARE = 0.04, 0.35, 0.5
DENOISED_ERROR = 0.03
"""What a denoiser leaves anyway. A cast is weighed against it."""


class BlackTask(Task):
    batch_size = 24
    reuse = 12

    def __init__(self, net: BlackMeter, camera: SensorSource | None = None) -> None:
        self.net, self.camera = net, camera

    def draw(self, library: Library, rng: np.random.Generator, count: int) -> list[Batch]:
        examples: list[Batch] = []
        while len(examples) < count:
            examples += self._examples(library, rng)
        return examples

    def _examples(self, library: Library, rng: np.random.Generator) -> list[Batch]:
        """One shot, under two black levels."""
        layout, shrink = LAYOUTS["bayer"], log_uniform(rng, 3, 10)
        shot = random_shot(
            library,
            rng,
            layout,
            SIDE_CELLS,
            shrink=shrink,
            generated_share=0.15,
            camera=self.camera,
        )
        scene = cv2.transform(shot.signal, shot.optics.camera_to_srgb)
        if rng.random() < GREY_SHARE:
            scene = cv2.transform(scene, np.full((3, 3), 1 / 3))
        if rng.random() < NIGHT_LIGHT_SHARE:
            scene *= night_light(scene, rng)
        if rng.random() < HAZE_SHARE:
            scene += haze(scene, rng)
        sensor, clean = shot.sensor, cv2.transform(scene, shot.optics.srgb_to_camera).clip(0, 1)
        cells = np.dstack(
            [
                sensor.binned(count).expose(clean[..., colour], rng) / count - sensor.bias_e
                for colour, count in enumerate(layout.samples_per_cell())
            ]
        )
        # Cells are far from Gaussian where a sensor has a few wild photosites.
        cells += rng.standard_t(2, cells.shape) * (sensor.read_sigma_e * rng.uniform(0, 0.06))
        small = (SIDE_CELLS // BINNED_CELLS,) * 2
        shared = {
            "read_variance": scalar(sensor.read_variance * np.exp(rng.normal(0, 0.15))),
            "neutral": planes((shot.optics.neutral * np.exp(rng.normal(0, 0.04, 3)))[None, None]),
            "clean": planes(
                cv2.resize(clean, small, interpolation=cv2.INTER_AREA) * sensor.white_e
            ),
            "lift": planes(cv2.resize(shot.lift, small) / sensor.white_e),
            "matrix": torch.from_numpy(shot.optics.camera_to_srgb),
        }
        errors = rng.normal(0, ERROR_SIGMA, 2) * (rng.random(2) > EXACT_SHARE)
        return [
            shared | {"cells": planes(cells + error), "error": scalar(error)}
            for error in errors * sensor.read_variance**0.5
        ]

    def pictures(self, batch: Batch) -> tuple[Tensor, Tensor]:
        found = self.net(batch["cells"], batch["read_variance"], batch["neutral"])
        return _seen_with(batch["error"] - found, batch), _seen_with(0, batch)

    def loss(self, batch: Batch) -> Tensor:
        """A cast that the meter adds counts twice: it is worse to spoil than to fail to mend."""
        result, target = self.pictures(batch)
        after, before = (
            (rms(picture - target) / DENOISED_ERROR).square().log1p()
            for picture in (result, _seen_with(batch["error"], batch))
        )
        return (after + (after - before).relu()).mean()


def _seen_with(error: Tensor | float, batch: Batch) -> Tensor:
    linear = mix(batch["matrix"], batch["clean"] + error)
    return as_seen(functional.leaky_relu(linear, 0.3) * batch["lift"])
