"""Running jobs. While the networks work on one file, the next is read and the last is written."""

import gc
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import asdict, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ultraled_cli.batch.decoder import CrashError, Decoder
from ultraled_cli.batch.outcome import Outcome
from ultraled_cli.batch.outputs import Outputs
from ultraled_cli.batch.plan import Job
from ultraled_cli.errors import describe, naming
from ultraled_cli.files.atomic import NameTakenError, sweep_partials
from ultraled_cli.pipelines.choices import model_for

if TYPE_CHECKING:
    from ultraled_cli.api import Engine, Result


class Runner:
    """`report` is called once for each job, in order; `progress` with how many frames are done."""

    def __init__(
        self,
        outputs: Outputs,
        report: Callable[[Outcome], None],
        progress: Callable[[float], None],
    ) -> None:
        self.outputs = outputs
        self.command, self.options = outputs.recipe.command, outputs.recipe.options
        self.report, self.progress = report, progress
        self.decoder = Decoder()
        self.reader, self.writer = ThreadPoolExecutor(1, "read"), ThreadPoolExecutor(1, "write")
        self.engine: Engine | None = None
        self._jobs_done = 0.0
        self._merged: dict[Job, int] = {}
        """How many frames have gone into each job's first one."""

    def run(self, jobs: Sequence[Job]) -> None:
        def read(index: int) -> Future[Any] | Outcome | None:
            if index == len(jobs):
                return None
            outcome, _ = self.outputs.settle(jobs[index])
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
                if job.others:
                    self._merged[job] = len(job.others)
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
        if self.command == "rise":
            module, function = "ultraled_cli.files.read.photo", "read_photo"
        elif job.others:
            module, function = "ultraled_cli.pipelines.merge", "prepare_burst"
        else:
            module, function = "ultraled_cli.pipelines.prepare", "prepare_file"
        if self.engine is None:
            self.decoder.start(module)
            # The answer needs this module, and OpenCV's import isn't safe beside another thread's.
            import_module(module)
        if job.others:
            return self.reader.submit(self._merge, f"{module}:{function}", job)
        arguments = () if self.command == "rise" else (self.options, job.lock)
        return self.reader.submit(self.decoder.call, f"{module}:{function}", job.input, *arguments)

    def _merge(self, function: str, job: Job) -> Any:
        def reading(index: int) -> None:
            self._merged[job] = index
            self._show(self._jobs_done)

        try:
            return self.decoder.call(function, job.frames, self.options, job.lock, progress=reading)
        except CrashError as error:
            raise CrashError(f"{job.frames[self._merged.get(job, 0)]}: {error}") from None

    def _show(self, jobs_done: float) -> None:
        self._jobs_done = jobs_done
        self.progress(jobs_done + sum(list(self._merged.values())))

    def _start_engine(self) -> None:
        if self.engine is None:
            # Collecting garbage among torch's million new objects would add a third to its import.
            gc.disable()
            from ultraled_cli.api import Engine

            gc.freeze()
            gc.enable()
            self.engine = Engine(self.options)
            self.engine.load(model_for(self.command, self.options), self.options)

    def _process(self, job: Job, loaded: Future[Any], index: int) -> Result | Outcome:
        assert self.engine is not None
        options = replace(self.options, format=job.format)
        try:
            return self.engine.process(
                self.command, loaded.result(), options, lambda share: self._show(index + share)
            )
        except Exception as error:
            return Outcome(job.input, "failed", error=describe(error))

    def _finish(self, job: Job, result: Result | Outcome, started: float) -> None:
        try:
            outcome = result if isinstance(result, Outcome) else self._write(job, result)
        except Exception as error:
            outcome = Outcome(job.input, "failed", error=describe(error))
        self.report(replace(outcome, seconds=time.perf_counter() - started, merged=job.others))

    def _write(self, job: Job, result: Result) -> Outcome:
        """The name is settled again, since another run may have taken it in the meantime."""
        from ultraled_cli.files.write.output import write_output

        record, quality = self.outputs.record(job), self.options.quality
        while True:
            outcome, overwrite = self.outputs.settle(job)
            if outcome.status != "planned" or (path := outcome.output) is None:
                return outcome
            with naming(f"can't write {path}"), suppress(NameTakenError):
                write_output(path, result.picture, job.format, quality, record, overwrite=overwrite)
                break
        noise = asdict(result.noise) if result.noise else None
        return Outcome(
            job.input, "done", path, result.ratio, noise, result.lens, warnings=result.warnings
        )
