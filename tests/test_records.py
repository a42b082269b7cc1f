"""An output counts as done only if it is this job's."""

import os
import shutil
import struct
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from shots import chart, encode, leaves, shoot

from ultraled_cli import Options, UsageError
from ultraled_cli.batch import runner
from ultraled_cli.files.fingerprint import WHOLE_BYTES
from ultraled_cli.files.kinds import FORMAT_SUFFIXES
from ultraled_cli.files.record import is_unedited, read_record
from ultraled_cli.pipelines.recipe import HARDWARE, Recipe, identify
from ultraled_cli.store.models import find_model
from ultraled_cli.store.profiles import profile_path

EDITS = ["-XMP:Rating=4", f"-XMP:Subject={'harbour ' * 900}", "-EXIF:Artist=Someone"]


@pytest.fixture
def dng(tmp_path):
    return shoot(tmp_path / "a.dng", chart() / 50)


@pytest.fixture
def fate(cli):
    """What a command would do with its one input: the status, and the output's name or the error."""

    def find(*arguments):
        (record,) = cli(*arguments, "--dry-run", "--json").records
        return record["status"], record["error"] or Path(record["output"]).name

    return find


def is_refused(fate, words):
    return fate[0] == "failed" and words in fate[1] and "--overwrite" in fate[1]


def photo(path, seed=0):
    pillow_heif.register_heif_opener()
    Image.fromarray((encode(leaves(64, 96, seed) / 20) * 255).astype(np.uint8)).save(path)
    return path


def rate(program, *paths):
    before = [path.read_bytes() for path in paths]
    command = [program("exiftool"), "-q", "-m", "-overwrite_original", *EDITS, *paths]
    subprocess.run(command, check=True)
    assert all(path.read_bytes() != data for path, data in zip(paths, before, strict=True))


def test_a_namesake_that_comes_later_gets_a_name_of_its_own(cli, fate, engine, tmp_path):
    out, days = tmp_path / "all", [tmp_path / "mon", tmp_path / "fri"]
    for seed, day in enumerate(days):
        day.mkdir()
        shoot(day / "DSC1.dng", leaves(64, 96, seed) / 50)
    monday = out / "DSC1_ultraled.tiff"
    engine.enhance(days[0] / "DSC1.dng").save(monday)
    before = monday.read_bytes()
    friday = Path(cli("enhance", days[1], "-o", out, "--overwrite", "--json").records[0]["output"])
    assert monday.read_bytes() == before
    assert np.array_equal(tifffile.imread(friday), engine.enhance(days[1] / "DSC1.dng").pixels)
    both = cli("enhance", *days, "-o", out, "--json").records
    assert [(record["status"], record["output"]) for record in both] == [
        ("skipped", str(monday)),
        ("skipped", str(friday)),
    ]
    monday.unlink()
    assert fate("enhance", days[1], "-o", out) == ("skipped", friday.name)
    assert fate("enhance", days[1], "-o", out, "--overwrite") == ("planned", friday.name)


def test_a_name_taken_during_the_write_is_left_to_its_taker(
    cli, engine, dng, tmp_path, monkeypatch
):
    theirs, settle = tmp_path / "a_ultraled.tiff", runner.Outputs.settle
    other = engine.enhance(shoot(tmp_path / "other.dng", chart() / 20, seed=1))
    calls = []

    def overtaken(self, job):
        calls.append(settle(self, job))
        if len(calls) == 2:
            other.save(theirs)
        return calls[-1]

    monkeypatch.setattr(runner.Outputs, "settle", overtaken)
    (record,) = cli("enhance", dng, "--json").records
    assert np.array_equal(tifffile.imread(theirs), other.pixels)
    assert np.array_equal(tifffile.imread(record["output"]), engine.enhance(dng).pixels)


def test_another_command_and_each_kind_of_trial_have_their_own_names(fate, engine, dng, tmp_path):
    engine.enhance(dng, format="jpeg").save(tmp_path / "a_ultraled.jpg")
    trials = ["--preview", "--compare", "--crop 0,0,32,32", "--crop 8,0,32,32"]
    trials.append("--crop 0,0,32,32 --compare")
    found = [fate("enhance", dng, "--format", "jpeg", *trial.split()) for trial in trials]
    found.append(fate("rise", photo(tmp_path / "a.jpg"), "--overwrite"))
    found.append(fate("denoise", dng, "--format", "jpeg", "--overwrite"))
    assert {status for status, _ in found} == {"planned"}
    assert len({"a_ultraled.jpg", *(name for _, name in found)}) == len(found) + 1
    assert found[0][1] == "a_preview_ultraled.jpg"


def test_what_is_not_this_jobs_is_refused_until_overwritten(cli, fate, engine, dng, tmp_path):
    output = tmp_path / "a_ultraled.tiff"
    engine.enhance(dng, ratio=2).save(output)
    assert fate("enhance", dng, "--ratio", 2.0, "--tile", 64)[0] == "skipped"
    assert cli("enhance", dng, "--ratio", 50).failed_with(1, "other settings; --overwrite")
    other = shoot(tmp_path / "b.dng", chart() / 50, seed=1)
    assert is_refused(fate("enhance", other, "--ratio", 2, "-o", output), "another picture")
    assert is_refused(fate("denoise", dng, "-o", output), "another command")
    tifffile.memmap(output)[40, 40] += 1
    assert is_refused(fate("enhance", dng, "--ratio", 2), "edited")
    tifffile.imwrite(output, np.zeros((8, 8), np.uint8))
    assert is_refused(fate("enhance", dng, "--ratio", 2), "doesn't say")
    assert fate("enhance", dng, "--overwrite") == ("planned", output.name)
    engine.enhance(dng).save(output, overwrite=True)
    with pytest.raises(UsageError, match="overwrite=True"):
        engine.enhance(other).save(output)
    assert cli("enhance", other, "-o", output, "--overwrite").code == 0
    assert np.array_equal(tifffile.imread(output), engine.enhance(other).pixels)


def test_a_renamed_source_is_done_and_a_copy_is_not(fate, engine, dng, tmp_path):
    engine.enhance(dng).save(tmp_path / "a_ultraled.tiff")
    copy = shutil.copy(dng, tmp_path / "harbour.dng")
    assert fate("enhance", copy) == ("planned", "harbour_ultraled.tiff")
    dng.unlink()
    assert fate("enhance", copy) == ("skipped", "a_ultraled.tiff")
    assert fate("enhance", copy, "--overwrite") == ("planned", "harbour_ultraled.tiff")


def test_a_source_is_the_same_after_its_rating_is_edited(program, dng, tmp_path):
    suffixes = [".jpg", ".png", ".webp", ".tiff", ".heic", ".avif"]
    paths = [dng, *(photo(tmp_path / f"{n}{s}", n) for s in suffixes for n in (0, 1))]
    before = [identify(path) for path in paths]
    assert len({source.fingerprint for source in before}) == len(paths)
    rate(program, *paths)
    assert [identify(path) for path in paths] == before


def test_a_real_raw_is_the_same_after_its_rating_is_edited(program, data, tmp_path):
    names = ["sony_a7r3_iso3200.ARW", "canon_5d3_dusk.CR2", "nikon_d5000_dark.dng"]
    names += ["sony_a7c_jpegxl.dng", "broken/canon.cr3", "broken/nikon.nef"]
    names += ["metadata_only/FujiFilm.raf", "metadata_only/Panasonic.rw2"]
    paths = [shutil.copyfile(data / "raw" / name, tmp_path / Path(name).name) for name in names]
    before = [identify(path) for path in paths]
    rate(program, *paths)
    assert [identify(path) for path in paths] == before


def test_a_retouched_or_turned_source_is_noticed(tmp_path):
    path, pixels = tmp_path / "scan.tif", np.zeros((WHOLE_BYTES // 1000, 500, 3), np.uint8)
    tifffile.imwrite(path, pixels)
    before = identify(path)
    tifffile.memmap(path)[100, 100] = 1
    assert identify(path).fingerprint != before.fingerprint
    lens = {"tags": [(42036, "s", 0, "50mm F1.8")]}
    upright = identify(shoot(path, chart()))
    for tags in ({"orientation": 6}, {"neutral": (0.5, 1, 0.5)}, lens):
        changed = identify(shoot(path, chart(), dng=tags))
        assert (changed.fingerprint, changed.tags != upright.tags) == (upright.fingerprint, True)


HEADS = [b"\xff\xd8", b"\x89PNG\r\n\x1a\n", b"RIFF", b"II*\0", b"IIU\0", b"FUJIFILM"]
HEADS += [struct.pack(">I", 12) + b"ftypheic" + struct.pack(">I", 60) + b"meta"]


@given(st.sampled_from(HEADS), st.binary(max_size=200))
def test_any_damaged_file_has_a_fingerprint(tmp_path_factory, head, rest):
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(head + rest)
    assert len(identify(path).fingerprint) == 16


def test_every_format_keeps_its_record_under_strip_all(program, fate, engine, tmp_path):
    source = shoot(tmp_path / "private.dng", chart() / 50)
    dark = shoot(tmp_path / "private_dark.dng", chart() * 0)
    outputs = {kind: tmp_path / f"{kind}{suffix}" for kind, suffix in FORMAT_SUFFIXES.items()}
    for kind, output in outputs.items():
        engine.enhance(source, format=kind, strip="all", dark_frame=dark).save(output)
        assert b"private" not in output.read_bytes()
    Image.open(outputs["png"]).verify()
    for is_rated in (False, True):
        if is_rated:
            rate(program, *outputs.values())
        for kind, output in outputs.items():
            settings = "--format", kind, "--strip", "all", "--dark-frame", dark
            assert fate("enhance", source, "-o", output, *settings)[0] == "skipped", kind
    for output in outputs.values():
        record = read_record(output)
        os.truncate(output, 100)
        assert not is_unedited(output, record)


def test_every_option_that_shapes_the_picture_is_recorded(dng, tmp_path):
    other = shoot(tmp_path / "other.dng", chart(), seed=1)
    changes = {"ratio": 3, "target_exposure": 100, "reference": other, "strength": 0.5}
    changes |= {"wb": 3000, "tint": 5, "exposure": 1, "look": "fusion", "contrast": 0.5}
    changes |= {"saturation": 0.5, "sharpen": 0, "lens": "off", "black_level": 500}
    changes |= {"dark_frame": other, "lock": True, "preview": True, "crop": (0, 0, 32, 32)}
    changes |= {"compare": True, "finish": False, "format": "png", "quality": 80, "size": 64}
    changes |= {"color_space": "p3", "compression": "none", "strip": "all", "model": "best"}
    assert changes.keys() | HARDWARE == {field.name for field in fields(Options)}

    def recipes(options):
        recipe = Recipe("enhance", options)
        kinds = [options.format or "jpeg", "dng"]
        return tuple(recipe.record(identify(dng), kind).recipe for kind in kinds)

    found = [recipes(Options(**{name: value})) for name, value in changes.items()]
    assert len({recipes(Options()), *found}) == len(changes) + 1
    assert recipes(Options(look="natural", model="fast", strength=1.0)) == recipes(Options())


def test_files_that_shape_the_picture_count_by_their_contents(dng, tmp_path):
    model, dark = tmp_path / "mine.safetensors", tmp_path / "dark.dng"
    options = Options(model=shutil.copy(find_model("fast"), model), dark_frame=dark)
    found = []

    def note(options):
        found.append(Recipe("denoise", options).record(identify(dng), "dng").recipe)

    for seed in (0, 1):
        shoot(dark, chart() * 0, seed=seed)
        note(options)
    shutil.copy(find_model("best"), model)
    note(options)
    for camera in ("Testcam Model 1", "Another camera"):
        profile_path(camera).parent.mkdir(parents=True, exist_ok=True)
        profile_path(camera).write_text("{}")
        note(options)
    note(replace(options, model="best", dark_frame=dark.rename(tmp_path / "cap.dng")))
    assert [found.index(recipe) for recipe in found] == [0, 1, 2, 3, 3, 3]


def test_a_finished_run_is_checked_without_torch_or_a_decoder(engine, dng, tmp_path):
    engine.enhance(dng).save(tmp_path / "a_ultraled.tiff")
    code = (
        "import sys, subprocess; from ultraled_cli.cli.main import run; subprocess.Popen = None; "
    )
    code += "sys.exit(run(sys.argv[1:]) or 'torch' in sys.modules or 'rawpy' in sys.modules)"
    ran = subprocess.run([sys.executable, "-c", code, "enhance", dng], capture_output=True)
    assert (ran.returncode, ran.stderr[:7]) == (0, b"skipped")
