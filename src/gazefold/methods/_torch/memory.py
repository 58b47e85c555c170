"""Tuning of glibc's allocator for repeated tensor allocations."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# The upper limits of glibc's dynamic thresholds. Calling `mallopt` disables their dynamic adjustment.
_MAX_MMAP_THRESHOLD, _MAX_TRIM_THRESHOLD = 32 << 20, 64 << 20
_RETAINED_BYTES = 1 << 30


@contextmanager
def retain_freed_memory() -> Iterator[None]:
    """Keep freed tensors on the heap. Otherwise glibc unmaps them, and every step page-faults them in."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, _MAX_MMAP_THRESHOLD)
    libc.mallopt(_M_TRIM_THRESHOLD, _RETAINED_BYTES)
    try:
        yield
    finally:
        libc.mallopt(_M_TRIM_THRESHOLD, _MAX_TRIM_THRESHOLD)
