"""Training the denoiser for finished photos, on its errors as they look after the lift."""

import cv2
import numpy as np
from torch import Tensor
from torch.nn import functional

from ultraled_cli.frames import Array
from ultraled_cli.lab.simulate.dark_photos import dark_pair, uneven_scene
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.train.losses import picture_loss
from ultraled_cli.lab.train.tasks.task import Batch, Task, crops, planes
from ultraled_cli.nets.finisher import PhotoDenoiser
from ultraled_cli.sensor.photo_noise import photo_noise

SIDE_PX = 192
STRUCTURE_WEIGHT = 0.1


class PhotoDenoiserTask(Task):
    reuse = 4

    def __init__(self, net: PhotoDenoiser) -> None:
        self.net = net

    def draw(self, library: Library, rng: np.random.Generator, count: int) -> list[Batch]:
        examples: list[Batch] = []
        while len(examples) < count:
            dark, clean = dark_pair(uneven_scene(library, rng, SIDE_PX), rng)
            example = {
                "dark": planes(dark / np.float32(255)),
                "clean": planes(clean),
                "gain": planes(_gain(dark, rng)),
                "noise": planes((photo_noise(dark) * np.exp(rng.normal(0, 0.15)))[None, None]),
            }
            examples += crops(example, 2)
        return examples

    def pictures(self, batch: Batch) -> tuple[Tensor, Tensor]:
        result = self.net(batch["dark"], batch["gain"], batch["noise"])
        gain = functional.interpolate(batch["gain"], scale_factor=2)
        # Errors count for less in what the shoulder will compress.
        weight = gain / (0.6 + batch["clean"] * gain)
        return result * weight, batch["clean"] * weight

    def loss(self, batch: Batch) -> Tensor:
        result, target = self.pictures(batch)
        return picture_loss(result, target) + STRUCTURE_WEIGHT * _unlikeness(result, target)


def _unlikeness(result: Tensor, target: Tensor) -> Tensor:
    """1 - SSIM's structure term, over blocks. Grain on a wall counts for more than in foliage."""

    def variance(image: Tensor) -> Tensor:
        return functional.avg_pool2d(image**2, 6) - functional.avg_pool2d(image, 6) ** 2

    return (variance(result - target) / (variance(result) + variance(target) + 0.03**2)).mean()


def _gain(dark: Array, rng: np.random.Generator) -> Array:
    """At half size: one lift for the shadows, and less where there is light."""
    level = cv2.resize(dark / np.float32(255), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    level = cv2.GaussianBlur(level.mean(2), (0, 0), rng.uniform(1, 8)) + 1e-3
    full = 0.5 / np.median(level) * np.exp(rng.normal(0, 0.45))
    if rng.random() < 0.25:
        # A night scene is left dark.
        full *= rng.uniform(0.15, 0.6)
    return np.minimum(rng.uniform(0.6, 1.5) / level, full).clip(1.1, 60)
