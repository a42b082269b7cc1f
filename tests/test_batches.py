"""Folders, names, exit codes, and what is left behind when things go wrong."""

import builtins
import errno
import io
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import tifffile
import torch
from PIL import Image
from shots import chart, expose, leaves, shoot, with_lamp

from ultraled_cli import Options, RawFrame, UltraledError
from ultraled_cli.batch.decoder import Decoder
from ultraled_cli.files.atomic import atomic_write, sweep_partials
from ultraled_cli.geometry import whole
from ultraled_cli.runtime.tiling import Tiler
from ultraled_cli.store.folders import config_file

COMMAND = [sys.executable, "-m", "ultraled_cli"]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@pytest.fixture
def card(tmp_path):
    folder = tmp_path / "card"
    folder.mkdir()
    for name in ("a.dng", "b.DNG", "c.dng"):
        shoot(folder / name, chart() / 50)
    return folder


def names(folder):
    return sorted(
        path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()
    )


def test_a_folder_is_done_once_and_then_resumed(cli, card):
    for junk in ("._a.dng", "a.xmp", "a.jpg", "old_ultraled.dng"):
        (card / junk).write_text("not a picture")
    first = cli("denoise", card, "--json")
    assert [record["status"] for record in first.records] == ["done"] * 3
    assert first.records[0].keys() >= {
        "input",
        "output",
        "status",
        "ratio",
        "noise",
        "lens",
        "seconds",
        "error",
    }
    (card / "b_ultraled.dng").unlink()
    again = cli("denoise", card, "--json")
    assert (again.code, [record["status"] for record in again.records]) == (
        0,
        ["skipped", "done", "skipped"],
    )
    assert "--overwrite" in again.err
    assert {
        record["status"] for record in cli("denoise", card, "--json", "--overwrite").records
    } == {"done"}
    assert len(names(card)) == 10


def test_a_damaged_file_fails_alone(cli, card, tmp_path):
    (card / "b.DNG").write_bytes((card / "a.dng").read_bytes()[:9000])
    (card / "d.nef").touch()
    ran = cli("enhance", card, card / "missing.dng", "-o", tmp_path / "out", "--json")
    assert (ran.code, [record["status"] for record in ran.records]) == (
        1,
        ["done", "failed", "done", "failed", "failed"],
    )
    assert names(tmp_path / "out") == ["a_ultraled.tiff", "c_ultraled.tiff"]


def test_a_crash_in_the_decoder_costs_one_call():
    decoder = Decoder()
    with pytest.raises(UltraledError, match="crashed the decoder"):
        decoder.call("os:_exit", 139)
    assert decoder.call("operator:add", 2, 3) == 5
    decoder.close()


def test_subfolders_are_mirrored_and_names_never_clash(cli, card, tmp_path):
    (card / "day2").mkdir()
    for name in ("day2/a.dng", "a.ARW"):
        shutil.copy(card / "a.dng", card / name)

    def outputs(*inputs):
        records = cli("enhance", *inputs, "-o", tmp_path, "--dry-run", "--json").records
        return [Path(record["output"]).relative_to(tmp_path).as_posix() for record in records]

    assert outputs(card, "-r") == [
        "a_ultraled.tiff",
        "a_dng_ultraled.tiff",
        "b_ultraled.tiff",
        "c_ultraled.tiff",
        "day2/a_ultraled.tiff",
    ]
    assert outputs(card / "a.dng") == ["a_dng_ultraled.tiff"]
    assert outputs(card / "a.ARW", card / "day2", card / "a.ARW") == [
        "a_ultraled.tiff",
        "a_2_ultraled.tiff",
    ]
    assert not list(tmp_path.glob("*.tiff"))


@posix
def test_linked_folders_are_followed_once(cli, card, tmp_path):
    for folder in (card / "z", tmp_path / "disk", tmp_path / "unrelated"):
        folder.mkdir()
        shutil.copy(card / "a.dng", folder / "d.dng")
    links = {"alias": card / "z", "drive": tmp_path / "disk", "drive/back": card, "z/up": tmp_path}
    for name, target in (links | {"unplugged": tmp_path / "gone"}).items():
        (card / name).symlink_to(target)
    ran = cli("enhance", card, "-r", "-o", tmp_path / "out", "--dry-run", "--json", "-q")
    assert ran.failed_with(1, "unplugged: can't look into this folder")
    assert [record["output"] for record in ran.records[3:]] == [
        str(tmp_path / "out/drive/d_ultraled.tiff"),
        None,
        str(tmp_path / "out/z/d_ultraled.tiff"),
    ]


@pytest.mark.parametrize("command", [("enhance", "--dry-run", "-q"), ("info",)])
def test_an_unreadable_folder_fails_alone(cli, card, monkeypatch, command):
    (card / "barred").mkdir()
    scandir = os.scandir

    def guarded(path):  # Permissions don't bind root, who runs many containers.
        if Path(path).name == "barred":
            raise PermissionError(errno.EACCES, "denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    ran = cli(*command, card, "-r", "--json")
    assert ran.failed_with(1, "barred: can't look into this folder: permission denied")
    assert [bool(record["error"]) for record in ran.records] == [False, False, True, False]


@pytest.mark.parametrize("indices", [(1, 2), (0, 1)])
def test_shards_cover_every_input_once(cli, card, indices):
    shares = [
        cli("enhance", card, "--shard", f"{index}/2", "--dry-run", "--json").records
        for index in indices
    ]
    assert sorted(Path(record["input"]).name for share in shares for record in share) == names(card)


def test_an_input_is_never_overwritten(cli, card, tmp_path):
    original = (card / "a.dng").read_bytes()
    os.link(card / "a.dng", tmp_path / "link.dng")
    for output in (card / "a.dng", tmp_path / "link.dng"):
        assert cli("denoise", card / "a.dng", "-o", output, "--overwrite").failed_with(
            2, "never overwritten"
        )
    assert (card / "a.dng").read_bytes() == original


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--ratio 0", "--ratio must be from 1 to 1000"),
        ("--ratio nan", "--ratio must be"),
        ("--ratio 5 --target-exposure 100", "only one of"),
        ("--strength 2", "--strength"),
        ("--wb purple", "--wb"),
        ("--format gif", "--format"),
        ("--crop 1,2,3", "--crop"),
        ("--shard 3/2", "--shard"),
        ("--tile many", "--tile"),
        ("--bogus", "--bogus"),
        ("--model nothing", "no model"),
        ("--model rise", "is for `ultraled rise`"),
        ("--model paper --ratio 300", "up to 299"),
        ("--model paper --look natural", "only the fusion look"),
        ("-o one.tiff", "must name a folder"),
        ("--dark-frame nowhere.dng", "no such file"),
    ],
)
def test_bad_usage_is_one_line(cli, card, arguments, words):
    assert cli("enhance", card, *arguments.split()).failed_with(2, words)
    assert len(names(card)) == 3


def test_nothing_to_do_and_the_wrong_command(cli, card, tmp_path):
    assert cli("enhance", tmp_path).failed_with(2, "no RAW files")
    assert cli("denoise", card, "--model", "paper").failed_with(2, "only gives lifted output")
    assert cli("rise", card / "a.dng").failed_with(1, "ultraled enhance")
    for name in ("photo.jpg", "photo.tif", "photo.webp"):
        Image.new("RGB", (64, 64)).save(tmp_path / name)
        assert cli("enhance", tmp_path / name).failed_with(1, "ultraled rise")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid some of these names")
def test_any_name_goes_in_and_out_as_text(cli, card, tmp_path):
    stems = ["夜景", "לילה", "a b [red]c[-red]", os.fsdecode(b"caf\xe9"), "esc\x1b[31m\nline"]
    folder = tmp_path / "[bold]写真"
    folder.mkdir()
    for stem in stems:
        shutil.copy(card / "a.dng", folder / f"{stem}.dng")
    ran = cli("enhance", folder)
    assert (ran.code, len(ran.out.splitlines())) == (0, 5)
    assert "[red]c[-red]" in ran.out
    assert "\x1b" not in ran.out
    records = cli("enhance", folder, "--json").records
    assert {record["output"] for record in records} == {
        str(folder / f"{stem}_ultraled.tiff") for stem in stems
    }
    assert {record["status"] for record in records} == {"skipped"}


def test_ratios_from_exif(cli, card, tmp_path):
    shoot(tmp_path / "frame.dng", chart(), dng={"tags": [(33437, "2I", 1, (4, 1))]})
    shoot(
        tmp_path / "long.dng",
        chart(),
        dng={"iso": 3200, "tags": [(33434, "2I", 1, (1, 10)), (33437, "2I", 1, (2, 1))]},
    )

    def info(*arguments):
        return cli("info", tmp_path / "frame.dng", "--json", *arguments).records[0]

    assert info("--target-exposure", 800)["ratio"] == 50
    assert info("--reference", tmp_path / "long.dng")["ratio"] == 80
    assert (
        info().items()
        >= {"iso": 1600, "shutter_s": 0.01, "black_dn": 512, "white_dn": 16383}.items()
    )


@pytest.mark.parametrize(
    "text",
    [
        'format_version = "1"\nratio = 7\nquality = "90"\nformat = "jpeg"\n',
        '\ufeffformat_version = 1\r\nratio = 3\r\n[enhance]\r\nratio = "7"\r\nformat = "JPG"\r\n',
    ],
)
def test_the_config_file_gives_defaults(cli, card, tmp_path, text):
    config_file().parent.mkdir(parents=True)
    config_file().write_bytes(text.encode())
    (record,) = cli("enhance", card / "a.dng", "--json").records
    assert (record["ratio"], Path(record["output"]).name) == (7, "a_ultraled.jpg")
    assert (
        cli(
            "enhance", card / "a.dng", "--json", "--target-exposure", 32, "-o", tmp_path / "x.png"
        ).records[0]["ratio"]
        == 2
    )
    assert (
        cli("denoise", card / "a.dng", "--json", "--dry-run").records[0]["output"].endswith(".dng")
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ratoi = 3", "ratoi"),
        ("ratio = ", "not valid TOML"),
        ("quality = 500", "--quality"),
        ('lock = "no"', "true or false"),
        ("format_version = 2", "upgrade"),
    ],
)
def test_a_bad_config_file_is_named(cli, card, text, words):
    config_file().parent.mkdir(parents=True)
    config_file().write_text(text)
    ran = cli("enhance", card)
    assert ran.failed_with(2, words)
    assert "config.toml" in ran.err


def test_lock_holds_a_static_region_steady(cli, tmp_path):
    scene = leaves(192, 288) / 100
    for index in range(30):
        lit = with_lamp(scene, 40, 20 + 8 * index, 10 + index)
        shoot(
            tmp_path / f"{index:02}.dng",
            lit,
            seed=index,
            dng={"neutral": (0.38 + index / 500, 1, 0.72)},
        )
    records = cli("enhance", tmp_path, "--lock", "--json").records
    assert len({record["ratio"] for record in records}) == 1
    means = np.array([tifffile.imread(record["output"])[100:].mean() / 65535 for record in records])
    assert 0.25 < means.mean() < 0.6
    assert np.ptp(means) < 0.01 * means.mean()


def copies(card, count):
    for index in range(count):
        shutil.copy(card / "a.dng", card / f"copy{index:03}.dng")


@posix
@pytest.mark.parametrize("stop", [signal.SIGINT, getattr(signal, "SIGKILL", None)])
def test_an_interrupted_run_leaves_whole_files_and_resumes(cli, card, tmp_path, stop):
    copies(card, 40)
    out = tmp_path / "out"
    with subprocess.Popen(
        [*COMMAND, "enhance", card, "-o", out],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        process.stdout.readline()
        children = psutil.Process(process.pid).children()
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (130 if stop == signal.SIGINT else -9)
    psutil.wait_procs(children, timeout=5)
    assert all(not child.is_running() or child.status() == "zombie" for child in children)
    assert 0 < len(list(out.glob("*.tiff"))) < 43
    (out / ".left.ultraled-partial").write_text("half a picture")
    assert cli("enhance", card, "-o", out).code == 0
    assert [tifffile.imread(out / name).shape for name in names(out)] == [(96, 144, 3)] * 43


@posix
def test_a_full_disk_leaves_nothing(card, tmp_path):
    limited = ["sh", "-c", 'ulimit -f 40; exec "$@"', "sh", *COMMAND]
    ran = subprocess.run(
        [*limited, "enhance", card / "a.dng", "-o", tmp_path / "out"],
        capture_output=True,
        text=True,
    )
    assert (ran.returncode, len(ran.stderr.splitlines())) == (1, 1)
    assert "can't write" in ran.stderr
    assert "unexpected" not in ran.stderr
    assert names(tmp_path / "out") == []


def test_a_file_being_written_is_not_swept_away(tmp_path):
    with atomic_write(tmp_path / "out") as file:
        file.write(b"whole")
        sweep_partials(tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"whole"]


@pytest.mark.parametrize("kind", ["tiff", "dng", "png", "jpeg", "webp"])
def test_an_output_is_written_as_an_smb_share_demands(engine, card, tmp_path, monkeypatch, kind):
    """It bars a second descriptor on a locked file, and may have no links."""
    opened = []

    def watching(real):
        def call(path, *arguments, **named):
            opened.append(str(path).endswith(".ultraled-partial"))
            return real(path, *arguments, **named)

        return call

    def no_links(*_):
        raise OSError(errno.EPERM, "no links")

    result = engine.enhance(card / "a.dng", format=kind)
    for module in (io, builtins, os):
        monkeypatch.setattr(module, "open", watching(module.open))
    monkeypatch.setattr(os, "link", no_links)
    result.save(tmp_path / "share" / f"out.{kind}")
    assert (sum(opened), names(tmp_path / "share")) == (1, [f"out.{kind}"])


def test_two_processes_on_one_folder_do_no_harm(card, tmp_path):
    copies(card, 10)
    processes = [
        subprocess.Popen([*COMMAND, "enhance", card, "-q", "-o", tmp_path / "out"])
        for _ in range(2)
    ]
    assert [process.wait() for process in processes] == [0, 0]
    assert [tifffile.imread(path).shape for path in (tmp_path / "out").iterdir()] == [
        (96, 144, 3)
    ] * 13


def test_memory_is_flat_over_200_files(card):
    shoot(card / "a.dng", leaves(128, 192) / 100)
    copies(card, 200)
    with subprocess.Popen(
        [*COMMAND, "enhance", card, "--format", "jpeg"], stdout=subprocess.PIPE
    ) as process:
        parent, used = psutil.Process(process.pid), []
        for index, _ in enumerate(process.stdout):
            if index in (40, 190):
                used.append(sum(p.memory_info().rss for p in [parent, *parent.children()]))
    assert used[1] - used[0] < 20e6


def test_a_full_gpu_is_retried_with_smaller_tiles():
    covered = np.zeros((1000, 1000), bool)

    def work(batch):
        (window,) = batch
        if max(window.size) > 300:
            raise torch.OutOfMemoryError
        covered[window.slices] = True

    Tiler(torch.device("cpu"), 1024, 2).run(whole(covered.shape), work)
    assert covered.all()


@pytest.mark.parametrize(
    "arguments", [["--help"], ["enhance", "--help"], ["models"], ["info", "a.dng"]]
)
def test_quick_commands_do_not_import_torch(card, arguments):
    code = "import sys; from ultraled_cli.cli.main import run; "
    code += "sys.exit(run(sys.argv[1:]) or 'torch' in sys.modules)"
    assert (
        subprocess.run(
            [sys.executable, "-c", code, *arguments], cwd=card, capture_output=True
        ).returncode
        == 0
    )


def test_the_api_takes_numpy_values_and_lists(engine, card):
    plain = {"ratio": 8, "strength": 0.5, "wb": (0.5, 1.0, 0.75), "tint": 4, "exposure": 0.25}
    plain |= {"contrast": 1.5, "saturation": 0.5, "sharpen": 0.5, "black_level": 512, "size": 32}
    plain |= {"crop": (0, 8, 64, 48), "quality": 90, "tile": 64, "threads": 1, "lock": True}
    plain |= {"lens": ("ca", "vignetting"), "format": "png", "color_space": "p3"}
    scalars = {name: np.array(value)[()] for name, value in plain.items()}
    lists = {name: list(value) for name, value in scalars.items() if value.ndim}
    for settings in (scalars, plain | lists, plain | {"strength": np.float32(0.5)}):
        assert repr(Options(**settings)) == repr(Options(**plain))
    for name, settings in (("plain.png", plain), ("numpy.png", scalars)):
        engine.enhance(card / "a.dng", **settings).save(card / name)
    assert (card / "plain.png").read_bytes() == (card / "numpy.png").read_bytes()
    levels = np.float64(512), np.float64(16383)
    frame = RawFrame.from_bayer(expose(chart() / 50), "RGGB", *levels)
    assert engine.enhance(frame).pixels.mean() > 10_000


@pytest.mark.parametrize(
    ("arguments", "module"),
    [
        (["evaluate", "a.dng", "a.dng"], "skimage"),
        (["calibrate", "--darks", ".", "--flats", ".."], "matplotlib"),
        (["train", "ratio", "."], "pytorch_optimizer"),
    ],
)
def test_the_lab_names_its_extra_when_that_is_missing(cli, card, monkeypatch, arguments, module):
    monkeypatch.chdir(card)
    for name in list(sys.modules):
        if name.startswith(("ultraled_cli.lab.", module)):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, module, None)
    assert cli(*arguments).failed_with(1, ".[lab]")


def test_each_commands_help_is_its_own(cli, monkeypatch):
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", 200)
    commands = [
        "",
        "enhance",
        "denoise",
        "rise",
        "info",
        "evaluate",
        "train ratio",
        "models import",
    ]
    pages = {command: cli(*command.split(), "--help").out for command in commands}
    assert all("Usage" in page and "<bool>" not in page for page in pages.values())
    assert not any(word in pages["rise"] for word in ("dng", "ultrahdr", "--ratio", "RAW", "paper"))
    assert not any(word in pages["denoise"] for word in ("ratio ", "--finish", "paper"))
    assert all(flag in pages["rise"] for flag in ("--compare", "--contrast", "--saturation"))


def test_a_sheet_from_denoise_is_a_picture(cli, card):
    (record,) = cli("denoise", card / "a.dng", "--compare", "--json").records
    assert Path(record["output"]).name == "a_compare_ultraled.jpg"
    width, height = Image.open(record["output"]).size
    assert width >= 3 * height
    assert cli("denoise", card / "a.dng", "--compare", "-o", card / "x.dng").failed_with(2, "sheet")


def test_the_shell_completes_options_and_values():
    def complete(line):
        words = {
            "_ULTRALED_COMPLETE": "complete_bash",
            "COMP_WORDS": line,
            "COMP_CWORD": str(line.count(" ")),
        }
        return subprocess.run(
            COMMAND, env=os.environ | words, capture_output=True, text=True
        ).stdout.split()

    assert complete("ultraled enhance --rat") == ["--ratio"]
    assert complete("ultraled enhance --color-space p") == ["p3", "prophoto"]
