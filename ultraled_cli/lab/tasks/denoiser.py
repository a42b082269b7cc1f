"""Training a full-size denoiser, on what the frozen coarse path really leaves it."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.frames import Array
from ultraled_cli.imaging.demosaic import demosaic_bayer
from ultraled_cli.imaging.mosaic import bin_cells
from ultraled_cli.lab.losses import as_seen
from ultraled_cli.lab.scenes import Library
from ultraled_cli.lab.shots import SensorSource, Shot, random_shot
from ultraled_cli.lab.tasks.task import Batch, Task, crops, planes, scalar
from ultraled_cli.layouts import CELL_PX, LAYOUTS, Layout
from ultraled_cli.nets.coarse import CoarseDenoiser
from ultraled_cli.nets.denoiser import BayerDenoiser, GeneralDenoiser, describe_base

SHOT_PX, CROP_PX = 256, 128


class DenoiserTask(Task):
    reuse = 4

    def __init__(
        self, net: BayerDenoiser | GeneralDenoiser, coarse: CoarseDenoiser, camera: SensorSource | None = None
    ) -> None:
        self.net, self.coarse, self.camera = net, coarse, camera
        self.is_general = isinstance(net, GeneralDenoiser)

    def examples(self, library: Library, rng: np.random.Generator, count: int) -> list[Batch]:
        examples: list[Batch] = []
        while len(examples) < count:
            kind = rng.choice(["xtrans", "linear", "mono"], p=[0.55, 0.3, 0.15]) if self.is_general else "bayer"
            layout = LAYOUTS[kind]
            shot = random_shot(library, rng, layout, SHOT_PX, camera=self.camera)
            examples += crops(self._example(shot, layout, rng), SHOT_PX // CROP_PX)
        return examples

    @torch.no_grad()
    def _example(self, shot: Shot, layout: Layout, rng: np.random.Generator) -> Batch:
        # The meter is a little off on real frames, and more often high than low.
        misjudged = np.float32(np.exp(rng.normal(0.05, 0.1)))
        electrons = _expose(shot, layout, rng) / misjudged
        read_variance = scalar(shot.sensor.read_variance / misjudged**2 * np.exp(rng.normal(0, 0.15)))
        example = {
            "noisy": planes(electrons),
            "base": base_for(self.coarse, electrons, read_variance, layout)[0],
            "read_variance": read_variance,
            "matrix": torch.from_numpy(shot.optics.camera_to_srgb / shot.sensor.white_e * misjudged),
            "lift": planes(shot.lift),
        }
        matrix = torch.from_numpy(shot.optics.camera_to_srgb)
        example["target"] = as_seen(planes(shot.signal.clip(0, 1)).contiguous()[None], matrix, example["lift"])[0]
        if self.is_general:
            example["noisy"] = example["noisy"].expand(3, -1, -1)
            example["sampled"] = torch.from_numpy(layout.sampled(SHOT_PX, SHOT_PX))
        return example

    def pictures(self, batch: Batch) -> tuple[Tensor, Tensor]:
        mask = [batch["sampled"].float()] if self.is_general else []
        result = self.net(batch["noisy"], batch["base"], batch["read_variance"], *mask)
        return as_seen(result, batch["matrix"], batch["lift"]), batch["target"]


def base_for(coarse: CoarseDenoiser, electrons: Array, read_variance: Tensor, layout: Layout) -> Tensor:
    """The coarse path's planes for a whole shot, as a full-size network takes them."""
    cells = coarse.clean_cells(planes(bin_cells(electrons, layout))[None], read_variance, layout)
    return functional.interpolate(describe_base(cells, read_variance), scale_factor=CELL_PX // 2, mode="bilinear")


def _expose(shot: Shot, layout: Layout, rng: np.random.Generator) -> Array:
    if layout.kind != "linear" or rng.random() < 0.5:
        return shot.sensor.expose(layout.sample(shot.signal), rng)
    # Most linear files were demosaiced in the camera, which smears the noise.
    mosaic = planes(shot.sensor.expose(LAYOUTS["bayer"].sample(shot.signal), rng))
    return demosaic_bayer(mosaic[None], torch.from_numpy(shot.optics.neutral))[0].permute(1, 2, 0).numpy()
