"""Structured logs on standard error: JSON lines, or readable text on a terminal."""

import logging
import sys
import traceback
from collections.abc import MutableMapping
from functools import cached_property
from pathlib import Path
from typing import Any


class Logger:
    """Takes an event's fields as keywords."""

    def __init__(self, logger: logging.Logger) -> None:
        self._logger = logger

    def info(self, event: str, **fields: object) -> None:
        self._logger.info(event, extra=fields)

    def warning(self, event: str, **fields: object) -> None:
        self._logger.warning(event, extra=fields)

    def error(self, event: str, **fields: object) -> None:
        self._logger.error(event, extra=fields)


def get_logger(name: str) -> Logger:
    """Goes through `logging`, so a program that embeds the worker decides what is shown."""
    return Logger(logging.getLogger(name))


def describe_failure(error: BaseException) -> str:
    """An unexpected error's type and place. Its message might quote a mail, so it is left out."""
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[::-1])
    return f"{type(error).__name__} at {places}"


class _Formatter(logging.Formatter):
    """Most commands log nothing, and structlog would be a seventh of their start-up."""

    def __init__(self, is_text: bool) -> None:
        super().__init__()
        self._is_text = is_text

    def format(self, record: logging.LogRecord) -> str:
        return self._structured.format(record)

    @cached_property
    def _structured(self) -> logging.Formatter:
        import structlog

        renderer: structlog.typing.Processor = (
            structlog.dev.ConsoleRenderer(
                colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
            )
            if self._is_text
            else structlog.processors.JSONRenderer()
        )
        return structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                structlog.processors.TimeStamper(fmt="iso", key="time"),
                structlog.stdlib.add_log_level,
                structlog.stdlib.add_logger_name,
                structlog.stdlib.ExtraAdder(),
                _without_exception_text,
            ],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, renderer],
        )


def configure_logging(level: str = "info", style: str = "auto") -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(style == "text" or (style == "auto" and sys.stderr.isatty())))
    # Libraries stay quiet at any level: the clients' debug lines hold whole records, and the
    # worker reports their failures once instead of on every retry.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    logging.getLogger("stream_nb").setLevel(level.upper())


def _without_exception_text(
    _logger: object, _level: str, event: MutableMapping[str, Any]
) -> MutableMapping[str, Any]:
    if (raised := event.pop("exc_info", None)) and raised[1] is not None:
        event["error"] = describe_failure(raised[1])
    return event
