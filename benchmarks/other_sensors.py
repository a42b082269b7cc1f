"""Scores on sensors that no model was tuned for, and on X-Trans, linear and monochrome frames.

python benchmarks/other_sensors.py SCENES
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from ultraled_cli import Engine
from ultraled_cli.lab.evaluate.cases import CAMERAS, CaseCamera, make_cases
from ultraled_cli.lab.evaluate.tracks import score_case
from ultraled_cli.lab.simulate.scenes import scene_paths
from ultraled_cli.layouts import LAYOUTS

# A 16-bit sensor with three times the usual read noise, and a matrix from an older Canon.
UNLIKE = CaseCamera(
    gain_dn=7,
    tukey_scale_dn=20,
    tukey_shape=0.05,
    row_sigma_dn=3,
    white_dn=61439,
    layout=LAYOUTS["bayer"].shifted(1, 1),
    xyz_to_camera=((0.6018, -0.0617, -0.0965), (-0.8645, 1.5881, 0.2975), (-0.153, 0.1719, 0.7642)),
)


def mean_score(engine, cases, track):
    scores = [score_case(engine, case, track) for case in cases]
    return f"{np.mean([s.psnr for s in scores]):.2f}/{np.mean([s.ssim for s in scores]):.3f}"


def main():
    paths = scene_paths(Path(sys.argv[1]))
    print("| `enhance` at ×100 | `paper` | `fast` | `best` |\n|---|---|---|---|")
    for name, camera in (("Sony A7 IV", CAMERAS[0]), ("The unlike sensor", UNLIKE)):
        cases = list(make_cases(paths, [camera], [100]))
        scores = [
            mean_score(Engine(model=model), cases, "enhance") for model in ("paper", "fast", "best")
        ]
        print(f"| {name} | {' | '.join(scores)} |", flush=True)
    print("\n| `denoise` at ×100 | `--strength 0` | `fast` | `best` |\n|---|---|---|---|")
    for kind, layout in LAYOUTS.items():
        cases = list(
            make_cases(paths, [replace(camera, layout=layout) for camera in CAMERAS], [100])
        )
        engines = Engine(strength=0), Engine(), Engine(model="best")
        scores = [mean_score(engine, cases, "denoise") for engine in engines]
        print(f"| {kind} | {' | '.join(scores)} |", flush=True)


if __name__ == "__main__":
    main()
