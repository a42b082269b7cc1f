"""Choosing what `--lock` holds: once for each camera, and once for all runs on a sequence."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace

from ultraled_cli.batch.decoder import Decoder
from ultraled_cli.batch.outputs import Outputs
from ultraled_cli.batch.plan import Job
from ultraled_cli.errors import UltraledError
from ultraled_cli.files.record import read_record
from ultraled_cli.pipelines.recipe import Recipe
from ultraled_cli.sensor.steady import Lock, combined

SAMPLES = 5


def locked(jobs: Sequence[Job], outputs: Outputs, *, measure: bool) -> list[Job]:
    """`jobs` are those of every shard. Without `measure`, no frame is decoded."""
    sequences = defaultdict(list)
    for job in jobs:
        with suppress(OSError, UltraledError):  # It will be reported in its turn.
            outputs.record(job)
            source = outputs.source(job.input)
            sequences[source.camera, source.body].append(job)
    locks: dict[Job, tuple[float, ...]] = {}
    for sequence in sequences.values():
        lock = () if outputs.overwrite else _earlier_lock(sequence, outputs)
        if measure and not lock:
            lock = _measured_lock(sequence, outputs.recipe)
        locks |= dict.fromkeys(sequence, lock)
    return [replace(job, lock=locks.get(job, ())) for job in jobs]


def _earlier_lock(sequence: Sequence[Job], outputs: Outputs) -> tuple[float, ...]:
    """The values that the finished frames were made with, for new ones to join."""
    locks: Counter[tuple[float, ...]] = Counter()
    for job in sequence:
        stored, wanted = read_record(outputs.path_of(job)), outputs.record(job)
        is_finished = stored and (stored.owner, stored.recipe) == (wanted.owner, wanted.recipe)
        if stored and is_finished and len(stored.lock) == len(Lock._fields):
            locks[stored.lock] += 1
    return locks.most_common(1)[0][0] if locks else ()


def _measured_lock(sequence: Sequence[Job], recipe: Recipe) -> tuple[float, ...]:
    """From a few frames spread from end to end. Others stand in for those that fail."""
    options, last = recipe.options, len(sequence) - 1
    spread = [sequence[round(last * step / (SAMPLES - 1))] for step in range(SAMPLES)]
    frames: list[Lock] = []
    with closing(Decoder()) as decoder:
        for job in dict.fromkeys([*spread, *sequence]):
            if len(frames) < SAMPLES:
                with suppress(UltraledError):
                    function = "ultraled_cli.pipelines.prepare:lock_for"
                    frames.append(decoder.call(function, job.input, options))
    if not frames:
        return ()
    lock = combined(frames, is_metered=options.is_metered)
    # `denoise` leaves each frame as bright as it was shot.
    return tuple(lock if recipe.command == "enhance" else lock._replace(exposure=0))
