"""The user's defaults, from a TOML file."""

import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

from ultraled_cli.errors import UsageError
from ultraled_cli.options import Command, Options

FORMAT_VERSION = 1
FLAGS = frozenset({"recursive", "overwrite", "quiet", "lock", "preview", "compare", "finish"})
KEYS = frozenset(field.name for field in fields(Options)) | FLAGS
NOT_INHERITED: dict[str, set[str]] = {
    "denoise": {"format", "compare"},
    "rise": {"format", "compare", "model"},
}
"""Top-level keys that describe `enhance`, and would make no sense for another command."""


def read_config(path: Path, command: str) -> dict[str, Any]:
    """Top-level keys, overridden by those in the command's own table."""
    if not path.exists():
        return {}
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None
    if str(document.pop("format_version", FORMAT_VERSION)) != str(FORMAT_VERSION):
        raise UsageError(
            f"{path}: this ultraled reads only format_version = {FORMAT_VERSION}; upgrade it"
        )
    tables = {name: _settings(path, document.pop(name, {})) for name in get_args(Command)}
    shared = _settings(path, document)
    own = tables.get(command, {})
    return merged(
        {key: value for key, value in shared.items() if key not in NOT_INHERITED.get(command, ())},
        own,
    )


def merged(defaults: dict[str, Any], chosen: dict[str, Any]) -> dict[str, Any]:
    """`chosen` over `defaults`. Choosing one of several rival options drops the others' defaults."""
    for rivals in ({"ratio", "target_exposure", "reference"}, {"crop", "preview"}):
        if rivals & chosen.keys():
            defaults = {key: value for key, value in defaults.items() if key not in rivals}
    return defaults | chosen


def _settings(path: Path, table: object) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise UsageError(f"{path}: enhance, denoise and rise must be tables, such as [enhance]")
    settings = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if unknown := sorted(settings.keys() - KEYS):
        raise UsageError(
            f"{path}: unknown setting {unknown[0]!r}; use an option's name, such as ratio or quality"
        )
    for key, value in settings.items():
        if (key in FLAGS) != isinstance(value, bool):
            raise UsageError(
                f"{path}: {key} {'must' if key in FLAGS else 'cannot'} be true or false"
            )
    return settings
