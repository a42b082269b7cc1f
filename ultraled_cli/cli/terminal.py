"""Printing. File names and EXIF are users' text, so they are never read as markup or escapes."""

import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO


def printable(text: str) -> str:
    """Control characters, direction overrides and undecodable bytes become visible escapes."""
    return "".join(
        ascii(c)[1:-1]
        if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") or c in _OVERRIDES
        else c
        for c in text
    )


_OVERRIDES = frozenset(map(chr, [*range(0x202A, 0x202F), *range(0x2066, 0x206A)]))


def _write(stream: TextIO, line: str) -> None:
    encoding = stream.encoding or "utf-8"
    # One write for each line, so that parallel runs don't mix theirs.
    stream.write(printable(line).encode(encoding, "backslashreplace").decode(encoding) + "\n")
    stream.flush()


def say(line: str) -> None:
    """A result, on standard output."""
    _write(sys.stdout, line)


def tell(line: str) -> None:
    """A message, on standard error."""
    _write(sys.stderr, line)


def table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@contextmanager
def progress_bar(
    label: str, total: float, *, quiet: bool = False, counted: bool = False
) -> Iterator[Callable[[float], None]]:
    """Yields a function that sets how much is done. There is no bar off a terminal."""
    if quiet or not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True, soft_wrap=True, markup=False, highlight=False, emoji=False)
    columns = [*Progress.get_default_columns(), *[MofNCompleteColumn()] * counted]
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)
