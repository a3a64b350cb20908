"""Working arrays that each thread reuses, because allocating them costs as much as a small mail."""

import threading

import numpy as np

from stream_nb.features.reading import header_names, lines


class _Scratch(threading.local):
    def __init__(self) -> None:
        self.spans = np.empty(2 * len(header_names.LOCATED), np.int64)
        self.headers = np.empty(lines.MAX_HEADER_BYTES, np.uint8)
        protected = len(header_names.PROTECTED.split())
        self.copies = np.empty(protected + 1, np.int64)
        self.seen_pairs = np.empty(8192, np.uint8)
        self.undecoded = np.empty((lines.MAX_UNDECODED + protected, 4), np.int64)


scratch = _Scratch()
