"""Every output format, read back by other people's programs."""

import json
import subprocess

import cv2
import imagecodecs
import numpy as np
import pytest
from PIL import Image
from shots import (
    COLOURS,
    camera_values,
    chart,
    decode,
    encode,
    leaves,
    patch_colours,
    psnr,
    shoot,
    shown,
    wall,
    with_lamp,
)

from ultraled_cli import UltraledError

CLEAN = {"gain": 0.3, "read": 0.7, "shape": 0.1}
SUFFIXES = {
    "tiff": ".tiff",
    "jpeg": ".jpg",
    "png": ".png",
    "dng": ".dng",
    "ultrahdr": ".jpg",
    "webp": ".webp",
}
TAGS = {
    "DateTimeOriginal": "2026:03:04 21:05:06",
    "Make": "Testcam",
    "Model": "Model 1",
    "ISO": 1600,
    "ExposureTime": 0.01,
    "FNumber": 2.8,
    "ExposureCompensation": -1.5,
    "LensModel": "50mm <F1.8> & more",
    "GPSLatitude": 48.25,
    "GPSLongitude": 11.5,
    "GPSAltitude": 520,
    "Copyright": "© 2026 写真",
}


@pytest.fixture
def dng(tmp_path):
    return shoot(tmp_path / "frame.dng", chart(288, 432), **CLEAN)


def run(*words):
    return subprocess.run(
        [str(word) for word in words], check=True, capture_output=True, text=True
    ).stdout


@pytest.mark.parametrize("kind", SUFFIXES)
def test_exif_and_settings_are_in_every_output(engine, program, dng, tmp_path, kind):
    exiftool = program("exiftool")
    run(
        exiftool,
        "-n",
        "-overwrite_original",
        "-Orientation=6",
        "-GPSLatitudeRef=N",
        "-GPSLongitudeRef=E",
        *(f"-{k}={v}" for k, v in TAGS.items()),
        dng,
    )
    output = tmp_path / f"out{SUFFIXES[kind]}"
    engine.enhance(dng, ratio=2, strength=0.5, format=kind).save(output)
    (found,) = json.loads(run(exiftool, "-n", "-json", output))
    assert {name: found.get(name) for name in TAGS} == TAGS
    assert found["Orientation"] == 1
    assert (
        json.loads(found["Settings"]).items()
        >= {"ratio": 2, "strength": 0.5, "model": "fast"}.items()
    )
    assert "Warning" not in found
    assert ("DNGVersion" in found) == (kind == "dng")
    assert not any(name.startswith("CFA") for name in found)


def test_png_and_tiff_hold_the_same_sixteen_bits(engine, tmp_path):
    result = engine.enhance(shoot(tmp_path / "frame.dng", leaves(640, 720) / 50))
    for name in ("out.png", "out.tif"):
        result.save(tmp_path / name)
        assert np.array_equal(
            cv2.imread(str(tmp_path / name), cv2.IMREAD_UNCHANGED)[..., ::-1], result.pixels
        )
    assert len(np.unique(result.pixels)) > 10_000


@pytest.mark.parametrize("space", ["srgb", "p3", "adobe", "prophoto"])
@pytest.mark.parametrize("suffix", [".tiff", ".jpg", ".png"])
def test_every_colour_space_looks_the_same_through_its_profile(
    engine, dng, tmp_path, space, suffix
):
    path = tmp_path / f"out{suffix}"
    engine.enhance(dng, ratio=1, look="fusion", color_space=space).save(path)
    with Image.open(path) as image:
        pixels, profile = np.array(image), image.info["icc_profile"]
    as_srgb = imagecodecs.cms_transform(
        pixels,
        profile,
        imagecodecs.cms_profile("srgb"),
        colorspace="rgb",
        outcolorspace="rgb",
        intent=1,
    )
    assert patch_colours(as_srgb / 255) == pytest.approx(encode(COLOURS), abs=0.02)
    assert (np.abs(patch_colours(pixels / 255) - encode(COLOURS)).max() > 0.03) == (space != "srgb")


def test_a_wide_space_keeps_colours_that_srgb_cannot(engine, tmp_path):
    path = shoot(tmp_path / "green.dng", wall(1, 64, 64) * (-0.04, 0.3, 0.01), **CLEAN)
    p3 = decode(shown(engine.enhance(path, ratio=1, color_space="p3")).mean((0, 1)))
    assert 1.2249 * p3[0] - 0.2247 * p3[1] < -0.025


def test_ultra_hdr_is_the_jpeg_plus_brighter_lamps(engine, tmp_path):
    path = shoot(tmp_path / "lamp.dng", with_lamp(leaves() / 50, 100, 100, 30))
    for kind in ("jpeg", "ultrahdr"):
        engine.enhance(path, format=kind).save(tmp_path / f"{kind}.jpg")
    ordinary = cv2.imread(str(tmp_path / "ultrahdr.jpg"))
    assert np.array_equal(ordinary, cv2.imread(str(tmp_path / "jpeg.jpg")))
    hdr = imagecodecs.ultrahdr_decode((tmp_path / "ultrahdr.jpg").read_bytes())[..., :3].astype(
        float
    )
    assert hdr[100, 100].min() > 2
    assert hdr[200:].mean() == pytest.approx(decode(ordinary[200:] / 255).mean(), rel=0.1)


def test_strength_blends_from_noisy_to_clean(engine, tmp_path):
    path = shoot(tmp_path / "wall.dng", wall(0.002))
    noise = [
        camera_values(engine.denoise(path, strength=strength))[..., 1].std()
        for strength in (0, 0.5, 1)
    ]
    assert noise[1] == pytest.approx(noise[0] / 2, rel=0.1)
    assert noise[2] < noise[0] / 15


def test_white_balance_and_exposure(engine, tmp_path):
    path = shoot(tmp_path / "warm.dng", wall(1, 96, 96) * (0.2, 0.12, 0.05), **CLEAN)

    def colour(**settings):
        return decode(shown(engine.enhance(path, ratio=1, look="fusion", **settings)).mean((0, 1)))

    assert colour(wb="daylight") == pytest.approx(colour(), abs=0.003)
    assert colour(wb=6504) == pytest.approx(colour(), abs=0.003)
    assert np.ptp(colour(wb="auto")) < 0.003
    assert np.ptp(colour(wb=3400)) < np.ptp(colour()) / 3
    assert colour(exposure=1) == pytest.approx(2 * colour(), rel=0.01)


def test_preview_and_compare_show_the_same_picture(engine, tmp_path):
    path = shoot(tmp_path / "frame.dng", with_lamp(leaves() / 100, 100, 100, 30))
    full, preview = (shown(engine.enhance(path, preview=small)) for small in (False, True))
    assert psnr(preview, cv2.resize(full, (192, 128), interpolation=cv2.INTER_AREA)) > 32
    before, ratio_map, after = np.split(shown(engine.enhance(path, compare=True)), 3, axis=1)
    assert np.array_equal(after, preview)
    assert np.median(before) < 0.05
    assert ratio_map[50, 50].mean() < 0.3 < ratio_map[100, 150].mean()
    with pytest.raises(UltraledError, match="outside this 384×256"):
        engine.enhance(path, crop=(300, 0, 100, 100))
