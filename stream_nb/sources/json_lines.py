"""JSON Lines: the objects that the topics take, or flat objects as the rows of a table."""

import base64
from collections.abc import Iterator
from typing import Any

import msgspec

from stream_nb.errors import InputError
from stream_nb.records import Message
from stream_nb.sources import cells
from stream_nb.sources.base import Item, ReadOptions
from stream_nb.sources.columns import Row, Table
from stream_nb.sources.opened import Opened

MAX_KEYS = 100_000
_BODIES = ("mail", "mail_base64", "text", "features")


class _Envelope(msgspec.Struct):
    mail: str | None = None
    mail_base64: str | None = None
    text: str | None = None
    features: dict[str, Any] | None = None
    label: str | int | float | bool | None = None
    id: str | int | None = None
    tenant: str | None = None
    source: str | None = None
    weight: float | None = None
    automatic: bool | None = None
    report: bool | None = None


_FIELDS = ("id", "tenant", "source", "weight", "automatic", "report")


class JsonLines:
    def __init__(self, file: Opened, options: ReadOptions) -> None:
        self._file, self._options = file, options
        self._encoding = options.encoding or file.encoding()
        self._keys: dict[str, str] = {}
        for _, row in self._objects():
            for key in row:
                self._keys.setdefault(key, cells.loosely(key))
            if len(self._keys) > MAX_KEYS:
                raise InputError(f"{file.name} has more than {MAX_KEYS:,} different keys")

    def holds_envelopes(self) -> bool:
        options = self._options
        keys = set(self._keys.values())
        if options.label_column or options.id_column or options.text_columns:
            return False
        if keys & {"mail_base64", "features"} or ("mail" in keys and options.model == "mail"):
            return True
        return "text" in keys and keys <= set(_Envelope.__struct_fields__)

    def items(self) -> Iterator[Item]:
        for line, row in self._objects():
            try:
                plain = {self._keys[key]: value for key, value in row.items()}
                envelope = msgspec.convert(plain, _Envelope, strict=False)
                message = _message(envelope)
            except (msgspec.ValidationError, ValueError) as error:
                raise InputError(f"{self._file.name}, line {line}: {error}") from None
            fields = {
                name: value for name in _FIELDS if (value := getattr(envelope, name)) is not None
            }
            if "id" in fields:
                fields["id"] = str(fields["id"])
            label = self._options.label or envelope.label
            if label is not None and self._options.model != "ridge":
                label = cells.category(_cell(label))
            yield Item(message, label, f"{self._file.name}:{line}", fields)

    def table(self) -> Table:
        names: dict[str, str] = {}
        for key, loose in self._keys.items():
            names.setdefault(loose, key.strip())
        place_of = {loose: place for place, loose in enumerate(names)}

        def rows() -> Iterator[Row]:
            for line, row in self._objects():
                filled = [""] * len(names)
                for key, value in row.items():
                    filled[place_of[self._keys[key]]] = _cell(value)
                yield line, filled

        return Table(list(names.values()), rows)

    def _objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        with self._file.text(self._encoding) as lines:
            for number, line in enumerate(lines, 1):
                if not line.strip() or line.startswith("```"):
                    continue
                try:
                    yield number, msgspec.json.decode(line, type=dict[str, Any])
                except (msgspec.DecodeError, RecursionError) as error:
                    raise InputError(
                        f"{self._file.name}, line {number}: expected one JSON object a line ({error})"
                    ) from None


def _message(envelope: _Envelope) -> Message:
    bodies: list[Message] = [
        body for name in _BODIES if (body := getattr(envelope, name)) is not None
    ]
    if len(bodies) != 1:
        raise ValueError(f"expected exactly one of {', '.join(_BODIES)}")
    if envelope.mail is not None:
        return envelope.mail.encode()
    if envelope.mail_base64 is not None:
        return base64.b64decode("".join(envelope.mail_base64.split()), validate=True)
    return bodies[0]


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    return "" if value is None else msgspec.json.encode(value).decode()
