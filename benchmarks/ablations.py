"""The UltraLED paper's ablations, as short runs of equal length.

    python benchmarks/ablations.py TRAINING_FOLDER WORK_FOLDER

Every variant is scored on the same held-out scenes, as a Sony A7 IV would shoot them.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from ultraled_cli.lab.simulate.cameras import PUBLISHED
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.simulate.sensor import exposed, for_each
from ultraled_cli.lab.train.loop import Run, train
from ultraled_cli.lab.train.losses import psnr
from ultraled_cli.lab.train.tasks.paper import MAX_RATIO, PaperDenoiserTask, PaperRatioTask
from ultraled_cli.lab.train.tasks.task import taken
from ultraled_cli.nets.paper import PaperDenoiser, PaperRatioNet, pack, unpack

WIDTH, TESTS = 16, 160


class OneStage(PaperDenoiserTask):
    """One network lifts and denoises, straight from R·x."""

    def denoise(self, batch):
        return self.net(batch["noisy"])


class NoEncoding(PaperDenoiserTask):
    def denoise(self, batch):
        return self.net(batch["lifted"])


class EvenNoise(PaperDenoiserTask):
    """Not brightness-aware: the fused target gets the noise of one ratio everywhere."""

    def shot(self, scenes, sensors, rng):
        shots = super().shot(scenes, sensors, rng)
        ratio = for_each(rng.uniform(1, MAX_RATIO, len(sensors)), shots["ratio"])
        white_e = for_each((sensor.white_e for sensor in sensors), ratio)
        noisy = pack(exposed(unpack(shots["target"]) / ratio, sensors, rng)) * (ratio / white_e)
        return shots | {"lifted": noisy.clamp(0, 1), "gain": ratio.expand_as(shots["gain"])}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("scenes", type=Path)
    parser.add_argument("work", type=Path, help="for checkpoints, so that the run can resume")
    parser.add_argument("--steps", type=int, default=1500)
    args = parser.parse_args()
    scenes, sony, other = Library.split(args.scenes), PUBLISHED["sony-a7m4"], PUBLISHED["sony-a7s2"]

    def trained(name, make_task, kind, *rest):
        torch.manual_seed(0)
        task = make_task(kind(WIDTH), *rest)
        train(
            task,
            scenes,
            Run(args.steps, args.work / f"{name}.checkpoint", torch.device("cpu")),
            lambda _: None,
        )
        task.net.eval()
        return task

    ratio_nets = {
        camera: trained(f"ratio{index}", PaperRatioTask, PaperRatioNet, camera).net
        for index, camera in enumerate((sony, other))
    }
    variants = {
        "Two stages, encoding, brightness-aware noise": (PaperDenoiserTask, sony),
        "One stage": (OneStage, sony),
        "No ratio encoding": (NoEncoding, sony),
        "No brightness-aware noise": (EvenNoise, sony),
        "Trained for the Sony A7S II": (PaperDenoiserTask, other),
    }
    tests = {
        camera: PaperDenoiserTask(PaperDenoiser(WIDTH), net, sony).examples(
            scenes[1], np.random.default_rng(0), TESTS
        )
        for camera, net in ratio_nets.items()
    }
    print("| Variant | PSNR |\n|---|---|")
    for index, (name, (make_task, camera)) in enumerate(variants.items()):
        task = trained(f"denoiser{index}", make_task, PaperDenoiser, ratio_nets[camera], camera)
        with torch.no_grad():
            scores = [psnr(*task.pictures(taken(tests[camera], [at]))) for at in range(TESTS)]
        print(f"| {name} | {np.mean(scores):.2f} |", flush=True)


if __name__ == "__main__":
    main()
