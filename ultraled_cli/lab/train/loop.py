"""The one training loop: resumable to the bit, in mixed precision, and parallel under torchrun."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed

from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.train.checkpoint import load_checkpoint, save_checkpoint
from ultraled_cli.lab.train.feed import batches
from ultraled_cli.lab.train.losses import psnr
from ultraled_cli.lab.train.optimiser import Optimiser
from ultraled_cli.lab.train.tasks.task import Batch, Task, size_of, taken

VALIDATION_SEED, VALIDATION_LOTS = 1 << 40, 3


@dataclass(frozen=True)
class Run:
    steps: int
    checkpoint: Path
    device: torch.device
    seed: int = 0
    save_every: int = 2000
    workers: int = 0
    """Processes that draw examples."""


@dataclass(frozen=True)
class Report:
    """The state after one step. The rest comes with each validation: `loss` is the mean since the last."""

    step: int
    loss: float | None = None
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
    validation, losses = list[Batch](), []
    feed = batches(task, training, [run.seed, rank()], range(first, run.steps), run.workers)
    for step, batch in enumerate(feed, first):
        loss = task.loss(batch)
        loss.backward()
        if distributed.is_initialized():
            _average_gradients(optimiser.parameters)
        optimiser.step(step, run.steps)
        losses.append(loss.detach())
        done, state = step + 1, Report(step + 1)
        if done % run.save_every == 0 or done == run.steps:
            if rank() == 0:
                save_checkpoint(run.checkpoint, net, optimiser, done)
                validation = validation or _validation(task, held_out, run.steps)
                state = Report(
                    done, float(torch.stack(losses).mean()), *_validate(task, validation)
                )
            losses.clear()
        report(state)


def _average_gradients(parameters: list[torch.nn.Parameter]) -> None:
    gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
    flat = torch.cat([gradient.flatten() for gradient in gradients])
    distributed.all_reduce(flat)
    flat /= distributed.get_world_size()
    for gradient, mean in zip(gradients, flat.split([g.numel() for g in gradients]), strict=True):
        gradient.copy_(mean.view(gradient.shape))


def _validation(task: Task, library: Library, steps: int) -> list[Batch]:
    count = min(task.lot_size, steps * task.batch_size)
    lots = min(VALIDATION_LOTS, -(-steps * task.batch_size // count))
    rng = np.random.default_rng(VALIDATION_SEED)
    return [task.examples(library, rng, count) for _ in range(lots)]


@torch.no_grad()
def _validate(task: Task, lots: list[Batch]) -> tuple[float, Tensor]:
    """Mean PSNR, and a sheet with some results above their targets."""
    pairs = [
        task.pictures(taken(lot, slice(at, at + task.batch_size)))
        for lot in lots
        for at in range(0, size_of(lot), task.batch_size)
    ]
    results, targets = (torch.cat(side) for side in zip(*pairs, strict=True))
    shown = torch.cat([results, targets], 2)[:: max(len(results) // 10, 1), :3]
    return psnr(results, targets), torch.cat(list(shown), 2).cpu()
