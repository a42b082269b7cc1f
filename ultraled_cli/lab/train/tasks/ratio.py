"""Training the ratio network through its upsampler, on the finished picture."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.frames import Array
from ultraled_cli.lab.simulate.lighting import night_scene
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.simulate.sensor import log_uniform, random_optics, random_sensor
from ultraled_cli.lab.simulate.shots import SensorSource
from ultraled_cli.lab.train.denoising import denoised, denoiser_inputs, matrices
from ultraled_cli.lab.train.losses import rms
from ultraled_cli.lab.train.tasks.task import Batch, Task, crops, planes, scalar, stack
from ultraled_cli.layouts import LAYOUTS
from ultraled_cli.nets.coarse import CoarseDenoiser
from ultraled_cli.nets.denoiser import BayerDenoiser
from ultraled_cli.nets.ratio import RatioNet
from ultraled_cli.planes.pointwise import encode_srgb
from ultraled_cli.render import fusion
from ultraled_cli.render.fusion import shoulder
from ultraled_cli.render.gamut import into_gamut
from ultraled_cli.render.mertens import fuse

SCENE_PX, CROP_PX, CROPS_PER_SCENE = 384, 64, 14
SHRINKS, SHRINK_MIX = (1, 2, 3, 6), (0.45, 0.2, 0.2, 0.15)


class RatioTask(Task):
    """The network sees what the frozen denoiser really gives, and aims for the clean fusion."""

    reuse = 6
    learning_rate = 0.5

    def __init__(
        self,
        net: RatioNet,
        coarse: CoarseDenoiser,
        denoiser: BayerDenoiser,
        camera: SensorSource | None = None,
    ) -> None:
        self.net, self.coarse, self.denoiser, self.camera = net, coarse, denoiser, camera

    def draw(self, library: Library, rng: np.random.Generator, count: int) -> list[Batch]:
        examples: list[Batch] = []
        while len(examples) < count:
            example = self._example(library, rng)
            parts = crops(example, example["small"].shape[1] // CROP_PX)
            examples += [parts[index] for index in rng.permutation(len(parts))[:CROPS_PER_SCENE]]
        return examples

    @torch.no_grad()
    def _example(self, library: Library, rng: np.random.Generator) -> Batch:
        shrink = int(rng.choice(SHRINKS, p=SHRINK_MIX))
        ratio = log_uniform(rng, 30, 300) if rng.random() < 0.8 else log_uniform(rng, 2, 1000)
        clean = night_scene(library, rng, (SCENE_PX, SCENE_PX), ratio)
        linear = into_gamut(self._denoised(clean, rng)).clamp(0, 1)
        small = functional.avg_pool2d(linear, shrink)
        target = shoulder(planes(fuse(clean, ratio)).clamp(min=0))
        # The loss is taken at one full-size pixel inside each small one, so all examples match in size.
        side = SCENE_PX // shrink
        offsets = torch.from_numpy(rng.integers(shrink, size=(2, side, side)))
        y, x = (
            torch.arange(side)[:, None] * shrink + offsets[0],
            torch.arange(side) * shrink + offsets[1],
        )
        return {
            "small": small[0],
            "fused": fusion.fused_log_gain(small, ratio)[0],
            "ratio": scalar(ratio),
            "shrink": scalar(shrink),
            "offsets": (offsets + 0.5) / shrink,
            "linear": linear[0, :, y, x],
            "target": target[:, y, x],
        }

    def _denoised(self, clean: Array, rng: np.random.Generator) -> Tensor:
        layout = LAYOUTS["bayer"]
        optics = random_optics(rng, layout)
        sensor = (
            self.camera(rng) if self.camera else random_sensor(rng, log_uniform(rng, 2500, 20000))
        )
        electrons = sensor.expose(layout.sample(cv2.transform(clean, optics.srgb_to_camera)), rng)
        shot = {"electrons": planes(electrons), "read_variance": scalar(sensor.read_variance)}
        inputs = denoiser_inputs(self.coarse, stack([shot | matrices(optics)]), layout)
        return denoised(self.denoiser, inputs) / sensor.white_e

    def pictures(self, batch: Batch) -> tuple[Tensor, Tensor]:
        small_map = self.net(batch["small"], batch["fused"], batch["ratio"], batch["shrink"])
        at = torch.arange(CROP_PX, device=small_map.device)
        places = torch.stack(
            [batch["offsets"][:, 1] + at, batch["offsets"][:, 0] + at[:, None]], -1
        )
        enlarged = functional.grid_sample(
            small_map, places * (2 / CROP_PX) - 1, padding_mode="border", align_corners=False
        )
        lifted = batch["linear"] * fusion.gain_of(enlarged, batch["linear"], batch["ratio"])
        return shoulder(encode_srgb(lifted)), batch["target"]

    def loss(self, batch: Batch) -> Tensor:
        result, target = self.pictures(batch)
        return rms(result - target).mean()
