"""From typed or configured values to `Options`."""

import re
from contextlib import suppress
from dataclasses import dataclass, fields
from fractions import Fraction
from pathlib import Path
from typing import Any

from ultraled_cli.errors import UsageError, naming
from ultraled_cli.options import Options
from ultraled_cli.store.config import merged, read_config
from ultraled_cli.store.folders import config_file

NUMBERS = frozenset(
    {"ratio", "target_exposure", "strength", "wb", "tint", "exposure", "black_level"}
    | {"contrast", "saturation", "sharpen"}
)
FORMAT_ALIASES = {"jpg": "jpeg", "tif": "tiff"}


@dataclass(frozen=True)
class Settings:
    options: Options
    inputs: list[Path]
    output: str | None = None
    recursive: bool = False
    overwrite: bool = False
    shard: str | None = None
    json: bool = False
    quiet: bool = False
    dry_run: bool = False
    merge: bool = False
    merge_gap: str | None = None


def settings_for(
    command: str, parameters: dict[str, Any], *, ignored: frozenset[str] = frozenset()
) -> Settings:
    """`parameters` has every option of the command, with None for those that weren't given."""
    configured = read_config(config_file(), command)
    defaults = {
        key: value for key, value in configured.items() if key in parameters.keys() - ignored
    }
    with naming(config_file()):
        _options(defaults)
    values = merged(
        defaults, {key: value for key, value in parameters.items() if value is not None}
    )
    rest = {field.name: values[field.name] for field in fields(Settings) if field.name in values}
    rest["inputs"] = [Path(path) for path in values["inputs"]]
    return Settings(_options(values), **rest)


def _options(values: dict[str, Any]) -> Options:
    return Options(
        **{
            field.name: _parsed(field.name, values[field.name])
            for field in fields(Options)
            if field.name in values
        }
    )


def _parsed(name: str, value: Any) -> Any:
    """Text that doesn't parse is passed on, for `Options` to say what it should have been."""
    if name in ("reference", "dark_frame"):
        return Path(str(value)).expanduser()
    if name == "model":
        return str(value)
    if not isinstance(value, str):
        return tuple(value) if isinstance(value, list) else value
    text = value.strip().lower()
    try:
        if name == "crop":
            return tuple(int(part) for part in text.split(","))
        if name == "lens" and text not in ("auto", "off"):
            return tuple(part.strip() for part in text.split(","))
        if name in ("quality", "size", "tile", "threads"):
            return int(text)
        if name in NUMBERS:
            return float(Fraction(text.removesuffix("k") if name == "wb" else text))
    except ValueError, ZeroDivisionError, OverflowError:
        pass
    return FORMAT_ALIASES.get(text, text)


def seconds_of(merge_gap: str) -> float:
    with suppress(ValueError, ZeroDivisionError, OverflowError):
        if (seconds := float(Fraction(merge_gap.strip().removesuffix("s")))) >= 0:
            return seconds
    raise UsageError(f"--merge-gap must be a number of seconds, such as 2, not {merge_gap!r}")


def share_of(shard: str | None) -> slice:
    """Every Nth input. 0/N is N/N, so counting from 0 or from 1 both cover everything once."""
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", shard or "1/1")
    index, count = map(int, match.groups()) if match else (0, 0)
    if count == 0 or index > count:
        raise UsageError(f"--shard must be I/N with I from 1 to N, such as 2/8, not {shard!r}")
    return slice((index - 1) % count, None, count)
