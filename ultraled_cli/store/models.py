"""Finding model files and reading their headers, without importing torch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from safetensors import SafetensorError, safe_open

from ultraled_cli.errors import UsageError
from ultraled_cli.store.folders import models_folder, shipped_models_folder

FORMAT_VERSION = 2
SUFFIX = ".safetensors"

Method = Literal["engine", "paper", "rise"]


@dataclass(frozen=True)
class Header:
    """`parts` gives each network's name and the arguments that build it.

    `checksum` is the CRC-32 of the weights, in the order of their names.
    """

    method: Method
    parts: dict[str, dict[str, Any]]
    licence: str = ""
    description: str = ""
    checksum: int | None = None


def installed_models() -> dict[str, Path]:
    """By name. A shipped model can't be shadowed."""
    folders = (models_folder(), shipped_models_folder())
    return {path.stem: path for folder in folders for path in sorted(folder.glob(f"*{SUFFIX}"))}


def find_model(name: str | Path) -> Path:
    installed = installed_models()
    if isinstance(name, str) and name in installed:
        return installed[name]
    if not Path(name).is_file():
        raise UsageError(f"no model {str(name)!r}; give a file, or one of {', '.join(installed)}")
    return Path(name)


def read_header(path: Path) -> Header:
    try:
        with safe_open(path, "numpy") as file:
            fields = json.loads(file.metadata()["ultraled"])
        version = fields.pop("format_version")
        if version > FORMAT_VERSION:
            raise UsageError(f"{path}: made by a newer ultraled; upgrade to use it")
        if version == 1:
            for name in {"bayer", "general"} & fields["parts"].keys():
                fields["parts"][name]["gated"] = True
        return Header(**fields)
    except SafetensorError, KeyError, TypeError, ValueError, AttributeError:
        raise UsageError(
            f"{path}: damaged, or not an ultraled model; for .pth files use `ultraled models import`"
        ) from None


def header_text(header: Header) -> dict[str, str]:
    return {"ultraled": json.dumps({"format_version": FORMAT_VERSION, **vars(header)})}


def is_shipped(name: str) -> bool:
    return (shipped_models_folder() / f"{name}{SUFFIX}").exists()
