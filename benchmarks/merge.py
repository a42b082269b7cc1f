"""Whole-process time and peak memory of `--merge` on 33 MP frames, beside one frame's.

    python benchmarks/merge.py SCENES

SCENES is a folder of clean pictures. Eighty frames take 5 GB of disk. Run nothing else meanwhile.
"""

import argparse
import resource
import shutil
import tempfile
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
from speed import measure

from ultraled_cli.lab.evaluate.cases import CAMERAS, make_cases
from ultraled_cli.lab.simulate.frame_dng import write_frame
from ultraled_cli.lab.simulate.scenes import scene_paths

WIDTH, HEIGHT, VIEWS = 7040, 4688, 8
SHAKE_PX, SHAKE_DEGREES = 40, 0.4


def make_burst(scenes, folder, count):
    """Hand-held frames of the scenes laid side by side, at ×100. Each has noise of its own."""
    rng, camera = np.random.default_rng(0), CAMERAS[0]
    truths = [case.truth for case in make_cases(scene_paths(scenes)[:12], ratios=[100])]
    tiles = [cv2.resize(truth, (WIDTH // 4, HEIGHT // 8)) for truth in truths]
    scene = np.vstack(
        [np.hstack([tiles[i] for i in row]) for row in rng.integers(len(tiles), size=(8, 4))]
    )
    like = camera.shoot(truths[0], rng)
    scene = cv2.transform(scene, camera.srgb_to_camera * like.white_dn)
    for view in range(min(VIEWS, count)):
        shake = cv2.getRotationMatrix2D(
            (WIDTH / 2, HEIGHT / 2), rng.uniform(-1, 1) * SHAKE_DEGREES, 1
        )
        shake[:, 2] += rng.uniform(-SHAKE_PX, SHAKE_PX, 2)
        seen = cv2.warpAffine(scene, shake, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)
        signal = like.layout.sample(seen)
        sigma = np.sqrt(camera.gain_dn * (signal.clip(0) + 3 * camera.gain_dn))
        for index in range(view, count, VIEWS):
            samples = np.rint(signal + sigma * rng.standard_normal(signal.shape, np.float32))
            frame = replace(like, samples=samples)
            write_frame(folder / f"{index:02}.dng", frame, iso=1600, shutter_s=Fraction(1, 100))


def core_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--frames", type=int, nargs="+", default=[8, 80])
    parser.add_argument("--inputs", type=Path, help="keep the generated frames here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.inputs or Path(scratch)
        names = [f"{index:02}.dng" for index in range(max(args.frames))]
        if not all((folder / name).exists() for name in names):
            folder.mkdir(exist_ok=True)
            make_burst(args.scenes, folder, len(names))
        print(
            "| Frames | Seconds | Times one frame's | Core-seconds | GiB |\n|---|---|---|---|---|"
        )
        one_s = None
        for count in (1, *args.frames):
            command = [shutil.which("ultraled"), "enhance", *names[:count], "--merge"]
            before = core_seconds()
            seconds, gib = measure([*command, "--ratio", "100", "-o", "out"], folder)
            one_s, cores = one_s or seconds, core_seconds() - before
            print(
                f"| {count} | {seconds:.1f} | {seconds / one_s:.2f} | {cores:.1f} | {gib:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
