"""Has the C library give back the memory that the browser's threads free."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # in malloc.h
# glibc raises both as it goes, unless they are set. With less, each block of a file would take fresh pages.
MAPPED_BYTES, SPARE_BYTES = 512 * 1024, 2 * 1024 * 1024


def keep_heap_compact() -> None:
    """Else checkpoints' buffers leave 15 MB of gaps, in a heap for each thread."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES)
        mallopt(M_TRIM_THRESHOLD, SPARE_BYTES)
        mallopt(M_ARENA_MAX, 1)
