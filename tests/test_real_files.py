"""Real cameras' files. These skip without them."""

import cv2
import numpy as np
import pytest
import rawpy
import tifffile
from shots import camera_values

from ultraled_cli import UltraledError
from ultraled_cli.files.exif import read_raw_metadata
from ultraled_cli.files.read.raw import read_raw

ARW = "raw/sony_a7r3_iso3200.ARW"


def test_the_concert_is_lifted_with_its_detail(cli, data, tmp_path):
    ran = cli("enhance", data / ARW, "--ratio", 100, "-o", tmp_path, "--json")
    (record,) = ran.records
    assert record["noise"] == {
        "gain_dn": pytest.approx(10.1, rel=0.1),
        "read_sigma_dn": pytest.approx(11.2, rel=0.1),
        "source": "measured",
    }
    pixels = tifffile.imread(record["output"])
    assert (pixels.shape, pixels.dtype) == ((3448, 5168, 3), np.uint16)
    picture = pixels[::4, ::4] / 65535
    assert np.median(picture.max(2)) > 0.25
    assert (picture.max(2) > 0.99).mean() < 0.02
    screen, band = picture[30:300, 500:1200], picture[380:650, 820:1050]
    assert min(screen[..., 1].std(), band[..., 1].std()) > 0.03


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("allsky_linear_jpegxl.dng", (1680, 1680)),
        ("kodak_c330_full_colour.raw", (912, 1216)),
        ("kodak_dc50.KDC", (512, 768)),
        ("magic_lantern_chart.dng", (1156, 1734)),
        ("nikon_d5000_dark.dng", (2852, 4294)),
        ("sony_a7c_jpegxl.dng", (6000, 4000)),
    ],
)
def test_each_camera_gives_a_picture(engine, data, name, shape):
    pixels = engine.enhance(data / "raw" / name, look="fusion", format="jpeg").pixels
    assert pixels.shape[:2] == shape
    assert 40 < pixels.mean() < 170
    assert np.ptp(pixels.mean((0, 1))) < 45


@pytest.mark.parametrize("name", ["magic_lantern_chart.dng", "nikon_d5000_dark.dng"])
def test_colours_agree_with_libraw(engine, data, name):
    path = data / "raw" / name
    with rawpy.imread(str(path)) as raw:
        theirs = raw.postprocess(
            half_size=True,
            use_camera_wb=True,
            no_auto_bright=True,
            gamma=(2.4, 12.92),
            adjust_maximum_thr=0,
        )
    exposure = -read_raw(path).baseline_ev
    ours = engine.enhance(
        path, ratio=1, look="fusion", lens="off", preview=True, format="jpeg", exposure=exposure
    ).pixels
    small = [
        cv2.resize(x, (24, 16), interpolation=cv2.INTER_AREA).astype(float) for x in (ours, theirs)
    ]
    assert np.abs(small[0] - small[1]).mean() < 4


@pytest.mark.parametrize(
    "name",
    [
        "broken/canon.cr3",
        "broken/nikon.nef",
        "broken/opens_but_garbage.dng",
        "metadata_only/FujiFilm.raf",
        "metadata_only/Panasonic.rw2",
    ],
)
def test_a_broken_file_gets_one_line_and_no_output(cli, data, tmp_path, name):
    assert cli("enhance", data / "raw" / name, "-o", tmp_path).failed_with(1, "damaged")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name", [ARW, "raw/nikon_d5000_dark.dng", "raw/sony_a7c_jpegxl.dng", "raw/kodak_dc50.KDC"]
)
def test_a_half_copied_file_is_refused(cli, data, tmp_path, name):
    content = (data / name).read_bytes()
    path = tmp_path / (data / name).name
    path.write_bytes(content[: len(content) * 7 // 10])
    assert cli("enhance", path).failed_with(1, "damaged")


@pytest.mark.parametrize("share", [0.4, 0.97])
@pytest.mark.parametrize(
    "name",
    [
        "allsky_linear_jpegxl.dng",
        "blackmagic_desk.dng",
        "canon_5d3_dusk.CR2",
        "kodak_c330_full_colour.raw",
        "kodak_dc50.KDC",
        "magic_lantern_chart.dng",
        "nikon_d5000_dark.dng",
        "sony_a7c_jpegxl.dng",
        "sony_a7r3_iso3200.ARW",
    ],
)
def test_a_file_whose_tail_is_zeros_is_refused(data, tmp_path, name, share):
    content = (data / "raw" / name).read_bytes()
    (tmp_path / name).write_bytes(content[: int(len(content) * share)].ljust(len(content), b"\0"))
    with pytest.raises(UltraledError, match="damaged"):
        read_raw(tmp_path / name)


@pytest.mark.parametrize("name", ["blackmagic_desk.dng", "kodak_dc50.KDC"])
def test_padding_is_no_damage(data, tmp_path, name):
    (tmp_path / name).write_bytes((data / "raw" / name).read_bytes() + bytes(70_000))
    assert np.array_equal(read_raw(tmp_path / name).samples, read_raw(data / "raw" / name).samples)


def test_gopros_compression_is_named(cli, data, tmp_path):
    ran = cli("enhance", data / "raw/unsupported/gopro_hero6.GPR", "-o", tmp_path)
    assert ran.failed_with(1, "VC-5")


def test_lossless_jpeg_agrees_with_libraw(data):
    path = data / "raw/blackmagic_desk.dng"
    with rawpy.imread(str(path)) as raw:
        assert np.array_equal(read_raw(path).samples, raw.raw_image[16:-16, 16:-16] - 256.0)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("broken/canon.cr3", ("Canon EOS M50", 12800, 1 / 80)),
        ("metadata_only/FujiFilm.raf", ("FUJIFILM FinePix S5Pro", 100, 1 / 250)),
        ("metadata_only/Panasonic.rw2", ("Panasonic DMC-LX3", 80, 1 / 250)),
    ],
)
def test_exif_is_read_wherever_the_maker_keeps_it(data, name, expected):
    with (data / "raw" / name).open("rb") as file:
        metadata = read_raw_metadata(file)
    assert (metadata.camera, metadata.iso, metadata.shutter_s) == expected


def test_the_masked_border_corrects_a_wrong_black_tag(data):
    assert read_raw(data / "raw/magic_lantern_chart.dng").black_dn == pytest.approx(2048.5, abs=1)


def test_a_real_sensors_own_skew_does_not_tint_its_silhouettes(engine, data):
    def red_dn(**options):
        red = camera_values(engine.denoise(data / ARW, preview=True, lens="off", **options))[..., 0]
        return np.quantile(red, 0.04) * 15871

    assert red_dn() == pytest.approx(red_dn(black_level=512), abs=0.5)
