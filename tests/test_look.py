"""The natural look, highlights and colour."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from shots import (
    COLOURS,
    SRGB_TO_XYZ,
    XYZ_TO_CAMERA,
    chart,
    decode,
    expose,
    leaves,
    patch_colours,
    psnr,
    rationals,
    shoot,
    shown,
    wall,
    write_dng,
)
from skimage.color import deltaE_ciede2000, xyz2lab

from ultraled_cli.colour import D65, adaptation, kelvin_to_xy, xy_to_xyz
from ultraled_cli.render.natural import natural_curve

TO_CONES = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.63]])
TO_AB = np.array([1.978, -2.4286, 0.4506]) + 1j * np.array([0.0259, 0.7828, -0.8087])
ISO_100 = {"gain": 0.25, "read": 0.6}


@pytest.fixture
def dng(tmp_path):
    return tmp_path / "frame.dng"


def colour(linear):
    """Oklab's a + ib."""
    return np.cbrt(linear @ TO_CONES.T) @ TO_AB


def turn(a, b):
    return np.abs(np.angle(colour(a) / colour(b), deg=True))


@given(st.tuples(*[st.floats(0, 1)] * 3).filter(lambda rgb: max(rgb) > 0.01))
def test_the_curve_rises_from_black_to_white_and_keeps_the_channels_order(rgb):
    gains = np.r_[0, np.geomspace(1e-3, 1e3, 60)] / max(rgb)
    ramp = natural_curve(torch.tensor(np.outer(rgb, gains)).float()[None, :, None])[0, :, 0].numpy()
    assert (ramp[:, 0] == 0).all()
    assert ramp[:, -1] == pytest.approx(1, abs=1e-3)
    assert (np.diff(ramp, axis=1) > -1e-4).all()
    assert (np.diff(ramp[np.argsort(rgb)], axis=0) > -1e-4).all()


@pytest.mark.parametrize("light", [(1, 0.35, 0.05), (0.05, 0.2, 1), (0.2, 1, 0.3)])
def test_coloured_light_keeps_its_hue_at_every_brightness(engine, dng, light):
    scene = np.geomspace(0.002, 0.6, 512)[:, None] * np.ones((96, 1, 1)) * light
    picture = decode(shown(engine.enhance(shoot(dng, scene, **ISO_100), ratio=100)))
    assert turn(picture.mean(0)[16:-16], np.array(light)).max() < 8


@pytest.mark.parametrize("subject", ["window", "moon"])
def test_a_well_exposed_subject_in_the_dark_is_left_alone(engine, dng, subject):
    scene, part = leaves(384, 640) / 100, np.s_[120:260, 220:420]
    if subject == "window":
        scene[100:280, 200:440] = leaves(180, 240, seed=1) * 0.7
    else:
        seas = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 3, (384, 640)), (0, 0), 4)
        part = np.hypot(*np.ogrid[-192:192, -320:320]) < 50
        scene = wall(1, 384, 640) * np.where(part, 0.35 * np.exp(seas), 0.0002)[..., None]
        part = cv2.erode(part.view(np.uint8), np.ones((15, 15))) > 0
    shoot(dng, scene)
    before, after = (shown(engine.enhance(dng, ratio=r)).mean(2) for r in (1, "auto"))
    assert after[part].std() > 0.75 * before[part].std()
    assert np.median(after[part] - before[part]) < 0.2
    around = after[:80].mean()
    assert around > 0.25 if subject == "window" else around < 0.1


def test_a_field_of_stars_leaves_its_sky_even(engine, dng):
    points = np.zeros((300, 400))
    points[40::60, 40:200:40] = np.geomspace(0.05, 30, 20).reshape(5, 4)
    shoot(dng, wall(0.002, 300, 400) + cv2.GaussianBlur(points, (0, 0), 1)[..., None])
    sky = shown(engine.enhance(dng, ratio=50)).mean(2)
    assert sky[70::60, 60::40] == pytest.approx(np.median(sky), rel=0.15)


def test_pale_blue_that_runs_into_clipping_never_turns_turquoise(engine, dng):
    tint = np.array([0.75, 0.88, 1])
    shoot(dng, np.linspace(0.4, 2.2, 512)[:, None] * np.ones((128, 1, 1)) * tint, **ISO_100)
    sky = decode(shown(engine.enhance(dng, ratio=1, exposure=-1.5)).mean(0))
    assert np.abs((colour(sky) * np.exp(-1j * np.angle(colour(tint)))).imag).max() < 0.006
    assert (np.diff(sky[::32, 1]) > -0.002).all()


def test_a_clipped_channel_is_rebuilt_from_the_colour_around_it(engine, dng):
    glow = 0.3 + 1.2 * np.exp(-(np.hypot(*np.ogrid[-128:128, -128:128]) ** 2) / 3000)
    scene = glow[..., None] * (1, 0.9, 0.75)
    assert (expose(scene)[124:132, 124:132] == 16383).mean() == 0.5
    whole = engine.enhance(shoot(dng, scene / 2, **ISO_100), ratio=1, exposure=-1)
    clipped = engine.enhance(shoot(dng, scene, **ISO_100), ratio=1, exposure=-2)
    assert psnr(shown(clipped), shown(whole)) > 40


def test_stuck_photosites_don_t_hide_the_true_clipping_level(engine, dng):
    glow = 0.05 + 4 * np.exp(-(np.hypot(*np.ogrid[-128:128, -128:128]) ** 2) / 2500)
    values = expose(wall(1) * glow[..., None]).clip(0, 14000)
    values.flat[np.random.default_rng(0).choice(np.flatnonzero(values == 14000), 60)] = 16383
    picture = shown(engine.enhance(write_dng(dng, values), ratio=1, exposure=-1))
    assert (picture[..., ::2].min(2) - picture[..., 1]).max() < 0.04


def test_a_dng_s_two_matrices_are_interpolated_by_its_light(engine, dng):
    tungsten = np.array([[0.86, -0.33, 0.03], [-0.47, 1.23, 0.27], [-0.02, 0.06, 0.74]])
    light = kelvin_to_xy(2856)
    to_camera = tungsten @ adaptation(D65, light) @ SRGB_TO_XYZ
    neutral = tungsten @ xy_to_xyz(light)
    tags = {"tags": [(50722, "2i", 9, rationals(tungsten)), (50779, "H", 1, 17)]}
    scene = chart() @ to_camera.T / neutral.max()
    shoot(dng, scene, camera_rgb=True, gain=0, dng=tags | {"neutral": neutral / neutral.max()})
    found = decode(patch_colours(shown(engine.enhance(dng, ratio=1, look="fusion"))))
    assert deltaE_ciede2000(*(xyz2lab(x @ SRGB_TO_XYZ.T) for x in (found, COLOURS))).max() < 1


@pytest.mark.parametrize(("wb", "kelvin"), [("tungsten", 2856), ("shade", 8000), ("auto", 3200)])
def test_a_named_light_is_made_white(engine, dng, wb, kelvin):
    seen = XYZ_TO_CAMERA @ xy_to_xyz(kelvin_to_xy(kelvin))
    shoot(dng, wall(0.15, 96, 96) * seen, camera_rgb=True)
    assert np.ptp(shown(engine.enhance(dng, ratio=1, wb=wb)).mean((0, 1))) < 0.01


def test_automatic_white_balance_leaves_a_blue_stage_blue(engine, dng):
    scene = leaves() * (0.03, 0.06, 0.8)
    scene[:40, :40] = 0.2
    picture = decode(shown(engine.enhance(shoot(dng, scene), wb="auto", ratio=1)))
    assert turn(picture[60:].mean((0, 1)), scene[60:].mean((0, 1))) < 10
    assert np.ptp(picture[8:32, 8:32].mean((0, 1))) < 0.03


@pytest.mark.parametrize("look", ["natural", "fusion"])
def test_contrast_saturation_and_tint(engine, dng, look):
    shoot(dng, chart() / 2)

    def patches(**options):
        return patch_colours(shown(engine.enhance(dng, ratio=1, look=look, **options)))

    usual = patches()
    assert np.ptp(patches(saturation=0), axis=1).max() < 0.002
    assert np.ptp(patches(saturation=1.4), axis=1).sum() > 1.15 * np.ptp(usual, axis=1).sum()
    flat, punchy = (patches(contrast=value)[[3, 5], 1] for value in (0.5, 1.5))
    assert flat[0] - flat[1] < usual[3, 1] - usual[5, 1] < punchy[0] - punchy[1]
    for tint in (-40, 40):
        red, green, blue = patches(tint=tint)[3]
        assert min((red - green) * tint, (blue - green) * tint) > 0.4
