"""Training the paper's two networks, on the paper's own synthesis."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.lab.simulate.lighting import night_scene
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.simulate.sensor import (
    Sensor,
    exposed,
    exposing_device,
    for_each,
    log_uniform,
    random_optics,
    random_sensor,
)
from ultraled_cli.lab.simulate.shots import NIGHT_WHITES_E, SensorSource
from ultraled_cli.lab.train.denoising import sampled_by
from ultraled_cli.lab.train.losses import as_seen, picture_loss, rms
from ultraled_cli.lab.train.tasks.task import (
    Batch,
    Task,
    cropped,
    mirrored,
    on_device,
    planes,
    scalar,
    stack,
)
from ultraled_cli.layouts import LAYOUTS
from ultraled_cli.nets import paper
from ultraled_cli.planes.demosaic import demosaic_bayer
from ultraled_cli.planes.pointwise import channel_mean, decode_srgb, mix
from ultraled_cli.render.fusion import shoulder
from ultraled_cli.render.mertens import fuse, fuse_steadily

MAX_RATIO = 200
BARE_SHARE = 0.12
EPSILON = 0.01
UNKNOWABLE = 0.7
"""The share of a mean error that isn't counted: no part of a scene tells how bright its fusion is."""
LAYOUT = LAYOUTS["bayer"]
SCENE_SIZE = 512, 896
"""Fusion and blotches both reach far, so the networks must learn from large scenes."""


class _PaperTask(Task):
    camera: SensorSource | None
    reuse, exposures, crops_per_side = 3, 1, 1
    lot_size = 16

    def suit_a_gpu(self) -> None:
        self.reuse, self.exposures, self.crops_per_side, self.lot_size = 2, 4, 1, 32

    def draw(self, library: Library, rng: np.random.Generator, count: int) -> list[Batch]:
        each = self.exposures * self.crops_per_side**2
        return [_fused_scene(library, rng) for _ in range(-(-count // each))]

    @torch.no_grad()
    def finish(self, drawn: Batch, rng: np.random.Generator) -> Batch:
        scenes = mirrored(on_device(drawn, exposing_device(self.device)), self.exposures)
        sensors = [
            self.camera(rng)
            if self.camera
            else random_sensor(rng, log_uniform(rng, *NIGHT_WHITES_E))
            for _ in scenes["ratio"]
        ]
        return cropped(self.shot(scenes, sensors, rng), self.crops_per_side)

    def shot(self, scenes: Batch, sensors: list[Sensor], rng: np.random.Generator) -> Batch:
        """Packed planes: the noisy R·x, the fused target I_LF, and the true map S = I_L / I_LF."""
        ratio, fused = scenes["ratio"], decode_srgb(shoulder(scenes["encoded"].clamp(min=0)))
        optics = on_device(stack([_optics(rng) for _ in sensors]), ratio.device)
        clean, target = (
            sampled_by(LAYOUT, mix(optics["to_camera"], rgb)) for rgb in (scenes["scene"], fused)
        )
        noisy = exposed(clean, sensors, rng) / for_each((s.white_e for s in sensors), clean)
        lit, target = channel_mean(paper.pack(clean)) * ratio, paper.pack(target)
        shots = {
            "noisy": paper.pack(noisy) * ratio,
            "target": target,
            "truth": as_seen(fused),
            "ratio_map": (lit + EPSILON) / (channel_mean(target) + EPSILON),
            "ratio": ratio,
        }
        return on_device(shots | optics, self.device)


def _fused_scene(library: Library, rng: np.random.Generator) -> Batch:
    ratio = rng.uniform(30, MAX_RATIO) if rng.random() < 0.8 else log_uniform(rng, 1, MAX_RATIO)
    is_bare = rng.random() < BARE_SHARE
    scene = night_scene(library, rng, SCENE_SIZE, ratio, generated_share=is_bare)
    encoded = (fuse_steadily if is_bare else fuse)(scene, ratio)
    return {"scene": planes(scene), "encoded": planes(encoded), "ratio": scalar(ratio)}


def _optics(rng: np.random.Generator) -> Batch:
    optics = random_optics(rng, LAYOUT)
    return {
        "to_camera": torch.from_numpy(optics.srgb_to_camera),
        "neutral": planes(optics.neutral[None, None, [0, 1, 2, 1]]),
        "to_srgb": torch.from_numpy(optics.balanced_to_srgb),
    }


class PaperRatioTask(_PaperTask):
    batch_size = 1

    def __init__(self, net: paper.PaperRatioNet, camera: SensorSource | None) -> None:
        self.net, self.camera = net, camera

    def loss(self, batch: Batch) -> Tensor:
        """The paper's relative L1, and the broad errors of tone that it leaves."""
        predicted, true = self.net(batch["noisy"]), batch["ratio_map"]
        broad = functional.avg_pool2d(torch.sub(*self._shown(predicted, batch)), 8)
        uneven = rms(broad - UNKNOWABLE * broad.mean((2, 3), keepdim=True)).mean()
        return ((predicted - true).abs() / (true + EPSILON)).mean() + 5 * uneven

    def pictures(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return self._shown(self.net(batch["noisy"]), batch)

    def _shown(self, predicted: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        error = batch["ratio_map"] / predicted.clamp(min=paper.LEAST_RATIO_MAP)
        return as_seen(batch["target"] * error), as_seen(batch["target"])


class PaperDenoiserTask(_PaperTask):
    """Brightness-aware noise: frames are lifted by the map that the frozen ratio network predicts."""

    net: paper.PaperDenoiser
    batch_size, reuse, crops_per_side = 2, 7, 2

    def __init__(
        self, net: paper.PaperDenoiser, ratio_net: paper.PaperRatioNet, camera: SensorSource | None
    ) -> None:
        self.net, self.ratio_net, self.camera = net, ratio_net, camera

    def shot(self, scenes: Batch, sensors: list[Sensor], rng: np.random.Generator) -> Batch:
        shots = super().shot(scenes, sensors, rng)
        predicted = self.ratio_net.to(self.device)(shots["noisy"])
        predicted = paper.smooth(predicted).clamp(min=paper.LEAST_RATIO_MAP)
        return shots | {
            "lifted": (shots["noisy"] / predicted).clamp(0, 1),
            "gain": shots["ratio"] / predicted,
        }

    def denoise(self, batch: Batch) -> Tensor:
        height, width = batch["gain"].shape[2:]
        control = self.net.control(batch["gain"], (height // 4, width // 4))
        return self.net(batch["lifted"], control)

    def pictures(self, batch: Batch) -> tuple[Tensor, Tensor]:
        balanced = paper.unpack(self.denoise(batch) / batch["neutral"])
        rgb = demosaic_bayer(balanced, balanced.new_ones(3))
        return as_seen(mix(batch["to_srgb"], rgb)), batch["truth"]

    def loss(self, batch: Batch) -> Tensor:
        """The paper's L1 on RAW values takes far longer to clear blotches from the shadows."""
        result, truth = self.pictures(batch)
        result = result - UNKNOWABLE * (result - truth).mean((1, 2, 3), keepdim=True)
        error = functional.avg_pool2d(result - truth, 8)
        blotches = error - functional.avg_pool2d(error, 5, 1, 2, count_include_pad=False)
        return picture_loss(result, truth) + 0.5 * rms(blotches).mean()
