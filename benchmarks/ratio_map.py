"""The natural look's network against the hand-made map, on held-out scenes whose light is known.

python benchmarks/ratio_map.py DATA
"""

import sys
from pathlib import Path

import numpy as np
import torch

from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.train.losses import psnr
from ultraled_cli.lab.train.tasks.light import LightTask
from ultraled_cli.nets.light import LightNet
from ultraled_cli.nets.model import Model
from ultraled_cli.render.light import local_planes
from ultraled_cli.store.models import find_model

EXAMPLES = 128


@torch.no_grad()
def main(data):
    _, held_out = Library.split(data)
    net = Model.load(find_model("fast")).get(LightNet)
    # Without HDR images, whose true light isn't known.
    photos = Library(held_out.photos, [])
    batch = LightTask(net).examples(photos, np.random.default_rng(0), EXAMPLES)
    print("| Map | Gain error, stops | PSNR |\n|---|---|---|")
    for name, planes in (("Hand-made", local_planes), ("Network", net)):
        task = LightTask(planes)
        error = (task.held(batch) - batch["held"]).abs().mean()
        print(f"| {name} | {error:.2f} | {psnr(*task.pictures(batch)):.1f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
