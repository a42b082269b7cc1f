"""A model and a checkpoint that 0.1.0 wrote. Their networks are tiny, and random."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from shots import COLOURS, camera_values, chart, encode, leaves, patch_colours, shoot, shown

from ultraled_cli import Engine
from ultraled_cli.lab.train.request import Request, run_training
from ultraled_cli.nets.denoiser import BayerDenoiser
from ultraled_cli.nets.model import Model
from ultraled_cli.store.models import find_model

RELEASED = Path(__file__).with_name("released")
MODEL = RELEASED / "model.safetensors"


def test_a_version_1_model_denoises_as_it_did(tmp_path):
    result = Engine(model=MODEL).denoise(shoot(tmp_path / "a.dng", leaves(64, 96) / 20))
    then = np.load(RELEASED / "model_result.npy")
    assert np.abs(camera_values(result)[::4, ::4] - then).mean() < 0.005 * then.mean()


@pytest.mark.parametrize("look", ["natural", "fusion"])
def test_a_version_1_model_has_both_looks(tmp_path, look):
    dng = shoot(tmp_path / "a.dng", chart(192, 288) / 50)
    colours = patch_colours(shown(Engine(model=MODEL).enhance(dng, ratio=50, look=look)))
    assert (colours[:3].argmax(1) == COLOURS[:3].argmax(1)).all()
    assert 0.3 < colours[3].mean() < 0.8


def test_a_version_1_checkpoint_resumes(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), (encode(leaves()) * 255).astype(np.uint8))
    output, steps = tmp_path / "out" / "m.safetensors", []
    output.parent.mkdir()
    shutil.copy(RELEASED / "bayer.checkpoint.bin", output.with_suffix(".bayer.checkpoint"))
    request = Request(
        folder=tmp_path, output=output, method="engine", parts=("bayer",), steps=5, start=str(MODEL)
    )
    run_training(request, lambda _, state: steps.append(state.step))
    assert steps == [4, 5]
    assert Model.load(output).get(BayerDenoiser).gated


@pytest.mark.parametrize(
    ("version", "zeros"), [(1, np.s_[-2000:]), (2, np.s_[-2000:]), (2, np.s_[-9000:-7000])]
)
def test_a_damaged_model_is_refused(cli, tmp_path, version, zeros):
    content = bytearray((MODEL if version == 1 else find_model("fast")).read_bytes())
    content[zeros] = bytes(2000)
    (tmp_path / "m.safetensors").write_bytes(content)
    ran = cli("enhance", shoot(tmp_path / "a.dng", chart()), "--model", tmp_path / "m.safetensors")
    assert ran.failed_with(2, "damaged")
