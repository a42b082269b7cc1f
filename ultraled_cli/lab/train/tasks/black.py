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
from ultraled_cli.sensor.skew import two_sided_t

SIDE_CELLS = 80
ERROR_SIGMA, EXACT_SHARE = 0.065, 0.3
"""Black errors as a share of the read noise, and the share of cameras that have none."""
LARGE_SHARE, LARGE_TIMES = 0.15, 3
GREY_SHARE, NIGHT_LIGHT_SHARE, HAZE_SHARE = 0.1, 0.35, 0.5
SURPRISE_WEIGHT = 0.1
DENOISED_ERROR = 0.03
"""What a denoiser leaves anyway. A cast is weighed against it."""


class BlackTask(Task):
    batch_size = 24
    lot_size, reuse = 256, 10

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
            generated_share=0.2,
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
        # The noise meter is least sure of the gain in just the even scenes that show least else.
        misjudged = np.exp(rng.normal(0, rng.choice([0.08, 0.5], p=[0.8, 0.2])))
        cells, variance = cells * misjudged, sensor.read_variance * misjudged**2
        white_e = sensor.white_e * misjudged
        small = (SIDE_CELLS // BINNED_CELLS,) * 2
        shared = {
            "read_variance": scalar(variance * np.exp(rng.normal(0, 0.15))),
            "neutral": planes((shot.optics.neutral * np.exp(rng.normal(0, 0.04, 3)))[None, None]),
            "clean": planes(cv2.resize(clean, small, interpolation=cv2.INTER_AREA) * white_e),
            "lift": planes(cv2.resize(shot.lift, small) / white_e),
            "matrix": torch.from_numpy(shot.optics.camera_to_srgb),
        }
        errors = rng.normal(0, ERROR_SIGMA, 2) * (rng.random(2) > EXACT_SHARE)
        errors *= np.where(rng.random(2) < LARGE_SHARE, LARGE_TIMES, 1)
        return [
            shared | {"cells": planes(cells + error), "error": scalar(error)}
            for error in errors * variance**0.5
        ]

    def _found(self, batch: Batch) -> list[Tensor]:
        return list(self.net(batch["cells"], batch["read_variance"], batch["neutral"]).split(1, 1))

    def pictures(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return _seen_with(batch["error"] - self._found(batch)[0], batch), _seen_with(0, batch)

    def loss(self, batch: Batch) -> Tensor:
        """A cast that the meter adds counts three times: it is worse to spoil than to fail to mend."""
        guess, below, above = self._found(batch)
        miss, target = batch["error"] - guess, _seen_with(0, batch)
        after, before = (
            (rms(_seen_with(error, batch) - target) / DENOISED_ERROR).square().log1p()
            for error in (miss, batch["error"])
        )
        likelihood = two_sided_t(miss.detach(), below, above) * batch["read_variance"].sqrt()
        surprise = (3 - likelihood.log()).mean()
        return (after + 2 * (after - before).relu()).mean() + SURPRISE_WEIGHT * surprise


def _seen_with(error: Tensor | float, batch: Batch) -> Tensor:
    linear = mix(batch["matrix"], batch["clean"] + error)
    return as_seen(functional.leaky_relu(linear, 0.3) * batch["lift"])
