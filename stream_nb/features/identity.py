"""The identity of a mail that has no id."""

import hashlib


def content_id(raw: bytes) -> str:
    return hashlib.sha256(raw).hexdigest()[:32]
