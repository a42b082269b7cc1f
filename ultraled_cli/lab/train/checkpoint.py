"""A training run's saved state."""

from pathlib import Path

import torch
from torch import nn

from ultraled_cli.errors import UltraledError
from ultraled_cli.files.atomic import atomic_write
from ultraled_cli.lab.train.optimiser import Optimiser

FORMAT_VERSION = 1


def save_checkpoint(path: Path, net: nn.Module, optimiser: Optimiser, step: int) -> None:
    state = {"step": step, "net": net.state_dict(), "optimiser": optimiser.state_dict()}
    with atomic_write(path) as file:
        torch.save({"ultraled_checkpoint": FORMAT_VERSION, **state}, file)


def load_checkpoint(path: Path, net: nn.Module, optimiser: Optimiser) -> int:
    """Restore a run if there is one, and return how many steps it has done."""
    if not path.exists():
        return 0
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        if state["ultraled_checkpoint"] > FORMAT_VERSION:
            raise UltraledError(f"{path}: written by a newer ultraled; upgrade to resume it")
        net.load_state_dict(state["net"])
        optimiser.load_state_dict(state["optimiser"])
        return int(state["step"])
    except UltraledError:
        raise
    except Exception as error:  # torch.load raises nearly anything on a damaged file.
        raise UltraledError(
            f"{path}: damaged, or a checkpoint of another network; delete it to start again"
        ) from error
