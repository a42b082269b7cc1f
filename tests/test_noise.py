"""Telling noise from the picture."""

import cv2
import numpy as np
import pytest
from shots import encode, expose, leaves, linear_srgb, psnr, shoot, shown, write_dng

from ultraled_cli.frames import NoiseProfile
from ultraled_cli.layouts import LAYOUTS
from ultraled_cli.sensor.banding import remove_banding
from ultraled_cli.sensor.noise import measure_noise


@pytest.fixture
def dng(tmp_path):
    return tmp_path / "frame.dng"


@pytest.mark.parametrize("known_by", ["ISO", "profile"])
def test_sand_is_not_noise(engine, dng, known_by):
    grains = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 0.15, (384, 512)), (0, 0), 0.5)
    scene = np.exp(grains)[..., None] * (0.3, 0.25, 0.18)
    profile = {"iso": None, "tags": [(51041, "d", 2, (0.25 / 15871, 5e-9))]}
    shoot(dng, scene, gain=0.25, read=0.6, dng={"iso": 100} if known_by == "ISO" else profile)
    ours, truth = (x[..., 1] - x[..., 1].mean() for x in (linear_srgb(engine.denoise(dng)), scene))
    assert (ours * truth).sum() / (truth * truth).sum() > 0.8


@pytest.mark.parametrize("pattern", ["RGGB", "GBRG"])
def test_noise_that_the_camera_has_smoothed_still_goes(engine, dng, pattern):
    scene = leaves(512, 768) / 150
    clean = expose(scene, pattern, gain=0)
    noise = expose(scene, pattern) - clean.astype(float)

    def score():
        write_dng(dng, (clean + noise).round().astype(np.uint16), pattern)
        return psnr(encode(linear_srgb(engine.denoise(dng)) * 150), encode(scene * 150))

    rough = score()
    for y, x in np.ndindex(2, 2):
        noise[y::2, x::2] = cv2.GaussianBlur(noise[y::2, x::2].copy(), (0, 0), 0.7)
    assert score() > rough


@pytest.mark.parametrize(("grain_px", "contrast"), [(0.7, 0.5), (1.5, 1), (3, 1.2)])
def test_foliage_does_not_raise_the_measured_noise(grain_px, contrast):
    leafy = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(512, 768)), (0, 0), grain_px)
    scene = np.exp(leafy * contrast / leafy.std()) * np.geomspace(3e-4, 2e-2, 768)
    values = expose(scene[..., None] * (0.7, 1, 0.5)) - np.float32(512)
    assert 3.4 < measure_noise(values, LAYOUTS["bayer"], 15871).profile.gain_dn < 6


def test_rows_of_lit_windows_are_not_banding(engine, dng):
    y, x = np.ogrid[:384, :768]
    lights = np.hypot(y % 32 - 16, x % 32 - 16) < 4.5
    shoot(dng, np.where(lights[..., None], (0.008, 0.003, 0.0005), 0.001))
    green = shown(engine.enhance(dng, ratio=60))[..., 1]
    assert green[32::32, 32::32].mean() == pytest.approx(
        green[16::32, 32::32].mean(), abs=1.5 / 255
    )


@pytest.mark.parametrize("kind", ["bayer", "xtrans"])
def test_layers_in_a_scene_are_not_banding_but_rows_are(kind):
    rng, layout = np.random.default_rng(0), LAYOUTS[kind]
    layers = 20 + 4 * np.sin(np.arange(510) / 25)[:, None]
    clean = rng.normal(layers, 4, (510, 1020)).astype(np.float32)
    banded = clean + rng.normal(0, 1.5, (510, 1)).astype(np.float32)
    for samples, most_dn in ((clean.copy(), 0.3), (banded, 0.8)):
        remove_banding(samples, layout, NoiseProfile(0.01, 4))
        assert (samples - clean).std() < most_dn
