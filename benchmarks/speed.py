"""Whole-process times and peak memory, beside RawTherapee and darktable in the same run.

    python benchmarks/speed.py SCENES EDITORS

SCENES is a folder of clean pictures. EDITORS holds `rawtherapee.pp3` and `darktable.xmp`, with
the editors' denoising set for a ×100 push. Run nothing else meanwhile.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from ultraled_cli.colour import linear_to_srgb
from ultraled_cli.lab.evaluate.cases import CAMERAS, HEIGHT, WIDTH, make_cases
from ultraled_cli.lab.simulate.frame_dng import write_frame
from ultraled_cli.lab.simulate.scenes import scene_paths
from ultraled_cli.layouts import LAYOUTS

FRAMES = {
    "33mp": (7040, 4688, "bayer"),
    "xtrans": (7040, 4688, "xtrans"),
    "linear": (7040, 4688, "linear"),
    "24mp": (6000, 4000, "bayer"),
    "10mp": (3872, 2592, "bayer"),
    "100mp": (12240, 8160, "bayer"),
    "small": (1024, 512, "bayer"),
}
PHOTOS = {"12mp": (4000, 3000), "50mp": (8660, 5774)}
INPUTS = [*(f"{name}.dng" for name in FRAMES), *(f"{name}.jpg" for name in PHOTOS), "ten"]
API = "from ultraled_cli import Engine; Engine().enhance('33mp.dng', ratio=100).save('out/a.tiff')"
PAPER = """
import torch
from ultraled_cli.nets.paper import PaperDenoiser, PaperRatioNet
from ultraled_cli.runtime.device import choose_device
device = choose_device("auto")
with torch.inference_mode():
    packed = torch.rand(1, 4, 2352, 3520).to(device)
    for kind in PaperRatioNet, PaperDenoiser:
        kind(32).eval().to(device)(packed).cpu()
"""


@cache
def tiles_of(scenes):
    truths = [case.truth for case in make_cases(scene_paths(scenes)[:12], ratios=[100])]
    padding = [((0, HEIGHT - len(t)), (0, WIDTH - t.shape[1]), (0, 0)) for t in truths]
    return [np.pad(t, pad, "reflect")[:510] for t, pad in zip(truths, padding, strict=True)]


def make_input(scenes, path):
    """A frame tiled from the scenes at ×100, as a Sony A7 IV at ISO 1600 would shoot it."""
    if path.exists():
        return
    rng, tiles = np.random.default_rng(0), tiles_of(scenes)

    def strips(width, height):
        for top in range(0, height, 510):  # A multiple of every pattern's period.
            chosen = rng.integers(len(tiles), size=-(-width // WIDTH))
            yield np.hstack([tiles[index] for index in chosen])[: height - top, :width].copy()

    if path.stem in FRAMES:
        *size, kind = FRAMES[path.stem]
        shots = [replace(CAMERAS[0], layout=LAYOUTS[kind]).shoot(s, rng) for s in strips(*size)]
        frame = replace(shots[0], samples=np.concatenate([shot.samples for shot in shots]))
        write_frame(path, frame, iso=1600, shutter_s=Fraction(1, 100))
    elif path.stem in PHOTOS:
        shown = (linear_to_srgb(s * 3) * 255 for s in strips(*PHOTOS[path.stem]))
        rows = [(s + rng.normal(0, 1.5, s.shape)).round().clip(0, 255).astype("u1") for s in shown]
        Image.fromarray(np.concatenate(rows)).save(path, quality=92)
    else:
        make_input(scenes, path.with_name("33mp.dng"))
        path.mkdir()
        for index in range(10):
            os.link(path.with_name("33mp.dng"), path / f"{index}.dng")


def commands(editors, raws):
    def ours(command, source, options=""):
        return [shutil.which("ultraled"), command, source, "-o", "out", *options.split()]

    def enhance(source, options=""):
        return ours("enhance", source, f"--ratio 100 {options}")

    def rawtherapee(source):
        return [
            "rawtherapee-cli",
            "-q",
            "-o",
            "out",
            "-p",
            editors / "rawtherapee.pp3",
            "-t",
            "-b16",
            "-Y",
            "-c",
            source,
        ]

    settings = [
        "darkroom/workflow=none",
        "imageio/format/tiff/bpp=16",
        "imageio/format/tiff/compress=0",
    ]
    darktable = [
        "darktable-cli",
        "33mp.dng",
        editors / "darktable.xmp",
        "out/d.tif",
        "--apply-custom-presets",
        "false",
        "--core",
        "--disable-opencl",
    ]
    real = {}
    for raw in raws:
        kind = raw.suffix[1:].upper()
        real[f"RawTherapee, {kind}"] = rawtherapee(raw), None
        real[kind] = ours("enhance", raw), f"RawTherapee, {kind}"
        real[f"{kind}, no lens or sharpening"] = (
            ours("enhance", raw, "--lens off --sharpen 0"),
            kind,
        )
    # Each row: its command, and the row that it is compared with.
    return {
        "RawTherapee": (rawtherapee("33mp.dng"), None),
        "fast": (enhance("33mp.dng"), "RawTherapee"),
        "Python API": ([sys.executable, "-c", API], "RawTherapee"),
        "RawTherapee, ten": (rawtherapee("ten"), None),
        "fast, ten": (enhance("ten"), "RawTherapee, ten"),
        "darktable": (
            darktable + [word for s in settings for word in ("--conf", f"plugins/{s}")],
            None,
        ),
        "best": (enhance("33mp.dng", "--model best"), "darktable"),
        "paper's networks alone": ([sys.executable, "-c", PAPER], "fast"),
        "to JPEG": (enhance("33mp.dng", "--format jpeg"), "fast"),
        "to PNG": (enhance("33mp.dng", "--format png"), "fast"),
        "to Ultra HDR": (enhance("33mp.dng", "--format ultrahdr"), "fast"),
        "--look fusion": (enhance("33mp.dng", "--look fusion"), "fast"),
        "no lens or sharpening": (enhance("33mp.dng", "--lens off --sharpen 0"), "fast"),
        "denoise to DNG": (ours("denoise", "33mp.dng"), "fast"),
        "X-Trans": (enhance("xtrans.dng"), "fast"),
        "linear": (enhance("linear.dng"), "fast"),
        "--preview": (enhance("33mp.dng", "--preview"), "fast"),
        "--help": ([shutil.which("ultraled"), "--help"], None),
        "info": ([shutil.which("ultraled"), "info", raws[0] if raws else "24mp.dng"], None),
        "RawTherapee, 0.5 MP": (rawtherapee("small.dng"), None),
        "0.5 MP": (enhance("small.dng"), "RawTherapee, 0.5 MP"),
        "10 MP": (enhance("10mp.dng"), None),
        "100 MP": (enhance("100mp.dng"), "10 MP"),
        "24 MP": (enhance("24mp.dng"), None),
        "rise, 12 MP": (ours("rise", "12mp.jpg"), "24 MP"),
        "rise, 50 MP": (ours("rise", "50mp.jpg"), None),
    } | real


def measure(command, folder):
    """Seconds, and the peak of resident memory summed over the process and its children."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "out").mkdir()
    peak, started = 0, time.perf_counter()
    process = psutil.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    ended = threading.Event()

    def watch():
        # Listing children takes milliseconds of a core, so it is done seldom and aside.
        nonlocal peak
        while not ended.wait(0.1):
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children()]))

    threading.Thread(target=watch).start()
    process.wait()
    ended.set()
    if process.returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return time.perf_counter() - started, peak / 2**30


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("scenes", type=Path)
    parser.add_argument("editors", type=Path)
    parser.add_argument("--raw", type=Path, nargs="+", default=[], help="real cameras' files")
    parser.add_argument("--runs", type=int, default=3, help="rows that take over 30 s run once")
    parser.add_argument("--only", nargs="+", metavar="ROW")
    parser.add_argument("--inputs", type=Path, help="keep the generated inputs here")
    args = parser.parse_args()
    rows = commands(args.editors.resolve(), [raw.resolve() for raw in args.raw])
    results = {name: [] for name in args.only or rows}
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.inputs or Path(scratch)
        folder.mkdir(exist_ok=True)
        for name in INPUTS:
            if any(name in str(word) for row in results for word in rows[row][0]):
                make_input(args.scenes, folder / name)
        for _ in range(args.runs):
            for name, runs in results.items():
                if not runs or runs[0][0] < 30:
                    runs.append(measure(rows[name][0], folder))
                    print(f"{name}: {runs[-1][0]:.2f} s", file=sys.stderr)
    seconds = {name: statistics.median(run[0] for run in runs) for name, runs in results.items()}
    print("| Work | Seconds | GiB | Compared |\n|---|---|---|---|")
    for name, runs in results.items():
        other, compared = rows[name][1], ""
        if other in seconds:
            share = seconds[name] / seconds[other]
            compared = (
                f"{share:.2f}× the time of {other}"
                if share > 0.5
                else f"{1 / share:.1f}× as fast as {other}"
            )
        print(f"| {name} | {seconds[name]:.2f} | {max(run[1] for run in runs):.2f} | {compared} |")


if __name__ == "__main__":
    main()
