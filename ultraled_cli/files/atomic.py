"""Files that appear whole or not at all, however the process ends."""

import errno
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

PARTIAL_SUFFIX = ".ultraled-partial"


class NameTakenError(Exception):
    """A file that mustn't be overwritten has the name."""


@contextmanager
def atomic_write(path: Path, *, overwrite: bool = True) -> Iterator[BinaryIO]:
    """Write to a hidden neighbour of `path`, which takes its name once the block has succeeded.

    The file can be read too. It mustn't be opened again: on an SMB share, the lock would bar that.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial, file = _claim_partial(path.parent)
    try:
        with file:
            yield file
            file.flush()
            if sys.platform == "win32":
                file.close()
            else:
                # A network share reports a failed write on any close. This one keeps the lock.
                os.close(os.dup(file.fileno()))
            if overwrite:
                partial.replace(path)
            else:
                _take_free_name(partial, path)
    except OSError as error:
        # numpy reports a short write without an error number.
        raise error if error.errno else OSError(errno.ENOSPC, str(error)) from None
    finally:
        partial.unlink(missing_ok=True)


def _take_free_name(partial: Path, path: Path) -> None:
    """A link, unlike a rename, fails if another process has taken the name."""
    try:
        path.hardlink_to(partial)
    except OSError:
        if os.path.lexists(path):
            raise NameTakenError from None
        partial.replace(path)  # Memory cards and some shares have no links.


def _claim_partial(folder: Path) -> tuple[Path, BinaryIO]:
    """A new partial file, locked so that other processes don't sweep it away."""
    while True:
        partial = folder / f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}"
        file = partial.open("x+b")
        if sys.platform != "win32":
            with suppress(OSError):  # Some network filesystems have no locks.
                fcntl.flock(file, fcntl.LOCK_EX)
        if partial.exists():
            return partial, file
        file.close()


def sweep_partials(folder: Path) -> None:
    """Remove what killed processes left behind, but not what live ones are writing."""
    for partial in folder.glob(f".*{PARTIAL_SUFFIX}"):
        with suppress(OSError):
            if sys.platform == "win32":
                partial.unlink()
            else:
                with partial.open("r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    partial.unlink()
