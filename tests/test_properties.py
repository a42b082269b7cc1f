"""Seeded property tests for the maths and the parsers."""

import io
from contextlib import suppress

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from shots import XTRANS, chart, colour_indices, expose, leaves, shoot

from ultraled_cli import RawFrame, UltraledError, UsageError
from ultraled_cli.cli.settings import share_of
from ultraled_cli.cli.terminal import printable
from ultraled_cli.files import exif
from ultraled_cli.files.read.photo import read_photo
from ultraled_cli.files.read.raw import read_raw
from ultraled_cli.files.read.sensor_data import layout_of
from ultraled_cli.geometry import Window, stored_view, upright_view, whole
from ultraled_cli.lab.train.recipes import BEST_LEVELS, FAST_LEVELS
from ultraled_cli.layouts import LAYOUTS
from ultraled_cli.metadata import Metadata
from ultraled_cli.nets.base import enlarged_to_sites
from ultraled_cli.nets.unet import UNet
from ultraled_cli.planes.grid import Grid
from ultraled_cli.planes.packing import as_pairs, pack, weave
from ultraled_cli.planes.pointwise import decode_srgb, encode_srgb
from ultraled_cli.planes.stabilise import stabilise, unstabilise
from ultraled_cli.render.fusion import shoulder
from ultraled_cli.render.gamut import into_gamut
from ultraled_cli.render.mertens import fuse, fuse_steadily
from ultraled_cli.runtime.tiling import split
from ultraled_cli.sensor.mosaic import bin_cells, mirrored_indices
from ultraled_cli.sensor.noise import measure_noise

colours = arrays(np.float32, (1, 3, 1, 8), elements=st.floats(-1, 8, width=32)).map(
    torch.from_numpy
)


@given(st.floats(-1e3, 1e5), st.floats(0, 1e3))
def test_stabilising_inverts_exactly(electrons, variance):
    x, c = torch.tensor([electrons, variance], dtype=torch.float64)
    assert float(unstabilise(stabilise(x, c), c)) == pytest.approx(electrons, abs=1e-6)


@given(st.floats(2, 1e4), st.floats(0.5, 5))
def test_stabilised_noise_is_about_one(electrons, sigma):
    rng = np.random.default_rng(0)
    noisy = rng.poisson(electrons, 20_000) + rng.normal(0, sigma, 20_000)
    assert float(stabilise(torch.from_numpy(noisy), torch.tensor(sigma**2)).std()) == pytest.approx(
        1, abs=0.1
    )


@given(colours)
def test_gamut_compression_keeps_the_largest_channel_and_all_real_colours(rgb):
    inside = into_gamut(rgb)
    assert inside.min() >= 0
    assert torch.allclose(inside.amax(1), rgb.amax(1).clamp(min=0), atol=1e-5)
    assert torch.allclose(into_gamut(rgb.abs()), rgb.abs(), atol=1e-5)


@given(colours, st.floats(0.5, 0.95))
def test_the_curves_rise_and_invert(rgb, knee):
    linear = rgb.abs().flatten().sort().values
    assert torch.allclose(decode_srgb(encode_srgb(linear)), linear, rtol=1e-4, atol=1e-6)
    shown = shoulder(encode_srgb(linear), knee)
    assert shown.diff().min() >= -1e-6
    assert shown.max() < 1


@given(st.integers(0, 99), st.floats(20, 200))
def test_steady_fusion_is_the_published_one_on_textured_scenes(seed, ratio):
    texture = np.random.default_rng(seed).lognormal(0, 0.3, (64, 96, 3))
    scene = (leaves(64, 96, seed) * texture * np.geomspace(1 / ratio, 0.5, 96)[:, None]).astype(
        np.float32
    )
    assert np.abs(fuse_steadily(scene, ratio) - fuse(scene, ratio)).mean() < 0.01


@given(st.sampled_from(["RGGB", XTRANS]), st.integers(0, 5), st.integers(0, 5), st.integers(16, 60))
def test_binning_recovers_a_flat_colour_in_any_phase(pattern, top, left, side):
    index = colour_indices(pattern, side + 5, side + 9)[top:, left:]
    period = int(len(pattern) ** 0.5)
    cells = bin_cells(np.float32([1, 20, 300])[index], layout_of(index[:period, :period]))
    assert np.allclose(cells, [1, 20, 300])


@given(st.integers(16, 50), st.sampled_from([1, 2, 6]), st.integers(0, 40))
def test_mirroring_stays_inside_and_keeps_the_colour(size, period, reach):
    indices = mirrored_indices(-reach, size + reach, size, period)
    assert 0 <= indices.min() <= indices.max() < size
    assert not ((indices - np.arange(-reach, size + reach)) % period).any()


@given(st.integers(1, 900), st.integers(1, 900), st.integers(32, 400), st.integers(1, 8))
def test_tiles_cover_each_pixel_once(height, width, tile, workers):
    covered = np.zeros((height, width), int)
    for window in split(whole((height, width)), tile, workers):
        covered[window.slices] += 1
        assert max(window.size) <= tile
    assert (covered == 1).all()


@given(st.integers(0, 30), st.integers(0, 50), st.integers(1, 10))
def test_a_window_of_a_grid_is_that_part_of_its_enlargement(top, left, side):
    planes = torch.rand((1, 2, 7, 9), generator=torch.Generator().manual_seed(0))
    window = Window(top, left, top + side, left + side)
    full = torch.nn.functional.interpolate(planes, (40, 60), mode="bilinear")
    assert torch.allclose(
        Grid.covering(planes, (40, 60)).enlarged(window), full[(..., *window.slices)], atol=1e-5
    )


@given(st.integers(1, 3), st.integers(1, 5), st.integers(1, 9))
def test_packing_is_the_pixel_shuffle(channels, rows, columns):
    image = torch.arange(8.0 * channels * rows * columns).view(2, channels, 2 * rows, 2 * columns)
    packed = pack(image)
    assert torch.equal(packed, torch.nn.functional.pixel_unshuffle(image, 2))
    assert torch.equal(weave(as_pairs(packed)), image)


@pytest.mark.parametrize("levels", [FAST_LEVELS, BEST_LEVELS, [[8, 1, 1], [8, 2, 0]]])
def test_a_unet_infers_what_it_trained_and_reaches_no_further_than_it_says(levels):
    torch.manual_seed(0)
    net = UNet(3, 2, levels).eval()
    torch.nn.init.normal_(net.tail.weight)
    image = torch.randn(1, 3, 96, 96, requires_grad=True)
    result = net(image)
    with torch.inference_mode():
        assert torch.allclose(net(image.detach()), result, atol=1e-4)
    result[..., 48 : 48 + net.stride].sum().backward()
    felt = image.grad.abs().sum((0, 1, 2)).nonzero()
    margin = -(-net.reach // net.stride) * net.stride
    assert 48 - margin - 1 <= felt.min() <= 48 - net.reach + net.stride


@given(st.sampled_from([FAST_LEVELS, [[8, 1, 2], [8, 1, 1], [8, 0, 1]]]), st.data())
def test_part_of_a_unets_result_is_that_of_the_whole(levels, data):
    torch.manual_seed(0)
    net, image = UNet(3, 2, levels).eval(), torch.randn(1, 3, 48, 48)
    torch.nn.init.normal_(net.tail.weight)
    top, left = (data.draw(st.integers(0, 47)) for _ in range(2))
    kept = Window(top, left, *(data.draw(st.integers(at + 1, 48)) for at in (top, left)))
    with torch.inference_mode():
        assert torch.allclose(net(image, kept), kept.of(net(image)), atol=1e-4)


@given(st.integers(1, 6), st.integers(1, 6))
def test_cells_are_enlarged_bilinearly(rows, columns):
    cells = torch.arange(6.0 * rows * columns).sin().view(2, 3, rows, columns)
    plain = torch.nn.functional.interpolate(cells, scale_factor=4, mode="bilinear")
    assert torch.allclose(enlarged_to_sites(cells), plain, atol=1e-6)


@given(st.integers(1, 8))
def test_orientations_invert(orientation):
    image = np.arange(6).reshape(2, 3)
    assert np.array_equal(upright_view(stored_view(image, orientation), orientation), image)


@given(st.floats(0.5, 12), st.floats(1, 4), st.integers(0, 9))
def test_noise_is_measured_from_the_frame(gain, read_e, seed):
    ramp = np.geomspace(1e-5, 0.05, 512)[:, None, None] * np.ones((1, 384, 3))
    values = expose(ramp, gain=gain, read=gain * read_e / 1.48, shape=0.14, seed=seed)
    measured = measure_noise(values - np.float32(512), LAYOUTS["bayer"], 15871)
    assert measured.trusted
    assert measured.profile.gain_dn == pytest.approx(gain, rel=0.15)
    assert measured.profile.read_sigma_dn == pytest.approx(np.hypot(gain * read_e, 0.29), rel=0.12)


@given(
    st.text(st.characters(exclude_categories=["Cc", "Cs", "Zs"]), min_size=1, max_size=40),
    st.integers(1, 65534),
)
def test_exif_survives_packing(text, iso):
    tags = {exif.ISO: (exif.SHORT, (iso,)), exif.SHUTTER: (exif.RATIONAL, ((1, 125),))}
    block = exif.pack_exif({exif.MODEL: (exif.ASCII, text.encode())}, Metadata(exif_tags=tags))
    metadata = exif.read_metadata(io.BytesIO(block))
    assert (metadata.model, metadata.iso, metadata.shutter_s) == (text, iso, 0.008)


@pytest.mark.parametrize("name", ["a.dng", "a.jpg", "a.png", "a.tif", "a.webp"])
def test_corrupt_headers_give_a_picture_or_our_own_error(tmp_path, name):
    path, read = tmp_path / name, read_raw if name == "a.dng" else read_photo
    shoot(path, chart(32, 48)) if name == "a.dng" else Image.new("RGB", (48, 32), "teal").save(path)
    original, rng, refused = np.fromfile(path, np.uint8), np.random.default_rng(0), 0
    for _ in range(120):
        damaged = original.copy()
        damaged[rng.integers(min(len(damaged), 500), size=3)] = rng.integers(256, size=3)
        damaged.tofile(path)
        try:
            read(path)
        except UltraledError as error:
            refused += 1
            assert "\n" not in str(error)
    assert refused > 10


@given(st.text())
def test_no_text_can_steer_the_terminal(text):
    assert not any(ord(c) < 32 or 127 <= ord(c) < 160 for c in printable(text))


@given(st.text("0123456789/ -x", max_size=5))
def test_a_shard_is_a_share_or_a_usage_error(text):
    with suppress(UsageError):
        share = share_of(text)
        assert 0 <= share.start < share.step


def test_the_api_takes_arrays_and_leaves_them_alone(engine):
    mosaic = expose(leaves() / 100, "GRBG")
    frame = RawFrame.from_bayer(mosaic, "GRBG", 512, 16383, neutral=(0.38, 1, 0.72))
    shares = []
    result = engine.enhance(frame, shares.append, ratio=100)
    assert np.array_equal(frame.samples, mosaic - 512.0)
    assert (result.pixels.shape, shares[-1]) == ((256, 384, 3), 1)
    assert 0.35 < result.pixels.mean() / 65535 < 0.6
