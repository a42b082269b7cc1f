"""Training the coarse path, on shots made directly at its scale."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ultraled_cli.frames import Array
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.simulate.sensor import Sensor, log_uniform
from ultraled_cli.lab.simulate.shots import SensorSource, random_shot
from ultraled_cli.lab.train.losses import as_seen, rms
from ultraled_cli.lab.train.tasks.task import Batch, Task, planes
from ultraled_cli.layouts import LAYOUTS, Kind, Layout
from ultraled_cli.nets.coarse import CoarseDenoiser
from ultraled_cli.planes.pointwise import mix

SIDE_CELLS = 64
KINDS: tuple[Kind, ...] = ("bayer", "linear", "mono")
KIND_MIX = (0.9, 0.05, 0.05)


def _rows(sensor: Sensor, layout: Layout, rng: np.random.Generator) -> list[Array]:
    """Each colour's offset in each row of cells. A Bayer green lies in red's rows and in blue's."""
    red, blue = rng.normal(0, sensor.row_sigma_e / 2, (2, SIDE_CELLS, 1))
    green = (red + blue) / 2
    return [red, green, blue] if layout.kind == "bayer" else [green] * 3


class CoarseTask(Task):
    def __init__(self, net: CoarseDenoiser, camera: SensorSource | None = None) -> None:
        self.net, self.camera = net, camera

    def draw(self, library: Library, rng: np.random.Generator, count: int) -> list[Batch]:
        return [self._example(library, rng) for _ in range(count)]

    def _example(self, library: Library, rng: np.random.Generator) -> Batch:
        layout = LAYOUTS[KINDS[rng.choice(len(KINDS), p=KIND_MIX)]]
        shrink = log_uniform(rng, 1.5, 12)
        shot = random_shot(
            library,
            rng,
            layout,
            SIDE_CELLS,
            shrink=shrink,
            generated_share=0.25,
            camera=self.camera,
        )
        counts, clean = layout.samples_per_cell(), shot.signal.clip(0, 1)
        sensor, rows = replace(shot.sensor, row_sigma_e=0), _rows(shot.sensor, layout, rng)
        sums = [
            sensor.binned(n).expose(clean[..., c], rng) + n * rows[c] for c, n in enumerate(counts)
        ]
        noisy = np.dstack([sums[1]] * 3 if layout.kind == "mono" else sums)
        misjudged = np.float32(np.exp(rng.normal(0, 0.12)))
        return {
            "noisy": planes(noisy * misjudged),
            "read_variance": planes(
                (counts * shot.sensor.read_variance * misjudged**2)[None, None]
            ),
            "white": planes((counts * shot.sensor.white_e * misjudged)[None, None]),
            "clean": planes(clean),
            "lift": planes(shot.lift),
            "matrix": torch.from_numpy(shot.optics.camera_to_srgb),
        }

    def pictures(self, batch: Batch) -> tuple[Tensor, Tensor]:
        result = self.net(batch["noisy"], batch["read_variance"]) / batch["white"]
        seen = [
            as_seen(mix(batch["matrix"], camera) * batch["lift"])
            for camera in (result, batch["clean"])
        ]
        return seen[0], seen[1]

    def loss(self, batch: Batch) -> Tensor:
        result, target = self.pictures(batch)
        error = result - target
        # A cast from black bias is beyond any denoiser; without it, flat walls keep their weight.
        error = error - 0.7 * error.mean((2, 3), keepdim=True)
        return (rms(error) + 0.001).sqrt().mean() * 0.2
