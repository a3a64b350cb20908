"""Networks in TOML: a `[variables.NAME]` table of `states`, `parents` and `table` for each."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from stream_nb.bayesnet.errors import NetworkError
from stream_nb.bayesnet.variables import Variable, named_rows


def parse(text: str) -> Mapping[str, Any]:
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise NetworkError(f"not valid TOML: {error}") from None
    if set(document) != {"variables"} or not isinstance(document["variables"], dict):
        raise NetworkError("expected a [variables.NAME] table for each variable, and nothing else")
    return document["variables"]


def lines(variables: Mapping[str, Variable]) -> Iterator[str]:
    for name, (states, parents, _) in variables.items():
        yield f"[variables.{key(name)}]"
        yield f"states = {array(states)}"
        if parents:
            yield f"parents = {array(parents)}"
        for given, row in named_rows(variables, name):
            yield f"{'.'.join(map(key, ('table', *given)))} = {row}"
        yield ""


def string(text: str) -> str:
    """Quoted, with whatever a terminal would act on escaped."""
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in quoted)


def key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else string(name)


def array(names: Iterable[str]) -> str:
    return f"[{', '.join(map(string, names))}]"
