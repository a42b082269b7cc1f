"""Failures that a user can act on. Each message is one line: the cause and the way out."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

LAB_MODULES = frozenset({"matplotlib", "OpenEXR", "pytorch_optimizer", "skimage"})
_WAYS_OUT = {
    errno.ENOENT: "; check the name",
    errno.ENOSPC: "; free some space and run again",
    errno.EFBIG: "; write to another disk",
    errno.EACCES: "; check the permissions",
    errno.EROFS: "; choose another folder with -o",
    errno.ENAMETOOLONG: "; choose a shorter one with -o",
}


class UltraledError(Exception):
    """An input, model or output that can't be used."""

    exit_code = 1


class UsageError(UltraledError):
    """Options that are out of range or contradict each other, or nothing to do."""

    exit_code = 2


def describe(error: BaseException) -> str:
    """One line for any failure."""
    if isinstance(error, UltraledError):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and str(error.name).split(".")[0] in LAB_MODULES:
        return "this command needs the lab extra; run `pip install '.[lab]'` in ultraled's folder"
    if isinstance(error, MemoryError) or "can't allocate memory" in str(error):
        return "out of memory; close other programs, or use a smaller --tile and fewer --threads"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower() + _WAYS_OUT.get(error.errno, "")
    first_line = str(error).strip().partition("\n")[0]
    return f"unexpected {type(error).__name__} ({first_line}); please report it"


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Put a file's name, or its role, before the message of any failure to use it."""
    try:
        yield
    except (UltraledError, OSError) as error:
        kind = UsageError if isinstance(error, UsageError) else UltraledError
        raise kind(f"{subject}: {describe(error)}") from error
