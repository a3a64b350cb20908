"""Transfer encodings, decoded as far as a mail client would get with damaged ones."""

import binascii
import re

_NOT_BASE64 = bytes(byte for byte in range(256) if not re.match(rb"[A-Za-z0-9+/=]", bytes([byte])))
_BASE64_RUN = re.compile(rb"[^=]{2,}")
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]+(?=\r?\n)")
_UUENCODED_LINE = re.compile(rb"^[!-M][ -`]{2,60}", re.MULTILINE)
_MAX_DAMAGED_BYTES = 2**22


def decode_transfer(encoding: bytes, data: bytes) -> bytes:
    """An unknown encoding leaves the data as it is."""
    if encoding == b"base64":
        return _base64(data)
    if encoding == b"quoted-printable":
        return binascii.a2b_qp(_PADDED_SOFT_BREAK.sub(b"=", data))
    if b"uue" in encoding:
        lines = _UUENCODED_LINE.findall(data, 0, _MAX_DAMAGED_BYTES)
        # A line's first character counts its bytes, and a2b_uu refuses anything beyond them.
        return b"".join(binascii.a2b_uu(it[: 1 + ((it[0] - 32) * 4 + 2) // 3]) for it in lines)
    return data


def _base64(data: bytes) -> bytes:
    """Foreign bytes are skipped, padding may be missing, and more data may follow it."""
    digits = data.translate(None, _NOT_BASE64).rstrip(b"=")
    runs = _BASE64_RUN.findall(digits, 0, _MAX_DAMAGED_BYTES) if b"=" in digits else [digits]
    return b"".join(
        [binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==") for run in runs]
    )
