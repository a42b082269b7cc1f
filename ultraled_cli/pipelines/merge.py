"""From the frames of a burst to one prepared frame. They are read one at a time. No torch here."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

import cv2

from ultraled_cli.errors import UltraledError, naming
from ultraled_cli.files.read.raw import read_raw
from ultraled_cli.frames import RawFrame
from ultraled_cli.options import Options
from ultraled_cli.pipelines.prepare import Prepared, decided, held, mend, own_copy
from ultraled_cli.sensor.burst.shot import Shot
from ultraled_cli.sensor.burst.stack import Stack
from ultraled_cli.sensor.exposure import sensor_difference

LITTLE_USED = 0.25

Input = Path | RawFrame


def prepare_burst(
    inputs: Sequence[Input],
    options: Options,
    lock: tuple[float, ...] = (),
    progress: Callable[[int], None] = lambda _: None,
) -> Prepared:
    """`progress` is told each frame's index as its reading begins.

    A failure names its frame, unless that is the first, which names the whole burst.
    """

    def named(index: int) -> AbstractContextManager[None]:
        return naming(_name(inputs, index)) if index else nullcontext()

    def read(index: int, first: Shot | None) -> Shot:
        progress(index)
        with named(index):
            frame = _frame(inputs[index], options)
            if first is None:
                return mend(frame, options)
            if difference := sensor_difference(frame, first.frame):
                raise UltraledError(f"{difference}; merge only the frames of one burst")
            # Like frames then weigh exactly alike.
            is_alike = frame.metadata.iso and _gain_setting(frame) == _gain_setting(first.frame)
            return mend(frame, options, first.noise if is_alike else None)

    first, warnings = read(0, None), []
    seen = {_fingerprint(first)}
    threads = options.threads or cv2.getNumThreads()
    with ThreadPoolExecutor(1, "read") as reader, ThreadPoolExecutor(threads, "merge") as workers:
        upcoming = reader.submit(read, 1, first)
        stack = Stack(first, workers)
        for index in range(1, len(inputs)):
            shot = upcoming.result()
            if index + 1 < len(inputs):
                upcoming = reader.submit(read, index + 1, first)
            if _fingerprint(shot) in seen:
                warnings.append(
                    f"{_name(inputs, index)} is a copy of another frame, and is left out"
                )
                continue
            seen.add(_fingerprint(shot))
            with named(index):
                if stack.add(shot) < LITTLE_USED:
                    warnings.append(f"little of {_name(inputs, index)} matches the first frame")
        merged, worth = stack.finish()
    del stack, shot, upcoming
    prepared = decided(merged, options)
    prepared = replace(prepared, worth=worth, warnings=(*prepared.warnings, *warnings))
    return held(prepared, lock, options)


def _frame(source: Input, options: Options) -> RawFrame:
    return read_raw(source, options.black_level) if isinstance(source, Path) else own_copy(source)


def _gain_setting(frame: RawFrame) -> tuple[float | None, int]:
    """The ISO and the bit depth."""
    return frame.metadata.iso, int(frame.white_dn).bit_length()


def _name(inputs: Sequence[Input], index: int) -> str:
    return str(inputs[index]) if isinstance(inputs[index], Path) else f"frame {index + 1}"


def _fingerprint(shot: Shot) -> bytes:
    """A copy has the same noise, so merging it would remove none."""
    return hashlib.sha256(shot.cells.data).digest()
