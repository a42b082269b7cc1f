"""Turning the authors' two checkpoints into a model."""

import warnings
from pathlib import Path

import torch
from torch import Tensor

from ultraled_cli.errors import UltraledError, naming
from ultraled_cli.nets.model import Model
from ultraled_cli.nets.paper import PaperDenoiser, PaperRatioNet
from ultraled_cli.store.models import Header

AUTHORS_LICENCE = "CC BY-NC 4.0 (non-commercial)"
ROLES = {PaperRatioNet: "ratio network", PaperDenoiser: "denoiser"}
MAX_WIDTH = 128


def import_checkpoints(ratio: Path, denoiser: Path) -> Model:
    model = Model(Header("paper", {}, AUTHORS_LICENCE, "imported"))
    for path, kind in ((ratio, PaperRatioNet), (denoiser, PaperDenoiser)):
        with naming(path):
            weights = _weights(path)
            first = weights.get("conv1_1.weight")
            if first is None or first.ndim != 4 or not 0 < len(first) <= MAX_WIDTH:
                raise UltraledError(f"not a checkpoint of UltraLED's {ROLES[kind]}")
            if ("conv0_1.weight" in weights) != (kind is PaperDenoiser):
                raise UltraledError(
                    f"not the {ROLES[kind]}; give the ratio network first and the denoiser second"
                )
            try:
                model.start(kind, width=len(first)).load_state_dict(weights)
            except RuntimeError:
                raise UltraledError(
                    f"its layers are not those of UltraLED's {ROLES[kind]}"
                ) from None
    return model


def _weights(path: Path) -> dict[str, Tensor]:
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            # weights_only refuses any pickle that would run code.
            content = torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # torch.load raises nearly anything on a foreign file.
            raise UltraledError(
                "damaged, or not a plain PyTorch checkpoint; download it again"
            ) from error
    weights = content.get("params", content) if isinstance(content, dict) else None
    if not isinstance(weights, dict) or not all(
        isinstance(value, Tensor) for value in weights.values()
    ):
        raise UltraledError("holds no `params` of tensors, so it is not an UltraLED checkpoint")
    if not all(value.isfinite().all() for value in weights.values()):
        raise UltraledError("its weights are not finite; download it again")
    return {str(key).removeprefix("module."): value for key, value in weights.items()}
