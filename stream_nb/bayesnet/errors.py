"""Why a network or a query is refused."""

from collections.abc import Iterable

from stream_nb.errors import InputError


class NetworkError(InputError):
    """A network is malformed, or a query names something that is not in it."""


class ImpossibleEvidence(NetworkError):
    """The evidence has probability zero."""


class QueryTooLarge(NetworkError):
    """The method would pass a limit of memory or time. Nothing large was allocated."""


class Unreliable(NetworkError):
    """A sampler cannot vouch for its answer."""


def listed(names: Iterable[str], most: int = 12) -> str:
    """Names for an error message, which stays one short line whatever a file holds."""
    names = list(names)
    shown = ", ".join(repr(name[:80])[1:-1] for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
