"""Where mails lie on disk, and the reading of them."""

import os
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeAlias

from stream_nb.errors import InputError
from stream_nb.records import MAX_MESSAGE_BYTES
from stream_nb.sources.base import BATCH_BYTES, BATCH_MESSAGES, Batch, Source

# One byte past the limit, so that an oversized mail is refused like any other, but not held.
_MOST_BYTES = MAX_MESSAGE_BYTES + 1
_FIRST_READ = 2**16
_USUAL_BYTES = 2**13
_GZIP = b"\x1f\x8b\x08"
_ESCAPED_FROM = re.compile(rb"\n>(>*From )")


class Span(NamedTuple):
    """The place of a mail inside an mbox."""

    file: str | int
    """A path, or the descriptor of a temporary copy."""
    start: int
    length: int
    is_escaped: bool


Entry: TypeAlias = tuple[str, str | None, Span | None]
"""A mail's name, label and span. With no span, it is the whole file of that name."""


@dataclass
class MailChunk:
    """Mails that are yet to be read."""

    entries: list[Entry]

    @property
    def size(self) -> int:
        return _size(self.entries)

    def load(self) -> Iterator[Batch]:
        start = 0
        while start < len(self.entries):
            mails = _read(self.entries[start:])
            taken = self.entries[start : start + len(mails)]
            names, labels, _ = zip(*taken, strict=True)
            yield Batch(list(mails), list(labels), list(names), size=_size(taken))
            start += len(mails)


def mail_source(
    entries: Iterable[Entry], size: int | None = None, notes: Iterable[str] = ()
) -> Source:
    """With a size given, the entries are taken only as they are read."""
    if size is None:
        entries = list(entries)
        size = _size(entries)
    return Source(_chunks(iter(entries)), size, list(notes))


def _chunks(entries: Iterator[Entry]) -> Iterator[MailChunk]:
    while some := list(islice(entries, BATCH_MESSAGES)):
        # Mails that are known to be large go in smaller chunks, so that the cores share them.
        step = max(1, len(some) // (1 + _size(some) // BATCH_BYTES))
        for start in range(0, len(some), step):
            yield MailChunk(some[start : start + step])


def _size(entries: Iterable[Entry]) -> int:
    return sum(span.length if span else _USUAL_BYTES for _, _, span in entries)


def _read(entries: list[Entry]) -> list[bytes]:
    """As many of the mails as fit in a batch."""
    mails = []
    room = BATCH_BYTES
    opened: dict[str, int] = {}
    try:
        for name, _, span in entries:
            mail = _read_span(span, opened) if span else read_file(name)
            if mail.startswith(_GZIP):
                mail = _unpacked(mail, name)
            mails.append(mail)
            room -= len(mail)
            if room <= 0 or len(opened) > 64:
                break
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None
    finally:
        for descriptor in opened.values():
            os.close(descriptor)
    return mails


def _unpacked(mail: bytes, name: str) -> bytes:
    """Dovecot can keep a Maildir's mails compressed, under their usual names."""
    try:
        return zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(mail, _MOST_BYTES)
    except zlib.error as error:
        raise InputError(f"{name} is damaged: {error}") from None


def read_file(path: str, most: int = _MOST_BYTES) -> bytes:
    """Up to `most` bytes. Most mails take three system calls here, and seven with `open`."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        data = os.read(descriptor, min(most, _FIRST_READ))
        if _FIRST_READ == len(data) < most:
            return os.pread(descriptor, min(most, os.fstat(descriptor).st_size), 0)
        return data
    finally:
        os.close(descriptor)


def _read_span(span: Span, opened: dict[str, int]) -> bytes:
    file, start, length, is_escaped = span
    if isinstance(file, str):
        if file not in opened:
            opened[file] = os.open(file, os.O_RDONLY)
        file = opened[file]
    if length > MAX_MESSAGE_BYTES + 2:
        return os.pread(file, _MOST_BYTES, start)
    mail = os.pread(file, length, start)
    # The blank line before the next separator belongs to the mbox.
    if mail.endswith(b"\n\n"):
        mail = mail[:-1]
    elif mail.endswith(b"\n\r\n"):
        mail = mail[:-2]
    return _ESCAPED_FROM.sub(rb"\n\1", mail) if is_escaped else mail
