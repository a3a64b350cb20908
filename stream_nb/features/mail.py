"""The features of a mail or a plain text."""

from collections.abc import Sequence

import numpy as np

from stream_nb.errors import BadRecord, Reason
from stream_nb.features import hashed
from stream_nb.features.hashed import HashedBatch
from stream_nb.features.identity import content_id
from stream_nb.features.reading import MailView, read_mail, read_text
from stream_nb.features.tokens import pair_keys, split_words
from stream_nb.records import Message


def _read(message: Message) -> MailView:
    if isinstance(message, bytes):
        return read_mail(message)
    if isinstance(message, str):
        return read_text(message)
    raise BadRecord(Reason.WRONG_KIND, "the mail model takes a raw mail or a text")


def _features(message: Message) -> tuple[np.ndarray, np.ndarray, list[bytes], object]:
    view = _read(message)
    texts = [view.headers[:4000], view.text[:3000]]
    words = split_words(texts)
    keys = words.keys.copy()
    keys[: words.ends[0]] ^= 0x5BD1E995
    keys, first = np.unique(np.r_[keys, pair_keys(keys[:-1], keys[1:])], return_index=True)
    return keys, first, texts, words


class MailFeaturizer:
    """Reads `bytes` as a raw mail and `str` as plain text."""

    def extract(self, messages: Sequence[Message]) -> HashedBatch:
        return hashed.unpack([_features(message)[0].tobytes() for message in messages])

    def prepare(self, messages: Sequence[Message]) -> tuple[HashedBatch, list[str | None] | None]:
        batch = self.extract(messages)
        ids = [content_id(mail) if isinstance(mail, bytes) else None for mail in messages]
        return batch, ids if any(ids) else None

    def pack(self, batch: HashedBatch) -> list[bytes]:
        return hashed.pack(batch)

    def unpack(self, packed: Sequence[bytes]) -> HashedBatch:
        return hashed.unpack(packed)

    def describe(self, message: Message) -> tuple[HashedBatch, list[str]]:
        keys, first, texts, words = _features(message)
        text = b"".join(texts)
        names = [text[a:b].decode(errors="replace") for a, b in zip(words.starts, words.stops)]
        names += [f"{a} {b}" for a, b in zip(names, names[1:])]
        return hashed.unpack([keys.tobytes()]), [names[index] for index in first]
