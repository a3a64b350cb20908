"""Settings of the whole process, for one that runs nothing but a worker."""

import ctypes
import gc
import itertools
import platform
import sys
import threading
import time
from collections.abc import Callable

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGE_BYTES = 8 * 2**20
_KEPT_BYTES = 32 * 2**20
_TRIM_SECONDS = 5.0
_TRIMS_PER_COLLECTION = 12
_YOUNG_OBJECTS = 20_000


def dedicate_process(is_ready: Callable[[], bool]) -> None:
    """Call it before any other thread starts."""
    # A commit is five round trips, and by default each may wait 5 ms for the interpreter.
    sys.setswitchinterval(0.0005)
    # More than a batch makes, so that most of them are gone before the collector looks.
    gc.set_threshold(_YOUNG_OBJECTS)
    glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
    if glibc:
        # Or each thread gets an arena of its own, and keeps the fetch buffers that it has freed.
        glibc.mallopt(_M_ARENA_MAX, 1)
        # Or a batch's buffers go back to the system, and the next batch faults them in again.
        glibc.mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
        glibc.mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
    threading.Thread(target=_tidy, args=(is_ready, glibc), name="tidy", daemon=True).start()


def _tidy(is_ready: Callable[[], bool], glibc: ctypes.CDLL | None) -> None:
    """A closed client leaves its buffers in cycles, and the collector counts objects, not bytes."""
    while not is_ready():
        time.sleep(0.1)
    gc.collect()
    gc.freeze()  # Later collections pass over the imported modules, and take milliseconds.
    for turn in itertools.count(1):
        time.sleep(_TRIM_SECONDS)
        if turn % _TRIMS_PER_COLLECTION == 0:
            gc.collect()
        if glibc:
            glibc.malloc_trim(0)
