"""Training the paper's two networks, on the paper's own synthesis."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.frames import Array
from ultraled_cli.geometry import Size
from ultraled_cli.lab.simulate.lighting import night_scene
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.simulate.sensor import Sensor, log_uniform, random_optics, random_sensor
from ultraled_cli.lab.simulate.shots import NIGHT_WHITES_E, SensorSource
from ultraled_cli.lab.train.losses import as_seen, picture_loss, rms
from ultraled_cli.lab.train.tasks.task import Batch, Task, crops, planes, scalar
from ultraled_cli.layouts import LAYOUTS
from ultraled_cli.nets import paper
from ultraled_cli.planes.demosaic import demosaic_bayer
from ultraled_cli.planes.pointwise import decode_srgb, mix
from ultraled_cli.render.fusion import shoulder
from ultraled_cli.render.mertens import fuse, fuse_steadily

MAX_RATIO = 200
BARE_SHARE = 0.12
EPSILON = 0.01
LAYOUT = LAYOUTS["bayer"]


class _PaperTask(Task):
    reuse = 7
    camera: SensorSource | None
    scene_size: Size
    """Fusion and blotches both reach far, so the networks must learn from large scenes."""
    crops_per_side: int

    def examples(self, library: Library, rng: np.random.Generator, count: int) -> list[Batch]:
        examples: list[Batch] = []
        with torch.no_grad():
            while len(examples) < count:
                white_e = log_uniform(rng, *NIGHT_WHITES_E)
                sensor = self.camera(rng) if self.camera else random_sensor(rng, white_e)
                examples += crops(self.example(library, rng, sensor), self.crops_per_side)
        return examples

    def example(self, library: Library, rng: np.random.Generator, sensor: Sensor) -> Batch:
        """Packed planes: the noisy R·x, the fused target I_LF, and the true map S = I_L / I_LF."""
        ratio = rng.uniform(30, MAX_RATIO) if rng.random() < 0.8 else log_uniform(rng, 1, MAX_RATIO)
        is_bare = rng.random() < BARE_SHARE
        scene = night_scene(library, rng, self.scene_size, ratio, generated_share=is_bare)
        encoded = (fuse_steadily if is_bare else fuse)(scene, ratio)
        fused = decode_srgb(shoulder(planes(encoded).clamp(min=0)[None]))[0]
        optics = random_optics(rng, LAYOUT)
        clean = LAYOUT.sample(scene @ optics.srgb_to_camera.T)
        target = packed(LAYOUT.sample(fused.permute(1, 2, 0).numpy() @ optics.srgb_to_camera.T))
        lit = packed(clean).mean(0, keepdim=True) * ratio
        return {
            "noisy": packed(sensor.expose(clean, rng)) * (ratio / sensor.white_e),
            "target": target,
            "truth": as_seen(fused).contiguous(),
            "ratio_map": (lit + EPSILON) / (target.mean(0, keepdim=True) + EPSILON),
            "ratio": scalar(ratio),
            "neutral": planes(optics.neutral[None, None, [0, 1, 2, 1]]),
            "to_srgb": torch.from_numpy(optics.balanced_to_srgb),
        }


def packed(mosaic: Array) -> Tensor:
    return paper.pack(planes(mosaic)[None])[0]


class PaperRatioTask(_PaperTask):
    batch_size, reuse, scene_size, crops_per_side = 1, 3, (512, 896), 1

    def __init__(self, net: paper.PaperRatioNet, camera: SensorSource | None) -> None:
        self.net, self.camera = net, camera

    def loss(self, batch: Batch) -> Tensor:
        """The paper's relative L1, and the broad errors of tone that it leaves."""
        predicted, true = self.net(batch["noisy"]), batch["ratio_map"]
        broad = functional.avg_pool2d(torch.sub(*self._shown(predicted, batch)), 8)
        # No part of a scene tells how bright its fusion is as a whole.
        uneven = rms(broad - 0.7 * broad.mean((2, 3), keepdim=True)).mean()
        return ((predicted - true).abs() / (true + EPSILON)).mean() + 5 * uneven

    def pictures(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return self._shown(self.net(batch["noisy"]), batch)

    def _shown(self, predicted: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        error = batch["ratio_map"] / predicted.clamp(min=paper.LEAST_RATIO_MAP)
        return as_seen(batch["target"] * error), as_seen(batch["target"])


class PaperDenoiserTask(_PaperTask):
    """Brightness-aware noise: frames are lifted by the map that the frozen ratio network predicts."""

    net: paper.PaperDenoiser
    batch_size, scene_size, crops_per_side = 4, (448, 448), 2

    def __init__(
        self, net: paper.PaperDenoiser, ratio_net: paper.PaperRatioNet, camera: SensorSource | None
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

    def pictures(self, batch: Batch) -> tuple[Tensor, Tensor]:
        balanced = paper.unpack(self.denoise(batch) / batch["neutral"])
        rgb = demosaic_bayer(balanced, balanced.new_ones(3))
        return as_seen(mix(batch["to_srgb"], rgb)), batch["truth"]

    def loss(self, batch: Batch) -> Tensor:
        """The paper's L1 on RAW values takes far longer to clear blotches from the shadows."""
        result, truth = self.pictures(batch)
        error = functional.avg_pool2d(result - truth, 8)
        blotches = error - functional.avg_pool2d(error, 5, 1, 2, count_include_pad=False)
        return picture_loss(result, truth) + 0.5 * rms(blotches).mean()
