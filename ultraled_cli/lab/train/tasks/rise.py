"""Training RISE, with no references."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ultraled_cli.colour import LUMA_601
from ultraled_cli.lab.simulate.dark_photos import CameraCurve
from ultraled_cli.lab.simulate.lighting import add_lamps
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.simulate.sensor import log_uniform
from ultraled_cli.lab.train import dmer
from ultraled_cli.lab.train.tasks.task import Batch, Task, planes, scalar
from ultraled_cli.nets import rise

LOSS_WEIGHTS = {"exposure": 1.0, "scale": 0.1, "idempotence": 0.05, "smoothness": 0.01}


class RiseTask(Task):
    batch_size = 32
    reuse = 8
    learning_rate = 0.5

    def __init__(self, net: rise.Rise) -> None:
        self.net = net

    def draw(self, library: Library, rng: np.random.Generator, count: int) -> list[Batch]:
        return [self._example(library, rng) for _ in range(count)]

    def _example(self, library: Library, rng: np.random.Generator) -> Batch:
        """A picture as it is, darkened, or darkened under lamps. At this size noise has averaged out."""
        side = rise.LUMINANCE_PX
        scene, is_hdr = library.draw(
            rng, (side, side), log_uniform(rng, 0.04, 0.4), generated_share=0.08
        )
        curve = CameraCurve()
        if is_hdr or rng.random() < 0.7:
            curve = CameraCurve(toe=rng.uniform(0, 0.15))
            if rng.random() < 0.35:
                scene = add_lamps(scene, log_uniform(rng, 5, 1000), rng, 2 * side)
            scene = curve.exposed_for(
                scene,
                log_uniform(rng, 0.004, 0.1) if rng.random() < 0.45 else rng.uniform(0.05, 0.45),
            )
        luminance = cv2.transform(curve(scene), np.array([LUMA_601]))
        return {"luminance": planes(luminance), "scale": scalar(log_uniform(rng, 0.5, 1))}

    def pictures(self, batch: Batch) -> tuple[Tensor, Tensor]:
        luminance = batch["luminance"]
        return luminance * rise.enlarge(self.net(luminance).log_gain).exp(), dmer.target(luminance)

    def loss(self, batch: Batch) -> Tensor:
        terms = self.terms(batch["luminance"], batch["scale"])
        return torch.stack([LOSS_WEIGHTS[name] * term for name, term in terms.items()]).sum()

    def terms(self, luminance: Tensor, scale: Tensor) -> dict[str, Tensor]:
        """The paper's four losses. The exposure loss and both equivariances are reconstructions."""
        l1 = functional.l1_loss
        predicted: rise.Prediction = self.net(luminance)
        log_gain = rise.enlarge(predicted.log_gain)
        output, target = luminance * log_gain.exp(), dmer.blur(dmer.target(luminance), 1)
        patches, wanted = (
            functional.adaptive_avg_pool2d(x, rise.PATCHES)
            for x in (dmer.blur(luminance, 1), target)
        )
        scaled: rise.Prediction = self.net(luminance * scale)
        again: rise.Prediction = self.net(output.detach().clamp(0, 1))
        edges = [torch.log(luminance + rise.EPSILON).diff(dim=axis).abs() for axis in (2, 3)]
        return {
            "exposure": l1(dmer.blur(output, 1).clamp(max=1.5), target.clamp(max=1.5))
            + l1(
                predicted.log_gain,
                torch.log((wanted + rise.EPSILON / 4) / (patches + rise.EPSILON / 4)),
            )
            + l1(predicted.cue_targets, wanted.flatten(1).gather(1, predicted.cues).clamp(max=1)),
            "scale": l1(scaled.structure, predicted.structure)
            + l1(scaled.exposure, predicted.exposure - scale.flatten(1).log()),
            "idempotence": again.log_gain.abs().mean()
            + again.exposure.abs().mean()
            + l1(again.cue_targets, predicted.cue_targets.detach()),
            "smoothness": torch.stack(
                [
                    (log_gain.diff(dim=axis).abs() * torch.exp(-10 * edge)).mean()
                    for axis, edge in zip((2, 3), edges, strict=True)
                ]
            ).sum(),
        }
