"""Settings of the whole process, for one that runs nothing but a worker."""

import ctypes
import gc
import platform
import sys
import threading
import time
from collections.abc import Callable

_M_ARENA_MAX = -8
_TIDY_SECONDS = 5.0


def dedicate_process(is_ready: Callable[[], bool]) -> None:
    """Call it before any other thread starts."""
    # A commit is five round trips, and by default each may wait 5 ms for the interpreter.
    sys.setswitchinterval(0.001)
    glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
    if glibc:
        # Or each thread gets an arena of its own, and keeps the fetch buffers that it has freed.
        glibc.mallopt(_M_ARENA_MAX, 1)
    threading.Thread(target=_tidy, args=(is_ready, glibc), name="tidy", daemon=True).start()


def _tidy(is_ready: Callable[[], bool], glibc: ctypes.CDLL | None) -> None:
    """kafka-python leaves large buffers in cycles, and the collector counts objects, not bytes."""
    while not is_ready():
        time.sleep(0.1)
    gc.collect()
    gc.freeze()  # Later collections pass over the imported modules, and take milliseconds.
    while True:
        time.sleep(_TIDY_SECONDS)
        gc.collect()
        if glibc:
            glibc.malloc_trim(0)
