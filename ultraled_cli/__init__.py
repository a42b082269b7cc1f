"""Lift and clean night photos. Names are loaded on first use, so importing this is instant."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ultraled_cli.api import Engine, Result
    from ultraled_cli.errors import UltraledError, UsageError
    from ultraled_cli.frames import NoiseProfile, RawFrame
    from ultraled_cli.options import Options

__version__ = "0.1.0"
__all__ = ["Engine", "NoiseProfile", "Options", "RawFrame", "Result", "UltraledError", "UsageError"]

_HOMES = {
    "Engine": "api",
    "Result": "api",
    "UltraledError": "errors",
    "UsageError": "errors",
    "NoiseProfile": "frames",
    "RawFrame": "frames",
    "Options": "options",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
