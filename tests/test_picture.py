"""How night pictures go wrong, for both shipped models."""

import cv2
import numpy as np
import pytest
import rawpy
from shots import (
    NEUTRAL,
    SRGB_TO_XYZ,
    TO_CAMERA,
    XTRANS,
    camera_values,
    chart,
    decode,
    encode,
    expose,
    leaves,
    linear_srgb,
    patch_colours,
    psnr,
    shoot,
    shown,
    wall,
    with_lamp,
    write_dng,
)

RANGE_DN = 16383 - 512


@pytest.fixture
def dng(tmp_path):
    return tmp_path / "frame.dng"


def spread(colours):
    return np.ptp(colours, axis=-1).max()


@pytest.mark.parametrize("black", [512, 0])
def test_noise_about_black_stays_dark_and_neutral(each_model, dng, black):
    picture = shown(each_model.enhance(shoot(dng, wall(0, 384, 384), black=black), ratio=200))
    assert picture.mean() < 0.04
    assert spread(picture.mean((0, 1))) < 0.02


def test_fractional_black_levels_are_kept(each_model, dng):
    levels = np.array([512.75, 511.5, 513.25, 510.25])
    values = expose(wall(0.0003), offset=np.tile(levels.reshape(2, 2) - 512, (128, 128)))
    result = each_model.denoise(write_dng(dng, values, black=levels))
    assert camera_values(result).mean((0, 1)) * RANGE_DN == pytest.approx(
        0.0003 * NEUTRAL * RANGE_DN, abs=0.25
    )


@pytest.mark.parametrize("source", ["masked border", "dark frame", "black level"])
def test_a_wrong_black_tag_is_corrected(each_model, dng, tmp_path, source):
    offset = 1.5 if source == "black level" else np.tile([[2, 0.5], [0.5, 1.5]], (192, 192))
    scene, tags, options = wall(0.0003, 384, 384), [], {}
    if source == "masked border":
        scene[:, :64] = 0
        tags = [(50829, "I", 4, (0, 64, 384, 384)), (50830, "I", 4, (0, 0, 384, 64))]
    elif source == "dark frame":
        options["dark_frame"] = shoot(tmp_path / "dark.dng", scene * 0, offset=offset, seed=1)
    else:
        options["black_level"] = 513.5
    result = each_model.denoise(shoot(dng, scene, offset=offset, dng={"tags": tags}), **options)
    assert camera_values(result).mean((0, 1)) * RANGE_DN == pytest.approx(
        0.0003 * NEUTRAL * RANGE_DN, abs=0.3
    )


def black_found_dn(engine, dng, **options):
    trusting = camera_values(engine.denoise(dng, black_level=512))
    return (trusting - camera_values(engine.denoise(dng, **options))).mean() * RANGE_DN


@pytest.mark.parametrize("error_dn", [-0.5, 0, 0.5])
def test_a_small_black_error_is_found_from_the_picture(engine, dng, error_dn):
    shoot(dng, leaves(512, 768) * np.geomspace(1e-4, 3e-3, 768)[:, None], offset=error_dn)
    assert black_found_dn(engine, dng) == pytest.approx(error_dn, abs=0.2 if error_dn else 0.1)
    assert black_found_dn(engine, dng, lock=True) == 0


@pytest.mark.parametrize("error_dn", [-1, 1])
def test_a_lens_cap_frame_stays_black(engine, dng, error_dn):
    shoot(dng, wall(0, 512, 768), offset=error_dn)
    assert camera_values(engine.denoise(dng)).mean((0, 1)) * RANGE_DN == pytest.approx(0, abs=0.2)


@pytest.mark.parametrize(("dark_e", "seconds"), [(0.25, 2), (3, 30), (3, 0.01)])
def test_dark_current_is_not_taken_for_light(engine, dng, dark_e, seconds):
    """Cameras take its mean out with the black level, but its shot noise stays."""
    scene = leaves(512, 768) * np.geomspace(1e-4, 3e-3, 768)[:, None] @ TO_CAMERA.T
    shutter = (33434, "2I", 1, (int(seconds * 100), 100))
    scene += dark_e * 4 / RANGE_DN
    shoot(dng, scene, camera_rgb=True, offset=-4 * dark_e, dng={"tags": [shutter]})
    assert black_found_dn(engine, dng) == pytest.approx(0, abs=0.25)


@pytest.mark.parametrize("colour", [(1, 0.1, 1), (0.1, 1, 0.1), (0.05, 0.1, 1)])
def test_coloured_light_is_not_taken_for_a_black_error(engine, dng, colour):
    shoot(dng, leaves(512, 768) * colour / 300)
    assert black_found_dn(engine, dng) == pytest.approx(0, abs=0.25)


def test_levels_and_bit_depth_give_one_picture(each_model, dng):
    def colours(bits, black):
        scale = (2**bits - 1 - black) / RANGE_DN
        path = shoot(
            dng,
            chart(192, 288) / 25,
            gain=8 * scale,
            read=7 * scale,
            shape=0.1,
            black=black,
            white=2**bits - 1,
        )
        return patch_colours(shown(each_model.enhance(path, ratio=25)))

    expected = colours(14, 512)
    for levels in ((10, 64), (12, 0), (14, 0), (16, 1024)):
        assert colours(*levels) == pytest.approx(expected, abs=0.03), levels


@pytest.mark.parametrize(
    ("clip", "ratio"), [(16383, 1), (16383, 20), (16383, 200), (15780, 100), (13600, 100)]
)
def test_clipped_lamps_are_white(each_model, dng, clip, ratio):
    values = expose(with_lamp(wall(0.05 / ratio), 128, 128, 30)).clip(0, clip)
    core = shown(each_model.enhance(write_dng(dng, values), ratio=ratio))[110:146, 110:146]
    assert spread(core) < 0.02
    assert core.min() > 0.85


@pytest.mark.parametrize("ratio", [1, 100])
def test_a_sensor_blue_ramp_keeps_rising(each_model, dng, ratio):
    ramp = np.geomspace(0.002, 0.85, 512)[None, :, None] * np.ones((128, 1, 1)) * (0.01, 0.1, 1)
    picture = shown(each_model.enhance(shoot(dng, ramp, camera_rgb=True), ratio=ratio))
    steps = picture.reshape(128, 8, 64, 3).mean((0, 2))
    assert (np.diff(steps.sum(1)) > 0.005).all()
    assert (steps.argmax(1) == 2).all()


def test_pure_blue_is_no_darker_than_the_blues_around_it(engine, dng):
    ramp = np.linspace(-0.1, 0.1, 512)[None, :, None] * np.ones((64, 1, 1)) * (0, 1, 0) + (0, 0, 1)
    shoot(dng, ramp * 0.3, gain=0)
    fusion, natural = (
        decode(shown(engine.enhance(dng, ratio=1, look=look))).mean(0)[16:-16] @ SRGB_TO_XYZ[1]
        for look in ("fusion", "natural")
    )
    assert fusion.min() > 0.64 * fusion.max()
    assert natural.min() > 0.85 * natural[:60].mean()


@pytest.mark.parametrize("pattern", ["RGGB", "linear"])
@pytest.mark.parametrize(("ratio", "low", "high"), [(10, 0.003, 0.01), (200, 0, 0.003)])
def test_a_mild_lift_keeps_a_faint_colourless_grain(engine, dng, pattern, ratio, low, high):
    picture = shown(engine.enhance(shoot(dng, wall(0.2 / ratio), pattern), ratio=ratio))
    steps = np.diff(picture, axis=1) / 2**0.5
    assert low < steps[..., 1].std() < high
    assert (steps[..., 0] - steps[..., 1]).std() < 0.003


def test_no_halo_beside_a_ten_stop_edge(each_model, dng):
    scene = wall(0.0006, 256, 512)
    scene[:, 256:] = 0.6
    profile = shown(each_model.enhance(shoot(dng, scene), ratio=100)).mean((0, 2))
    dark, bright = profile[8:250], profile[262:504]
    assert dark == pytest.approx(np.full_like(dark, dark[:40].mean()), rel=0.15)
    assert bright == pytest.approx(np.full_like(bright, bright[-40:].mean()), rel=0.1)
    assert bright.min() > dark.max()


@pytest.mark.parametrize("scene", ["gradient", "leaves"])
def test_tiles_leave_no_trace(each_model, dng, scene):
    gradient = wall(1, 330, 470) * np.linspace(0.0002, 0.002, 470)[:, None]
    shoot(dng, gradient if scene == "gradient" else leaves(330, 470) / 200, "GBRG")
    whole = shown(each_model.enhance(dng, ratio=200, tile=4096, threads=1))
    for tile in (96, 150, 256):
        assert np.abs(shown(each_model.enhance(dng, ratio=200, tile=tile)) - whole).max() < 2 / 255


def test_a_dark_wedge_keeps_its_values(each_model, dng):
    steps_dn = np.array([0.25, 0.5, 1, 2, 4, 8])
    scene = wall(1, 384, 6 * 192) * np.repeat(steps_dn, 192)[:, None] / RANGE_DN
    green = camera_values(each_model.denoise(shoot(dng, scene)))[..., 1] * RANGE_DN
    means = green.reshape(384, 6, 192)[:, :, 32:-32].mean((0, 2))
    assert (np.diff(means) > 0).all()
    assert means == pytest.approx(steps_dn, rel=0.05, abs=0.2)


def test_hot_pixels_go_and_stars_stay(each_model, dng):
    sky, points = wall(0.0005, 384, 384), np.zeros((384, 384))
    stars = [(y, x + y // 64) for y in range(48, 384, 64) for x in (48, 112)]
    points[tuple(np.transpose(stars))] = np.geomspace(0.3, 3, len(stars))
    starlight = cv2.GaussianBlur(points, (0, 0), 1.1)
    values = expose(sky + starlight[..., None])
    values[20::41, 220::31] += np.geomspace(40, 15000, 54).reshape(9, 6).astype(np.uint16)
    green = camera_values(each_model.denoise(write_dng(dng, values)))[..., 1] - 0.0005
    assert green[:, 200:].max() * RANGE_DN < 5
    assert cv2.dilate(green, np.ones((5, 5)))[20::41, 220::31].max() * RANGE_DN < 4
    for y, x in stars:
        assert green[y - 6 : y + 7, x - 6 : x + 7].sum() > 0.9 * points[y, x]


def test_noise_on_a_bare_wall_seldom_passes_for_a_star(each_model, dng):
    shoot(dng, wall(0.0005, 768, 1024))
    grey = shown(each_model.enhance(dng, ratio=200, look="fusion")).mean(2)
    assert (np.abs(grey - grey.mean()) > 0.05).mean() < 1e-4


@pytest.mark.parametrize("banding", ["random", "periodic"])
def test_banding_goes_and_a_horizon_stays(each_model, dng, banding):
    scene = wall(0.0004, 384, 768)
    scene[192:] = 0.0008
    rows = (
        np.random.default_rng(1).normal(0, 1.5, 384)
        if banding == "random"
        else 2 * np.sin(np.arange(384) * np.pi / 6)
    )
    profile = (
        camera_values(each_model.denoise(shoot(dng, scene, offset=rows[:, None])))[..., 1].mean(1)
        * RANGE_DN
    )
    assert profile[16:170].std() < 0.15
    assert profile[196:200].mean() - profile[184:188].mean() > 0.85 * 0.0004 * RANGE_DN


@pytest.mark.parametrize(("gain", "read"), [(0.1, 0.8), (0.5, 0.5), (4, 10), (30, 15)])
def test_grey_stays_grey_on_any_sensor(each_model, dng, gain, read):
    picture = shown(
        each_model.enhance(
            shoot(dng, wall(0.002, 768, 768), gain=gain, read=read, shape=-0.1), ratio=100
        )
    )
    assert spread(picture.mean((0, 1))) < 0.02


@pytest.mark.parametrize("pattern", ["RGGB", XTRANS], ids=["bayer", "xtrans"])
def test_half_an_electron_of_light_is_kept_in_every_colour(each_model, dng, pattern):
    shoot(dng, wall(0.0003, 768, 768), pattern, gain=4, read=2, shape=-0.1)
    kept = camera_values(each_model.denoise(dng, black_level=512)).mean((0, 1))
    assert kept == pytest.approx(0.0003 * TO_CAMERA.sum(1), rel=0.03)


@pytest.mark.parametrize("seed", range(4))
def test_the_sky_around_a_moon_keeps_its_black_level(engine, dng, seed):
    seas = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 3, (384, 640)), (0, 0), 4)
    is_moon = np.hypot(*np.ogrid[-192:192, -320:320]) < 50
    shoot(
        dng, wall(1, 384, 640) * np.where(is_moon, 0.35 * np.exp(seas), 2e-4)[..., None], seed=seed
    )
    sky = camera_values(engine.denoise(dng))[:80, :, 1]
    assert sky.mean() * RANGE_DN == pytest.approx(2e-4 * RANGE_DN, abs=0.25)


@pytest.mark.parametrize(("lacks", "low", "high"), [(1, 1, 1.3), (8, 4, 14), (100, 50, 200)])
def test_the_automatic_ratio_suits_day_and_night(each_model, dng, lacks, low, high):
    result = each_model.enhance(shoot(dng, leaves() / lacks))
    assert low <= result.ratio <= high
    assert 0.33 < np.median(shown(result)) < 0.75


def test_a_grey_wall_with_a_lamp_at_200(engine, dng):
    values = expose(with_lamp(wall(0.0004, 768, 1024), 200, 800, 40), row=0.8)
    hot = np.s_[400:700:37, 60:960:53]
    values[hot] += (
        np.random.default_rng(0).integers(100, 15000, values[hot].shape).astype(np.uint16)
    )
    picture = shown(engine.enhance(write_dng(dng, values), ratio=200))
    far, grey = picture[380:740, 32:-32], picture.mean(2)
    level = far.mean()
    assert level > 0.2
    assert spread(far.mean((0, 1))) < 0.015
    assert spread(picture[185:215, 785:815].mean((0, 1))) < 0.02
    assert cv2.blur(far[..., 0] - far[..., 1], (16, 16)).std() < 0.008
    rows = far.mean((1, 2))
    assert (rows[4:] - rows[:-4]).std() < 0.001
    for edge, inside in ((grey[-2:], grey[-40:-20]), (grey[:, :2], grey[:, 20:40])):
        assert edge.mean() == pytest.approx(inside.mean(), abs=0.01)
    assert picture[hot].max() < level + 0.05
    distance = np.hypot(*np.ogrid[-200:568, -800:224])
    assert grey[np.abs(distance - 65) < 2].mean() == pytest.approx(level, rel=0.15)


@pytest.mark.parametrize("gain", [0, 0.25])
def test_clean_frames_keep_more_detail_than_ahd(each_model, dng, gain):
    scene = leaves(seed=3)
    shoot(dng, scene, gain=gain, read=0.7, shape=0.1)
    with rawpy.imread(str(dng)) as raw:
        ahd = raw.postprocess(
            demosaic_algorithm=rawpy.DemosaicAlgorithm.AHD,
            output_color=rawpy.ColorSpace.raw,
            use_camera_wb=True,
            gamma=(1, 1),
            output_bps=16,
            no_auto_bright=True,
            adjust_maximum_thr=0,
        )
    theirs = ahd / 65535 * NEUTRAL @ np.linalg.inv(TO_CAMERA).T
    ours, theirs, truth = (
        encode(x[8:-8, 8:-8]) for x in (linear_srgb(each_model.denoise(dng)), theirs, scene)
    )
    assert 30 < psnr(theirs, truth) < psnr(ours, truth)
