"""Training the paper's two networks, as the paper does."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.frames import Array
from ultraled_cli.lab.simulate.lighting import night_scene
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.simulate.sensor import Sensor, log_uniform, random_optics
from ultraled_cli.lab.simulate.shots import SensorSource
from ultraled_cli.lab.train.tasks.task import Batch, Task, crops, planes, scalar
from ultraled_cli.layouts import LAYOUTS
from ultraled_cli.nets import paper
from ultraled_cli.planes.pointwise import decode_srgb, encode_srgb
from ultraled_cli.render.fusion import shoulder
from ultraled_cli.render.mertens import fuse

SCENE_PX, CROP_PX = 288, 96
MAX_RATIO = 200
EPSILON = 0.01
LAYOUT = LAYOUTS["bayer"]


class _PaperTask(Task):
    reuse = 6
    camera: SensorSource

    def examples(self, library: Library, rng: np.random.Generator, count: int) -> list[Batch]:
        examples: list[Batch] = []
        with torch.no_grad():
            while len(examples) < count:
                examples += crops(self.example(library, rng, self.camera(rng)), SCENE_PX // CROP_PX)
        return examples

    def example(self, library: Library, rng: np.random.Generator, sensor: Sensor) -> Batch:
        """Packed planes: the noisy R·x, the fused target I_LF, and the true map S = I_L / I_LF."""
        ratio = rng.uniform(1, MAX_RATIO) if rng.random() < 0.8 else log_uniform(rng, 1, MAX_RATIO)
        scene = night_scene(library, rng, SCENE_PX, ratio)
        fused = decode_srgb(shoulder(planes(fuse(scene, ratio)).clamp(min=0)[None]))
        to_camera = random_optics(rng, LAYOUT).srgb_to_camera.T
        clean = LAYOUT.sample(scene @ to_camera)
        target = packed(LAYOUT.sample(fused[0].permute(1, 2, 0).numpy() @ to_camera))
        lit = packed(clean).mean(0, keepdim=True) * ratio
        return {
            "noisy": packed(sensor.expose(clean, rng)) * (ratio / sensor.white_e),
            "target": target,
            "ratio_map": (lit + EPSILON) / (target.mean(0, keepdim=True) + EPSILON),
            "ratio": scalar(ratio),
        }


def packed(mosaic: Array) -> Tensor:
    return paper.pack(planes(mosaic)[None])[0]


class PaperRatioTask(_PaperTask):
    def __init__(self, net: paper.PaperRatioNet, camera: SensorSource) -> None:
        self.net, self.camera = net, camera

    def loss(self, batch: Batch) -> Tensor:
        true = batch["ratio_map"]
        return ((self.net(batch["noisy"]) - true).abs() / (true + EPSILON)).mean()

    def pictures(self, batch: Batch) -> tuple[Tensor, Tensor]:
        error = batch["ratio_map"] / self.net(batch["noisy"]).clamp(min=paper.LEAST_RATIO_MAP)
        return encode_srgb(batch["target"] * error), encode_srgb(batch["target"])


class PaperDenoiserTask(_PaperTask):
    """Brightness-aware noise: frames are lifted by the map that the frozen ratio network predicts."""

    net: paper.PaperDenoiser

    def __init__(
        self, net: paper.PaperDenoiser, ratio_net: paper.PaperRatioNet, camera: SensorSource
    ) -> None:
        self.net, self.ratio_net, self.camera = net, ratio_net, camera

    def example(self, library: Library, rng: np.random.Generator, sensor: Sensor) -> Batch:
        example = super().example(library, rng, sensor)
        predicted = paper.smooth(self.ratio_net(example["noisy"][None]))[0].clamp(
            min=paper.LEAST_RATIO_MAP
        )
        return example | {
            "lifted": (example["noisy"] / predicted).clamp(0, 1),
            "gain": example["ratio"] / predicted,
        }

    def denoise(self, batch: Batch) -> Tensor:
        control = self.net.control(batch["gain"], batch["gain"].shape[2] // 4)
        return self.net(batch["lifted"], control)

    def loss(self, batch: Batch) -> Tensor:
        return functional.l1_loss(self.denoise(batch), batch["target"])

    def pictures(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return encode_srgb(self.denoise(batch)), encode_srgb(batch["target"])
