"""Sharpness on slanted edges beside RawTherapee's default, and what sharpening does to noise.

python benchmarks/sharpness.py
"""

import subprocess
import tempfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import tifffile
from scipy.special import ndtr

from ultraled_cli import Engine, RawFrame
from ultraled_cli.colour import SRGB_TO_XYZ
from ultraled_cli.lab.simulate.frame_dng import write_frame
from ultraled_cli.layouts import LAYOUTS

SIDE_PX, WHITE_DN, TILT = 384, 15871, np.radians(5)
BLURS_PX = (0.5, 0.7, 0.9, 1.2)
XYZ_TO_CAMERA = np.array(
    [[0.746, -0.2365, -0.0588], [-0.5687, 1.3442, 0.2474], [-0.0624, 0.1156, 0.6584]]
)
NEUTRAL = (XYZ_TO_CAMERA @ SRGB_TO_XYZ).sum(1) / (XYZ_TO_CAMERA @ SRGB_TO_XYZ).sum(1).max()
Y, X = np.mgrid[:SIDE_PX, :SIDE_PX] - (SIDE_PX - 1) / 2
ACROSS_PX = X * np.cos(TILT) + Y * np.sin(TILT)


def shoot(grey, gain_dn, read_sigma_dn):
    rng = np.random.default_rng(0)
    light_dn = LAYOUTS["bayer"].sample(grey[..., None] * NEUTRAL) * WHITE_DN
    mosaic = rng.poisson(light_dn / gain_dn) * gain_dn + rng.normal(0, read_sigma_dn, grey.shape)
    return RawFrame.from_bayer(
        mosaic.round(), "RGGB", 0, WHITE_DN, neutral=NEUTRAL, xyz_to_camera=XYZ_TO_CAMERA
    )


def write_edge(path, blur_px, dark=0.05, light=0.2):
    """At ISO 100. The blur is a Gaussian's σ, for the lens and the photosite together."""
    frame = shoot(dark + (light - dark) * ndtr(ACROSS_PX / blur_px), 0.25, 1.5)
    write_frame(path, frame, iso=100, shutter_s=Fraction(1, 100))


def edge_figures(shown):
    """MTF50 in cycles a pixel, and the larger halo as a share of the step, of (H, W) values."""
    # An editor may trim the borders.
    trim = (SIDE_PX - len(shown)) // 2
    across = ACROSS_PX[trim : SIDE_PX - trim, trim : SIDE_PX - trim][32:-32]
    near = abs(across) < 16
    bins = ((across[near] + 16) * 4).astype(int)
    profile = np.bincount(bins, shown[32:-32][near]) / np.bincount(bins)
    profile = (profile - profile[:24].mean()) / (profile[-24:].mean() - profile[:24].mean())
    cycles = np.fft.rfftfreq(2048, 1 / 4)
    mtf = abs(np.fft.rfft(np.diff(profile) * np.hanning(len(profile) - 1), 2048))
    mtf /= mtf[0] * np.sinc(cycles / 4) ** 2
    return cycles[np.argmax(mtf < 0.5)], max(profile.max() - 1, -profile.min())


def rawtherapee(path):
    output = path.with_suffix(".tif")
    command = ["rawtherapee-cli", "-q", "-o", output, "-d", "-t", "-b16", "-Y", "-c", path]
    subprocess.run(command, check=True, capture_output=True)
    return tifffile.imread(output)


def main():
    engine = Engine()
    print("| Blur σ, px | RawTherapee | `--sharpen 0` | 1 | 2 |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "edge.dng")
        for blur_px in BLURS_PX:
            write_edge(path, blur_px)
            ours = [engine.enhance(path, ratio=1, sharpen=amount).pixels for amount in (0, 1, 2)]
            figures = [edge_figures(pixels[..., 1]) for pixels in (rawtherapee(path), *ours)]
            print(f"| {blur_px} |", *(f"{mtf50:.2f}, {halo:.0%} |" for mtf50, halo in figures))
    for ratio in (1, 5, 20, 50, 200):
        wall = shoot(np.full(X.shape, 0.18 / ratio), 4, 4)
        plain, sharp = (
            engine.enhance(wall, ratio=ratio, sharpen=amount).pixels[..., 1].std()
            for amount in (0, 1)
        )
        print(f"Noise on a bare wall at ×{ratio} grows by {sharp / plain - 1:.1%}")


if __name__ == "__main__":
    main()
