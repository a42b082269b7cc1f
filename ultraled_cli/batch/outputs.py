"""Whose an existing output is, and so whether a job is done, and where it goes if it isn't."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from ultraled_cli.batch.outcome import Outcome
from ultraled_cli.batch.plan import Job, output_name
from ultraled_cli.errors import UltraledError, describe, naming
from ultraled_cli.files.fingerprint import digest
from ultraled_cli.files.kinds import OUTPUT_MARK, PHOTO_SUFFIXES, RAW_SUFFIXES
from ultraled_cli.files.record import Record, is_unedited, read_record
from ultraled_cli.pipelines.recipe import Recipe, identify, identify_burst, variant_of

TAG_CHARS = 8


class Outputs:
    """`jobs` are those of every shard."""

    def __init__(self, recipe: Recipe, jobs: Sequence[Job], *, overwrite: bool) -> None:
        self.recipe, self.overwrite = recipe, overwrite
        self.source = cache(identify)
        self._variant = variant_of(recipe.options)
        self._planned = {job.output: job.input for job in jobs}
        self._by_owner, self._by_stem = cache(_outputs_by_owner), cache(_pictures_by_stem)

    def record(self, job: Job) -> Record:
        frames = [self.source(job.input)]
        for path in job.others:
            with naming(path):
                frames.append(self.source(path))
        return self.recipe.record(identify_burst(frames), job.format, job.lock)

    def settle(self, job: Job) -> tuple[Outcome, bool]:
        """A job's outcome so far, and whether its output may replace a file."""
        error = job.error
        if not error and not os.path.lexists(job.input):
            error = "no such file or folder; check the name"
        try:
            return (
                (Outcome(job.input, "failed", error=error), False) if error else self._settle(job)
            )
        except (OSError, UltraledError) as failure:
            return Outcome(job.input, "failed", error=describe(failure)), False

    def _settle(self, job: Job) -> tuple[Outcome, bool]:
        wanted, path = self.record(job), self.path_of(job)
        exists = os.path.lexists(path)
        stored = read_record(path) if exists else None
        is_anothers = stored is not None and stored.owner != wanted.owner
        if not exists or (self.overwrite and (job.is_named or not is_anothers)):
            return Outcome(job.input, "planned", path), exists
        if objection := _objection(path, stored, wanted):
            error = f"{path} {objection}; --overwrite replaces it, or -o gives another name"
            return Outcome(job.input, "failed", error=error), False
        return Outcome(job.input, "skipped", path), False

    def path_of(self, job: Job) -> Path:
        """The output that a job has already, or else the one that it will get."""
        if job.is_named:
            return job.output
        wanted, stored = self.record(job), read_record(job.output)
        if stored and stored.owner == wanted.owner:
            return job.output
        folder, suffix = job.output.parent, job.output.suffix
        for path, record in self._by_owner(folder, suffix).get(wanted.owner, []):
            if self._is_earlier_output(job, path, record):
                return path
        if stored is None:
            return job.output
        tag = digest(wanted.source, self.recipe.command)[:TAG_CHARS]
        return folder / output_name(f"{job.input.stem}_{tag}", self._variant, suffix)

    def _is_earlier_output(self, job: Job, path: Path, record: Record) -> bool:
        """Whether an output of this very picture, under another name, stands for this job."""
        stem = path.name.removesuffix(output_name("", self._variant, path.suffix))
        # Copies of one file each get an output.
        if any(self._is_copy(source, job) for source in self._named_after(path, stem, job)):
            return False
        endings = rf"(_{re.escape(job.input.suffix[1:])})?(_\d+)?|_[0-9a-f]{{{TAG_CHARS}}}"
        if re.fullmatch(f"{re.escape(job.input.stem)}(?:{endings})", stem):
            return True
        # The source has been renamed. It keeps a finished output, but a new one gets the new name.
        return not self.overwrite and not _objection(path, record, self.record(job))

    def _named_after(self, path: Path, stem: str, job: Job) -> Iterator[Path]:
        """The inputs, and the job's neighbours, that an output may have its name from."""
        if path in self._planned:
            yield self._planned[path]
        words = stem.split("_")
        for count in range(1, len(words) + 1):
            yield from self._by_stem(job.input.parent).get("_".join(words[:count]), [])

    def _is_copy(self, path: Path, job: Job) -> bool:
        with suppress(OSError):
            is_same = self.source(path).fingerprint == self.source(job.input).fingerprint
            return is_same and path != job.input
        return False


def _objection(path: Path, stored: Record | None, wanted: Record) -> str | None:
    """Why a file that exists can't pass for this job's output."""
    if stored is None:
        return "exists, and doesn't say what it was made from"
    if stored.source != wanted.source:
        return "was made from another picture"
    if stored.role != wanted.role:
        return "was made by another command, or is a preview, crop or sheet where this isn't"
    if not is_unedited(path, stored):
        return "has been edited since it was made"
    if (stored.recipe, stored.lock) != (wanted.recipe, wanted.lock):
        return "was made with other settings"
    return None


def _outputs_by_owner(
    folder: Path, suffix: str
) -> dict[tuple[str, str], list[tuple[Path, Record]]]:
    found = defaultdict(list)
    for path in sorted(folder.glob(f"*{OUTPUT_MARK}{suffix}")):
        if record := read_record(path):
            found[record.owner].append((path, record))
    return found


def _pictures_by_stem(folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in folder.glob("*"):
        if path.suffix.lower() in PHOTO_SUFFIXES | RAW_SUFFIXES:
            found[path.stem].append(path)
    return found
