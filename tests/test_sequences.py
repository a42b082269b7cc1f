"""Frames that depend on others: a dark frame, and a sequence under `--lock`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from shots import (
    NEUTRAL,
    XTRANS,
    chart,
    expose,
    leaves,
    patch_colours,
    shoot,
    wall,
    with_lamp,
    write_dng,
)

from ultraled_cli import Options, UltraledError
from ultraled_cli.pipelines.prepare import prepare_file
from ultraled_cli.sensor.steady import Lock, combined, compensation

SERIAL_NUMBER = 42033


def shutter(denominator):
    return {"tags": [(33434, "2I", 1, (1, denominator))]}


@pytest.mark.parametrize(
    ("dark", "words"),
    [
        ({"dng": {"model": "Model 2"}}, "another camera, Testcam Model 2"),
        ({"dng": {"tags": [(SERIAL_NUMBER, "s", 0, "2")]}}, "another camera of this model"),
        ({"dng": {"iso": 2000}}, "ISO is 2000"),
        ({"dng": shutter(80)}, "shutter time is 0.0125"),
        ({"white": 4095}, "bit depth"),
        ({"scene": wall(0, 128, 128)}, "image size"),
        ({"scene": wall(0.002)}, "not dark"),
        ({"scene": leaves(256, 256) / 100}, "not dark"),
        ({"scene": leaves(256, 256) / 100, "camera_rgb": True}, "not dark"),
    ],
)
def test_the_wrong_dark_frame_is_refused_with_its_cause(tmp_path, dark, words):
    frame = shoot(tmp_path / "a.dng", wall(0.001), dng={"tags": [(SERIAL_NUMBER, "s", 0, "1")]})
    options = Options(dark_frame=shoot(tmp_path / "dark.dng", **{"scene": wall(0)} | dark))
    with pytest.raises(UltraledError, match=f"the dark frame: .*{words}"):
        prepare_file(frame, options)


@pytest.mark.parametrize(("peak_dn", "reach_px"), [(0, 100), (30, 200), (600, 80), (150, 400)])
def test_a_dark_frames_glow_goes_and_its_noise_stays_out(tmp_path, peak_dn, reach_px):
    glow = peak_dn * np.exp(-np.hypot(*np.ogrid[:512, :768]) / reach_px)[..., None] / 15871
    hot = np.zeros((512, 768))
    hot[21::50, 30::50] = 900

    def frame(name, level, seed, **tags):
        scene = wall(level, 512, 768) + glow
        values = expose(scene, camera_rgb=True, offset=hot + 2, row=0.5, seed=seed)
        return write_dng(tmp_path / name, values, **tags)

    path, dark = frame("a.dng", 0.001, 0), frame("dark.dng", 0, 1, **shutter(97))
    plain = prepare_file(path, Options(strength=0)).frame.samples - glow[..., 0] * 15871 - hot
    left = prepare_file(path, Options(strength=0, dark_frame=dark)).frame.samples - 15.871
    assert np.abs(left.reshape(8, 64, 12, 64).mean((1, 3))).max() < 1 + peak_dn / 100
    assert left.std() < 1.02 * plain.std()


@pytest.mark.parametrize(
    "sensor",
    [
        {"pattern": XTRANS},
        {"pattern": "mono"},
        {"pattern": "linear"},
        {"black": 0},
        {"gain": 64, "read": 25, "row": 12},
        {"gain": 0.25, "read": 0.3, "row": 0.5, "offset": np.tile([[2, 0], [0, 1]], (96, 144))},
    ],
)
def test_any_sensors_true_dark_frame_is_accepted(tmp_path, sensor):
    glow = wall(1, 192, 288) * np.exp(-np.hypot(*np.ogrid[:192, :288]) / 40)[..., None] / 200
    path, dark = (
        shoot(tmp_path / f"{seed}.dng", glow + level, camera_rgb=True, seed=seed, **sensor)
        for seed, level in enumerate((0.002, 0))
    )
    corners = [
        prepare_file(path, Options(strength=0, dark_frame=cap)).frame.samples[:32, :32].mean()
        for cap in (None, dark)
    ]
    assert abs(corners[1] - 32) < 0.25 * (corners[0] - 32)


def developed(cli, folder, *arguments):
    records = cli("enhance", folder, "--lock", "--json", *arguments).records
    return records, np.array([tifffile.imread(record["output"]) / 65535 for record in records])


@pytest.mark.parametrize("arguments", [(), ("--target-exposure", 800)])
def test_a_timelapse_with_changing_exposure_is_steady(cli, tmp_path, arguments):
    scene = with_lamp(leaves(128, 192), 30, 40, 12, 1e4)
    scene[80:, 130:] *= 10
    for index, time in enumerate((100, 50, 25)):
        shoot(tmp_path / f"{index}.dng", scene / time, seed=index, gain=1, dng=shutter(time))
    records, pictures = developed(cli, tmp_path, *arguments)
    ratios = np.array([record["ratio"] for record in records])
    assert ratios / (12.5 if arguments else ratios[2]) == pytest.approx([4, 2, 1], rel=1e-3)
    dark, lit, lamp = np.s_[60:, :120], np.s_[85:, 135:], np.s_[25:35, 35:45]
    for part in (dark, lit, lamp):
        assert np.ptp([picture[part].mean() for picture in pictures]) < 0.01


def test_a_sequence_that_grows_keeps_its_first_values(cli, tmp_path):
    shoot(tmp_path / "0.dng", chart() / 60)
    (first,), _ = developed(cli, tmp_path, "--tint", 20)
    for index in (1, 2):
        shoot(tmp_path / f"{index}.dng", chart() / 15, dng={"neutral": (0.6, 1, 0.5)})
    shutil.copy(tmp_path / "0.dng", tmp_path / "3.dng")
    records, pictures = developed(cli, tmp_path, "--tint", 20)
    assert [record["ratio"] for record in records] == [None, *[first["ratio"]] * 3]
    assert np.array_equal(pictures[0], pictures[3])
    # A frame that was locked by itself doesn't pass for one of the sequence.
    Path(records[1]["output"]).unlink()
    cli("enhance", tmp_path / "1.dng", "--lock", "--tint", 20)
    assert cli("enhance", tmp_path, "--lock", "--tint", 20, "-q").failed_with(1, "other settings")


def test_each_camera_keeps_its_own_white_balance(cli, tmp_path):
    for name, model, tint in (("a", "A", 1), ("b", "A", 1), ("c", "B", np.array([1.5, 1, 0.6]))):
        neutral = NEUTRAL * tint
        tags = {"model": model, "neutral": neutral}
        shoot(tmp_path / f"{name}.dng", chart() / 20 * neutral, camera_rgb=True, dng=tags)
    for picture in developed(cli, tmp_path)[1]:
        assert np.ptp(patch_colours(picture)[3]) < 0.02


def test_dusk_to_night_loses_its_steps_and_stays_bright():
    light = 2.0 ** -np.linspace(0, 10, 201)
    exposures = 2.0 ** (np.floor(-np.log2(light) * 3) / 3)
    frames = [
        Lock(8, 1, 1, 1, *pair) for pair in zip(exposures, 200 * light * exposures, strict=True)
    ]
    lock = combined(frames[::50], is_metered=True)
    gains = [lock.ratio * compensation(lock, frame.exposure, frame.level_dn) for frame in frames]
    shown_ev = np.log2(gains * light * exposures / 8)
    assert np.abs(np.diff(shown_ev)).max() < 0.06
    assert np.abs(shown_ev).max() < 0.6


@given(st.floats(1e-3, 1e4), st.floats(1e-3, 1e4), st.floats(-6, 6))
def test_only_a_change_of_exposure_is_compensated(level_dn, other_dn, stops):
    lock = Lock(10, 1, 1, 1, 16, level_dn)
    assert compensation(lock, 16, other_dn) == compensation(lock, 0, other_dn) == 1
    assert compensation(lock, 16 * 2**stops, level_dn * 2**stops) == pytest.approx(2**-stops)
