"""`rise` keeps a phone's gain map. libultrahdr shows what an HDR screen would."""

import io

import imagecodecs
import numpy as np
import pytest
from PIL import Image
from shots import decode, encode, leaves

from ultraled_cli.files import xmp
from ultraled_cli.files.read.photo import read_photo

SCENE = leaves(96, 128) / 25
SCENE[8:40, 8:40] = 0.9
LAMP, SHADOWS = np.s_[16:32, 16:32], np.s_[56:, 56:]
VALUES = np.full((24, 32), 128, np.uint8)
VALUES[2:10, 2:10] = 255


def on_hdr_screen(path):
    return imagecodecs.ultrahdr_decode(path.read_bytes())[..., :3].astype(float)


def phone_photo(path, orientation=1, values=VALUES, coding='hdrgm:GainMapMax="2"'):
    def jpeg(pixels, attributes, **how):
        start = f'<rdf:Description xmlns:hdrgm="{xmp.NAMESPACES["hdrgm"]}" hdrgm:Version="1.0"'
        file, text = io.BytesIO(), xmp.packet(f"{start} {attributes}/>")
        Image.fromarray(pixels).save(file, "JPEG", quality=98, xmp=text, **how)
        return file.getvalue()

    tags = Image.Exif()
    tags[274] = orientation
    ordinary = (encode(SCENE) * 255).round().astype(np.uint8)
    path.write_bytes(jpeg(ordinary, "", exif=tags) + jpeg(values, coding))
    return path


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (6, 1)])
def test_lamps_stay_as_bright_and_shadows_are_not_lifted_twice(
    engine, tmp_path, orientation, turns
):
    result = engine.rise(phone_photo(tmp_path / "in.jpg", orientation))
    result.save(tmp_path / "out.jpg")
    hdr = np.rot90(on_hdr_screen(tmp_path / "out.jpg"), turns)
    ordinary = np.rot90(decode(result.pixels / 255), turns)
    assert hdr[LAMP].mean() == pytest.approx((0.9 + 1 / 64) * 4 - 1 / 64, rel=0.05)
    assert ordinary[SHADOWS].mean() > 2 * SCENE[SHADOWS].mean()
    was = (SCENE[SHADOWS] + 1 / 64) * 2 - 1 / 64
    assert hdr[SHADOWS].mean() == pytest.approx(np.maximum(ordinary[SHADOWS], was).mean(), rel=0.05)


def test_a_map_described_by_iso_21496_is_kept_and_shrunk(engine, tmp_path):
    scene = np.dstack([SCENE, np.ones(SCENE.shape[:2])]).astype(np.float16)
    scene[8:40, 8:40, :3] = (6, 4, 2)
    source = tmp_path / "in.jpg"
    source.write_bytes(imagecodecs.ultrahdr_encode(scene, gamut=imagecodecs.ULTRAHDR.CG.DISPLAY_P3))
    engine.rise(source, size=64).save(tmp_path / "out.jpg")
    assert read_photo(tmp_path / "out.jpg").hdr_gain.shape == (48, 64, 3)
    after = on_hdr_screen(tmp_path / "out.jpg")[8:16, 8:16]
    assert after.mean((0, 1)) == pytest.approx(on_hdr_screen(source)[LAMP].mean((0, 1)), rel=0.1)


def test_a_maps_gamma_and_range_are_followed(tmp_path):
    coding = 'hdrgm:GainMapMin="1" hdrgm:GainMapMax="5" hdrgm:Gamma="0.5"'
    photo = read_photo(phone_photo(tmp_path / "in.jpg", coding=coding))
    scale = photo.hdr_scale
    stops = scale.low_ev + photo.hdr_gain / 255 * (scale.high_ev - scale.low_ev)
    assert (stops[5, 5], stops[20, 20]) == pytest.approx((5, 1 + 4 * 0.5**2), abs=0.05)


def test_a_real_phones_map_is_found(data):
    photo = read_photo(data / "lowlight/pixel_ultrahdr.jpg")
    assert (photo.hdr_gain.shape, photo.hdr_scale.high_ev) == ((768, 1020), 2.205275)
    assert not photo.metadata.warnings


def test_a_cut_map_is_reported_and_the_picture_is_made(engine, tmp_path):
    path = phone_photo(tmp_path / "in.jpg")
    path.write_bytes(path.read_bytes()[:-40])
    result = engine.rise(path)
    assert "gain map" in result.warnings[0]
    result.save(tmp_path / "out.jpg")
    assert read_photo(tmp_path / "out.jpg").hdr_gain is None


def test_apples_kind_of_map_is_reported(tmp_path):
    file, image = io.BytesIO(), Image.fromarray(VALUES)
    image.save(file, "JPEG")
    image.save(file, "JPEG", xmp=b"<a>urn:com:apple:photo:2020:aux:hdrgainmap</a>")
    (tmp_path / "in.jpg").write_bytes(file.getvalue())
    assert "gain map" in read_photo(tmp_path / "in.jpg").metadata.warnings[0]
