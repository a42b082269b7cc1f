"""A task's batches. Each is a function of the seed and the step, however many processes draw."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from ultraled_cli.lab.simulate.scenes import Library
from ultraled_cli.lab.train.tasks.task import Batch, Task, stack, taken

LOTS_PER_ROUND = 8
DRAWING, FINISHING, SHUFFLING = range(3)


@dataclass(frozen=True)
class _Lots(Dataset[Batch]):
    task: Task
    library: Library
    seed: list[int]
    size: int

    def __getitem__(self, index: int) -> Batch:
        rng = np.random.default_rng([*self.seed, DRAWING, index])
        return stack(self.task.draw(self.library, rng, self.size))


def batches(
    task: Task, library: Library, seed: list[int], steps: range, workers: int
) -> Iterator[Batch]:
    """Synthesis costs as much as a step, so a round of examples is gone through several times."""
    needed = -(-steps.stop * task.batch_size // task.reuse)
    lot_size = min(task.lot_size, needed)
    lots = max(min(LOTS_PER_ROUND, -(-needed // lot_size)), -(-task.batch_size // lot_size))
    steps_per_round = lots * lot_size * task.reuse // task.batch_size
    rounds = range(steps.start // steps_per_round, -(-steps.stop // steps_per_round))
    indices = range(rounds.start * lots, rounds.stop * lots)
    drawn = _loaded(_Lots(task, library, seed, lot_size), indices, workers)
    finished = (
        taken(task.finish(lot, np.random.default_rng([*seed, FINISHING, index])), slice(lot_size))
        for index, lot in zip(indices, drawn, strict=True)
    )
    for number in rounds:
        pool = _joined(list(islice(finished, lots)))
        rng = np.random.default_rng([*seed, SHUFFLING, number])
        order = np.concatenate([rng.permutation(lots * lot_size) for _ in range(task.reuse)])
        chosen = torch.from_numpy(order).to(task.device).split(task.batch_size)
        for step, which in enumerate(chosen[:steps_per_round], number * steps_per_round):
            if step in steps:
                yield taken(pool, which)
        del pool


def _joined(lots: list[Batch]) -> Batch:
    return {key: torch.cat([lot.pop(key) for lot in lots]) for key in list(lots[0])}


def _loaded(lots: _Lots, indices: range, workers: int) -> Iterator[Batch]:
    if not workers:
        return map(lots.__getitem__, indices)
    # OpenCV's threads don't survive a fork.
    cv2.setNumThreads(0)
    loader = DataLoader(
        lots,
        batch_size=None,
        sampler=indices,
        num_workers=workers,
        pin_memory=lots.task.device.type == "cuda",
        prefetch_factor=LOTS_PER_ROUND // workers + 2,
        multiprocessing_context="fork",
    )
    return iter(loader)
