"""Files that appear whole or not at all, however the process ends."""

import errno
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

PARTIAL_SUFFIX = ".ultraled-partial"


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Write to a hidden neighbour of `path`, which takes its name once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial, claim = _claim_partial(path.parent)
    try:
        with claim:
            with partial.open("r+b") as file:
                yield file
            if sys.platform == "win32":
                claim.close()
            partial.replace(path)
    except OSError as error:
        # numpy reports a short write without an error number.
        raise error if error.errno else OSError(errno.ENOSPC, str(error)) from None
    finally:
        partial.unlink(missing_ok=True)


def _claim_partial(folder: Path) -> tuple[Path, BinaryIO]:
    """A new partial file, and a handle that keeps other processes from sweeping it away."""
    while True:
        partial = folder / f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}"
        claim = partial.open("xb")
        if sys.platform != "win32":
            with suppress(OSError):  # Some network filesystems have no locks.
                fcntl.flock(claim, fcntl.LOCK_EX)
        if partial.exists():
            return partial, claim
        claim.close()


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
