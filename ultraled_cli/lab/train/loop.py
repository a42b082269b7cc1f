"""The one training loop: resumable to the bit, in mixed precision, and parallel under torchrun."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed

from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.train.checkpoint import load_checkpoint, save_checkpoint
from ultraled_cli.lab.train.losses import psnr
from ultraled_cli.lab.train.optimiser import Optimiser
from ultraled_cli.lab.train.tasks.task import Batch, Task, stack

VALIDATION_SEED = 1 << 40
VALIDATION_EXAMPLES = 256
STEPS_PER_ROUND, MOST_DRAWS_PER_ROUND, ROUNDS_KEPT = 128, 4096, 6


@dataclass(frozen=True)
class Run:
    steps: int
    checkpoint: Path
    device: torch.device
    seed: int = 0
    save_every: int = 2000


@dataclass(frozen=True)
class Report:
    """The state after one step. `psnr` and `picture` come with each validation."""

    step: int
    loss: float
    psnr: float | None = None
    picture: Tensor | None = None


def rank() -> int:
    return int(os.environ.get("RANK", 0))


def train(
    task: Task, scenes: tuple[Library, Library], run: Run, report: Callable[[Report], None]
) -> None:
    """Train `task.net` in place, from the checkpoint if there is one.

    Every batch is a function of the seed, the rank and the step, so a checkpoint needs no
    random state.
    """
    training, held_out = scenes
    net = task.net.to(run.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    net.train()
    task.device = run.device
    optimiser = Optimiser(net, task.learning_rate, soap=task.uses_soap)
    first = load_checkpoint(run.checkpoint, net, optimiser)
    validation: list[Batch] = []
    for step, batch in enumerate(_batches(task, training, run, first), first):
        loss = task.loss({key: value.to(run.device) for key, value in batch.items()})
        loss.backward()
        if distributed.is_initialized():
            _average_gradients(optimiser.parameters)
        optimiser.step(step, run.steps)
        done = step + 1
        if rank() == 0 and (done % run.save_every == 0 or done == run.steps):
            save_checkpoint(run.checkpoint, net, optimiser, done)
            rng = np.random.default_rng(VALIDATION_SEED)
            size = min(VALIDATION_EXAMPLES, run.steps * task.batch_size)
            validation = validation or task.examples(held_out, rng, size)
            report(Report(done, loss.item(), *_validate(task, validation, run.device)))
        else:
            report(Report(done, loss.item()))


def _batches(task: Task, library: Library, run: Run, first: int) -> Iterator[Batch]:
    """Batches drawn from the latest few rounds of examples: synthesis costs as much as a step."""
    steps_per_round = min(STEPS_PER_ROUND, -(-MOST_DRAWS_PER_ROUND // task.batch_size), run.steps)
    count = -(-steps_per_round * task.batch_size // task.reuse)

    @lru_cache(ROUNDS_KEPT + 1)
    def examples(index: int) -> list[Batch]:
        return task.examples(library, np.random.default_rng([run.seed, rank(), index]), count)

    for step in range(first, run.steps):
        latest = step // steps_per_round
        pool = [
            e
            for index in range(max(latest - ROUNDS_KEPT + 1, 0), latest + 1)
            for e in examples(index)
        ]
        rng = np.random.default_rng([run.seed, rank(), step, 1])
        yield stack([pool[index] for index in rng.integers(len(pool), size=task.batch_size)])


def _average_gradients(parameters: list[torch.nn.Parameter]) -> None:
    gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
    flat = torch.cat([gradient.flatten() for gradient in gradients])
    distributed.all_reduce(flat)
    flat /= distributed.get_world_size()
    for gradient, mean in zip(gradients, flat.split([g.numel() for g in gradients]), strict=True):
        gradient.copy_(mean.view(gradient.shape))


@torch.no_grad()
def _validate(task: Task, examples: list[Batch], device: torch.device) -> tuple[float, Tensor]:
    """Mean PSNR, and a sheet with some results above their targets."""
    batches = (
        stack(examples[at : at + task.batch_size])
        for at in range(0, len(examples), task.batch_size)
    )
    pairs = [
        task.pictures({key: value.to(device) for key, value in batch.items()}) for batch in batches
    ]
    results, targets = (torch.cat(side).cpu() for side in zip(*pairs, strict=True))
    shown = torch.cat([results, targets], 2)[:: max(len(results) // 10, 1), :3]
    return psnr(results, targets), torch.cat(list(shown), 2)
