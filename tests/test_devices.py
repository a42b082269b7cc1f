"""The GPU path, on a pretend device and on any real one; and the CPU's quick forms."""

import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
import torch
from shots import XTRANS, encode, leaves, psnr, shoot, with_lamp

from ultraled_cli import Engine, UsageError
from ultraled_cli.geometry import whole
from ultraled_cli.nets import blocks, model
from ultraled_cli.runtime.device import choose_device
from ultraled_cli.runtime.tiling import Tiler
from ultraled_cli.store.models import find_model

PRETEND = Path(__file__).with_name("pretend_device.py")
REAL = [
    pytest.param(name, marks=pytest.mark.skipif(not found, reason=f"needs {name}"))
    for name, found in (
        ("cuda", torch.cuda.is_available()),
        ("mps", torch.backends.mps.is_available()),
    )
]
COMMANDS = [
    "enhance a.dng --tile 128",
    "enhance a.dng --model best --strength 0.8 --color-space p3 --contrast 1.2 --saturation 0.8",
    "enhance a.dng --look fusion",
    "enhance a.dng --model paper",
    "enhance a.dng --lock --compare",
    "enhance x.dng --ratio 10 --crop 9,9,90,70",
    "denoise a.dng",
    "enhance a.dng b0.dng --merge --ratio 10",
    "rise dark.png",
    "rise dark.png --no-finish",
]
OTHER_FORMATS = [
    "denoise a.dng -o b.dng",
    "enhance a.dng -o c.dng",
    "enhance a.dng --format ultrahdr",
]


@pytest.fixture
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene = with_lamp(leaves(160, 224) / 40, 60, 60, 12)
    warp = np.array([1, 1, 0x01030000, 0, 68, 1], ">u4").tobytes()
    warp += np.array([0.98, 0.03, 0, 0, 0, 0, 0.5, 0.5], ">f8").tobytes()
    shoot("a.dng", scene, dng={"tags": [(51022, 7, len(warp), warp)]})
    shoot("b0.dng", scene, seed=1, dng={"tags": [(51022, 7, len(warp), warp)]})
    shoot("x.dng", scene, XTRANS)
    cv2.imwrite("dark.png", (encode(scene) * 255).astype(np.uint8))


def _lines(prefix):
    return [f"{command} -q -o {prefix}{index}.tiff" for index, command in enumerate(COMMANDS)]


def _agreement_with_the_cpu(cli):
    for line in _lines("cpu"):
        assert cli(*line.split(), "--device", "cpu").code == 0
    pairs = [
        [tifffile.imread(f"{side}{i}.tiff") for side in ("cpu", "device")]
        for i in range(len(COMMANDS))
    ]
    return [psnr(a / np.iinfo(a.dtype).max, b / np.iinfo(b.dtype).max) for a, b in pairs]


@pytest.mark.usefixtures("_inputs")
def test_every_command_stays_on_the_device(cli):
    ran = subprocess.run(
        [sys.executable, PRETEND, *_lines("device"), *OTHER_FORMATS], capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    assert min(_agreement_with_the_cpu(cli)) > 45


def test_the_pretend_device_refuses_what_a_gpu_would():
    code = """
import pytest, torch
from pretend_device import DEVICE
x = torch.ones(3).to(DEVICE)
assert (x * 2).cpu().sum() == 6
for mistake in (lambda: x + torch.ones(3), x.numpy, x.double):
    pytest.raises((RuntimeError, TypeError), mistake)
"""
    subprocess.run([sys.executable, "-c", code], cwd=PRETEND.parent, check=True)


@pytest.mark.parametrize("device", REAL)
@pytest.mark.usefixtures("_inputs")
def test_a_real_device_agrees_with_the_cpu_and_trains(cli, device):
    for line in _lines("device") + OTHER_FORMATS:
        assert cli(*line.split(), "--device", device).code == 0
    assert min(_agreement_with_the_cpu(cli)) > 45
    Path("scenes").mkdir()
    cv2.imwrite("scenes/a.png", (encode(leaves()) * 255).astype(np.uint8))
    assert cli("train", "denoiser", "scenes", "--steps", 3, "--device", device).code == 0


def test_a_card_without_kernels_is_passed_over(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert choose_device("auto").type != "cuda"
    with pytest.raises(UsageError, match="--device cpu"):
        choose_device("cuda")


def test_a_full_device_gets_smaller_tiles_for_that_frame_only():
    tiler, sides = Tiler(torch.device("cpu"), 512, 1), []

    def cramped(batch):
        (window,) = batch
        if window.size[0] > 256:
            raise torch.OutOfMemoryError
        sides.append(window.size[0])

    tiler.run(whole((512, 512)), cramped)
    tiler.run(whole((512, 512)), lambda batch: sides.append(batch[0].size[0]))
    assert sides == [256] * 4 + [512]


@pytest.mark.parametrize("files", ["a.dng", "x.dng", "a.dng b0.dng"])
@pytest.mark.usefixtures("_inputs")
def test_tiles_in_batches_give_the_same_picture(files):
    engine = Engine(device="cpu", tile=64, ratio=10)
    model, tiler = engine.load(find_model("fast"), engine.options)
    singly, sizes = engine.enhance(files.split()).pixels / 65535, []
    for part in ("bayer", "general"):
        model.nets[part].register_forward_hook(lambda _, __, rgb: sizes.append(len(rgb)))
    tiler.batch = 3
    assert psnr(engine.enhance(files.split()).pixels / 65535, singly) > 70
    assert max(sizes) == 3


@pytest.mark.parametrize("name", ["fast", "best"])
def test_the_quick_forms_give_the_plain_picture(name, tmp_path, monkeypatch):
    dng = shoot(tmp_path / "a.dng", with_lamp(leaves() / 100, 60, 60, 12))

    def picture():
        return Engine(model=name, device="cpu").enhance(dng, ratio=100).pixels / 65535

    own_precision = picture()
    monkeypatch.setattr(model, "fast_dtype", lambda _: torch.float32)
    quick = picture()
    monkeypatch.setattr(blocks, "_fuses_rightly", lambda *_: False)
    plain = picture()
    assert min(psnr(quick, plain), psnr(own_precision, plain)) > 48


def test_a_private_operator_that_has_changed_is_not_used(monkeypatch):
    block = blocks.Block(16, 16, 3, 1)
    monkeypatch.setattr(blocks, "_fuses_rightly", blocks._fuses_rightly.__wrapped__)
    for changed in (lambda _, x: x * 0, lambda *_: torch.ops.mkldnn.is_gone()):
        monkeypatch.setattr(blocks.FusedBlock, "forward", changed)
        assert blocks.quickened(block) is block
