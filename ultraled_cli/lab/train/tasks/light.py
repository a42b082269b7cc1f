"""Training the natural look's ratio map, through its upsampler, on the gain that it gives."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.lab.simulate.lit_scenes import captured_scene, lit_scene
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.simulate.sensor import log_uniform
from ultraled_cli.lab.train.tasks.task import Batch, Task, planes
from ultraled_cli.nets.light import LightNet
from ultraled_cli.render.light import Lighting, between, level_of
from ultraled_cli.render.natural import natural_curve

SIDE_PX, SHRINK = 96, 3
CAPTURED_SHARE = 0.2
LIGHTING = Lighting(1000, -0.5, 4.5)
SMOOTHNESS = {1: 1.5, 4: 1.0}
"""By the distance in pixels. A gain that is a little off is harmless; one that varies is a halo."""


class LightTask(Task):
    reuse = 6

    def __init__(self, net: LightNet) -> None:
        self.net = net

    def draw(self, library: Library, rng: np.random.Generator, count: int) -> list[Batch]:
        return [self._example(library, rng) for _ in range(count)]

    def _example(self, library: Library, rng: np.random.Generator) -> Batch:
        is_captured = bool(library.hdr) and rng.random() < CAPTURED_SHARE
        scene, light = (captured_scene if is_captured else lit_scene)(
            library, rng, SIDE_PX * SHRINK
        )
        ratio = log_uniform(rng, 20, 400) if rng.random() < 0.8 else log_uniform(rng, 2, 1000)
        scene = scene.clip(0, ratio * rng.uniform(1, 4))
        small = cv2.resize(scene, (SIDE_PX,) * 2, interpolation=cv2.INTER_AREA)
        # The loss is taken at one full-size pixel inside each small one.
        y, x = rng.integers(SHRINK, size=(2, SIDE_PX, SIDE_PX))
        y, x = y + np.arange(SIDE_PX)[:, None] * SHRINK, x + np.arange(SIDE_PX) * SHRINK
        return {
            "small": planes(small),
            "places": planes((np.dstack([x, y]) + 0.5) * (2 / (SIDE_PX * SHRINK)) - 1),
            "lifted": planes(scene[y, x]),
            "held": LIGHTING.held_back(planes(light[y, x])).clamp(max=np.log2(ratio)),
            "stops": torch.full((1, 1, 1), np.log2(ratio)),
        }

    def held(self, batch: Batch) -> Tensor:
        """The stops that the network's map holds back."""
        found = self.net(batch["small"])
        # A little slope is left above the ratio, or a map that is too high would stay there.
        held = LIGHTING.held_back(found[:, :2])
        held = torch.lerp(held.minimum(batch["stops"]), held, 0.1)
        enlarged = functional.grid_sample(
            torch.cat([held, found[:, 2:]], 1),
            batch["places"].permute(0, 2, 3, 1),
            padding_mode="border",
            align_corners=False,
        )
        return between(enlarged, level_of(batch["lifted"], 1))

    def pictures(self, batch: Batch) -> tuple[Tensor, Tensor]:
        result, target = (
            natural_curve(batch["lifted"] / held.exp2())
            for held in (self.held(batch), batch["held"])
        )
        return result, target

    def loss(self, batch: Batch) -> Tensor:
        error = self.held(batch) - batch["held"]
        loss = _distance(error)
        for step, weight in SMOOTHNESS.items():
            for along in (error, error.mT):
                loss = loss + weight / 2 * _distance(along[..., step:] - along[..., :-step])
        return loss / 10


def _distance(error: Tensor) -> Tensor:
    return functional.smooth_l1_loss(error, torch.zeros_like(error), beta=0.15)
