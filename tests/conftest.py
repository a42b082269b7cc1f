import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import pytest
from hypothesis import settings

from ultraled_cli import Engine
from ultraled_cli.cli.main import run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# For the test processes, which start after this: threads that spin would hold each other's cores.
os.environ.update(OMP_WAIT_POLICY="passive", OPENBLAS_NUM_THREADS="1")

REPOSITORY = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def _own_user_folders(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(home / name))
    for folder in (platformdirs.user_data_path(), platformdirs.user_config_path()):
        assert folder.is_relative_to(home), "tests must not touch the user's own settings"


@pytest.fixture(scope="session")
def engine():
    return Engine(device="cpu")


@pytest.fixture(scope="session", params=["fast", "best"])
def each_model(request):
    return Engine(model=request.param, device="cpu")


@pytest.fixture(scope="session")
def data():
    """Real camera files and reference pairs, which can't be redistributed."""
    folder = REPOSITORY.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs ../shared/data")
    return folder


@pytest.fixture(scope="session")
def program():
    def find(name):
        return shutil.which(name) or pytest.skip(f"needs {name}")

    return find


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def failed_with(self, code, words):
        """One line on standard error, and it has these words."""
        assert (self.code, len(self.err.splitlines())) == (code, 1), self.err
        assert words in self.err
        return True


@pytest.fixture
def cli(capfd):
    def call(*arguments):
        capfd.readouterr()
        code = run([str(argument) for argument in arguments])
        return Ran(code, *capfd.readouterr())

    return call
