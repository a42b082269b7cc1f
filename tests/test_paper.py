"""The paper's pipeline, and importing the authors' checkpoints."""

import os
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from shots import COLOURS, XTRANS, chart, leaves, patch_colours, shoot, shown, with_lamp

from ultraled_cli import Engine, UltraledError
from ultraled_cli.lab.importing import import_checkpoints
from ultraled_cli.nets.paper import PaperDenoiser, PaperRatioNet
from ultraled_cli.pipelines.paper import run_networks
from ultraled_cli.runtime.tiling import Tiler

VECTORS = np.load(Path(__file__).with_name("paper_vectors.npz"))


def seeded_weights(net):
    """The weights that the authors' implementation had when it gave the vectors."""
    weights = {}
    for key, value in net.state_dict().items():
        normal = np.random.RandomState(zlib.crc32(key.encode())).standard_normal(tuple(value.shape))
        scale = 0.01 if value.ndim == 1 else 1.2 / np.sqrt(value[0].numel())
        weights[key] = torch.from_numpy(
            normal * scale * (1000 if key == "conv0_1.weight" else 1)
        ).float()
    if isinstance(net, PaperRatioNet):
        weights["conv10_1.bias"].fill_(8)
    return weights


def checkpoints(folder, width):
    paths = folder / "ratio.pth", folder / "denoiser.pth"
    torch.save({"params": seeded_weights(PaperRatioNet(width))}, paths[0])
    torch.save(
        {"params": {f"module.{k}": v for k, v in seeded_weights(PaperDenoiser(width)).items()}},
        paths[1],
    )
    return paths


@torch.inference_mode()
def test_the_pipeline_matches_the_authors_implementation(tmp_path):
    cpu = torch.device("cpu")
    model = import_checkpoints(*checkpoints(tmp_path, 32)).ready_on(cpu)
    assert [sum(p.numel() for p in net.parameters()) for net in model.nets.values()] == [
        7_760_385,
        9_345_764,
    ]
    stages = run_networks(torch.from_numpy(VECTORS["packed"]), 100, model, Tiler(cpu, None, None))
    for ours, name in zip(
        vars(stages).values(), ("ratio_map", "ratio_map_smoothed", "denoised"), strict=True
    ):
        assert np.abs(ours.numpy() - VECTORS[name]).max() < 1e-4, name


@torch.inference_mode()
def test_tiles_join_exactly(tmp_path):
    cpu = torch.device("cpu")
    model = import_checkpoints(*checkpoints(tmp_path, 4)).ready_on(cpu)
    packed = torch.rand((1, 4, 45, 601), generator=torch.Generator().manual_seed(0)) / 20
    whole, tiled = (
        run_networks(packed, 100, model, Tiler(cpu, tile, 1)).denoised for tile in (4096, 300)
    )
    assert (whole - tiled).abs().max() < 1e-5


def test_import_use_list_and_remove(cli, tmp_path):
    paths = checkpoints(tmp_path, 4)
    assert "non-commercial" in cli("models", "import", *paths, "--name", "theirs").out
    assert {record["name"] for record in cli("models", "--json").records} == {
        "best",
        "fast",
        "paper",
        "rise",
        "theirs",
    }
    assert (
        cli("enhance", shoot(tmp_path / "a.dng", chart(51, 77) / 50), "--model", "theirs").code == 0
    )
    for name, words in (("theirs", "already have"), ("fast", "shipped"), ("../up", "can't name")):
        assert cli("models", "import", *paths, "--name", name).failed_with(2, words)
    assert cli("models", "remove", "theirs").code == 0
    assert "theirs" not in cli("models").out


class Booby:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (str(self.folder),)


def test_damaged_and_foreign_checkpoints_are_refused(cli, tmp_path):
    ratio, denoiser = checkpoints(tmp_path, 4)
    bad = tmp_path / "bad.pth"

    def refused(words):
        return cli("models", "import", bad, denoiser, "--name", "x").failed_with(1, words)

    bad.write_bytes(ratio.read_bytes()[:5000])
    assert refused("damaged")
    torch.save({"params": Booby(tmp_path / "ran")}, bad)
    assert refused("not a plain PyTorch checkpoint")
    assert not (tmp_path / "ran").exists()
    torch.save({"params": torch.nn.Linear(2, 2).state_dict()}, bad)
    assert refused("not a checkpoint of UltraLED's ratio network")
    bad.write_bytes(denoiser.read_bytes())
    assert refused("ratio network first")
    assert cli("enhance", tmp_path, "--model", ratio).failed_with(2, "models import")


@pytest.mark.parametrize("pattern", ["RGGB", "GBRG"])
def test_the_shipped_paper_model_lifts_a_night_frame(tmp_path, pattern):
    engine = Engine(model="paper", ratio=100)
    picture = shown(
        engine.enhance(
            shoot(tmp_path / "a.dng", with_lamp(chart(191, 289) / 200, 96, 96, 16), pattern)
        )
    )
    colours = patch_colours(picture)
    assert (colours[:3].argmax(1) == COLOURS[:3].argmax(1)).all()
    assert 0.3 < colours[3].mean() < 0.6
    assert picture[90:102, 90:102].min() > 0.85
    with pytest.raises(UltraledError, match="only Bayer"):
        engine.enhance(shoot(tmp_path / "x.dng", leaves(), XTRANS))
