"""Has the C library give back the memory that the browser's threads free."""

import ctypes
import platform

M_MMAP_THRESHOLD, M_ARENA_MAX = -3, -8  # in malloc.h
MAPPED_BYTES = 128 * 1024  # glibc's default, which it raises as it goes unless it is set


def keep_heap_compact() -> None:
    """Else checkpoints' buffers leave 15 MB of gaps, in a heap for each thread."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES)
        mallopt(M_ARENA_MAX, 1)
