"""Working arrays that each thread reuses, because allocating them costs as much as a small mail."""

import threading

import numpy as np

from stream_nb.features.reading import lines


class _Scratch(threading.local):
    def __init__(self) -> None:
        self.fields = np.empty(lines.NOTES, np.int64), np.empty(lines.MAX_HEADER_BYTES, np.uint8)
        self.seen_pairs = np.empty(8192, np.uint8)


scratch = _Scratch()
