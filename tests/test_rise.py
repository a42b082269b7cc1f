"""Brightening finished photos."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from shots import encode, leaves, psnr, with_lamp
from skimage.metrics import structural_similarity

from ultraled_cli.nets.model import Model
from ultraled_cli.render.photo_tone import Tone
from ultraled_cli.store.models import find_model


def eight_bit(linear):
    return (encode(linear) * 255).round().astype(np.uint8)


DARK = eight_bit(leaves() / 25)
LIT = np.s_[70:180, 110:270]


def noisy(photo, sigma):
    noise = np.random.default_rng(0).normal(0, sigma, photo.shape)
    return (photo + noise).round().clip(0, 255).astype(np.uint8)


def window_at_night():
    scene = leaves() / 80
    scene[60:190, 100:280] = leaves(seed=2)[60:190, 100:280]
    return eight_bit(scene)


def backlit():
    scene = leaves() / 8
    scene[:120] = np.linspace(0.6, 0.9, 120)[:, None, None] * (0.6, 0.8, 1)
    return eight_bit(scene)


def moon():
    scene = np.full_like(leaves(), 0.001)
    scene[60:190, 100:280] = 0.25 + leaves()[60:190, 100:280].mean(2, keepdims=True)
    return noisy(eight_bit(scene), 1)


def test_real_pairs_score_above_the_best_peer(engine, data):
    scores = []
    for path in sorted((data / "lowlight/low").iterdir()):
        ours, reference = (
            engine.rise(path).pixels,
            np.array(Image.open(data / "lowlight/high" / path.name)),
        )
        scores.append(
            (
                psnr(ours / 255, reference / 255),
                structural_similarity(ours, reference, channel_axis=2),
            )
        )
    assert (np.mean(scores, 0) > (19.5, 0.76)).all()


def test_well_exposed_photos_and_results_are_left_alone(engine):
    for photo in (eight_bit(leaves()), eight_bit(leaves(seed=2) * 0.6), engine.rise(DARK).pixels):
        assert psnr(engine.rise(photo).pixels / 255, photo / 255) > 30


@pytest.mark.parametrize("finish", [True, False])
@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 70), (40, 3, 3), (64, 64, 3)])
def test_black_and_white_stay_as_they_are(engine, shape, finish):
    assert engine.rise(np.zeros(shape, np.uint8), finish=finish).pixels.max() <= 4
    white = engine.rise(np.full(shape, 255, np.uint8), finish=finish)
    assert white.pixels.min() >= 240
    assert np.isfinite(white.ratio)


def test_a_photo_and_its_thumbnail_get_the_same_exposure(engine):
    large = eight_bit(with_lamp(leaves(768, 1152) / 25, 200, 300, 50))
    small = cv2.resize(large, (144, 96), interpolation=cv2.INTER_AREA)
    assert engine.rise(small).pixels.mean() == pytest.approx(
        engine.rise(large).pixels.mean(), rel=0.03
    )


def test_strength_exposure_and_tiles(engine):
    grainy = noisy(DARK, 2)
    clean = engine.rise(DARK, strength=0).pixels / 255
    default = engine.rise(grainy).pixels / 255
    assert 0.35 < default.mean() < 0.55
    assert psnr(default, clean) > psnr(engine.rise(grainy, strength=0).pixels / 255, clean) + 3
    assert engine.rise(grainy, exposure=-2).pixels.mean() / 255 < 0.7 * default.mean()
    assert np.abs(engine.rise(grainy, tile=100).pixels / 255 - default).max() < 2.5 / 255


def test_a_black_sky_stays_black_and_a_lamp_keeps_its_shape(engine):
    scene = leaves() / 25
    scene[:100] = 0
    scene[150:200, 100:200] = np.linspace(0.3, 1, 100)[:, None]
    result = engine.rise(noisy(eight_bit(scene), 1.5)).pixels.astype(float)
    assert result[:90].mean() < 10
    assert result[:90].std() < 3
    assert result[160:190, 185:195].mean() - result[160:190, 105:115].mean() > 8


@pytest.mark.parametrize("make", [window_at_night, moon])
def test_a_lit_subject_keeps_its_contrast_and_its_brightness(engine, make):
    before = make()
    after = engine.rise(before).pixels
    assert after[LIT].std() > 0.8 * before[LIT].std()
    assert after[LIT].mean() - before[LIT].mean() < 40


def test_the_street_around_a_lit_window_is_opened(engine):
    before = window_at_night()
    assert engine.rise(before).pixels[200:].mean() > 4 * before[200:].mean()


@pytest.mark.parametrize("dimming", [30, 150])
def test_a_small_lamp_does_not_keep_a_dim_room_dark(engine, dimming):
    room = leaves() / dimming
    room[:, :150] = room.mean((0, 1))
    lit = room.copy()
    lit[20:60, 40:90] = 0.8
    without, beside = (engine.rise(eight_bit(x)).pixels[100:].mean() for x in (room, lit))
    assert beside > 2 / 3 * without


def test_backlit_shade_opens_under_an_unchanged_sky_with_no_halo(engine):
    before = backlit()
    after = engine.rise(before).pixels.astype(float)
    lifts = after.mean((1, 2)) / before.mean((1, 2))
    assert np.abs(after - before)[:117].max() <= 4
    assert lifts[124:].min() > 1.6
    assert lifts[124:134].mean() == pytest.approx(lifts[200:].mean(), rel=0.2)


@pytest.mark.parametrize("make", [window_at_night, backlit, moon])
def test_a_second_run_leaves_uneven_scenes_alone(engine, make):
    once = engine.rise(make()).pixels
    assert psnr(engine.rise(once).pixels / 255, once / 255) > 30


@pytest.mark.parametrize("level", [3, 8])
def test_an_empty_sky_stays_dark(engine, level):
    sky = noisy(np.full((256, 384, 3), level), 1.5)
    sky[20::40, 15::50] = 200
    assert engine.rise(sky).pixels.mean() < 20


def test_gold_stays_gold(engine):
    photo = eight_bit(leaves().mean(2, keepdims=True) * (1, 0.5, 0.08) / 8)
    before, after = (
        cv2.cvtColor(pixels.mean((0, 1), keepdims=True).astype("f4"), cv2.COLOR_RGB2HSV)[0, 0]
        for pixels in (photo, engine.rise(photo).pixels)
    )
    assert after[2] > 1.5 * before[2]
    assert abs(after[0] - before[0]) < 3
    assert after[1] > 0.7 * before[1]


@pytest.mark.parametrize("cast", [(1, 0, 1), (0, 1, 0)])
def test_a_cast_in_very_dark_shadows_is_not_lifted_with_them(engine, cast):
    grey = encode(leaves().mean(2, keepdims=True) / 100) * 255
    photo = noisy(grey + cast, 1)

    def tint(pixels):
        return abs(pixels.mean((0, 1)) @ (0.5, -1, 0.5)) / pixels.mean()

    assert tint(engine.rise(photo).pixels) < 0.5 * tint(photo)


def test_any_tone_rises_keeps_hue_and_does_nothing_without_a_lift():
    random = torch.Generator().manual_seed(0)
    contrast, bend, stops = torch.rand(3, 200, 1, 1, 1, generator=random) * 2 - 1
    tone = Tone(torch.zeros(200, 3, 1, 1), contrast * 2.5, bend * 5, contrast * 0.3)
    wedge = torch.linspace(0, 1, 100).expand(200, 3, 1, 100)
    lifted = tone.lifted(wedge, stops * 4 + 4)
    assert (lifted.diff() > 0).all()
    assert torch.allclose(lifted[..., [0, -1]], wedge[..., [0, -1]], atol=1e-5)
    colours = torch.tensor([0.3, 0.2, 0.1]).view(1, 3, 1, 1) * (wedge + 0.2)
    red, green, blue = tone.lifted(colours, stops + 2).split(1, 1)
    assert torch.allclose(green, (red + blue) / 2, atol=1e-3)
    cast = replace(tone, cast=tone.cast + 0.02)
    assert torch.allclose(cast.lifted(colours, stops * 0), colours, atol=1e-5)


@pytest.mark.parametrize("finish", [True, False])
def test_contrast_and_saturation(engine, finish):
    def risen(**settings):
        return engine.rise(DARK, finish=finish, strength=0, **settings).pixels.astype(float)

    spreads = [risen(contrast=value).mean(2).std() for value in (0.5, 1, 1.5)]
    colours = [np.ptp(risen(saturation=value), axis=2).mean() for value in (0, 1, 1.5)]
    assert spreads[0] * 1.1 < spreads[1] < spreads[2] / 1.1
    assert colours[0] < 0.01
    assert colours[2] > 1.2 * colours[1]


@pytest.mark.parametrize("channels", [[0, 1, 2], [1], [0, 1, 2, 2]])
def test_the_sheet_shows_the_photo_its_lift_and_the_result(engine, channels):
    photo = backlit()[..., channels]
    photo[..., 3:] = 255
    before, chart, after = np.split(engine.rise(photo, compare=True).pixels, 3, 1)
    assert (before == photo).all()
    assert (after == engine.rise(photo).pixels).all()
    assert chart[:100, :, :3].mean() < 20
    assert chart[140:, :, :3].mean() > 100


def test_a_model_from_before_the_meter_borrows_it(engine, tmp_path):
    model = Model.load(find_model("rise"))
    for part in ("tone", "light"):
        del model.nets[part], model.header.parts[part]
    model.save(tmp_path / "old.safetensors")
    assert (
        engine.rise(DARK, model=tmp_path / "old.safetensors").pixels == engine.rise(DARK).pixels
    ).all()
