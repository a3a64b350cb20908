"""What the tables of settings share."""

from typing import Annotated, NamedTuple, TypeAlias

import msgspec

Count: TypeAlias = Annotated[int, msgspec.Meta(ge=1)]
Seconds: TypeAlias = Annotated[float, msgspec.Meta(gt=0, le=10 * 365 * 86_400)]
Probability: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of settings. `__post_init__` raises `ValueError` for what types cannot say."""


class Address(NamedTuple):
    host: str
    port: int


def parse_address(text: str) -> Address:
    """HOST:PORT or [IPv6]:PORT. A port alone is on loopback."""
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > 65_535:
        raise ValueError(f"{text!r} is not HOST:PORT")
    return Address(host.strip("[]") or "127.0.0.1", int(port))
