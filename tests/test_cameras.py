"""Every way that cameras lay out, crop, turn and describe a frame."""

import io
import struct

import numpy as np
import pytest
import tifffile
from shots import (
    COLOURS,
    NEUTRAL,
    SRGB_TO_XYZ,
    TO_CAMERA,
    XTRANS,
    XYZ_TO_CAMERA,
    camera_values,
    chart,
    encode,
    expose,
    leaves,
    linear_srgb,
    patch_colours,
    psnr,
    rationals,
    shoot,
    shown,
    wall,
    write_dng,
)

from ultraled_cli import UltraledError
from ultraled_cli.files.exif import read_raw_metadata
from ultraled_cli.files.read.raw import read_raw

UPRIGHT = {
    1: lambda x: x,
    2: lambda x: x[:, ::-1],
    3: lambda x: x[::-1, ::-1],
    4: lambda x: x[::-1],
    5: lambda x: x.swapaxes(0, 1),
    6: lambda x: np.rot90(x, -1),
    7: lambda x: np.rot90(x, 2).swapaxes(0, 1),
    8: np.rot90,
}
CLEAN = {"gain": 0.3, "read": 0.7, "shape": 0.1}


@pytest.fixture
def dng(tmp_path):
    return tmp_path / "frame.dng"


def assert_true_colours(result):
    assert patch_colours(shown(result)) == pytest.approx(encode(COLOURS), abs=0.015)


@pytest.mark.parametrize("pattern", ["RGGB", "BGGR", "GRBG", "GBRG", XTRANS])
@pytest.mark.parametrize(
    ("top", "left", "height", "width"), [(0, 0, 96, 144), (1, 3, 97, 143), (4, 5, 99, 146)]
)
def test_any_order_margin_and_size_gives_the_same_colours(
    engine, dng, pattern, top, left, height, width
):
    values = np.pad(expose(chart(height + 3, width + 2), pattern, **CLEAN), ((top, 3), (left, 1)))
    tags = [
        (50829, "I", 4, (top, left, top + height + 3, left + width + 2)),
        (50719, "I", 2, (1, 2)),
        (50720, "I", 2, (width, height)),
    ]
    result = engine.enhance(write_dng(dng, values, pattern, tags=tags), ratio=1, look="fusion")
    assert result.pixels.shape == (height, width, 3)
    assert shown(result)[[0, -1]].max(2).min() > 0.15, "a margin has leaked in"
    assert_true_colours(result)


@pytest.mark.parametrize("neutral", [None, (0, 0, 0), (*NEUTRAL, 0), NEUTRAL * 2.5])
def test_missing_or_odd_white_balance(engine, dng, neutral):
    assert_true_colours(
        engine.enhance(
            shoot(dng, chart(), **CLEAN, dng={"neutral": neutral}), ratio=1, look="fusion"
        )
    )


def test_white_as_a_chromaticity(engine, dng):
    tags = [(50729, "2I", 2, rationals((0.3127, 0.329)))]
    assert_true_colours(
        engine.enhance(
            shoot(dng, chart(), **CLEAN, dng={"neutral": None, "tags": tags}),
            ratio=1,
            look="fusion",
        )
    )


def test_a_zero_matrix_gives_way_to_the_other(engine, dng):
    tags = [(50722, "2i", 9, rationals(XYZ_TO_CAMERA)), (50779, "H", 1, 17)]
    result = engine.enhance(
        shoot(dng, chart(), **CLEAN, dng={"matrix": np.zeros(9), "tags": tags}),
        ratio=1,
        look="fusion",
    )
    assert_true_colours(result)
    assert not result.warnings


def test_no_matrix_warns_and_keeps_grey(engine, dng):
    result = engine.enhance(
        shoot(dng, chart(), **CLEAN, dng={"matrix": np.zeros(9)}), ratio=1, look="fusion"
    )
    assert "no colour matrix" in result.warnings[0]
    assert patch_colours(shown(result))[3] == pytest.approx(encode(COLOURS[3]), abs=0.015)


@pytest.mark.parametrize("orientation", UPRIGHT)
def test_orientations(engine, dng, tmp_path, orientation):
    plain = shoot(tmp_path / "plain.dng", chart() / 10)
    shoot(dng, chart() / 10, dng={"orientation": orientation})
    for run in (engine.enhance, engine.denoise):
        expected = UPRIGHT[orientation](run(plain).pixels)
        assert np.array_equal(run(dng).pixels, expected)
        cropped = run(dng, crop=(7, 20, 50, 31)).pixels
        assert np.abs(cropped.astype(int) - expected[20:51, 7:57]).max() < 300
    assert np.array_equal(
        engine.enhance(dng, preview=True).pixels,
        UPRIGHT[orientation](engine.enhance(plain, preview=True).pixels),
    )


@pytest.mark.parametrize("iso", [None, 0])
def test_an_unknown_iso_fails_only_what_needs_it(cli, dng, iso):
    shoot(dng, chart(), dng={"iso": iso})
    assert cli("info", dng, "--json").records[0]["iso"] is None
    assert cli("enhance", dng, "--target-exposure", 800).failed_with(1, "doesn't state its ISO")
    assert cli("enhance", dng).code == 0


def gain_map_opcode(gains, top, left, size):
    body = struct.pack(
        ">8I2I4dI",
        top,
        left,
        *size,
        0,
        1,
        2,
        2,
        *gains.shape,
        *(1 / (np.array(gains.shape) - 1)),
        0,
        0,
        1,
    )
    body += gains.astype(">f4").tobytes()
    return struct.pack(">4I", 9, 0x01030000, 0, len(body)) + body


def test_a_gain_map_flattens_vignetting_in_each_colour(engine, dng):
    def shading(height, width, strength):
        y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-0.8, 1.2, width), indexing="ij")
        return 1 + strength * (x**2 + y**2)

    strengths = (0.9, 0.6, 0.4)
    vignetted = NEUTRAL * 0.2 / np.dstack([shading(192, 256, strength) for strength in strengths])
    sites = zip(np.ndindex(2, 2), (0, 1, 1, 2), strict=True)
    opcodes = struct.pack(">I", 4) + b"".join(
        gain_map_opcode(shading(13, 17, strengths[colour]), *site, (192, 256))
        for site, colour in sites
    )
    shoot(
        dng, vignetted, camera_rgb=True, **CLEAN, dng={"tags": [(51009, 7, len(opcodes), opcodes)]}
    )
    for flat in (
        shown(engine.enhance(dng, ratio=1, look="fusion")),
        encode(linear_srgb(engine.denoise(dng))),
    ):
        blocks = flat.reshape(12, 16, 16, 16, 3).mean((1, 3))
        assert np.abs(blocks - encode(0.2)).max() < 0.01


def test_baseline_exposure_brightens_the_picture_and_stays_a_tag_in_a_dng(engine, dng):
    shoot(dng, chart() / 4, **CLEAN, dng={"tags": [(50730, "2i", 1, (2, 1))]})
    assert_true_colours(engine.enhance(dng, ratio=1, look="fusion"))
    denoised = engine.denoise(dng)
    assert denoised.picture.baseline_ev == 2
    assert patch_colours(linear_srgb(denoised)) == pytest.approx(COLOURS / 4, abs=0.003)


@pytest.mark.parametrize("pattern", ["RGGB", "linear"])
@pytest.mark.parametrize(
    "storage",
    [
        {"compression": "zlib", "predictor": True},
        {"compression": 52546, "compressionargs": {"lossless": True}, "tile": (64, 64)},
        {"byteorder": ">"},
    ],
)
def test_any_storage_holds_the_same_samples(dng, pattern, storage):
    values = expose(chart(), pattern)
    assert np.array_equal(
        read_raw(write_dng(dng, values, pattern, **storage)).samples, values - 512.0
    )


def test_floats_and_linearisation_tables(engine, dng):
    values = expose(chart(), **CLEAN)
    assert_true_colours(
        engine.enhance(
            write_dng(dng, (values - np.float32(512)) / 15871, black=0, white=1),
            ratio=1,
            look="fusion",
        )
    )
    table = np.arange(4096) ** 2 // 1024
    stored = np.searchsorted(table, values).astype(np.uint16)
    assert_true_colours(
        engine.enhance(
            write_dng(dng, stored, tags=[(50712, "H", 4096, table.tolist())]),
            ratio=1,
            look="fusion",
        )
    )


def test_a_balanced_linear_frame_is_not_balanced_again(engine, dng):
    balanced = chart() @ (XYZ_TO_CAMERA @ SRGB_TO_XYZ).T
    balanced /= (XYZ_TO_CAMERA @ SRGB_TO_XYZ).sum(1)
    tags = [(50727, "2I", 3, rationals(1 / NEUTRAL))]
    shoot(
        dng, balanced, "linear", camera_rgb=True, **CLEAN, dng={"neutral": (1, 1, 1), "tags": tags}
    )
    assert_true_colours(engine.enhance(dng, ratio=1, look="fusion"))


@pytest.mark.parametrize("pattern", [XTRANS, "linear", "mono"])
def test_other_layouts_are_denoised(each_model, dng, pattern):
    scene = leaves() / 200
    shoot(dng, scene, pattern)

    def score(strength):
        result = each_model.denoise(dng, strength=strength)
        if pattern == "mono":
            return psnr(
                encode(camera_values(result)[..., 0] * 100), encode(scene @ TO_CAMERA[1] * 100)
            )
        return psnr(encode(linear_srgb(result) * 100), encode(scene * 100))

    assert score(1) > score(0) + 6
    lifted = shown(each_model.enhance(dng, ratio=200, look="fusion"))
    assert 0.35 < lifted.mean() < 0.6
    assert (np.ptp(lifted, axis=2).max() < 1e-3) == (pattern == "mono")


def test_a_noise_profile_backs_up_a_frame_too_small_to_measure(engine, dng):
    tags = [(51041, "d", 2, (4 / 15871, (4.5 / 15871) ** 2))]
    noise = engine.denoise(shoot(dng, wall(0.01, 32, 32), dng={"tags": tags})).noise
    assert (noise.source, noise.gain_dn, noise.read_sigma_dn) == (
        "file",
        pytest.approx(4),
        pytest.approx(4.5),
    )
    assert (
        engine.denoise(shoot(dng, wall(0.01, 384, 384), dng={"tags": tags})).noise.source
        == "measured"
    )


def test_a_huge_frame_is_refused_from_its_header(cli, dng):
    write_dng(dng, expose(chart()))
    with tifffile.TiffFile(dng, mode="r+") as tiff:
        for name in ("ImageWidth", "ImageLength"):
            tiff.pages[0].tags[name].overwrite(16000)
    assert cli("enhance", dng).failed_with(1, "limit of 250 megapixels")


def test_nikon_high_efficiency_names_the_camera_setting(tmp_path):
    path = tmp_path / "he.nef"
    stream = np.frombuffer(b"\xff\x10\xff\x50".ljust(64 * 64 * 2, b"\0"), np.uint16).reshape(64, 64)
    tifffile.imwrite(
        path,
        stream,
        photometric="cfa",
        extratags=[(271, "s", 0, "NIKON CORPORATION"), (272, "s", 0, "NIKON Z 9")],
    )
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags["Compression"].overwrite(34713)
        tiff.pages[0].tags["StripByteCounts"].overwrite(3000)
    with pytest.raises(UltraledError, match="Lossless compression"):
        read_raw(path)


def test_an_orf_header_is_read_as_tiff(dng):
    content = write_dng(dng, expose(chart())).read_bytes()
    metadata = read_raw_metadata(io.BytesIO(b"IIRO" + content[4:]))
    assert (metadata.camera, metadata.iso, metadata.shutter_s) == ("Testcam Model 1", 1600, 0.01)
