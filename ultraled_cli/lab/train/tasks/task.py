"""What the training loop needs to know about a network."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ultraled_cli.frames import Array
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.train.losses import picture_loss

Batch = dict[str, Tensor]


class Task(ABC):
    net: nn.Module
    device = torch.device("cpu")
    """Where the network trains."""
    batch_size = 8
    reuse = 3
    """How often each example is drawn, on average."""
    uses_soap = True
    learning_rate = 1.0
    """As a multiple of the optimisers' usual rates."""

    @abstractmethod
    def examples(self, library: Library, rng: np.random.Generator, count: int) -> list[Batch]:
        """At least `count` new examples."""

    @abstractmethod
    def pictures(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The network's result and its target, (N, C, H, W), in display values."""

    def loss(self, batch: Batch) -> Tensor:
        return picture_loss(*self.pictures(batch))


def planes(image: Array) -> Tensor:
    """(H, W) or (H, W, C) to (C, H, W)."""
    return torch.from_numpy(np.atleast_3d(image).astype(np.float32, copy=False)).permute(2, 0, 1)


def stack(examples: Sequence[Batch]) -> Batch:
    return {key: torch.stack([example[key] for example in examples]) for key in examples[0]}


def unstack(batch: Batch) -> list[Batch]:
    return [dict(zip(batch, values, strict=True)) for values in zip(*batch.values(), strict=True)]


def scalar(value: float) -> Tensor:
    return torch.full((1, 1, 1), float(value))


def crops(example: Batch, per_side: int) -> list[Batch]:
    """Cut an example's images, whatever their scale, into a grid. Its other values are shared."""

    def cut(value: Tensor, row: int, column: int) -> Tensor:
        if value.ndim < 3 or value.shape[-1] == 1:
            return value
        return value.chunk(per_side, 1)[row].chunk(per_side, 2)[column]

    return [
        {key: cut(value, row, column) for key, value in example.items()}
        for row, column in np.ndindex(per_side, per_side)
    ]
