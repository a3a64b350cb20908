"""What the multinomial, Bernoulli and complement models read: texts, mails and named counts."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from stream_nb.compiled import Floats
from stream_nb.errors import BadRecord, Reason
from stream_nb.features.cells import is_table
from stream_nb.features.identity import content_id
from stream_nb.features.keyed import (
    COUNT,
    MAX_COUNT,
    MAX_NUMBER,
    WORD,
    Features,
    KeyedFeaturizer,
    concatenate,
)
from stream_nb.features.numbers import NumberFeaturizer
from stream_nb.features.words import count_words, mail_bytes, text_bytes, word_names
from stream_nb.records import Message


class CountFeaturizer(KeyedFeaturizer):
    """`damp` is applied to how often each word occurs in a text."""

    def __init__(self, damp: Callable[[Floats], Floats] | None = None) -> None:
        self.ranges = dict.fromkeys((WORD, COUNT), (0.0, MAX_COUNT))
        self._damp = damp
        self._named = NumberFeaturizer(COUNT, 0.0, MAX_COUNT, zero_is_absent=True)

    def extract(self, messages: Any) -> Features:
        if is_table(messages):
            return self._named.extract(messages)
        kinds = set(map(type, messages))
        if len(kinds) > 1:
            return concatenate([self._alike(list(run)) for _, run in groupby(messages, type)])
        return self._alike(messages)

    def prepare(self, messages: Any) -> tuple[Features, Sequence[str | None] | None]:
        batch = self.extract(messages)
        if is_table(messages) or bytes not in set(map(type, messages)):
            return batch, None
        return batch, [content_id(mail) if type(mail) is bytes else None for mail in messages]

    def names(self, message: Message) -> dict[int, str]:
        if isinstance(message, str | bytes):
            return word_names(_texts([message])[0])
        return self._named.names(message)

    def _alike(self, messages: Sequence[Any]) -> Features:
        if not messages or not isinstance(messages[0], (str, bytes)):
            return self._named.extract(messages)
        batch = count_words(_texts(messages))
        if self._damp:
            batch.values[:] = self._damp(batch.values)
        return batch


class PresenceFeaturizer(CountFeaturizer):
    """1 for a value above the threshold, 0 for the others, and NaN for a missing one.

    With no threshold, named values must be 0 or 1 already.
    """

    keeps_missing = True

    def __init__(self, threshold: float | None) -> None:
        super().__init__()
        self.ranges = dict.fromkeys((WORD, COUNT), (0.0, 1.0))
        self._threshold = threshold
        low, high = (0.0, 1.0) if threshold is None else (-MAX_NUMBER, MAX_NUMBER)
        self._named = NumberFeaturizer(COUNT, low, high, zero_is_absent=True, keeps_missing=True)

    def extract(self, messages: Any) -> Features:
        keys, values, ends, _ = super().extract(messages)
        presence = np.heaviside(values - (self._threshold or 0.0), 0.0)
        if self._threshold is None and ((values > 0) & (values < 1)).any():
            raise BadRecord(Reason.BAD_FEATURE, "without `binarize`, features must be 0 or 1")
        return Features(keys, presence, ends)


def _texts(messages: Sequence[Any]) -> list[bytes]:
    if isinstance(messages[0], str):
        return text_bytes(messages)
    return list(map(mail_bytes, messages))
