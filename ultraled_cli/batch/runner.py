"""Running jobs. While the networks work on one file, the next is read and the last is written."""

import gc
import os
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import asdict, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ultraled_cli.batch.decoder import Decoder
from ultraled_cli.batch.outcome import Outcome
from ultraled_cli.batch.plan import Job
from ultraled_cli.errors import UltraledError, describe, naming
from ultraled_cli.files.atomic import sweep_partials
from ultraled_cli.options import Command, Options
from ultraled_cli.pipelines.choices import model_for

if TYPE_CHECKING:
    from ultraled_cli.api import Engine, Result

LOCK_SAMPLES = 5


def skipped_or_planned(job: Job, *, overwrite: bool) -> Outcome:
    if not os.path.lexists(job.input):
        return Outcome(job.input, "failed", error="no such file or folder; check the name")
    is_done = os.path.isfile(job.output) and not overwrite
    return Outcome(job.input, "skipped" if is_done else "planned", job.output)


def locked(options: Options, sequence: Sequence[Path]) -> Options:
    """Fix the ratio and white balance at the medians of a few frames spread over the sequence."""
    found: list[tuple[float, ...]] = []
    with closing(Decoder()) as decoder:
        stride = max(len(sequence) // LOCK_SAMPLES, 1)
        for path in [*sequence[stride // 2 :: stride], *sequence]:
            if len(found) < min(LOCK_SAMPLES, len(sequence)):
                with suppress(UltraledError):  # It will be reported in its turn.
                    found.append(
                        decoder.call(
                            "ultraled_cli.pipelines.prepare:ratio_and_neutral", path, options
                        )
                    )
    if not found:
        return options
    ratio, red, green, blue = (statistics.median(values) for values in zip(*found, strict=True))
    return replace(
        options, ratio=ratio, target_exposure=None, reference=None, wb=(red, green, blue)
    )


class Runner:
    """`report` is called once for each job, in order; `progress` with how many are done, in fractions."""

    def __init__(
        self,
        command: Command,
        options: Options,
        report: Callable[[Outcome], None],
        progress: Callable[[float], None],
    ) -> None:
        self.command, self.options = command, options
        self.report, self.progress = report, progress
        self.decoder = Decoder()
        self.reader, self.writer = ThreadPoolExecutor(1, "read"), ThreadPoolExecutor(1, "write")
        self.engine: Engine | None = None

    def run(self, jobs: Sequence[Job], *, overwrite: bool) -> None:
        def read(index: int) -> Future[Any] | Outcome | None:
            if index == len(jobs):
                return None
            outcome = skipped_or_planned(jobs[index], overwrite=overwrite)
            return self._read(jobs[index]) if outcome.status == "planned" else outcome

        written: Future[None] | None = None
        try:
            upcoming = read(0)
            for index, job in enumerate(jobs):
                started = time.perf_counter()
                current = upcoming
                assert current is not None
                if isinstance(current, Future):
                    self._start_engine()
                    wait([current])
                upcoming = read(index + 1)
                if upcoming is None:
                    self.decoder.close()
                result = (
                    self._process(job, current, index) if isinstance(current, Future) else current
                )
                del current
                if written:
                    written.result()
                written = self.writer.submit(self._finish, job, result, started)
                del result
            if written:
                written.result()
        finally:
            self.reader.shutdown(wait=False, cancel_futures=True)
            self.decoder.close()
            self.writer.shutdown()
        for folder in {job.output.parent for job in jobs}:
            sweep_partials(folder)

    def _read(self, job: Job) -> Future[Any]:
        module, function, arguments = (
            ("ultraled_cli.files.read.photo", "read_photo", ())
            if self.command == "rise"
            else ("ultraled_cli.pipelines.prepare", "prepare_file", (self.options,))
        )
        if self.engine is None:
            self.decoder.start(module)
            # The answer needs this module, and OpenCV's import isn't safe beside another thread's.
            import_module(module)
        return self.reader.submit(self.decoder.call, f"{module}:{function}", job.input, *arguments)

    def _start_engine(self) -> None:
        if self.engine is None:
            # Collecting garbage among torch's million new objects would add a third to its import.
            gc.disable()
            from ultraled_cli.api import Engine

            gc.freeze()
            gc.enable()
            self.engine = Engine(self.options)
            self.engine.load(model_for(self.command, self.options), self.options)

    def _process(self, job: Job, loaded: Future[Any], index: int) -> "Result | Outcome":
        assert self.engine is not None
        options = replace(self.options, format=job.format)
        try:
            return self.engine.process(
                self.command, loaded.result(), options, lambda share: self.progress(index + share)
            )
        except Exception as error:
            return Outcome(job.input, "failed", error=describe(error))

    def _finish(self, job: Job, result: "Result | Outcome", started: float) -> None:
        if not isinstance(result, Outcome):
            from ultraled_cli.files.write.picture import write_picture

            try:
                with naming(f"can't write {job.output}"):
                    write_picture(job.output, result.picture, job.format, self.options.quality)
                noise = asdict(result.noise) if result.noise else None
                result = Outcome(
                    job.input, "done", job.output, result.ratio, noise, warnings=result.warnings
                )
            except Exception as error:
                result = Outcome(job.input, "failed", error=describe(error))
        self.report(replace(result, seconds=time.perf_counter() - started))
