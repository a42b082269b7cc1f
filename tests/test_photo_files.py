"""Photos as people save them: each is read rightly, or refused with the true cause."""

import io
import json
import struct
import subprocess
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps
from shots import decode, encode, leaves, psnr

from ultraled_cli import UltraledError
from ultraled_cli.files import icc
from ultraled_cli.files.read.photo import read_photo

DARK = (encode(leaves() / 25) * 255).round().astype(np.uint8)
RAMP = np.broadcast_to(np.linspace(255, 140, 384).astype(np.uint8), (256, 384))
LIGHT = leaves(48, 64) / 4
NOISY = np.random.default_rng(0).integers(5, 90, (96, 128, 3), np.uint8)
# From linear sRGB, as ITU-R BT.2087 and Display P3's definition give them.
TO_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
TO_P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])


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


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".heic", ".avif"])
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


def bt709(linear):
    return np.where(linear < 0.018, 4.5 * linear, 1.099 * linear**0.45 - 0.099)


def avif(values, bits=10, **codes):
    whole = (values * (2**bits - 1)).round().astype(np.uint16 if bits > 8 else np.uint8)
    return imagecodecs.avif_encode(whole, 100, speed=10, bitspersample=bits, **codes)


def heic(values, **codes):
    file, deep = io.BytesIO(), (values * 65535).round().astype(np.uint16)
    image = pillow_heif.from_bytes("RGB;16", values.shape[1::-1], deep.tobytes())
    image.save(file, quality=-1, chroma=444, matrix_coefficients=0, full_range_flag=1, **codes)
    return file.getvalue()


def png(values, **chunks):
    data = imagecodecs.png_encode((values * 65535).round().astype(np.uint16))
    extra = b"".join(
        len(body).to_bytes(4) + kind.encode() + body + zlib.crc32(kind.encode() + body).to_bytes(4)
        for kind, body in chunks.items()
    )
    return data[:33] + extra + data[33:]


def fixed(*numbers):
    return b"".join(round(number * 1e5).to_bytes(4) for number in numbers)


P3_CHROMATICITIES = fixed(0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
CODED = {
    "2020.avif": lambda: avif(encode(LIGHT @ TO_2020.T), primaries=9, transfer=13),
    "p3.avif": lambda: avif(encode(LIGHT @ TO_P3.T), 8, primaries=12, transfer=13),
    "709.avif": lambda: avif(bt709(LIGHT), 12, primaries=1, transfer=1),
    "unspecified.avif": lambda: avif(encode(LIGHT)),
    "2020.heic": lambda: heic(
        encode(LIGHT @ TO_2020.T), color_primaries=9, transfer_characteristics=13
    ),
    "2020.png": lambda: png(bt709(LIGHT @ TO_2020.T), cICP=bytes((9, 14, 0, 1)), gAMA=fixed(1)),
    "narrow.png": lambda: png((16 + 219 * encode(LIGHT)) / 255, cICP=bytes((1, 13, 0, 0))),
    "linear.png": lambda: png(LIGHT, gAMA=fixed(1)),
    "p3.png": lambda: png(
        (LIGHT @ TO_P3.T) ** (1 / 1.8), gAMA=fixed(1 / 1.8), cHRM=P3_CHROMATICITIES
    ),
    "old-srgb.png": lambda: png(encode(LIGHT), gAMA=fixed(0.45455)),
    "srgb-wins.png": lambda: png(encode(LIGHT), sRGB=bytes(1), cHRM=P3_CHROMATICITIES),
}


def stored(folder, name, data):
    (folder / name).write_bytes(data)
    return folder / name


@pytest.mark.parametrize("name", CODED)
def test_colour_stated_by_codes(tmp_path, name):
    assert psnr(as_srgb(stored(tmp_path, name, CODED[name]())), encode(LIGHT)) > 52


def test_a_grey_picture_with_codes_keeps_its_brightness(tmp_path):
    photo = read_photo(stored(tmp_path, "a.png", png(LIGHT[..., 1], cICP=bytes((9, 8, 0, 1)))))
    assert photo.space == "srgb"
    assert decode(photo.pixels / 65535) == pytest.approx(LIGHT[..., 1:2], abs=5e-4)


@pytest.mark.parametrize("bits", [10, 12])
def test_a_deep_avif_keeps_every_step_and_its_alpha(tmp_path, bits):
    steps = np.arange(1024).reshape(32, 32, 1).repeat(4, 2) / (2**bits - 1)
    photo = read_photo(stored(tmp_path, "a.avif", avif(steps, bits)))
    assert photo.bits == 16
    assert np.dstack([photo.pixels, photo.alpha]) / 65535 == pytest.approx(steps, abs=1e-5)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (lambda: avif(LIGHT, primaries=9, transfer=16), "HDR"),
        (lambda: heic(LIGHT, color_primaries=9, transfer_characteristics=18), "HDR"),
        (lambda: png(LIGHT, cICP=bytes((9, 16, 0, 1))), "HDR"),
        (lambda: png(LIGHT, cICP=bytes((10, 17, 0, 1))), "colour codes"),
    ],
)
def test_codes_that_we_cannot_follow_are_named(tmp_path, data, words):
    with pytest.raises(UltraledError, match=words):
        read_photo(stored(tmp_path, "a.png", data()))


def saved(kind, pixels=NOISY, **how):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **how)
    return file.getvalue()


@pytest.mark.parametrize(
    ("kind", "words"),
    [("TIFF", "several pages"), *((kind, "animation") for kind in ("PNG", "WEBP", "AVIF"))],
)
def test_several_pictures_in_one_file_are_refused(tmp_path, kind, words):
    data = saved(kind, save_all=True, append_images=[Image.fromarray(NOISY[::-1])])
    with pytest.raises(UltraledError, match=words):
        read_photo(stored(tmp_path, f"a.{kind}", data))


@pytest.mark.parametrize("order", [(1, 4), (4, 1)])
def test_a_tiffs_thumbnail_is_no_page(tmp_path, order):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for step in order:
            tiff.write(NOISY[::step, ::step], subfiletype=int(step > 1), metadata=None)
    assert np.array_equal(read_photo(tmp_path / "a.tif").pixels, NOISY)


JPEGS = [{}, {"progressive": True}, {"restart_marker_blocks": 1}]


@pytest.mark.parametrize("how", JPEGS)
@pytest.mark.parametrize("padding", [0, 3, 4096])
def test_a_jpeg_that_lacks_only_its_end_marker_is_read(tmp_path, how, padding):
    for pixels in (NOISY, np.zeros_like(NOISY)):
        data = saved("JPEG", pixels, **how)
        photo = read_photo(stored(tmp_path, "a.jpg", data[:-2] + bytes(padding)))
        assert np.array_equal(photo.pixels, Image.open(io.BytesIO(data)))


@pytest.mark.parametrize("how", JPEGS)
def test_a_jpeg_cut_anywhere_is_refused(tmp_path, how):
    data = saved("JPEG", NOISY[:32, :48], **how)
    markers = [at for at in range(700, len(data) - 9) if data[at] == 0xFF and data[at + 1]]
    for cut in [*range(100, len(data) - 9, 37), *markers, *(at + 2 for at in markers)]:
        with pytest.raises(UltraledError, match="copy it again"):
            read_photo(stored(tmp_path, "a.jpg", data[:cut]))


def tiff(pixels=NOISY, **how):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **how)
    return file.getvalue()


WHOLE = {
    "a.jpg": lambda: saved("JPEG"),
    "progressive.jpg": lambda: saved("JPEG", progressive=True),
    "a.png": lambda: saved("PNG"),
    "a.webp": lambda: saved("WEBP"),
    "tagged.webp": lambda: saved("WEBP", lossless=True, icc_profile=icc.profile("p3"), xmp=b"<a/>"),
    "a.avif": lambda: saved("AVIF", speed=10),
    "a.heic": lambda: heic(NOISY / 255),
    "plain.tif": tiff,
    "deep.tif": lambda: tiff(NOISY.astype(np.uint16) * 257, rowsperstrip=8),
    "lzw.tif": lambda: tiff(compression="lzw"),
    "packbits.tif": lambda: tiff(compression="packbits"),
    "jpeg.tif": lambda: tiff(compression="jpeg"),
    "directory-last.tif": lambda: saved("TIFF", compression="tiff_lzw"),
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_half_copied_photo_is_refused_and_a_padded_one_is_not(tmp_path, name):
    data = WHOLE[name]()
    assert read_photo(stored(tmp_path, name, data + bytes(4096))).pixels.shape == NOISY.shape
    for share in (0.3, 0.5, 0.9):
        path = stored(tmp_path, name, data[: int(share * len(data))].ljust(len(data), b"\0"))
        with pytest.raises(UltraledError, match="partly copied"):
            read_photo(path)


def test_black_at_the_foot_of_a_picture_is_no_damage(tmp_path):
    rows, columns = np.indices(NOISY.shape[:2])
    for lit in (rows < 60, rows < 60 - columns / 9, rows < 40 + columns / 9, rows < 0):
        pixels = NOISY * lit[..., None]
        for data in (
            tiff(pixels),
            tiff(pixels, compression="lzw"),
            saved("WEBP", pixels, lossless=True),
        ):
            assert np.array_equal(read_photo(stored(tmp_path, "a.tif", data)).pixels, pixels)


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "PNG"])
def test_damaged_tags_do_not_cost_the_picture(tmp_path, kind):
    for block in (b"Exif\0\0garbage!", b"Exif\0\0II*\0" + struct.pack("<IH", 8, 999)):
        path = stored(tmp_path, f"a.{kind}", saved(kind, exif=block))
        assert read_photo(path).pixels.shape == NOISY.shape
