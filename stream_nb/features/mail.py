"""The features of a mail or a plain text."""

from collections.abc import Sequence
from functools import lru_cache

from stream_nb.errors import BadRecord, Reason
from stream_nb.features import hashed
from stream_nb.features.hashed import HashedBatch
from stream_nb.features.identity import content_id
from stream_nb.features.mail_keys import mail_keys
from stream_nb.features.mail_names import feature_names
from stream_nb.features.mail_vocabulary import roles
from stream_nb.features.reading import Signal, read_mail, read_text
from stream_nb.features.tokens import tokenize
from stream_nb.records import Message

_CHUNK = 32  # Mails whose tokens fit in the processor's cache together.


class MailFeaturizer:
    """Reads `bytes` as a raw mail and `str` as plain text."""

    pack = staticmethod(hashed.pack)
    unpack = staticmethod(hashed.unpack)

    def extract(self, messages: Sequence[Message]) -> HashedBatch:
        if len(messages) <= _CHUNK:
            return _features(messages)
        starts = range(0, len(messages), _CHUNK)
        return hashed.concatenate(_features(messages[start : start + _CHUNK]) for start in starts)

    def prepare(self, messages: Sequence[Message]) -> tuple[HashedBatch, list[str | None] | None]:
        batch = self.extract(messages)
        ids = [content_id(mail) if isinstance(mail, bytes) else None for mail in messages]
        return batch, ids if any(ids) else None

    def describe(self, message: Message) -> tuple[HashedBatch, list[str]]:
        sections = _sections([message])
        tokens = tokenize(sections)
        keys, bounds, origins = mail_keys(*tokens, roles())
        return HashedBatch(keys, bounds), feature_names(sections, tokens, origins[: len(keys)])


def _features(messages: Sequence[Message]) -> HashedBatch:
    keys, bounds, _ = mail_keys(*tokenize(_sections(messages)), roles())
    return HashedBatch(keys, bounds)


def _sections(messages: Sequence[Message]) -> list[bytes]:
    """The texts of each message, in the order that `mail_keys` takes them."""
    sections: list[bytes] = []
    for message in messages:
        if isinstance(message, bytes):
            view = read_mail(message)
        elif isinstance(message, str):
            view = read_text(message)
        else:
            raise BadRecord(
                Reason.WRONG_KIND,
                f"the mail model takes a raw mail or a text, not {type(message).__name__}",
            )
        headers, text, links, images, attachments, markup, signals = view
        sections += headers, text, links, images, attachments, markup, _signal_lines(signals)
    return sections


@lru_cache(maxsize=1024)
def _signal_lines(signals: int) -> bytes:
    names = (str(signal.name) for signal in Signal(signals))
    return "\n".join(names).replace("_", " ").encode()
