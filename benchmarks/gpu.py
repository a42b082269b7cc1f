"""One decoded 33 MP frame on a CUDA card, beside the paper's networks, and against the CPU's result.

    python benchmarks/gpu.py SCENES

`speed.py` times whole processes, on the card if there is one.
"""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from speed import make_input

from ultraled_cli import Engine
from ultraled_cli.nets import paper
from ultraled_cli.options import Options
from ultraled_cli.pipelines.prepare import prepare_file

RUNS = 5


def measured(work):
    """Median seconds after a first run, and the peak of the card's memory in GiB."""
    torch.cuda.reset_peak_memory_stats()
    seconds = []
    for _ in range(RUNS + 1):
        started = time.perf_counter()
        work()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    return f"{statistics.median(seconds[1:]):.3f} | {torch.cuda.max_memory_allocated() / 2**30:.1f}"


@torch.inference_mode()
def the_paper_s(samples, ratio_net, denoiser):
    """At its own width and torch's default precision, from a mosaic in memory to one in memory."""
    packed = paper.pack(torch.from_numpy(samples).cuda()[None, None]) / 15871 * 100
    smoothed = paper.smooth(ratio_net(packed)).clamp(min=paper.LEAST_RATIO_MAP)
    size = [side // 4 for side in packed.shape[2:]]
    control = torch.nn.functional.interpolate(denoiser.control(100 / smoothed), size)
    return denoiser(packed / smoothed, control).cpu()


@torch.inference_mode()
def only_networks(packed, *nets):
    return [net(packed) for net in nets]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--inputs", type=Path, help="keep the generated input here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        path = (args.inputs or Path(scratch)) / "33mp.dng"
        make_input(args.scenes, path)
        prepared = prepare_file(path, Options(ratio=100))
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    print("| Work | Seconds | GiB | Agreement with the CPU, dB |\n|---|---|---|---|", flush=True)
    engine = Engine()
    for model in ("fast", "best"):
        on_card, on_cpu = (
            partial(engine.process, "enhance", prepared, Options(model=model, device=device))
            for device in ("cuda", "cpu")
        )
        error = on_card().pixels.astype(np.float32) - on_cpu().pixels
        agreement = 20 * np.log10(65535 / np.sqrt(np.square(error).mean(dtype=float)))
        print(f"| `{model}` | {measured(on_card)} | {agreement:.1f} |", flush=True)
    nets = [kind(32).eval().cuda() for kind in (paper.PaperRatioNet, paper.PaperDenoiser)]
    samples = np.pad(prepared.frame.samples, ((0, 16), (0, 0)))
    print(f"| The paper's method | {measured(partial(the_paper_s, samples, *nets))} | |")
    packed = paper.pack(torch.from_numpy(samples).cuda()[None, None])
    print(f"| Its two networks alone | {measured(partial(only_networks, packed, *nets))} | |")


if __name__ == "__main__":
    main()
