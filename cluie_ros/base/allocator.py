"""Tunes what the C allocator does with freed memory."""

import ctypes

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def keep_freed_memory(megabytes: int) -> None:
    """glibc hands a freed frame back to the kernel, and the next one pays a page fault for every 4 KiB of it."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt:
        mallopt(M_MMAP_THRESHOLD, 32 << 20)  # the most that glibc allows
        mallopt(M_TRIM_THRESHOLD, min(megabytes << 20, 2**31 - 1))


def release_freed_memory() -> None:
    """Hands back what loading needed and running doesn't."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)
