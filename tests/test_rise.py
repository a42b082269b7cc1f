"""Brightening finished photos."""

import json
import subprocess
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps
from shots import encode, leaves, psnr, with_lamp
from skimage.metrics import structural_similarity

from ultraled_cli.files import icc
from ultraled_cli.files.read.photo import read_photo


def eight_bit(linear):
    return (encode(linear) * 255).round().astype(np.uint8)


DARK = eight_bit(leaves() / 25)
RAMP = np.broadcast_to(np.linspace(255, 140, 384).astype(np.uint8), (256, 384))


def as_srgb(path):
    photo = read_photo(path)
    pixels = np.ascontiguousarray(np.broadcast_to(photo.pixels, (*photo.pixels.shape[:2], 3)))
    return (
        convert(pixels, icc.profile(photo.space), icc.profile("srgb")) / np.iinfo(pixels.dtype).max
    )


def convert(pixels, source, target):
    return imagecodecs.cms_transform(
        pixels, source, target, colorspace="rgb", outcolorspace="rgb", intent=1, flags=0x100
    )


def risen(engine, path):
    output = path.with_name("risen.png")
    engine.rise(path).save(output, overwrite=True)
    return as_srgb(output)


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


def in_space(space, dtype=np.uint8):
    deep = convert(DARK.astype(np.uint16) * 257, icc.profile("srgb"), icc.profile(space))
    return deep if dtype is np.uint16 else (deep / 257).round().astype(np.uint8)


MEDIAN_CUT = Image.Quantize.MEDIANCUT
SAVERS = {
    "progressive.jpg": lambda path: Image.fromarray(DARK).save(
        path, quality=100, subsampling=0, progressive=True
    ),
    "cmyk.JPEG": lambda path: Image.fromarray(DARK).convert("CMYK").save(path, quality=100),
    "p3.jpg": lambda path: Image.fromarray(in_space("p3")).save(
        path, quality=100, subsampling=0, icc_profile=icc.profile("p3")
    ),
    "adobe.png": lambda path: Image.fromarray(in_space("adobe")).save(
        path, icc_profile=icc.profile("adobe")
    ),
    "palette.png": lambda path: Image.fromarray(DARK).quantize(256, MEDIAN_CUT).save(path),
    "deep.png": lambda path: path.write_bytes(imagecodecs.png_encode(DARK.astype(np.uint16) * 257)),
    "planar.tif": lambda path: tifffile.imwrite(
        path, DARK.transpose(2, 0, 1), photometric="rgb", compression="lzw"
    ),
    "palette.tif": lambda path: Image.fromarray(DARK).quantize(256, MEDIAN_CUT).save(path),
    "prophoto.tiff": lambda path: tifffile.imwrite(
        path, in_space("prophoto", np.uint16), byteorder=">", iccprofile=icc.profile("prophoto")
    ),
    "linear.tif": lambda path: tifffile.imwrite(
        path, convert(DARK.astype(np.uint16) * 257, icc.profile("srgb"), LINEAR), iccprofile=LINEAR
    ),
    "lossless.webp": lambda path: Image.fromarray(DARK).save(path, lossless=True),
    "phone.heic": lambda path: pillow_heif.from_pillow(Image.fromarray(DARK)).save(
        path, quality=-1, chroma=444
    ),
    "ten-bit.heic": lambda path: pillow_heif.from_bytes(
        "RGB;16", (384, 256), (DARK.astype(np.uint16) * 257).tobytes()
    ).save(path, quality=-1, chroma=444),
    "misnamed.jpg": lambda path: Image.fromarray(DARK).save(path, "PNG"),
}
LINEAR = imagecodecs.cms_profile(
    "rgb",
    whitepoint=(0.3127, 0.329, 1),
    primaries=(0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1),
    gamma=1.0,
)


@pytest.mark.parametrize("name", SAVERS)
def test_every_way_of_saving_gives_the_same_picture(engine, tmp_path, name):
    SAVERS[name](tmp_path / name)
    assert psnr(as_srgb(tmp_path / name), DARK / 255) > 48
    assert psnr(risen(engine, tmp_path / name), engine.rise(DARK).pixels / 255) > 34


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".heic"])
def test_orientations(tmp_path, suffix):
    for orientation in range(1, 9):
        image, path = Image.fromarray(DARK[:64, :96] * 4), tmp_path / f"a{suffix}"
        image.getexif()[274] = orientation
        upright = np.array(ImageOps.exif_transpose(image))
        (
            pillow_heif.from_bytes("RGB", image.size, image.tobytes())
            if suffix == ".heic"
            else image
        ).save(path, exif=image.getexif().tobytes(), **{} if suffix == ".tif" else {"quality": 100})
        assert psnr(read_photo(path).pixels / 255, upright / 255) > 28


def test_format_depth_alpha_and_exif_survive(cli, program, tmp_path):
    deep = np.dstack([DARK, RAMP]).astype(np.uint16) * 257
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(deep))
    tifffile.imwrite(tmp_path / "deep.tif", deep, extrasamples=["unassalpha"])
    Image.fromarray(np.dstack([DARK[..., 1], RAMP])).save(tmp_path / "grey.png")
    Image.fromarray(DARK[..., 1]).save(tmp_path / "grey.jpg")
    Image.fromarray(np.dstack([DARK, RAMP])).save(tmp_path / "alpha.webp", lossless=True)
    SAVERS["phone.heic"](tmp_path / "phone.heic")
    exiftool = [program("exiftool"), "-n"]
    subprocess.run(
        [
            *exiftool,
            "-q",
            "-overwrite_original",
            "-ISO=800",
            "-Artist=Åsa",
            "-GPSLatitude=12.5",
            "-GPSLatitudeRef=S",
            tmp_path,
        ],
        check=True,
    )
    records = cli("rise", tmp_path, "--json").records
    assert [record["output"].rpartition(".")[2] for record in records] == [
        "webp",
        "png",
        "tif",
        "jpg",
        "png",
        "jpg",
    ]
    for record in records:
        before, after = read_photo(Path(record["input"])), read_photo(Path(record["output"]))
        assert (after.bits, after.pixels.shape) == (before.bits, before.pixels.shape)
        assert np.array_equal(after.alpha, before.alpha)
        assert after.pixels.mean() > 2.5 * before.pixels.mean()
        (tags,) = json.loads(
            subprocess.run([*exiftool, "-json", record["output"]], capture_output=True).stdout
        )
        assert (tags["ISO"], tags["Artist"], tags["GPSLatitude"]) == (800, "Åsa", -12.5)


def test_bad_photos_get_one_line(cli, tmp_path):
    Image.fromarray(DARK).save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:3000])
    (tmp_path / "text.png").write_text("not a picture")
    Image.new("1", (16000, 16000)).save(tmp_path / "huge.png", compress_level=1)
    for name, words in (
        ("cut.jpg", "damaged"),
        ("text.png", "not a JPEG"),
        ("huge.png", "250 megapixels"),
    ):
        assert cli("rise", tmp_path / name).failed_with(1, words)
    assert len(list(tmp_path.iterdir())) == 3
