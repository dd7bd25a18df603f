"""Tunes what the C allocator does with freed memory."""

from cluie_ros.base.system import glibc_function

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def keep_freed_memory(megabytes: int) -> None:
    """glibc hands a freed frame back to the kernel, and the next one pays a page fault for every 4 KiB of it."""
    if mallopt := glibc_function("mallopt"):
        mallopt(M_MMAP_THRESHOLD, 32 << 20)  # the most that glibc allows
        mallopt(M_TRIM_THRESHOLD, min(megabytes << 20, 2**31 - 1))


def release_freed_memory() -> None:
    """Hands back what loading needed and running doesn't."""
    if malloc_trim := glibc_function("malloc_trim"):
        malloc_trim(0)
