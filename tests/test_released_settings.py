"""A config that 0.1.0 accepted, and a noise profile that its `calibrate` wrote, still open whole."""

import inspect
import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path

from shots import chart, shoot

from ultraled_cli import Options
from ultraled_cli.cli import develop
from ultraled_cli.cli.settings import settings_for
from ultraled_cli.store.folders import config_file
from ultraled_cli.store.profiles import load_profile, profile_path

RELEASED = Path(__file__).parent / "released"


def test_the_config_means_what_it_meant():
    config_file().parent.mkdir(parents=True)
    shutil.copy(RELEASED / "config.toml", config_file())

    def options(command):
        parameters = dict.fromkeys(inspect.signature(getattr(develop, command)).parameters)
        settings = settings_for(command, parameters | {"inputs": []})
        assert (settings.recursive, settings.overwrite, settings.quiet) == (True, False, True)
        return settings.options

    shared = Options(strength=0.9, exposure=-0.5, quality=90, device="cpu", tile=512, threads=2)
    raw = replace(shared, black_level=512, lock=True, model="best")
    sheet = replace(raw, compare=True, crop=(0, 0, 800, 600), format="jpeg", color_space="p3")
    assert options("enhance") == replace(sheet, ratio=40, wb=3200)
    assert options("denoise") == replace(raw, wb="daylight")
    assert options("rise") == replace(shared, finish=False, format="webp")


def test_the_noise_profile_is_read_whole_and_used(cli, tmp_path):
    path = profile_path("Testcam Model 1")
    path.parent.mkdir(parents=True)
    stored = json.loads(shutil.copy(RELEASED / "profile.json", path).read_text())
    assert {"format_version": 1, **asdict(load_profile(path))} == stored
    noise = cli("info", shoot(tmp_path / "a.dng", chart()), "--json").records[0]["noise"]
    assert (noise["source"], noise["gain_dn"]) == ("calibrated", stored["isos"][1]["gain_dn"])
