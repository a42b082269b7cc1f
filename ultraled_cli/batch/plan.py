"""Naming an output for each input."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ultraled_cli.batch.inputs import Found, is_input
from ultraled_cli.errors import UsageError
from ultraled_cli.files.kinds import (
    FORMAT_SUFFIXES,
    OUTPUT_MARK,
    format_of,
    names_a_file,
)
from ultraled_cli.options import Command, Format, Options
from ultraled_cli.pipelines.choices import format_for
from ultraled_cli.pipelines.recipe import variant_of


@dataclass(frozen=True)
class Job:
    input: Path
    output: Path
    """Its usual name. `Outputs` gives it another if that is another job's."""
    format: Format
    is_named: bool = False
    """Whether `-o` named this very file."""
    error: str | None = None
    lock: tuple[float, ...] = ()
    others: tuple[Path, ...] = ()
    """The frames to merge into `input`."""

    @property
    def frames(self) -> tuple[Path, ...]:
        return self.input, *self.others


def output_name(stem: str, variant: str, suffix: str) -> str:
    return f"{stem}{variant}{OUTPUT_MARK}{suffix}"


def plan(
    command: Command, inputs: Sequence[Found], output: str | None, options: Options
) -> list[Job]:
    chosen, also_read = options.format, (options.reference, options.dark_frame)
    if chosen == "dng" and command == "rise":
        raise UsageError("`rise` can't write dng; use tiff, jpeg, png or webp")
    if output is not None and names_a_file(output):
        jobs = [_single(command, inputs, Path(output), chosen)]
    elif output is not None and os.path.isfile(output):
        raise UsageError(
            f"{output}: is a file; -o needs a folder, or a name that ends in .tiff, .jpg, .png or .dng"
        )
    else:
        jobs = _named(command, inputs, None if output is None else Path(output), options)
    read = [*(frame for job in jobs for frame in job.frames), *also_read]
    sources = {_identity(Path(path)) for path in read if path} - {None}
    for job in jobs:
        if _identity(job.output) in sources:
            raise UsageError(
                f"{job.output}: is an input, and is never overwritten; choose another name with -o"
            )
    return jobs


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _single(command: Command, inputs: Sequence[Found], output: Path, chosen: Format | None) -> Job:
    if len(inputs) > 1:
        raise UsageError(f"{output}: with several inputs, -o must name a folder")
    kind = format_of(output)
    if kind is None or (kind == "dng" and command == "rise"):
        raise UsageError(f"{output}: can't write {output.suffix} files; use .tiff, .jpg or .png")
    if chosen is not None and FORMAT_SUFFIXES[chosen] != FORMAT_SUFFIXES[kind]:
        raise UsageError(f"{output}: its extension contradicts --format {chosen}; drop one of them")
    item = inputs[0]
    return Job(
        item.path, output, chosen or kind, is_named=True, error=item.error, others=item.others
    )


def _format_for(command: Command, path: Path, options: Options) -> tuple[Format, str]:
    own = format_of(path)
    if options.format is None and command == "rise" and own not in (None, "dng"):
        return own, path.suffix.lower()
    kind = format_for(command, options)
    return kind, FORMAT_SUFFIXES[kind]


def _named(
    command: Command, inputs: Sequence[Found], folder: Path | None, options: Options
) -> list[Job]:
    variant = variant_of(options)

    def plain_name(path: Path) -> tuple[str, str]:
        return path.stem.lower(), _format_for(command, path, options)[1]

    @cache
    def namesakes(parent: Path) -> dict[tuple[str, str], list[str]]:
        """Neighbours are counted even if they aren't inputs, so that separate runs agree on names."""
        groups = defaultdict(list)
        for path in sorted(parent.glob("*")):
            if is_input(path, photos=command == "rise"):
                groups[plain_name(path)].append(path.name)
        return groups

    taken: set[str] = set()
    jobs = {}
    for item in sorted(inputs, key=lambda item: item.path):
        path = item.path
        kind, suffix = _format_for(command, path, options)
        stem = path.stem
        if path.name in namesakes(path.parent).get(plain_name(path), [])[1:]:
            stem = f"{stem}_{path.suffix[1:]}"
        parent = path.parent if folder is None else folder / item.subfolder
        output, copies = parent / output_name(stem, variant, suffix), 1
        while os.path.abspath(output).lower() in taken:
            copies += 1
            output = parent / output_name(f"{stem}_{copies}", variant, suffix)
        taken.add(os.path.abspath(output).lower())
        jobs[item] = Job(path, output, kind, error=item.error, others=item.others)
    return [jobs[item] for item in inputs]
