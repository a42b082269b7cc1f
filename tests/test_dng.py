"""What a DNG of ours holds."""

import io
import struct
import subprocess

import imagecodecs
import numpy as np
import pytest
import rawpy
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from shots import (
    COLOURS,
    NEUTRAL,
    TO_CAMERA,
    XTRANS,
    XYZ_TO_CAMERA,
    camera_values,
    chart,
    colour_indices,
    expose,
    leaves,
    opcode_tag,
    patch_colours,
    rationals,
    shoot,
    wall,
    write_dng,
)

from ultraled_cli.files import camera_jpeg, opcodes
from ultraled_cli.files.dng_reframe import reframed_opcodes, without_fringe_opcodes
from ultraled_cli.files.read.raw import read_raw
from ultraled_cli.geometry import Window, stored_view, whole

OPCODES_3, GAIN_TABLE = 51022, 52525
PLANES = np.array([(1.001, 0.05, -0.02, 0.01, 0.002, -0.001)] * 3) + np.c_[[1e-3, 0, -1e-3]]
WARP = struct.pack(">I", 3) + np.r_[PLANES.ravel(), 0.45, 0.55].astype(">f8").tobytes()
VIGNETTE = struct.pack(">7d", 0.5, 0.2, 0, 0.1, 0, 0.45, 0.55)


@pytest.fixture
def raw(tmp_path):
    return tmp_path / "frame.dng"


def saved(result, folder):
    result.save(folder / "out.dng", overwrite=True)
    return folder / "out.dng"


def tags_of(path):
    """Those of the first directory, and of the one with the pixels."""
    with tifffile.TiffFile(path) as tiff:
        pages = tiff.pages[0], *(tiff.pages[0].pages or ())
        return {tag.code: tag.value for page in pages for tag in page.tags}


def preview_of(path):
    with rawpy.imread(str(path)) as raw:
        return imagecodecs.jpeg8_decode(raw.extract_thumb().data)


def with_preview(path, jpeg):
    """Add a preview to a generated RAW, as its second directory."""
    height, width = imagecodecs.jpeg8_decode(jpeg).shape[:2]
    with tifffile.TiffWriter(path, append="force") as tiff:
        how = {"photometric": "ycbcr", "compression": "jpeg", "rowsperstrip": height}
        tiff.write(iter([jpeg]), shape=(height, width, 3), dtype="u1", subfiletype=1, **how)
    return path


def jpeg_of(scene, **how):
    file = io.BytesIO()
    Image.fromarray((scene * 255).astype(np.uint8)).save(file, "JPEG", quality=95, **how)
    return file.getvalue()


@pytest.mark.parametrize("pattern", ["GRBG", XTRANS, "linear", "mono"])
@pytest.mark.parametrize("clips_at", [16383, 15000])
def test_clipped_photosites_are_at_white(engine, raw, pattern, clips_at):
    scene = leaves(128, 192) * 5
    values = np.minimum(expose(scene, pattern, gain=0.3), clips_at)
    pixels = engine.denoise(write_dng(raw, values, pattern)).pixels
    own = pixels.squeeze()
    if pattern not in ("linear", "mono"):
        own = np.take_along_axis(pixels, colour_indices(pattern, 128, 192)[..., None], 2)[..., 0]
    assert (values == clips_at).mean() > 0.05
    if pattern != "mono" or clips_at == 16383:
        assert (own[values == clips_at] == 65535).all()
    assert (own[values < 0.7 * clips_at] == 65535).mean() < 0.002


@pytest.mark.parametrize("pattern", ["RGGB", "mono"])
@pytest.mark.parametrize("compression", ["lossless", "jpegxl", "none"])
@pytest.mark.parametrize("level", [0.01, 1])
def test_each_compression_holds_the_same_pixels(engine, raw, tmp_path, pattern, compression, level):
    shoot(raw, leaves(270, 300) * level, pattern, dng={"orientation": 8})
    result = engine.denoise(raw, compression=compression, strength=0.5)
    path = saved(result, tmp_path)
    assert tags_of(path)[259] == {"lossless": 7, "jpegxl": 52546, "none": 1}[compression]
    frame, stored = read_raw(path), stored_view(result.pixels, 8).squeeze()
    assert frame.metadata.orientation == 8
    assert np.array_equal(frame.samples + frame.black_dn, stored)
    if compression != "jpegxl":
        with rawpy.imread(str(path)) as opened:
            theirs = np.atleast_3d(opened.raw_image)[..., :3].squeeze()
            assert np.array_equal(theirs, stored)


def test_only_a_picture_that_would_be_large_gives_up_bright_steps(engine, raw, tmp_path):
    dark = engine.denoise(shoot(raw, leaves(256, 512) / 50))
    assert 50712 not in tags_of(saved(dark, tmp_path))
    bright = engine.denoise(shoot(raw, leaves(256, 512), gain=0.3))
    table = np.array(tags_of(saved(bright, tmp_path))[50712], int)
    assert len(table) <= 4096
    assert np.array_equal(table[:1024], np.arange(1024))
    assert table[-1] == 65535
    assert (np.diff(table)[1024:] <= np.sqrt(table[1024:-1]) / 4 + 1).all()


def test_there_is_room_below_black_and_a_preview_first(engine, raw, tmp_path):
    scene = chart(288, 432) / 100
    scene[:, :100] = 0
    path = saved(engine.denoise(shoot(raw, scene), strength=0.9, look="fusion"), tmp_path)
    after = read_raw(path)
    assert after.samples.min() < 0
    with tifffile.TiffFile(path) as tiff:
        assert tiff.pages[0].is_reduced
        assert tiff.pages[0].asarray().max() > 5


def test_colour_data_and_scale_are_kept(engine, raw, tmp_path):
    before = read_raw(shoot(raw, chart(192, 288) / 100))
    after = read_raw(saved(engine.denoise(raw), tmp_path))
    assert after.colour.xyz_to_camera == pytest.approx(before.colour.xyz_to_camera)
    assert after.colour.neutral == pytest.approx(NEUTRAL, abs=1e-3)
    assert after.white_dn > 3.9 * before.white_dn
    assert patch_colours(after.samples / after.white_dn)[4] == pytest.approx(
        COLOURS[4] / 100 @ TO_CAMERA.T, rel=0.05
    )


@pytest.mark.parametrize("strength", [0, 0.5, 1])
def test_noise_below_black_neither_raises_black_nor_adds_light(engine, raw, strength):
    shoot(raw, wall(0.0002), read=10, shape=0.14)
    result = engine.denoise(raw, strength=strength)
    sigma = result.noise.read_sigma_dn / 15871
    assert 0 <= result.picture.levels[0] <= 0.4 * sigma * 65535 + 1
    assert camera_values(result).mean((0, 1)) == pytest.approx(0.0002 * NEUTRAL, abs=0.06 * sigma)


PROFILE = [
    (50936, "s", 0, "A profile"),
    (50937, "I", 3, (2, 2, 1)),
    (50938, "f", 12, np.linspace(1, 2, 12, dtype="f4").tolist()),
    (50940, "f", 6, (0, 0, 0.25, 0.5, 1, 1)),
    (50964, "2i", 9, rationals(np.eye(3) * 0.9)),
    (50981, "I", 3, (1, 2, 1)),
    (50982, "f", 6, (0, 1, 1, 2, 1.5, 1)),
    (51109, "2i", 1, (-1, 2)),
]
SONY_TABLES = [(code, "h", 4, (3, -5, 6, 7)) for code in (28722, 28725, 28727)]


@pytest.mark.parametrize("byteorder", "<>")
def test_the_profile_and_corrections_go_with_a_denoised_dng_alone(engine, raw, tmp_path, byteorder):
    def gain_table(order):
        return struct.pack(f"{order}2I4dI7f", 1, 1, 1, 1, 0, 0, 2, *[0.2] * 5, 2, 1)

    corrections = [
        opcode_tag(OPCODES_3, (3, 1, VIGNETTE), (1, 1, WARP)),
        (GAIN_TABLE, 7, 72, gain_table(byteorder)),
    ]
    tags = [*PROFILE, *SONY_TABLES, *corrections]
    shoot(raw, chart(), dng={"tags": tags, "byteorder": byteorder})
    before, after = tags_of(raw), tags_of(saved(engine.denoise(raw, lens="off"), tmp_path))
    for code, *_ in tags[:-1]:
        assert np.array_equal(after[code], before[code])
    assert after[GAIN_TABLE] == gain_table("<")
    lifted = tags_of(saved(engine.enhance(raw, format="dng"), tmp_path))
    assert not lifted.keys() & {code for code, *_ in tags}
    cropped = tags_of(saved(engine.denoise(raw, crop=(30, 20, 90, 60)), tmp_path))
    assert OPCODES_3 in cropped
    assert not cropped.keys() & {code for code, *_ in SONY_TABLES}


def test_a_hue_table_follows_its_matrix(engine, raw, tmp_path):
    second = [(50722, "2i", 9, rationals(XYZ_TO_CAMERA)), (50779, "H", 1, 17)]
    tags = [*PROFILE[1:3], *second, (50939, "f", 12, [3] * 12)]
    shoot(raw, chart(), dng={"matrix": np.zeros(9), "tags": tags})
    after = tags_of(saved(engine.denoise(raw), tmp_path))
    assert (after[50778], set(after[50938]), 50939 in after) == (17, {3}, False)


def test_shading_that_is_in_the_pixels_is_not_carried(engine, raw, tmp_path):
    shoot(raw, chart(), dng={"tags": [opcode_tag(OPCODES_3, (3, 0, VIGNETTE), (1, 0, WARP))]})
    carried = opcodes.parse(tags_of(saved(engine.denoise(raw), tmp_path))[OPCODES_3])
    assert [opcode.code for opcode in carried] == [1]


def effect(opcode, size, y, x):
    """Where a warp takes a pixel from, as a shift, or a vignette's gain. From the DNG specification."""
    if opcode.code == 9:
        rows, columns, *grid, _ = struct.unpack_from(">2I4dI", opcode.body, 32)
        gains = np.frombuffer(opcode.body, ">f4", offset=76).reshape(rows, columns)
        row, column = (np.divide((y, x), size) - grid[2:]) / grid[:2]
        line = [np.interp(row, np.arange(rows), one) for one in gains.T]
        return np.interp(column, np.arange(columns), line)
    *terms, across, down = np.frombuffer(opcode.body, ">f8", offset=0 if opcode.code == 3 else 4)
    centre = np.multiply(size, (down, across))
    reach = np.hypot(*np.maximum(centre, size - centre))
    dy, dx = ((y, x) - centre) / reach
    r2 = dx * dx + dy * dy
    if opcode.code == 3:
        return np.polyval([*terms[::-1], 1], r2)
    if opcode.code == 2:
        angle = np.arctan(r2**0.5)
        return reach * (angle * np.polyval(terms[::-1], angle**2) - r2**0.5)
    radial, (t0, t1) = np.polyval(terms[3::-1], r2) - 1, terms[4:6]
    return reach * np.array(
        [
            radial * dx + 2 * t0 * dx * dy + t1 * (r2 + 2 * dx * dx),
            radial * dy + 2 * t1 * dx * dy + t0 * (r2 + 2 * dy * dy),
        ]
    )


@given(
    st.sampled_from(
        [
            (1, WARP),
            (2, struct.pack(">I6d", 1, 1, 0.1, 0, 0, 0.45, 0.55)),
            (3, VIGNETTE),
            (
                9,
                struct.pack(
                    ">10I4dI4f", 0, 0, 400, 600, 0, 3, 1, 1, 2, 2, 1, 1, 0, 0, 1, 1, 2, 3, 5
                ),
            ),
        ]
    ),
    st.tuples(st.integers(0, 300), st.integers(0, 300)),
    st.tuples(st.integers(40, 100), st.integers(40, 300)),
)
def test_a_correction_does_the_same_to_a_crop(kind, corner, size):
    opcode = opcodes.Opcode(kind[0], 0x01030000, 0, kind[1])
    part = Window(*corner, *np.add(corner, size).tolist())
    moved = reframed_opcodes([opcode], (400, 600), part)
    has_centre = part.top <= 220 <= part.bottom and part.left <= 270 <= part.right
    assert len(moved) == (has_centre or opcode.code in (3, 9))
    for new in moved:
        for y, x in ((3, 5), (35, 20)):
            expected = effect(opcode, (400, 600), y + part.top, x + part.left)
            assert effect(new, size, y, x) == pytest.approx(expected, abs=0.01)


def test_the_makers_crop_moves_the_corrections(engine, raw, tmp_path):
    crop = [(50719, "I", 2, (20, 6)), (50720, "I", 2, (110, 80))]
    shoot(raw, chart(), dng={"tags": [*crop, opcode_tag(OPCODES_3, (1, 0, WARP))]})
    after = tags_of(saved(engine.denoise(raw, lens="off"), tmp_path))
    expected = effect(opcodes.Opcode(1, 0, 0, WARP), (96, 144), 6, 20)
    assert effect(*opcodes.parse(after[OPCODES_3]), (80, 110), 0, 0) == pytest.approx(expected)


def test_fringes_are_not_corrected_twice():
    (plain,) = without_fringe_opcodes([opcodes.Opcode(1, 0, 0, WARP)])
    values = np.frombuffer(plain.body, ">f8", offset=4)
    assert values.tolist() == [*PLANES[1]] * 3 + [0.45, 0.55]


def test_the_cameras_jpeg_is_the_preview_without_its_metadata(engine, raw, tmp_path):
    exif = Image.Exif()
    exif[270] = "a secret"
    jpeg = jpeg_of(leaves(192, 288), exif=exif, comment="a secret") + b"a secret"
    with_preview(shoot(raw, chart(), dng={"orientation": 6}), jpeg)
    path, picture = saved(engine.denoise(raw), tmp_path), imagecodecs.jpeg8_decode(jpeg)
    assert np.array_equal(preview_of(path), picture)
    assert b"secret" not in path.read_bytes()

    part = preview_of(saved(engine.denoise(raw, crop=(0, 0, 48, 72)), tmp_path))
    assert np.abs(part - picture[96:, :144].astype(int)).mean() < 2
    assert preview_of(saved(engine.denoise(raw, size=60), tmp_path)).shape == (40, 60, 3)
    assert preview_of(saved(engine.enhance(raw, format="dng"), tmp_path)).shape[0] < 192


@pytest.mark.parametrize("how", [{"progressive": True}, {"subsampling": 1}, {"keep_rgb": True}])
@pytest.mark.parametrize("is_upright", [False, True])
def test_any_preview_comes_out_as_it_lay_on_the_sensor(how, is_upright):
    jpeg = jpeg_of(np.rot90(chart(), -1) if is_upright else chart(), **how)
    fitted = camera_jpeg.fitted(jpeg, (960, 1440), whole((960, 1440)), 6, None)
    assert patch_colours(imagecodecs.jpeg8_decode(fitted) / 255) == pytest.approx(COLOURS, abs=0.02)


@given(st.integers(0, 1500))
def test_a_damaged_preview_is_left_out(length):
    jpeg = jpeg_of(leaves(96, 144))[:length]
    assert camera_jpeg.fitted(jpeg, (96, 144), whole((96, 144)), 1, None) is None


def test_a_makers_file_hands_on_its_jpeg_and_lens_tables(engine, program, data, tmp_path):
    source = data / "raw/sony_a7r3_iso3200.ARW"
    path = saved(engine.denoise(source, lens="off"), tmp_path)
    assert np.array_equal(preview_of(path), preview_of(source))

    def exiftool(file, *words):
        return subprocess.check_output([program("exiftool"), "-s3", *words, file], text=True)

    tables = [f"-SubIFD:{name}CorrParams" for name in ("Vignetting", "Distortion")]
    assert len(exiftool(path, *tables).splitlines()) == 2
    assert exiftool(path, *tables) == exiftool(source, *tables)
