"""Brightening finished photos."""

import cv2
import numpy as np
import pytest
from PIL import Image
from shots import encode, leaves, psnr, with_lamp
from skimage.metrics import structural_similarity


def eight_bit(linear):
    return (encode(linear) * 255).round().astype(np.uint8)


DARK = eight_bit(leaves() / 25)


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
    noisy = (
        (DARK + np.random.default_rng(0).normal(0, 2, DARK.shape)).round().clip(0).astype(np.uint8)
    )
    clean = engine.rise(DARK, strength=0).pixels / 255
    default = engine.rise(noisy).pixels / 255
    assert 0.35 < default.mean() < 0.55
    assert psnr(default, clean) > psnr(engine.rise(noisy, strength=0).pixels / 255, clean) + 3
    assert engine.rise(noisy, exposure=-2).pixels.mean() / 255 < 0.7 * default.mean()
    assert np.abs(engine.rise(noisy, tile=100).pixels / 255 - default).max() < 2.5 / 255


def test_a_black_sky_stays_black_and_a_lamp_keeps_its_shape(engine):
    scene = leaves() / 25
    scene[:100] = 0
    scene[150:200, 100:200] = np.linspace(0.3, 1, 100)[:, None]
    photo = (
        (eight_bit(scene) + np.random.default_rng(0).normal(0, 1.5, scene.shape))
        .round()
        .clip(0, 255)
        .astype(np.uint8)
    )
    result = engine.rise(photo).pixels.astype(float)
    assert result[:90].mean() < 10
    assert result[:90].std() < 3
    assert result[160:190, 185:195].mean() - result[160:190, 105:115].mean() > 8
