"""Lens corrections from each source of data, on generated frames and on real files."""

import io
import subprocess
from dataclasses import replace

import lensfunpy
import numpy as np
import optics
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from optics import HEIGHT, POINTS, RADIUS, WIDTH, radial, sony_table, vignette, warp
from shots import NEUTRAL, XTRANS, camera_values, leaves, opcode_tag, shoot, shown, wall, with_lamp

from ultraled_cli import Options, UltraledError
from ultraled_cli.files.exif import read_raw_metadata
from ultraled_cli.files.read.maker_lens import read_makers_lens
from ultraled_cli.files.read.raw import read_raw
from ultraled_cli.geometry import Window, whole
from ultraled_cli.lenses import RADII, Distortion, Lens, grid_of
from ultraled_cli.pipelines.lens_stages import Correction
from ultraled_cli.pipelines.prepare import prepare_file
from ultraled_cli.render.warp import opencv_reader, torch_reader
from ultraled_cli.store.lensfun import look_up

LIST_1, LIST_2, LIST_3 = 51008, 51009, 51022
SIZE, CORNER = (HEIGHT, WIDTH), complex(WIDTH, HEIGHT) / (2 * RADIUS)
ISO_100 = {"gain": 0.25, "read": 0.6, "camera_rgb": True}
PLAIN = {"ratio": 1, "look": "fusion"}
KNOTS = np.linspace(0, 1, 11)
BARREL = [1, -0.1, 0.02, 0, 0, 0]


def barrel(r):
    return 1 - 0.1 * r**2 + 0.02 * r**4


def falloff(r):
    return 1 + 1.2 * r**2 + 0.3 * r**4


def off_centre(z):
    """The DNG specification's formula, with tangential terms 0.01 and -0.02 about (0.55, 0.45)."""
    centre = complex(0.05 * WIDTH, -0.05 * HEIGHT) / RADIUS
    unit = abs(complex(0.55 * WIDTH, 0.55 * HEIGHT)) / RADIUS
    d = (z - centre) / unit
    x, y, r = d.real, d.imag, abs(d)
    across = barrel(r) * x + 0.01 * 2 * x * y - 0.02 * (r**2 + 2 * x**2)
    down = barrel(r) * y - 0.02 * 2 * x * y + 0.01 * (r**2 + 2 * y**2)
    return centre + unit * (across + 1j * down)


def named(lens, focal_mm=24, make="Canon", model="Canon EOS 5D Mark III"):
    texts = [(271, "s", 0, make), (272, "s", 0, model), (42036, "s", 0, lens)]
    return [*texts, (37386, "2I", 1, (focal_mm, 1)), (33437, "2I", 1, (4, 1))]


def lensfun_modifier(flags, scale=1):
    """Asked in the plain way, for the whole picture."""
    (lens,) = (x for x in DATABASE.lenses if x.model == "Canon EF 24-70mm f/2.8L II USM")
    modifier = lensfunpy.Modifier(lens, 1, scale * WIDTH, scale * HEIGHT)
    modifier.initialize(24, 4, scale=1, pixel_format=np.float32, flags=flags)
    return modifier


def lensfun_scale(r):
    drawn = lensfun_modifier(lensfunpy.ModifyFlags.DISTORTION).apply_geometry_distortion()
    scales = np.hypot(drawn[..., 0] + 0.5 - WIDTH / 2, drawn[..., 1] + 0.5 - HEIGHT / 2) / RADIUS
    return np.polyval(np.polyfit(abs(POINTS).ravel(), (scales / abs(POINTS)).ravel(), 3), r)


DATABASE = lensfunpy.Database(load_common=False)
ZOOM = named("EF24-70mm f/2.8L II USM")
SONY_BARREL = sony_table(0x7037, lambda r: (barrel(r) - 1) * 2**14)
SONY_FALLOFF = sony_table(0x7032, lambda r: 2**13 * np.log2(1 + np.log2(falloff(r))))
WARP_2 = warp([1, 0, -0.1, 0, 0.02, *[0] * 13, 1]) + bytes(4)
FUJI = optics.raf(
    [*KNOTS, *-8 * KNOTS**2],
    [*KNOTS[1:], *[0.008] * 10, *[-0.006] * 10],
    [*KNOTS, *100 / falloff(KNOTS)],
)
OLYMPUS = [-0.1, 0.02, 0, 0.97], [0.008, 0, 0, -0.006, 0, 0]

# The tags of a DNG or the bytes of a maker's file, and the true point behind each pixel.
DISTORTIONS = {
    "list 3": ([opcode_tag(LIST_3, (1, 0, warp(BARREL)))], lambda: optics.undone(radial(barrel))),
    "list 2": ([opcode_tag(LIST_2, (1, 0, warp(BARREL)))], lambda: optics.undone(radial(barrel))),
    "off centre": (
        [opcode_tag(LIST_3, (1, 1, warp([*BARREL[:4], 0.01, -0.02], centre=(0.55, 0.45))))],
        lambda: optics.undone(off_centre),
    ),
    "pincushion": (
        [opcode_tag(LIST_3, (1, 1, warp([1, 0.06, 0, 0, 0, 0])))],
        lambda: optics.undone(radial(lambda r: 1 + 0.06 * r**2)),
    ),
    "fisheye": (
        [opcode_tag(LIST_3, (2, 0, warp([1, 0.2, 0.1, 0])))],
        lambda: optics.undone(
            radial(lambda r: np.polyval([0.1, 0, 0.2, 0, 1, 0], np.arctan(r)) / r)
        ),
    ),
    "version 2 and its fallback": (
        [opcode_tag(LIST_3, (14, 1, WARP_2), (1, 0, warp([1, -0.05, 0, 0, 0, 0])))],
        lambda: optics.undone(radial(barrel)),
    ),
    "sony": ([SONY_BARREL], lambda: optics.undone(radial(barrel))),
    "lensfun": (ZOOM, lambda: optics.undone(radial(lensfun_scale))),
    "fuji": (FUJI, lambda: POINTS / (1 - 0.08 * abs(POINTS) ** 2)),
    "olympus": (
        optics.orf(*OLYMPUS),
        lambda: optics.undone(radial(lambda r: 0.97 * barrel(0.97 * r))),
    ),
    "panasonic": (
        optics.rw2(0.12, 0.02, -0.02, 0.05),
        lambda: POINTS * (1 + np.polyval([-0.02, 0.02, 0.12, 0], abs(POINTS) ** 2) / 1.05),
    ),
}


@pytest.fixture
def shot(tmp_path):
    def frame_of(camera_rgb, data=(), pattern="RGGB", **dng):
        """A maker's own file is too hard to generate whole, so its tables join a DNG's frame."""
        tags = () if isinstance(data, bytes) else data
        path = shoot(tmp_path / "in.dng", camera_rgb, pattern, dng={"tags": tags, **dng}, **ISO_100)
        frame = read_raw(path)
        if isinstance(data, bytes):
            return replace(frame, lens=read_makers_lens(io.BytesIO(data), frame.size))
        return frame

    return frame_of


@pytest.fixture
def through_dng(engine, tmp_path):
    def denoised(frame, **settings):
        engine.denoise(frame, **settings).save(tmp_path / "out.dng", overwrite=True)
        return tmp_path / "out.dng"

    return denoised


@pytest.mark.parametrize("source", DISTORTIONS)
def test_a_grid_comes_out_straight(engine, shot, source):
    data, true = DISTORTIONS[source]
    result = engine.enhance(shot(optics.dots(true()), data), lens=("distortion",), **PLAIN)
    assert result.pixels.shape[:2] == SIZE
    assert optics.grid_error_px(result) < 0.15


@pytest.mark.parametrize("source", ["off centre", "list 2", "sony", "lensfun", "panasonic"])
def test_the_dng_leaves_distortion_to_its_reader_even_with_lens_off(
    engine, shot, through_dng, source
):
    data, true = DISTORTIONS[source]
    path = through_dng(shot(optics.dots(true()), data), lens="off")
    assert read_raw(path).lens.distortion is not None
    assert optics.grid_error_px(engine.enhance(path, lens="off", **PLAIN)) > 1
    assert optics.grid_error_px(engine.enhance(path, lens=("distortion",), **PLAIN)) < 0.2


@given(st.floats(-0.15, 0.12), st.floats(-0.02, 0.03), st.complex_numbers(max_magnitude=0.1))
def test_the_picture_reaches_the_sensors_edge_and_no_further(k2, k4, centre):
    bend = Distortion("lensfun", 1 + k2 * RADII**2 + k4 * RADII**4, centre, centre / 10)
    assume(bend.is_plausible(CORNER))
    shares = np.linspace(0, 1, 41)
    drawn = bend.on_sensor(grid_of(CORNER, shares, shares) * bend.zoom_to_fill(CORNER))
    reach = max(abs(drawn.real).max() / CORNER.real, abs(drawn.imag).max() / CORNER.imag)
    assert reach == pytest.approx(1, abs=3e-4)


def lensfun_falloff():
    """Asked at a larger size, since lensfun's corner is the middle of the last pixel."""
    gains = np.ones((5 * HEIGHT, 5 * WIDTH, 3), np.float32)
    lensfun_modifier(lensfunpy.ModifyFlags.VIGNETTING, 5).apply_color_modification(gains)
    return gains[2::5, 2::5]


def tinted(points):
    return 1 + abs(points[..., None] - 0.1) ** 2 * [1.5, 1, 0.8]


TINTED_MAP = optics.gain_map(tinted(grid_of(CORNER, *[np.linspace(0, 1, 25)] * 2)))
RADIAL = falloff(abs(POINTS))[..., None]
VIGNETTES = {
    "radial in list 1": ([opcode_tag(LIST_1, (3, 1, vignette(1.2, 0.3)))], lambda: RADIAL),
    "radial in list 2": ([opcode_tag(LIST_2, (3, 0, vignette(1.2, 0.3)))], lambda: RADIAL),
    "optional map": ([opcode_tag(LIST_3, (9, 1, TINTED_MAP))], lambda: tinted(POINTS)),
    "mandatory map": ([opcode_tag(LIST_3, (9, 0, TINTED_MAP))], lambda: tinted(POINTS)),
    "before a warp": (
        [opcode_tag(LIST_3, (3, 1, vignette(1.2, 0.3)), (1, 1, warp(BARREL)))],
        lambda: RADIAL,
    ),
    "after a warp": (
        [opcode_tag(LIST_3, (1, 1, warp(BARREL)), (3, 1, vignette(1.2, 0.3)))],
        lambda: falloff(abs(optics.undone(radial(barrel))))[..., None],
    ),
    "sony": ([SONY_FALLOFF], lambda: RADIAL),
    "sony, half done in the camera": ([SONY_FALLOFF, (0x7031, "h", 1, 257)], lambda: RADIAL**0.5),
    "fuji": (FUJI, lambda: RADIAL),
    "lensfun": (ZOOM, lensfun_falloff),
    "the file's own before lensfun": (
        [*ZOOM, opcode_tag(LIST_3, (3, 0, vignette(1.2, 0.3)))],
        lambda: RADIAL,
    ),
}


@pytest.mark.parametrize("source", VIGNETTES)
def test_a_flat_field_comes_out_even_and_is_corrected_once(engine, shot, through_dng, source):
    data, gains = VIGNETTES[source]
    frame = shot(0.2 * NEUTRAL / gains(), data)
    assert optics.unevenness(engine.enhance(frame, **PLAIN)) < 0.03
    assert optics.unevenness(engine.enhance(through_dng(frame), **PLAIN)) < 0.03


@pytest.mark.parametrize(("is_optional", "applied"), [(0, ["vignetting"]), (1, [])])
def test_lens_off_leaves_only_mandatory_shading(engine, shot, is_optional, applied):
    frame = shot(0.2 * NEUTRAL / RADIAL, [opcode_tag(LIST_3, (3, is_optional, vignette(1.2, 0.3)))])
    result = engine.enhance(frame, lens="off", **PLAIN)
    assert (optics.unevenness(result) > 0.5) == is_optional
    assert (result.lens["found"], result.lens["applied"]) == ({"vignetting": "dng"}, applied)


def test_a_lifted_or_cropped_dng_gets_no_profile_again(engine, shot, through_dng, tmp_path):
    frame = shot(0.2 * NEUTRAL / lensfun_falloff(), ZOOM)
    engine.enhance(frame, format="dng", **PLAIN).save(tmp_path / "lifted.dng")
    assert engine.enhance(tmp_path / "lifted.dng", **PLAIN).lens["applied"] == []
    corner = engine.enhance(through_dng(frame, crop=(0, 0, 96, 64)), **PLAIN)
    assert corner.lens["found"] == {"vignetting": "dng"}
    assert np.ptp(shown(corner)[4:-4, 4:-4].mean((1, 2))) < 0.01


FRINGES = {
    "dng": [opcode_tag(LIST_3, (1, 1, warp(*([k, 0, 0, 0, 0, 0] for k in (1.008, 1, 0.994)))))],
    "sony": [sony_table(0x7035, lambda r: 0 * r + 0.008 * 2**21, lambda r: 0 * r - 0.006 * 2**21)],
    "fuji": FUJI,
    "olympus": optics.orf(*OLYMPUS, mark=b"OM SYSTEM\0\0\0II\x04\0"),
    "frame": [],
}


@pytest.mark.parametrize(
    ("source", "pattern"),
    [
        *((source, "RGGB") for source in FRINGES),
        ("frame", "GBRG"),
        ("frame", XTRANS),
        ("frame", "linear"),
    ],
)
def test_fringes_go_from_the_dng(engine, shot, source, pattern):
    frame = shot(optics.fringed(1.008, 0.994), FRINGES[source], pattern)
    result, ideal = engine.denoise(frame), engine.denoise(shot(optics.fringed(1, 1), [], pattern))
    assert (result.lens["found"]["ca"], result.lens["applied"]) == (source, ["ca"])
    assert optics.fringe(camera_values(result)) < optics.fringe(camera_values(ideal)) + 0.03


@pytest.mark.parametrize("source", ["dng", "sony"])
@pytest.mark.parametrize(("lens", "applied"), [("auto", []), ("off", ["ca"])])
def test_fringes_are_corrected_once(engine, shot, through_dng, source, lens, applied):
    path = through_dng(shot(optics.fringed(1.008, 0.994), FRINGES[source]), lens=lens)
    again = engine.denoise(path)
    assert again.lens["applied"] == applied
    assert optics.fringe(camera_values(again)) < 0.1


def shifted_sideways():
    return np.dstack([optics.blobs(POINTS + shift / RADIUS) for shift in (1, 0, -1)]) * NEUTRAL


@pytest.mark.parametrize(
    "scene",
    [
        lambda: optics.fringed(1, 1),
        lambda: leaves(*SIZE) * NEUTRAL,
        lambda: wall(0.1, *SIZE),
        lambda: optics.fringed(1.008, 0.994) / 5000,
        shifted_sideways,
        lambda: np.where(POINTS.real[..., None] > 0.5, shifted_sideways(), 0.1),
    ],
    ids=["no fringes", "coloured things", "no edges", "too dark", "not radial", "on one side"],
)
def test_a_frame_that_cannot_tell_is_left_alone(engine, shot, scene):
    assert engine.denoise(shot(scene()), preview=True).lens["found"] == {}


@pytest.mark.parametrize("orientation", [1, 6])
def test_default_scale_makes_pixels_square(engine, shot, through_dng, orientation):
    scene = with_lamp(wall(0.02, 96, 192), 48, 96, 30, 0.3)[:, ::2] * NEUTRAL
    frame = shot(scene, [(50718, "2I", 2, (2, 1, 1, 1))], orientation=orientation)
    for source in (frame, through_dng(frame)):
        disc = shown(engine.enhance(source, **PLAIN))[..., 1] > 0.4
        assert disc.shape == ((96, 192) if orientation == 1 else (192, 96))
        assert disc.any(0).sum() == pytest.approx(disc.any(1).sum(), abs=2)


def test_tiles_crops_and_previews_agree_with_the_whole_frame(engine, shot):
    planes = [[k, *BARREL[1:]] for k in (1.004, 1, 0.997)]
    tags = [
        opcode_tag(LIST_3, (3, 1, vignette(1.2)), (1, 1, warp(*planes))),
        (50718, "2I", 2, (5, 4, 1, 1)),
    ]
    frame = shot(leaves(*SIZE) / 20, tags, orientation=8)
    full = shown(engine.enhance(frame, ratio=10))
    assert np.abs(shown(engine.enhance(frame, ratio=10, tile=100)) - full).max() < 0.01
    crop = engine.enhance(frame, ratio=10, crop=(131, 277, 61, 83))
    assert np.abs(shown(crop) - full[277:, 131:]).max() < 0.01
    preview = shown(engine.enhance(frame, ratio=10, preview=True))
    halved = full.reshape(len(full) // 2, 2, -1, 2, 3).mean((1, 3))
    assert np.abs(preview - halved).mean() < 0.02


def test_the_paper_models_own_gains_move_with_the_picture():
    lens = Lens(distortion=Distortion("dng", barrel(RADII)))
    places = torch.from_numpy(np.array([POINTS.real, POINTS.imag] * 2, np.float32))[None]
    x, y, *_ = Correction(lens, CORNER, torch.device("cpu")).moved(places)[0].numpy()
    assert abs(x + 1j * y - radial(barrel)(POINTS)).max() * RADIUS < 0.15


def test_a_gpu_would_read_what_the_cpu_does():
    lens, window = Lens(distortion=Distortion("dng", barrel(RADII))), Window(37, 150, 192, 288)
    (stage,) = Correction(lens, CORNER, torch.device("cpu")).warp(SIZE)
    source = stage.needs(window)
    assert source != whole(SIZE)
    planes = (
        torch.from_numpy(leaves(*SIZE)[source.slices]).float().permute(2, 0, 1)[None].split(1, 1)
    )
    on_cpu, on_gpu = (
        torch.cat(reader(stage.nodes, source, planes, planes[1])(window))
        for reader in (opencv_reader, torch_reader)
    )
    assert (on_cpu - on_gpu).abs().max() < 0.02


@pytest.mark.parametrize(
    "opcode",
    [
        (1, warp([1, -3, 0, 0, 0, 0])),
        (1, warp([np.nan] * 6)),
        (1, warp(BARREL)[:20]),
        (1, warp()),
        (3, vignette(-2)),
        (9, TINTED_MAP[:100]),
    ],
)
def test_a_senseless_opcode_is_refused_if_mandatory_and_else_skipped(shot, opcode):
    code, body = opcode
    assert shot(wall(0.1, 32, 48), [opcode_tag(LIST_3, (code, 1, body))]).lens.sources == {}
    with pytest.raises(UltraledError, match=r"opcode (WarpRectilinear|FixVignetteRadial|GainMap),"):
        shot(wall(0.1, 32, 48), [opcode_tag(LIST_3, (code, 0, body))])


@given(st.sampled_from([FUJI, optics.orf(*OLYMPUS), optics.rw2(0.1, 0, 0)]), st.data())
def test_damaged_tables_give_a_sound_lens_or_none(content, data):
    at = data.draw(st.integers(0, len(content) - 1))
    damaged = content[:at] + data.draw(st.binary(min_size=4, max_size=4)) + content[at + 4 :]
    lens = read_makers_lens(io.BytesIO(damaged), SIZE)
    for stage in Correction(lens, CORNER, torch.device("cpu")).warp(SIZE):
        assert np.isfinite(stage.nodes).all()
    assert lens.vignetting is None or lens.vignetting.gains.min() > 0


def test_fujis_crop_mode_uses_the_middle_of_the_tables():
    tables = [*KNOTS, *0 * KNOTS], [*KNOTS[1:], *[0] * 20], [*KNOTS, *100 / falloff(KNOTS)]
    lens = read_makers_lens(io.BytesIO(optics.raf(*tables, crop_mode=2)), SIZE)
    assert lens.sources == {"vignetting": "fuji"}
    assert lens.vignetting.gains.max() == pytest.approx(falloff(0.8), rel=0.01)


def test_panasonic_can_switch_its_table_off():
    assert read_makers_lens(io.BytesIO(optics.rw2(0.1, 0, 0, is_on=False)), SIZE).sources == {}


@pytest.mark.parametrize(
    ("content", "tag", "start"),
    [
        (FUJI, "-VignettingParams", "327.7 0 0.1"),
        (optics.orf(*OLYMPUS), "-Olympus_ImageProcessing_0x150a", "-0.1000"),
        (optics.rw2(0.125, 0, 0), "-DistortionParam08", "0.125"),
    ],
    ids=["fuji", "olympus", "panasonic"],
)
def test_exiftool_finds_the_generated_tables_where_cameras_put_them(program, content, tag, start):
    command = [program("exiftool"), "-u", "-s3", tag, "-"]
    assert (
        subprocess.run(command, input=content, capture_output=True)
        .stdout.decode()
        .startswith(start)
    )


def test_info_and_json_name_the_lens_and_what_was_applied(cli, tmp_path):
    path = shoot(tmp_path / "in.dng", wall(0.1, 64, 96), dng={"tags": [*ZOOM, SONY_BARREL]})
    text = cli("info", path).out
    assert "EF24-70mm f/2.8L II USM" in text and "vignetting (lensfun), distortion (sony)" in text
    (record,) = cli("enhance", path, "--lens", "distortion,ca", "--json").records
    assert record["lens"] == {
        "name": "EF24-70mm f/2.8L II USM",
        "profile": "Canon EF 24-70mm f/2.8L II USM",
        "found": {"vignetting": "lensfun", "distortion": "sony", "ca": "lensfun"},
        "applied": ["distortion", "ca"],
    }


def disagreement(one, other, size):
    """In half-diagonals, once each fills the frame."""
    corner = Lens().corner(size)
    points = np.linspace(0, 1, 50) * corner
    drawn = [
        x.distortion.on_sensor(points * x.distortion.zoom_to_fill(corner)) for x in (one, other)
    ]
    return abs(drawn[0] - drawn[1]).max()


@pytest.mark.parametrize(
    ("name", "size"),
    [("sony_a7r3_iso3200.ARW", (3448, 5168)), ("metadata_only/Panasonic.rw2", (2736, 3648))],
)
def test_a_real_cameras_table_agrees_with_lensfun(data, name, size):
    with (data / "raw" / name).open("rb") as file:
        own, metadata = read_makers_lens(file, size), read_raw_metadata(file)
    assert (
        disagreement(own, look_up(metadata.lens, metadata, size, Lens().corner(size)), size) < 0.005
    )


def test_the_real_nikon_finds_its_lens_and_shows_its_fringes(data):
    lens = prepare_file(data / "raw" / "nikon_d5000_dark.dng", Options(strength=0)).lens
    assert lens.profile == "Nikon AF-S DX Zoom-Nikkor 18-55mm f/3.5-5.6G VR"
    assert lens.sources == {"vignetting": "lensfun", "distortion": "lensfun", "ca": "frame"}


def test_the_real_canon_finds_its_lens(data):
    with (data / "raw" / "canon_5d3_dusk.CR2").open("rb") as file:
        metadata = read_raw_metadata(file)
    lens = look_up(metadata.lens, metadata, (3840, 5760), CORNER)
    assert (lens.profile, len(lens.sources)) == ("Canon EF 50mm f/1.4 USM", 3)
