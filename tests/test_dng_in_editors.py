"""LibRaw, darktable and RawTherapee make of our DNG what they make of the RAW."""

import cv2
import numpy as np
import pytest
from editors import darktable, libraw, rawtherapee
from shots import COLOURS, camera_values, chart, encode, patch_colours, shoot, wall
from skimage.color import deltaE_ciede2000, rgb2lab

CLEAN = {"gain": 0.3, "read": 0.7, "shape": 0.1}


@pytest.mark.parametrize("reader", ["libraw", "darktable", "rawtherapee"])
@pytest.mark.parametrize("source", ["14-bit", "16-bit", "mono", "lifted", "turned"])
def test_editors_see_the_right_colours(engine, program, tmp_path, reader, source):
    raw, dng, scene = tmp_path / "frame.dng", tmp_path / "out.dng", chart(288, 432)
    if source == "turned":
        shoot(raw, np.rot90(scene), **CLEAN, dng={"orientation": 6})
    else:
        levels = {"black": 1024, "white": 65535} if source == "16-bit" else {}
        shoot(raw, scene, "mono" if source == "mono" else "RGGB", **CLEAN, **levels)
    if source == "lifted":
        result = engine.enhance(raw, ratio=1, look="fusion", format="dng")
    else:
        result = engine.denoise(raw)
    result.save(dng)
    editors = {"darktable": darktable, "rawtherapee": rawtherapee}
    seen = libraw(dng) if reader == "libraw" else editors[reader](program, dng, tmp_path)
    expected = encode(patch_colours(camera_values(result)) if source == "mono" else COLOURS)
    assert np.abs(patch_colours(seen) - expected).max() < 0.015


def test_a_low_strength_leaves_darktables_shadows_untinted(engine, program, tmp_path):
    raw = shoot(tmp_path / "frame.dng", wall(0.002), read=12, shape=0.14)
    engine.denoise(raw, strength=0.2).save(tmp_path / "out.dng")
    seen = darktable(program, tmp_path / "out.dng", tmp_path, 32)
    assert seen.mean((0, 1)) == pytest.approx(encode(np.full(3, 0.002)), abs=0.01)


def quartered(picture, size):
    """Its middle: RawTherapee shows more of a mosaic than the maker's crop."""
    top, left = (np.subtract(picture.shape[:2], size) // 2).tolist()
    middle = np.ascontiguousarray(picture[top : top + size[0], left : left + size[1]])
    return cv2.resize(middle, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)


def mean_difference(a, b):
    return deltaE_ciede2000(rgb2lab(a), rgb2lab(b)).mean()


@pytest.mark.parametrize(
    ("name", "settings", "in_darktable", "matches_tone"),
    [
        ("nikon_d5000_bright.dng", {}, True, True),
        # RawTherapee fits its curve to the histogram of the noise, so that is off for both.
        ("sony_a7r3_iso3200.ARW", {}, True, False),
        # The editors believe this file's black tag, which is 8 too high.
        ("magic_lantern_chart.dng", {"black_level": 2056}, True, True),
        # darktable can't open these two originals.
        ("blackmagic_desk.dng", {}, False, True),
        ("kodak_c330_full_colour.raw", {}, False, True),
    ],
)
def test_a_real_files_dng_looks_like_it(
    engine, program, data, tmp_path, name, settings, in_darktable, matches_tone
):
    program("rawtherapee-cli")
    raw, dng, profile = data / "raw" / name, tmp_path / "out.dng", tmp_path / "tone.pp3"
    result = engine.denoise(raw, **settings)
    result.save(dng)
    assert dng.stat().st_size < 3 * result.pixels[..., 0].size

    profile.write_text("" if matches_tone else "[Exposure]\nHistogramMatching=false\n")
    profiles = ["-d"] if matches_tone else ["-d", "-p", profile]
    pair = [rawtherapee(program, path, tmp_path, *profiles) for path in (raw, dng)]
    size = np.minimum(pair[0].shape, pair[1].shape)[:2] // 4 * 4
    assert mean_difference(*(quartered(picture, size) for picture in pair)) < 2

    if in_darktable:
        longest_px = max(result.pixels.shape) // 4
        before, after = (darktable(program, path, tmp_path, longest_px) for path in (raw, dng))
        assert mean_difference(before, after) < 2
        is_clipped = before.max(2) > 0.99
        if is_clipped.mean() > 0.01:
            assert mean_difference(before[is_clipped], after[is_clipped]) < 2
