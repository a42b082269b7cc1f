"""Where ultraled keeps what a user stores."""

from pathlib import Path

import platformdirs


def config_file() -> Path:
    return platformdirs.user_config_path("ultraled", appauthor=False) / "config.toml"


def models_folder() -> Path:
    return platformdirs.user_data_path("ultraled", appauthor=False) / "models"


def profiles_folder() -> Path:
    return platformdirs.user_data_path("ultraled", appauthor=False) / "profiles"


def shipped_models_folder() -> Path:
    """Inside the package once installed; beside it in a checkout."""
    package = Path(__file__).parent.parent
    return package / "weights" if (package / "weights").is_dir() else package.parent / "weights"
