"""What the training loop needs to know about a network."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np
import torch
from torch import Tensor, nn

from ultraled_cli.frames import Array
from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.train.losses import picture_loss

Batch = dict[str, Tensor]


class Task(ABC):
    """Examples are drawn on the CPU, a lot at a time, and finished on the network's device."""

    net: nn.Module
    device = torch.device("cpu")
    batch_size = 8
    lot_size = 128
    reuse = 3
    """How often each example is trained on."""
    uses_soap = True
    learning_rate = 1.0
    """As a multiple of the optimisers' usual rates."""

    def suit_a_gpu(self) -> None:  # noqa: B027
        """Ask less of the CPU for each example, as it is then what training waits for."""

    @abstractmethod
    def draw(self, library: Library, rng: np.random.Generator, count: int) -> list[Batch]:
        """What `finish` needs for at least `count` examples. It may run in another process."""

    def finish(self, drawn: Batch, rng: np.random.Generator) -> Batch:
        return on_device(drawn, self.device)

    def examples(self, library: Library, rng: np.random.Generator, count: int) -> Batch:
        return taken(self.finish(stack(self.draw(library, rng, count)), rng), slice(count))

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


def size_of(batch: Batch) -> int:
    return len(next(iter(batch.values())))


def taken(batch: Batch, which: slice | Tensor) -> Batch:
    return {key: value[which] for key, value in batch.items()}


def on_device(batch: Batch, device: torch.device) -> Batch:
    is_cuda = device.type == "cuda"
    return {key: value.to(device, non_blocking=is_cuda) for key, value in batch.items()}


def scalar(value: float) -> Tensor:
    return torch.full((1, 1, 1), float(value))


def _is_image(value: Tensor) -> bool:
    return value.ndim == 4 and value.shape[-1] > 1


def mirrored(batch: Batch, views: int) -> Batch:
    """The batch several times over, with its images mirrored each way in turn."""
    axes = list(islice(cycle([[], [3], [2], [2, 3]]), views))
    return {
        key: torch.cat([value.flip(one) if _is_image(value) else value for one in axes])
        for key, value in batch.items()
    }


def cropped(batch: Batch, per_side: int) -> Batch:
    """Cut the images, whatever their scale, into a grid. Other values are shared."""
    if per_side == 1:
        return batch

    def cut(value: Tensor) -> list[Tensor]:
        if not _is_image(value):
            return [value] * per_side**2
        return [part for row in value.chunk(per_side, 2) for part in row.chunk(per_side, 3)]

    return {key: torch.stack(cut(value), 1).flatten(0, 1) for key, value in batch.items()}


def crops(example: Batch, per_side: int) -> list[Batch]:
    parts = cropped(stack([example]), per_side)
    return [dict(zip(parts, values, strict=True)) for values in zip(*parts.values(), strict=True)]
