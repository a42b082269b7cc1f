"""Training the photo meter: from a darkened picture, back to the picture well exposed."""

import cv2
import numpy as np
from torch import Tensor

from ultraled_cli.frames import Array
from ultraled_cli.lab.simulate import generated
from ultraled_cli.lab.simulate.dark_photos import CameraCurve, shadow_cast, with_cast
from ultraled_cli.lab.simulate.lighting import add_bulbs, night_light
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.simulate.sensor import log_uniform
from ultraled_cli.lab.train.losses import rms
from ultraled_cli.lab.train.tasks.task import Batch, Task, planes
from ultraled_cli.nets.tone import COPY_PX, ToneMeter, summary

USUAL_MEAN = 0.45
"""Of the training photos' display values."""
KEPT_KEY = 0.4
"""How much of its own distance from that a target keeps. Cameras meter most of it away."""
BARE_SHARE = 0.04
SAMPLE_STEP_PX = 5


class ToneTask(Task):
    batch_size = 64
    reuse = 12

    def __init__(self, net: ToneMeter) -> None:
        self.net = net

    def draw(self, library: Library, rng: np.random.Generator, count: int) -> list[Batch]:
        return [_example(library, rng) for _ in range(count)]

    def pictures(self, batch: Batch) -> tuple[Tensor, Tensor]:
        stops, tone = self.net(batch["summary"])
        return tone.lifted(batch["dark"], stops), batch["bright"]

    def loss(self, batch: Batch) -> Tensor:
        """In logarithms, so that a picture whose key can't be guessed doesn't pull the others."""
        result, target = self.pictures(batch)
        return (rms(result - target) + 0.02).log().mean() / 10 + 0.4


def _example(library: Library, rng: np.random.Generator) -> Batch:
    dark, bright = _bare_sky(rng) if rng.random() < BARE_SHARE else _pair(library, rng)
    dark = dark + rng.standard_normal(dark.shape, np.float32) * log_uniform(rng, 0.03, 0.3) / 255
    sample = np.s_[::SAMPLE_STEP_PX, ::SAMPLE_STEP_PX]
    return {
        "summary": summary(planes(dark.clip(0, 1))[None])[0],
        "dark": planes(dark[sample].copy()),
        "bright": planes(bright[sample].copy()),
    }


def _pair(library: Library, rng: np.random.Generator) -> tuple[Array, Array]:
    curve = CameraCurve.random(rng)
    scene, is_hdr = library.draw(rng, (COPY_PX, COPY_PX), log_uniform(rng, 0.12, 0.4), 0)
    mean = rng.normal(USUAL_MEAN, 0.04)
    if not is_hdr:
        scene = curve.scene_of(scene)
        mean = USUAL_MEAN + KEPT_KEY * (curve(scene[::4, ::4]).mean() - USUAL_MEAN)
    if rng.random() < 0.15:
        scene = scene * night_light(scene, rng)
    scene = curve.exposed_for(scene, mean)
    if rng.random() < 0.1:
        scene = add_bulbs(scene, rng, 3)
    dark = curve(curve.exposed_for(scene, min(log_uniform(rng, 0.012, 0.6), mean)))
    if rng.random() < 0.5:
        dark = with_cast(dark, shadow_cast(rng, log_uniform(rng, 0.2, 1.5) / 255))
    return dark, curve(scene)


def _bare_sky(rng: np.random.Generator) -> tuple[Array, Array]:
    """Nothing is hidden in it, so it should stay as it is."""
    slope = cv2.resize(rng.normal(0, 0.25, (2, 2)).astype(np.float32), (COPY_PX, COPY_PX))
    sky = np.exp(slope)[..., None] * generated.tint(rng, 0.3) * log_uniform(rng, 3e-5, 0.01)
    if rng.random() < 0.7:
        sky = sky + add_bulbs(np.zeros_like(sky), rng, 2) * log_uniform(rng, 0.003, 1)
    shown = CameraCurve()(sky)
    return shown, shown
