"""The manual's examples run. `sh` and `python` blocks need only the checkout; `bash` ones need more."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ultraled_cli.cli.settings import settings_for
from ultraled_cli.store.folders import config_file

REPOSITORY = Path(__file__).parent.parent
PAGES = [
    REPOSITORY / "README.md",
    *sorted(REPOSITORY.glob("docs/*.md")),
    REPOSITORY / "weights/README.md",
]


def blocks(language):
    return [
        pytest.param(code, id=f"{page.stem}-{index}")
        for page in PAGES
        for index, code in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)
        )
    ]


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(
        REPOSITORY / "examples",
        tmp_path / "examples",
        ignore=shutil.ignore_patterns("*_ultraled.*"),
    )
    shutil.copy(REPOSITORY / "README.md", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.mark.parametrize("code", blocks("sh"))
def test_shell_examples(code, program, tmp_path):
    if code.startswith("parallel"):
        program("parallel")
    before = set(tmp_path.rglob("*"))
    ran = subprocess.run(
        [program("bash"), "-eo", "pipefail", "-c", code], capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    written = [path for path in set(tmp_path.rglob("*")) - before if path.is_file()]
    assert written or "fast" in ran.stdout


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples(code):
    names = {}
    exec(code, names)
    assert (names["result"].pixels if "result" in names else names["lifted"]).mean() > 10_000


@pytest.mark.parametrize("code", blocks("toml"))
def test_config_examples(code):
    config_file().parent.mkdir(parents=True)
    config_file().write_text(code)
    options = settings_for("enhance", {"inputs": [], "model": None, "color_space": None}).options
    assert (options.model, options.color_space) == ("best", "p3")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
