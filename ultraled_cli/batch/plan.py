"""Finding the inputs, and naming an output for each."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ultraled_cli.errors import UsageError, naming
from ultraled_cli.files.kinds import (
    FORMAT_SUFFIXES,
    OUTPUT_MARK,
    PHOTO_SUFFIXES,
    RAW_SUFFIXES,
    format_of,
)
from ultraled_cli.options import Command, Format

OTHER_PICTURE_SUFFIXES = frozenset({".bmp", ".gif", ".exr", ".jxl", ".psd", ".ppm", ".pdf", ".hdr"})


@dataclass(frozen=True)
class Found:
    """An input, and the subfolder of the output folder that mirrors its place."""

    path: Path
    subfolder: Path = Path()


@dataclass(frozen=True)
class Job:
    input: Path
    output: Path
    format: Format


def _is_input(path: Path, suffixes: frozenset[str]) -> bool:
    return (
        path.suffix.lower() in suffixes
        and not path.name.startswith(".")
        and not path.stem.endswith(OUTPUT_MARK)
    )


def find_inputs(paths: Sequence[Path], *, photos: bool, recursive: bool) -> list[Found]:
    """Named files as they are, and each folder's pictures in name order. None comes twice."""
    suffixes = PHOTO_SUFFIXES if photos else RAW_SUFFIXES

    def walk(folder: Path, subfolder: Path) -> Iterator[Found]:
        with naming(folder):
            entries = sorted(folder.iterdir())
        for entry in entries:
            if not entry.is_dir():
                if _is_input(entry, suffixes):
                    yield Found(entry, subfolder)
            elif recursive and not entry.name.startswith(".") and not entry.is_symlink():
                yield from walk(entry, subfolder / entry.name)

    found: dict[tuple[str, str], Found] = {}
    for path in paths:
        for item in walk(path, Path()) if os.path.isdir(path) else [Found(path)]:
            found.setdefault((os.path.realpath(item.path.parent), item.path.name), item)
    if not found:
        kind, other = (
            ("photos", "RAW files use `ultraled enhance`")
            if photos
            else ("RAW files", "JPEGs use `ultraled rise`")
        )
        raise UsageError(
            f"no {kind} in {', '.join(map(str, paths))}; -r looks in subfolders, and for {other}"
        )
    return list(found.values())


def names_a_file(output: str | None) -> bool:
    """Whether `-o` is a file's name rather than a folder's."""
    if output is None or output.endswith(("/", os.sep)) or os.path.isdir(output):
        return False
    return Path(output).suffix.lower() in PHOTO_SUFFIXES | RAW_SUFFIXES | OTHER_PICTURE_SUFFIXES


def plan(
    command: Command,
    inputs: Sequence[Found],
    output: str | None,
    chosen: Format | None,
    also_read: Sequence[str | Path | None] = (),
) -> list[Job]:
    if chosen in ("dng", "ultrahdr") and command == "rise":
        raise UsageError(f"`rise` can't write {chosen}; use tiff, jpeg, png or webp")
    if output is not None and names_a_file(output):
        jobs = [_single(command, inputs, Path(output), chosen)]
    elif output is not None and os.path.isfile(output):
        raise UsageError(
            f"{output}: is a file; -o needs a folder, or a name that ends in .tiff, .jpg, .png or .dng"
        )
    else:
        jobs = _named(command, inputs, None if output is None else Path(output), chosen)
    sources = {
        _identity(Path(path)) for path in [*(job.input for job in jobs), *also_read] if path
    } - {None}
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
    return Job(inputs[0].path, output, chosen or kind)


def _format_for(command: Command, path: Path, chosen: Format | None) -> tuple[Format, str]:
    own = format_of(path)
    if chosen is None and command == "rise" and own not in (None, "dng"):
        return own, path.suffix.lower()
    defaults: dict[Command, Format] = {"enhance": "tiff", "denoise": "dng", "rise": "jpeg"}
    kind = chosen or defaults[command]
    return kind, FORMAT_SUFFIXES[kind]


def _named(
    command: Command, inputs: Sequence[Found], folder: Path | None, chosen: Format | None
) -> list[Job]:
    suffixes = PHOTO_SUFFIXES if command == "rise" else RAW_SUFFIXES

    def plain_name(path: Path) -> tuple[str, str]:
        return path.stem.lower(), _format_for(command, path, chosen)[1]

    @cache
    def namesakes(parent: Path) -> dict[tuple[str, str], list[str]]:
        """Neighbours are counted even if they aren't inputs, so that separate runs agree on names."""
        groups = defaultdict(list)
        for path in sorted(parent.glob("*")):
            if _is_input(path, suffixes):
                groups[plain_name(path)].append(path.name)
        return groups

    taken: set[str] = set()
    jobs = {}
    for item in sorted(inputs, key=lambda item: item.path):
        path = item.path
        kind, suffix = _format_for(command, path, chosen)
        stem = path.stem
        if path.name in namesakes(path.parent).get(plain_name(path), [])[1:]:
            stem = f"{stem}_{path.suffix[1:]}"
        parent = path.parent if folder is None else folder / item.subfolder
        output, copies = parent / f"{stem}{OUTPUT_MARK}{suffix}", 1
        while os.path.abspath(output).lower() in taken:
            copies += 1
            output = parent / f"{stem}_{copies}{OUTPUT_MARK}{suffix}"
        taken.add(os.path.abspath(output).lower())
        jobs[item] = Job(path, output, kind)
    return [jobs[item] for item in inputs]
