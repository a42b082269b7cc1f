"""A RAW file is read rightly, or refused with the true cause."""

import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from shots import (
    XTRANS,
    chart,
    colour_indices,
    expose,
    leaves,
    opcode_tag,
    rationals,
    wall,
    write_dng,
)

from ultraled_cli import UltraledError
from ultraled_cli.files.read.raw import read_raw

LIST_1, LIST_2, LIST_3 = 51008, 51009, 51022
RANGE_DN = 16383 - 512


@pytest.fixture(scope="module")
def dng(tmp_path_factory):
    return tmp_path_factory.mktemp("input") / "frame.dng"


def samples_of(path, values, *pattern, **how):
    return read_raw(write_dng(path, values, *pattern, **how)).samples


def write_lossless_jpeg(path, values, pattern, *, rows=None, tile=None, fold=1, **how):
    """`fold` rows of a strip or tile make one row of its JPEG frame."""
    height, width = tile or (rows, values.shape[1])
    padding = [(0, -len(values) % height if tile else 0), (0, -values.shape[1] % width), (0, 0)]
    padded = np.pad(np.atleast_3d(values), padding)
    parts = [
        np.ascontiguousarray(padded[top : top + height, left : left + width])
        for top in range(0, len(padded), height)
        for left in range(0, padded.shape[1], width)
    ]
    frames = [
        imagecodecs.ljpeg_encode(part.reshape(len(part) // fold, -1), bitspersample=16)
        for part in parts
    ]
    how |= {"shape": values.shape, "dtype": "u2", "tile": tile, "rowsperstrip": rows}
    write_dng(path, iter(frames), pattern, compression="zlib", **how)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags["Compression"].overwrite(7)
    return path


def half_copy(path, share):
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * share)].ljust(len(content), b"\0"))
    return path


@pytest.mark.parametrize("share", [0.04, 0.3, 0.77, 0.985])
@pytest.mark.parametrize("storage", ["plain", "no black", "linear", "float", "deflate", "jpeg"])
def test_a_file_that_ends_in_zeros_is_refused(dng, storage, share):
    values = expose(chart())
    match storage:
        case "plain":
            write_dng(dng, values)
        case "no black":
            write_dng(dng, expose(chart() / 3000, black=0), black=0)
        case "linear":
            write_dng(dng, expose(chart(), "linear"), "linear", tile=(32, 32))
        case "float":
            write_dng(dng, values / np.float32(16383), black=0, white=1)
        case "deflate":
            write_dng(dng, values, compression="zlib")
        case "jpeg":
            write_lossless_jpeg(dng, values, "RGGB", rows=96)
    with pytest.raises(UltraledError, match="damaged"):
        read_raw(half_copy(dng, share))


def test_zeros_that_belong_are_no_damage(dng):
    values = expose(chart())
    with write_dng(dng, values).open("ab") as file:
        file.write(bytes(100_000))
    assert np.array_equal(read_raw(dng).samples, values - 512.0)

    blank_margin = np.pad(values, ((0, 20), (0, 0)))
    tags = [(50829, "I", 4, (0, 0, 96, 144))]
    assert np.array_equal(samples_of(dng, blank_margin, tags=tags), values - 512.0)
    assert np.array_equal(samples_of(dng, blank_margin, black=0), blank_margin)
    assert np.array_equal(samples_of(dng, blank_margin[:98])[:96], values - 512.0)

    y, x = np.ogrid[:96, :144]
    fisheye = values * (np.hypot(y - 48, x - 72) < 40)
    assert np.array_equal(samples_of(dng, fisheye, black=0), fisheye)


@pytest.mark.parametrize("pattern", ["RGGB", XTRANS, "mono"])
@pytest.mark.parametrize(("black", "level"), [(512, 0.002), (512, 0.3), (15, 0.3), (0, 0.3)])
def test_photosites_marked_with_zero_are_filled_in(dng, pattern, black, level):
    scene = wall(level, 96, 144)
    scene[:, :30] = 0.001
    good = expose(scene, pattern, black=black, gain=0.3)
    marked = good.copy()
    marked[::19, 35::18] = marked[::38, 37::18] = 0
    noise = (0.3 * level * 16383 + 20) ** 0.5
    error = samples_of(dng, marked, pattern, black=black) + black - good
    assert np.abs(error).max() < 5 * noise
    assert not error[marked > 0].any()


def test_noise_that_reaches_zero_is_left_alone(dng):
    values = expose(wall(0), black=64, read=18, shape=0.14)
    assert 0.001 < (values == 0).mean() < 0.02
    assert np.array_equal(samples_of(dng, values, black=64), values - 64.0)


def write_iiq(path, values, black):
    """Phase One's uncompressed format: a header, the samples, and a directory of its own."""
    height, width = values.shape
    tags = {0x108: width, 0x109: height, 0x10A: 0, 0x10B: 0, 0x10C: width, 0x10D: height}
    tags |= {0x10E: 0, 0x10F: 12, 0x21D: black}
    directory = struct.pack("<2I", len(tags), 0)
    directory += b"".join(struct.pack("<4I", tag, 4, 4, value) for tag, value in tags.items())
    head = b"IIIICwaR" + struct.pack("<I", 12 + values.nbytes)
    path.write_bytes(head + values.astype("<u2").tobytes() + directory)
    return path


def test_phase_ones_black_level_is_taken_off(tmp_path):
    values = expose(chart(), black=1024, white=65535)
    frame = read_raw(write_iiq(tmp_path / "back.iiq", values, 1024))
    assert frame.layout.kind == "bayer"
    assert np.array_equal(frame.samples, values - 1024.0)


def test_quad_bayer_is_refused_by_name(dng):
    quad = "RRGGRRGGGGBBGGBB"
    with pytest.raises(UltraledError, match="Quad Bayer"):
        samples_of(dng, expose(chart(), quad), quad)


def test_bayer_stated_over_four_rows_is_bayer(dng):
    pattern = "GRGRBGBGGRGRBGBG"
    frame = read_raw(write_dng(dng, expose(chart(), pattern), pattern))
    assert np.array_equal(frame.layout.pattern, colour_indices("GRBG", 2, 2))


@pytest.mark.parametrize("pattern", ["RGGB", "linear"])
@pytest.mark.parametrize("fields", [1, 2, 3])
@pytest.mark.parametrize(
    "parts", [{"rows": 96}, {"rows": 20}, {"rows": 20, "fold": 2}, {"tile": (64, 80), "fold": 2}]
)
def test_lossless_jpeg_in_any_parts_and_row_order(dng, pattern, fields, parts):
    values = expose(leaves(96, 144), pattern)
    stored = np.concatenate([values[field::fields] for field in range(fields)])
    write_lossless_jpeg(dng, stored, pattern, tags=[(50975, "H", 1, fields)], **parts)
    assert np.array_equal(read_raw(dng).samples, values - 512.0)


def test_each_plane_has_its_own_levels(dng):
    blacks, whites = np.array([500, 512, 640]), np.array([12000, 16383, 14000])
    tags = [(50714, "I", 3, blacks.tolist()), (50717, "I", 3, whites.tolist())]
    light = chart() * 2
    values = (blacks + light * (whites - blacks)).round().astype(np.uint16)
    frame = read_raw(write_dng(dng, values, "linear", tags=tags))
    assert np.abs(frame.samples / frame.white_dn - light).max() < 1e-4


@pytest.mark.parametrize("border_has_them", [True, False])
def test_black_deltas_beside_a_masked_border_count_once(dng, border_has_them):
    deltas = np.arange(96) % 3 + 2.0
    values = expose(wall(0, 96, 176)) + deltas[:, None]
    values[:, :32] -= 0 if border_has_them else deltas[:, None]
    tags = [(50829, "I", 4, (0, 32, 96, 176)), (50716, "2i", 96, rationals(deltas))]
    samples = samples_of(dng, values.astype(np.uint16), tags=tags)
    assert [samples[row::3].mean() for row in range(3)] == pytest.approx([0] * 3, abs=0.3)


@given(
    code=st.sampled_from([7, 8, 10, 11, 12, 13]),
    tag=st.sampled_from([LIST_1, LIST_2]),
    corner=st.tuples(st.integers(0, 12), st.integers(0, 12)),
    pitch=st.tuples(st.integers(1, 3), st.integers(1, 3)),
    crop=st.tuples(st.integers(0, 7), st.integers(0, 7)),
)
def test_opcodes_that_change_values(dng, code, tag, corner, pitch, crop):
    rng = np.random.default_rng(0)
    values = rng.integers(600, 8000, (40, 48)).astype(np.uint16)
    # The first list works on stored values, and the second from 0 at black to 1 at white.
    black, unit, step = (0, 1, 1) if tag == LIST_1 else (512, RANGE_DN, 1 / 65535)
    expected = (values - float(black)) / unit
    area = expected[corner[0] : 35 : pitch[0], corner[1] : 45 : pitch[1]]
    lines = area.T if code in (10, 12) else area
    if code == 7:
        table = (np.arange(20000) * 0.8).astype(">u2")
        rest = struct.pack(">I", len(table)) + table.tobytes()
        area[:] = (area / step).clip(0, 19999) * 0.8 * step
    elif code == 8:
        rest = struct.pack(">I3d", 2, 0.01, 0.5, 1e-5)
        area[:] = 0.01 + 0.5 * area + 1e-5 * area**2
    else:
        terms = rng.uniform(0.5, 1.5, lines.shape[1]) * (90 / unit if code < 12 else 1)
        rest = struct.pack(">I", len(terms)) + terms.astype(">f4").tobytes()
        lines[:] = lines + terms if code < 12 else lines * terms
    body = struct.pack(">8I", *corner, 35, 45, 0, 1, *pitch) + rest
    tags = [opcode_tag(tag, (code, 0, body)), (50719, "I", 2, crop[::-1])]
    expected = (expected * unit + black - 512)[crop[0] :, crop[1] :]
    assert np.abs(samples_of(dng, values, tags=tags) - expected).max() < 1.01


@pytest.mark.parametrize(
    "opcode",
    [
        (4, 0, struct.pack(">2I", 9999, 0)),
        (5, 0, struct.pack(">11I", 0, 2, 1, 7, 9, 500, 500, 20, 30, 60, 31)),
    ],
)
def test_bad_pixel_opcodes(dng, opcode):
    good = expose(wall(0.1, 96, 144), gain=0)
    values = good.copy()
    values[7, 9] = values[20:60, 30] = 9999
    samples = samples_of(dng, values, tags=[opcode_tag(LIST_1, opcode)])
    assert np.array_equal(samples, good - 512.0)


@pytest.mark.parametrize(
    ("tag", "code", "body", "name"),
    [
        (LIST_1, 99, b"", "number 99"),
        (LIST_2, 6, struct.pack(">4I", 2, 2, 90, 140), "TrimBounds"),
        (LIST_2, 4, struct.pack(">2I", 0, 0), "FixBadPixelsConstant"),
        (LIST_3, 8, struct.pack(">9I2d", 0, 0, 96, 144, 0, 3, 1, 1, 1, 0, 2), "MapPolynomial"),
    ],
)
def test_an_opcode_that_is_not_applied_is_named_unless_optional(dng, tag, code, body, name):
    values = expose(chart())
    with pytest.raises(UltraledError, match=name):
        samples_of(dng, values, tags=[opcode_tag(tag, (code, 0, body))])
    samples = samples_of(dng, values, tags=[opcode_tag(tag, (code, 1, body))])
    assert np.array_equal(samples, values - 512.0)


@pytest.mark.parametrize(
    ("compression", "words"), [(9, "GoPro's VC-5"), (4321, "compression 4321")]
)
def test_an_unknown_compression_is_not_called_damage(dng, compression, words):
    with tifffile.TiffFile(write_dng(dng, expose(chart())), mode="r+") as tiff:
        tiff.pages[0].tags["Compression"].overwrite(compression)
    with pytest.raises(UltraledError, match=words):
        read_raw(dng)
