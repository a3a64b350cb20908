"""Text in any character set to UTF-8."""

import codecs
import re
from functools import lru_cache

import webencodings

from stream_nb.features.signals import Signal

_WRONG_CHARSET = int(Signal.WRONG_CHARSET)
# Browsers have dropped these, or read them as a superset, and mail still uses them.
_MAIL_CODECS = {
    "utf-7": "utf-7",
    "unicode-1-1-utf-7": "utf-7",
    "utf-32": "utf-32",
    "iso-2022-kr": "iso2022_kr",
    "hz-gb-2312": "hz",
    "cp932": "cp932",
    "cp936": "gb18030",
    "cp949": "cp949",
    "cp950": "cp950",
    "cp874": "cp874",
    "cp850": "cp850",
    "ibm850": "cp850",
    "iso-2022-jp-2": "iso2022_jp_2",
}
_SUPERSETS = {"gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext"}
# Latin text is never UTF-8 by chance, but a few characters of another script can be.
_LATIN = ("cp1252", "iso8859")
_CHANGES_ASCII = ("utf-7", "utf-16", "utf-32", "iso2022", "hz")
_FOREIGN_WORD = re.compile(rb"[\x80-\xff\x1b](?:(?<=\x1b)\$|(?:[^ \n]?[\x80-\x9f\xa1-\xff]){3})")
_LIKELY = (
    *("cp932", "euc-jp", "iso-2022-jp", "cp949", "gb18030", "big5", "cp874"),
    *("koi8-r", "cp1251", "cp1252", "cp1253", "cp1255", "cp1256"),
)
_SAMPLE_BYTES = 256


@lru_cache(maxsize=256)
def _codec(label: bytes) -> str | None:
    """Only character sets are looked up: Python's codecs also include zlib and punycode."""
    name = label.decode("latin-1").strip().lower()
    if name in _MAIL_CODECS:
        return _MAIL_CODECS[name]
    encoding = webencodings.lookup(name) or webencodings.lookup(name.replace("_", "-"))
    if not encoding or "ascii" in name or encoding.name in ("replacement", "x-user-defined"):
        return None
    codec: str = encoding.codec_info.name
    return _SUPERSETS.get(codec, codec)


def to_utf8(data: bytes, label: bytes) -> tuple[bytes, int]:
    """The text, and `WRONG_CHARSET` or 0. Text that is declared as UTF-8 is not checked."""
    codec = _codec(label[:40])
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and codec != "utf-32":
        codec = "utf-16"
    if codec == "utf-8":
        return data, 0
    if codec and codec.startswith(_CHANGES_ASCII):
        return data.decode(codec, "replace").encode(errors="replace"), 0
    if data.isascii():
        if codec or b"\x1b" not in data:
            return data, 0
    elif (not codec or codec.startswith(_LATIN)) and is_utf8(data):
        return data, _WRONG_CHARSET
    return data.decode(codec or _guess(data), "replace").encode(), 0 if codec else _WRONG_CHARSET


def known_or_western(label: bytes) -> bytes:
    """A label that needs no guess. Guesses are slow, and poor on a few characters."""
    return label if _codec(label[:40]) else b"windows-1252"


def whole_characters(text: bytes) -> bytes:
    """UTF-8 without the remains of characters that were cut."""
    return text if text.isascii() else text.decode(errors="ignore").encode()


def is_utf8(data: bytes) -> bool:
    try:
        # The data may have been cut inside its last character.
        return not codecs.utf_8_decode(data, "strict", False)[0].isascii()
    except UnicodeDecodeError:
        return False


def _guess(data: bytes) -> str:
    """Western, as in mail clients, unless the bytes look like words of another script."""
    word = _FOREIGN_WORD.search(data)
    if not word:
        return "cp1252"
    import chardet  # Few mails need it, and it is slow to load.

    sample = data[word.start() : word.start() + _SAMPLE_BYTES]
    found = chardet.detect(sample, include_encodings=_LIKELY, no_match_encoding="cp1252")
    return _codec((found["encoding"] or "").encode()) or "cp1252"
