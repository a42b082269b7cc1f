"""Calibration, training and evaluation."""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from shots import chart, encode, leaves, shoot, wall
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from ultraled_cli.lab.simulate.cameras import PUBLISHED
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.train.feed import batches
from ultraled_cli.lab.train.losses import psnr
from ultraled_cli.lab.train.optimiser import Optimiser
from ultraled_cli.lab.train.recipes import architecture, task_for
from ultraled_cli.lab.train.request import Request, run_training
from ultraled_cli.nets.model import PARTS, Model
from ultraled_cli.store.models import find_model
from ultraled_cli.store.profiles import profile_path

RISE_PARTS = Model.load(find_model("rise")).nets
# ISO: gain, Tukey scale and shape, row noise, bias.
TRUTH = {400: (1.0, 1.1, -0.1, 0.4, 0.6), 1600: (4.0, 2.4, -0.15, 0.9, -0.8)}


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibration")
    for kind, levels in (("darks", (0, 0, 0)), ("flats", (0.01, 0.08, 0.4))):
        (folder / kind).mkdir()
        for iso, (gain, read, shape, row, bias) in TRUTH.items():
            for index, level in enumerate(levels):
                vignetted = wall(level, 768, 384) * np.linspace(1, 0.7, 384)[:, None]
                sensor = {"gain": gain, "read": read, "shape": shape, "row": row, "offset": bias}
                shoot(
                    folder / kind / f"{iso}_{index}.dng",
                    vignetted,
                    **sensor,
                    seed=iso + index,
                    dng={"iso": iso},
                )
    return folder


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    shoot(folder / "clean.DNG", leaves(400, 600), gain=0.2)
    cv2.imwrite(str(folder / "photo.png"), (encode(leaves(seed=1)) * 255).astype(np.uint8))
    return folder


def test_calibration_recovers_the_sensor_and_is_then_used(cli, frames, scenes, tmp_path):
    (profile,) = cli(
        "calibrate", "--darks", frames / "darks", "--flats", frames / "flats", "--json"
    ).records
    u = np.linspace(1e-6, 1 - 1e-6, 2_000_001)
    for fit, (gain, scale, shape, row, bias) in zip(profile["isos"], TRUTH.values(), strict=True):
        assert fit["gain_dn"] == pytest.approx(gain, rel=0.03)
        assert fit["read_sigma_dn"] == pytest.approx(
            scale * np.std((u**shape - (1 - u) ** shape) / shape), rel=0.05
        )
        assert fit["tukey_scale_dn"] == pytest.approx(scale, rel=0.05)
        assert fit["tukey_shape"] == pytest.approx(shape, abs=0.02)
        assert fit["row_sigma_dn"] == pytest.approx(row, rel=0.05)
        assert fit["bias_dn"] == pytest.approx([bias] * 3, abs=0.08)
    assert profile["lines"]["row"]["slope"] == pytest.approx(
        np.log(0.9 / 0.4) / np.log(4), abs=0.05
    )
    assert cv2.imread(profile["plot"]).std() > 10

    def noise(**tags):
        return cli(
            "info", shoot(tmp_path / "night.dng", leaves() / 50, dng=tags), "--json"
        ).records[0]["noise"]

    assert noise(iso=1600) == {"source": "calibrated"} | {
        key: profile["isos"][1][key] for key in ("gain_dn", "read_sigma_dn")
    }
    assert noise(iso=800)["gain_dn"] == pytest.approx(2, rel=0.03)
    assert noise(iso=6400)["source"] == noise(model="Model 2")["source"] == "measured"
    assert (
        cli(
            "train",
            "denoiser",
            scenes,
            "--camera",
            "testcam model 1",
            "--steps",
            1,
            "-o",
            tmp_path / "m.safetensors",
        ).code
        == 0
    )


def test_a_version_1_profile_opens_and_a_damaged_one_is_named(cli, tmp_path):
    fit = {
        "iso": 1600,
        "gain_dn": 3.5,
        "read_sigma_dn": 5,
        "tukey_shape": -0.1,
        "tukey_scale_dn": 2,
        "row_sigma_dn": 0.3,
        "bias_dn": [0, 0, 0],
    }
    stored = {
        "format_version": 1,
        "camera": "Testcam Model 1",
        "layout": "bayer",
        "white_dn": 15871,
        "isos": [fit],
        "lines": {},
    }
    path, dng = profile_path("Testcam Model 1"), shoot(tmp_path / "a.dng", chart())
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(stored))
    assert cli("info", dng, "--json").records[0]["noise"]["gain_dn"] == 3.5
    path.write_text(json.dumps(stored)[:40])
    assert cli("info", dng).failed_with(1, "damaged noise profile")


@pytest.mark.parametrize(
    ("dark", "flat", "words"),
    [
        ({"scene": wall(0.1)}, {}, "not a dark frame"),
        ({}, {"scene": wall(0)}, "a dark frame; --flats"),
        ({}, {"scene": wall(5)}, "overexposed"),
        ({}, {"scene": leaves()}, "shows detail"),
        ({}, {"dng": {"iso": 200}}, "ISO 200 has no dark"),
        ({}, {"dng": {"model": "Other"}}, "another camera"),
        ({"dng": {"iso": None}}, {}, "doesn't state"),
    ],
)
def test_the_wrong_calibration_frames_are_named(cli, tmp_path, dark, flat, words):
    for kind, settings in (
        ("darks", {"scene": wall(0)} | dark),
        ("flats", {"scene": wall(0.1)} | flat),
    ):
        (tmp_path / kind).mkdir()
        shoot(tmp_path / kind / "a.dng", **settings)
    assert cli(
        "calibrate", "--darks", tmp_path / "darks", "--flats", tmp_path / "flats"
    ).failed_with(1, words)


def weights(path):
    return torch.cat([value.flatten() for value in Model.load(path).nets.state_dict().values()])


def test_an_interrupted_run_resumes_to_the_same_weights(scenes, tmp_path):
    def train(name, report):
        output = tmp_path / f"{name}.safetensors"
        run_training(
            Request(
                folder=scenes,
                output=output,
                method="engine",
                parts=("bayer",),
                steps=6,
                save_every=3,
                scratch=True,
            ),
            report,
        )
        return weights(output)

    def interrupt(_, state):
        if state.step == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("stopped", interrupt)
    steps = []
    resumed = train("stopped", lambda _, state: steps.append(state.step))
    assert steps == [4, 5, 6]
    assert torch.equal(resumed, train("straight", lambda *_: None))


@pytest.mark.parametrize(
    "what",
    [
        "ratio",
        "ratio --look fusion",
        "denoiser --part general",
        "denoiser --part coarse",
        "denoiser --part black",
        "denoiser --teacher best --teacher fast",
        "rise",
        "ratio --paper",
        "denoiser --paper --width 4",
    ],
)
def test_every_network_trains_into_a_usable_model(cli, scenes, tmp_path, what):
    output = tmp_path / "mine.safetensors"
    assert cli("train", *what.split(), scenes, "--steps", 2, "-o", output).code == 0
    assert list(tmp_path.glob("mine.*.png"))
    shipped = (
        Path(__file__).parent.parent
        / "weights"
        / f"{'rise' if 'rise' in what else 'paper' if 'paper' in what else 'fast'}.safetensors"
    )
    assert not torch.equal(weights(output), weights(shipped))
    command, picture = ("rise", "photo.png") if what == "rise" else ("enhance", "clean.DNG")
    assert cli(command, scenes / picture, "--model", output, "-o", tmp_path / "out").code == 0


@pytest.mark.parametrize("part", PARTS)
def test_each_task_lowers_its_loss(part):
    method = "paper" if "paper" in part else "rise" if part in RISE_PARTS else "fast"
    model = Model.load(find_model(method))
    torch.manual_seed(0)
    model.start(PARTS[part], **architecture(part, best=False, width=8))
    task = task_for(part, model, None, [])
    library = Library([leaves(400, 400).astype(np.float32)], [])
    batch = task.examples(library, np.random.default_rng(0), 4)
    optimiser = Optimiser(task.net.to(memory_format=torch.channels_last), 2, soap=task.uses_soap)
    losses = []
    for step in range(12):
        loss = task.loss(batch)
        loss.backward()
        optimiser.step(step, 100)
        losses.append(loss.item())
    assert losses[-1] < 0.99 * losses[0]


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_gpu_s_batches_are_whole_shots_and_the_same_from_any_number_of_processes():
    task = task_for("bayer", Model.load(find_model("fast")), None, [])
    task.suit_a_gpu()
    task.batch_size = 4
    library, threads = Library([leaves(400, 400).astype(np.float32)], []), cv2.getNumThreads()
    alone, helped = (list(batches(task, library, [0], range(3), workers)) for workers in (0, 2))
    cv2.setNumThreads(threads)
    shots = torch.cat([batch["electrons"] for batch in alone])
    assert shots.shape == (12, 1, 256, 256)
    assert len(shots.sum((1, 2, 3)).unique()) == 12
    assert torch.equal(shots, torch.cat([batch["electrons"] for batch in helped]))


def test_a_teacher_s_turned_views_land_on_the_truth():
    model = Model.load(find_model("fast"))
    task = task_for("bayer", model, PUBLISHED["sony-a7m4"], [model])
    batch = task.examples(Library([leaves(512, 512)], []), np.random.default_rng(0), 48)
    with torch.no_grad():
        upright, truth = task.pictures(batch)
    assert 0 < psnr(batch["target"], truth) - psnr(upright, truth) < 3


def test_a_damaged_checkpoint_is_named(cli, scenes, tmp_path):
    (tmp_path / "m.bayer.checkpoint").write_bytes(b"rubbish")
    assert cli("train", "denoiser", scenes, "-o", tmp_path / "m.safetensors").failed_with(
        1, "m.bayer.checkpoint: damaged"
    )


def test_two_processes_train_together_under_torchrun(cli, scenes, tmp_path):
    arguments = ["train", "denoiser", scenes, "--steps", "3", "--device", "cpu", "-o"]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
        "--nproc-per-node",
        "2",
        "-m",
        "ultraled_cli",
    ]
    subprocess.run([*torchrun, *arguments, tmp_path / "two.safetensors"], check=True, timeout=150)
    assert cli(*arguments, tmp_path / "one.safetensors").code == 0
    assert not torch.equal(
        weights(tmp_path / "one.safetensors"), weights(tmp_path / "two.safetensors")
    )


def test_evaluate_scores_pairs_with_and_without_the_affine_fit(cli, tmp_path):
    reference = (encode(leaves()) * 255).round().astype(np.uint8)
    dimmed = (reference * 0.8 + 10).round().astype(np.uint8)
    for folder, name, pixels in (
        ("results", "a_ultraled.tif", dimmed.astype(np.uint16) * 257),
        ("references", "a.png", reference),
    ):
        (tmp_path / folder).mkdir()
        cv2.imwrite(str(tmp_path / folder / name), pixels)
    folders = tmp_path / "results", tmp_path / "references"
    plain = cli("evaluate", *folders, "--json").records[-1]
    assert plain["psnr"] == pytest.approx(peak_signal_noise_ratio(reference, dimmed), abs=0.01)
    assert plain["ssim"] == pytest.approx(
        structural_similarity(reference, dimmed, channel_axis=2), abs=0.001
    )
    assert cli("evaluate", *folders, "--affine", "--json").records[-1]["psnr"] > 55
    cv2.imwrite(str(tmp_path / "references/a.png"), reference[1:])
    assert cli("evaluate", *folders).failed_with(1, "its reference is 384×255")


@pytest.mark.parametrize("track", ["enhance", "denoise"])
def test_evaluate_makes_cases_and_scores_a_model(cli, scenes, track):
    means = {
        row.get("ratio"): row["psnr"]
        for row in cli("evaluate", scenes, "--track", track, "--json").records
        if row["name"] == "mean"
    }
    assert 40 > means[50] > means[None] > means[200] > 23
