"""`--size`: the long edge of a result."""

import numpy as np
import pytest
from shots import camera_values, chart, decode, shoot

from ultraled_cli.files.read.photo import read_photo
from ultraled_cli.files.read.raw import read_raw
from ultraled_cli.pictures import Picture
from ultraled_cli.pipelines.resize import shrunk


def smaller(pixels, long_edge):
    return shrunk(Picture(np.atleast_3d(pixels)), long_edge).pixels


def test_every_command_fits_the_long_edge_and_never_enlarges(engine, tmp_path):
    path = shoot(tmp_path / "a.dng", chart(96, 144), gain=0.3, read=0.7, shape=0.1)
    assert engine.enhance(path, size=500).pixels.shape == (96, 144, 3)
    assert engine.rise(np.full((90, 60, 4), 20, np.uint8), size=30).pixels.shape == (30, 20, 4)
    engine.enhance(path, size=72, format="ultrahdr").save(tmp_path / "a.jpg")
    photo = read_photo(tmp_path / "a.jpg")
    assert photo.pixels.shape[:2] == photo.hdr_gain.shape == (48, 72)
    small, full = engine.denoise(path, size=108), engine.denoise(path)
    assert camera_values(small).mean() == pytest.approx(camera_values(full).mean(), rel=0.002)
    small.save(tmp_path / "small.dng")
    assert read_raw(tmp_path / "small.dng").size == (72, 108)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_flat_colours_stay_exactly(dtype):
    for value in (0, 1, 77, np.iinfo(dtype).max):
        assert (smaller(np.full((50, 70, 3), value, dtype), 33) == value).all()
    assert smaller(np.zeros((1, 900), dtype), 16).shape == (1, 16, 1)


@pytest.mark.parametrize("long_edge", [20, 47, 60])
def test_fine_stripes_keep_their_light_and_leave_no_pattern(long_edge):
    stripes = np.tile(np.uint8([0, 255]), (120, 60))
    light = decode(smaller(stripes, long_edge) / 255)[:, 3:-3]
    assert light == pytest.approx(np.full(light.shape, 0.5), abs=0.03)


def test_a_lamp_gets_no_dark_ring():
    night = np.full((120, 120), 40, np.uint8)
    night[50:71, 50:71] = 255
    assert smaller(night, 50).min() == 40


def test_what_is_transparent_does_not_bleed():
    pixels = np.full((60, 60, 4), (255, 0, 0, 0), np.uint8)
    pixels[:, 31:] = (0, 90, 0, 255)
    result = smaller(pixels, 20)
    assert 0 < result[0, 10, 3] < 255
    assert (result[result[..., 3] > 0][:, :3] == (0, 90, 0)).all()
