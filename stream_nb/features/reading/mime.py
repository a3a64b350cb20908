"""The tree of a mail's parts, found in one pass that decodes and copies no body."""

import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import unquote_to_bytes

import numpy as np

from stream_nb.errors import BadRecord, Reason
from stream_nb.features.reading.lines import (
    copy_as_written,
    locate_fields,
    next_delimiter,
    open_boundary,
)
from stream_nb.features.reading.scratch import scratch
from stream_nb.features.reading.transfer import decode_transfer
from stream_nb.features.scanning import CR, LF
from stream_nb.records import MAX_MESSAGE_BYTES

MAX_DEPTH = 64
MAX_PARTS = 5000
MAIL_TYPES = (b"message/rfc822", b"message/global")
_MAX_FIELD_BYTES = 4096

_MEDIA_TYPE = re.compile(rb"""[\s"']*(?:\([^()]*\)\s*)?([\w.+-]{1,40})\s*/\s*([\w.+-]{1,100})""")
_TOKEN = re.compile(rb"""[\s"']*(?:\([^()]*\)\s*)?([\w-]*)""")
_PARAMETER = re.compile(
    rb"""[;\s]([\w-]+)(?:\*(\d{1,3}))?(\*?)\s*=\s*(?:"([^"\\]*(?:\\.[^"\\]*)*)"?|([^;\r\n]*))"""
)
_ENVELOPE_LINE = re.compile(rb"(?:\xef\xbb\xbf)?(?:[\r\n]*>?From (?!\s*:).*\n)*")
_LIKELY_DELIMITER = re.compile(rb"^--(\S[^\r\n]{0,200})\r?\nContent-", re.IGNORECASE | re.MULTILINE)


class Part:
    """A span of `data` with its headers. A multipart, or an attached mail, has children."""

    __slots__ = ("broken", "children", "data", "head", "spans", "start", "stop", "type")

    def __init__(self, data: bytes, head: int, default_type: bytes) -> None:
        spans = scratch.spans
        self.data, self.head = data, head
        self.start: int = locate_fields(data, head, spans)
        self.stop = len(data)
        self.spans: list[int] = spans.tolist()
        self.children: list[Part] = []
        self.broken = False
        declared = _MEDIA_TYPE.match(data, self.spans[0], self.spans[1])
        self.type = (declared[1] + b"/" + declared[2]).lower() if declared else default_type

    def field(self, number: int) -> bytes:
        """The raw value of a header, by its place in `header_names.LOCATED`."""
        start = self.spans[2 * number]
        return self.data[start : min(self.spans[2 * number + 1], start + _MAX_FIELD_BYTES)]

    def _token(self, number: int) -> bytes:
        start = self.spans[2 * number]
        found = start and _TOKEN.match(self.data, start, self.spans[2 * number + 1])
        return found[1].lower() if found else b""

    @property
    def encoding(self) -> bytes:
        return self._token(1)

    @property
    def is_attachment(self) -> bool:
        return self._token(2) == b"attachment"

    @property
    def content_id(self) -> bytes:
        return self.field(3).strip()

    @property
    def filename(self) -> bytes:
        return parameters(self.field(2)).get(b"filename") or self.parameters.get(b"name", b"")

    @property
    def parameters(self) -> Mapping[bytes, bytes]:
        """Those of the content type."""
        field = self.field(0)
        return _usual_parameters(field) if len(field) < 80 else parameters(field)

    def content(self) -> bytes:
        return decode_transfer(self.encoding, self.data, self.start, self.stop)


def parameters(field: bytes) -> Mapping[bytes, bytes]:
    """The first value of each name. The pieces and escapes of RFC 2231 are undone."""
    found: dict[bytes, bytes] = {}
    pieces: dict[bytes, dict[int, bytes]] = {}
    for name, number, escaped, quoted, bare in _PARAMETER.findall(field):
        value = quoted or bare.strip()
        if escaped:
            value = unquote_to_bytes(value if int(number or 0) else value.split(b"'", 2)[-1])
        if number:
            pieces.setdefault(name.lower(), {})[int(number)] = value
        else:
            found.setdefault(name.lower(), value)
    for name, numbered in pieces.items():
        found.setdefault(name, b"".join(value for _, value in sorted(numbered.items())))
    return found


# Most text parts have one of a few content types.
_usual_parameters = lru_cache(maxsize=256)(parameters)


def _mail_at(data: bytes, start: int) -> Part:
    envelope = _ENVELOPE_LINE.match(data, start, start + 4096)
    return Part(data, envelope.end() if envelope else start, b"text/plain")


def open_mail(raw: bytes) -> Part:
    """The top part, without children. A byte order mark and an mbox `From ` line are skipped."""
    if len(raw) > MAX_MESSAGE_BYTES:
        raise BadRecord(Reason.TOO_LARGE, f"the mail is over {MAX_MESSAGE_BYTES >> 20} MiB")
    if LF not in raw:
        raw = raw.replace(b"\r", b"\n")
    mail = _mail_at(raw, 0)
    if mail.start == mail.head and raw.startswith(b"From "):
        return Part(raw, 0, b"text/plain")  # Without headers, it was the first line of the text.
    return mail


def body_as_written(mail: Part) -> memoryview:
    """The body, without what line ends and mbox quoting have done to it."""
    out = np.empty(len(mail.data) - mail.start + 1, np.uint8)
    return out.data[: copy_as_written(mail.data, mail.start, out)]


def parse(raw: bytes) -> Part:
    """The whole tree. Past a limit of size, depth or parts it raises `BadRecord`."""
    mail = open_mail(raw)
    if mail.type.startswith(b"m"):
        _Parser(_Allowance()).finish(mail, 0, 0)
    return mail


class _Allowance:
    """What a mail and the encoded mails inside it may still use."""

    parts = MAX_PARTS
    decoded_bytes = 2 * MAX_MESSAGE_BYTES


class _Parser:
    """Reads one buffer. After each part, it knows the delimiter that ended it."""

    def __init__(self, allowance: _Allowance) -> None:
        self._allowance = allowance
        self._boundaries = np.empty((MAX_DEPTH + 1, 2), np.int64)
        self._resume, self._level, self._closes = 0, -1, True

    def finish(self, part: Part, levels: int, depth: int) -> Part:
        """Find the children and the end of a part that is inside `levels` open multiparts."""
        if depth > MAX_DEPTH:
            raise BadRecord(Reason.TOO_DEEP, f"MIME parts nest more than {MAX_DEPTH} deep")
        self._allowance.parts -= 1
        if self._allowance.parts < 0:
            raise BadRecord(Reason.TOO_MANY_PARTS, f"the mail has over {MAX_PARTS} MIME parts")
        if part.type.startswith(b"multipart/"):
            self._split(part, levels, depth)
        elif part.type not in MAIL_TYPES:
            part.stop = self._scan(part.data, part.start, levels)
        elif part.encoding in (b"base64", b"quoted-printable"):
            part.stop = self._scan(part.data, part.start, levels)
            part.children = [self._encoded_mail(part, depth)]
        else:
            inner = _mail_at(part.data, part.start)
            part.children = [self.finish(inner, levels, depth + 1)]
            part.stop = inner.stop
        return part

    def _encoded_mail(self, part: Part, depth: int) -> Part:
        self._allowance.decoded_bytes -= part.stop - part.start
        if self._allowance.decoded_bytes < 0:
            raise BadRecord(Reason.TOO_DEEP, "too many large encoded mails nest in each other")
        return _Parser(self._allowance).finish(open_mail(part.content()), 0, depth + 1)

    def _scan(self, data: bytes, start: int, levels: int) -> int:
        """Move to the next delimiter, and return where the content before it ends."""
        if not levels:
            self._level = -1
            return len(data)
        stop, self._resume, self._level, self._closes = next_delimiter(
            data, start, self._boundaries, levels
        )
        if self._level >= 0:
            stop -= 2 if data[stop - 2] == CR else 1
        return max(start, stop)

    def _open(self, part: Part, boundary: bytes, levels: int) -> bool:
        """Move to a multipart's first delimiter, if it has one."""
        boundary = boundary.replace(b"\r", b"").replace(b"\n", b"").rstrip()
        open_boundary(boundary, self._boundaries, levels)
        part.stop = self._scan(part.data, part.start, levels + 1)
        return self._level == levels and not self._closes

    def _split(self, part: Part, levels: int, depth: int) -> None:
        data = part.data
        if not self._open(part, parameters(part.field(0)).get(b"boundary", b""), levels):
            part.broken = True
            likely = _LIKELY_DELIMITER.search(data, part.start, min(part.stop, part.start + 65536))
            if not (likely and self._open(part, likely[1], levels)):
                part.type, part.stop = b"text/plain", self._scan(data, part.start, levels)
                return
        default_type = MAIL_TYPES[0] if part.type == b"multipart/digest" else b"text/plain"
        while self._level == levels and not self._closes:
            child = self.finish(Part(data, self._resume, default_type), levels + 1, depth + 1)
            part.children.append(child)
            part.stop = child.stop
        if self._level == levels:
            part.stop = self._scan(data, self._resume, levels)
        else:
            part.broken = True
