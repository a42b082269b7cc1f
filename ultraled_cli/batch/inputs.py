"""Finding the inputs."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ultraled_cli.errors import UsageError, describe
from ultraled_cli.files.kinds import OUTPUT_MARK, PHOTO_SUFFIXES, RAW_SUFFIXES


@dataclass(frozen=True)
class Found:
    """An input, and the subfolder of the output folder that mirrors its place."""

    path: Path
    subfolder: Path = Path()
    error: str | None = None
    """Why `path`, a folder, couldn't be looked into."""
    others: tuple[Path, ...] = ()
    """The frames to merge into this one."""


def is_input(path: Path, *, photos: bool) -> bool:
    return (
        path.suffix.lower() in (PHOTO_SUFFIXES if photos else RAW_SUFFIXES)
        and not path.name.startswith(".")
        and not path.stem.endswith(OUTPUT_MARK)
    )


def find_inputs(paths: Sequence[Path], *, photos: bool, recursive: bool) -> list[Found]:
    """Named files as they are, and each folder's pictures in name order. None comes twice."""
    found: dict[tuple[str, str], Found] = {}
    for path in paths:
        items = _in_folder(path, photos, recursive) if os.path.isdir(path) else [Found(path)]
        for item in items:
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


def _in_folder(root: Path, photos: bool, recursive: bool) -> list[Found]:
    """Links are followed last, so that a folder that is also linked to goes by its own name."""
    visited: set[str] = set()
    links = deque([root])

    def walk(folder: Path) -> Iterator[Found]:
        place = os.path.realpath(folder)
        if place in visited:
            return
        visited.add(place)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            yield Found(folder, error=f"can't look into this folder: {describe(error)}")
            return
        for entry in entries:
            path = folder / entry.name
            # A link without an extension that leads nowhere is a disk that isn't plugged in.
            is_link_to_folder = entry.is_symlink() and (
                os.path.isdir(path) or not (path.suffix or os.path.isfile(path))
            )
            if not (is_link_to_folder or entry.is_dir(follow_symlinks=False)):
                if is_input(path, photos=photos):
                    yield Found(path, folder.relative_to(root))
            elif recursive and not entry.name.startswith("."):
                if not is_link_to_folder:
                    yield from walk(path)
                # A link to a folder above would lead round again, and out to its other subfolders.
                elif not Path(place).is_relative_to(os.path.realpath(path)):
                    links.append(path)

    found: list[Found] = []
    while links:
        found += walk(links.popleft())
    return sorted(found, key=lambda item: item.path)
