"""Process-wide allocator settings. A library mustn't make them, but our own command may."""

import ctypes
import os
import platform

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3
MIB = 1 << 20


def reuse_frames_in_children() -> None:
    """Have glibc give each frame of a merge the memory of the last. It saves a sixth of the time."""
    os.environ.update(
        MALLOC_MMAP_MAX_="0", MALLOC_ARENA_MAX="1", MALLOC_TRIM_THRESHOLD_=str(512 * MIB)
    )


def keep_no_kernels() -> None:
    """oneDNN would keep buffers for each size of tile: 0.4 GiB, which saves no time."""
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "0")


def keep_freed_memory() -> None:
    """Have glibc reuse a tile's buffers instead of returning them, to be faulted in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 * MIB)
        libc.mallopt(M_TRIM_THRESHOLD, 256 * MIB)
        libc.mallopt(M_TOP_PAD, 64 * MIB)
