"""A training run's saved state."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ultraled_cli.errors import UltraledError
from ultraled_cli.files.atomic import atomic_write
from ultraled_cli.lab.train.optimiser import Optimiser

FORMAT_VERSION = 2


def save_checkpoint(path: Path, net: nn.Module, optimiser: Optimiser, step: int) -> None:
    """A run keeps the version that it began with, which says how its network is built."""
    version = version_of(path)
    state = {"step": step, "net": net.state_dict(), "optimiser": optimiser.state_dict()}
    with atomic_write(path) as file:
        torch.save({"ultraled_checkpoint": version, **state}, file)


def version_of(path: Path) -> int:
    return _read(path)["ultraled_checkpoint"] if path.exists() else FORMAT_VERSION


def migrated_arguments(path: Path, part: str, arguments: dict[str, Any]) -> dict[str, Any] | None:
    """What builds the network of a version 1 checkpoint, where today's default differs from it."""
    if version_of(path) > 1:
        return None
    if part == "black":
        return {"width": 32}
    return {"levels": arguments["levels"], "gated": True} if part in ("bayer", "general") else None


def load_checkpoint(path: Path, net: nn.Module, optimiser: Optimiser) -> int:
    """Restore a run if there is one, and return how many steps it has done."""
    if not path.exists():
        return 0
    state = _read(path)
    with _named_if_damaged(path):
        net.load_state_dict(state["net"])
        optimiser.load_state_dict(state["optimiser"])
        return int(state["step"])


def _read(path: Path) -> dict[str, Any]:
    with _named_if_damaged(path):
        state = torch.load(path, map_location="cpu", weights_only=True)
        is_newer = state["ultraled_checkpoint"] > FORMAT_VERSION
    if is_newer:
        raise UltraledError(f"{path}: written by a newer ultraled; upgrade to resume it")
    return state


@contextmanager
def _named_if_damaged(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # torch.load raises nearly anything on a damaged file.
        raise UltraledError(
            f"{path}: damaged, or a checkpoint of another network; delete it to start again"
        ) from error
