"""Interpreter and allocator settings for a process that records and audits for weeks."""

import ctypes
import gc
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

SWITCH_INTERVAL_S = 0.001
"""A feed's thread reacquires the GIL after each datagram; the default 5 ms would limit its rate."""
GC_THRESHOLD = 5000
"""The command line raises it for short jobs, but reference cycles can hold large tables."""

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


@contextmanager
def configure_interpreter() -> Iterator[None]:
    interval_s, thresholds = sys.getswitchinterval(), gc.get_threshold()
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    gc.set_threshold(GC_THRESHOLD)
    try:
        yield
    finally:
        sys.setswitchinterval(interval_s)
        gc.set_threshold(*thresholds)


def release_free_memory() -> None:
    """Return freed pages to the system. glibc would keep each thread's peak usage."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
