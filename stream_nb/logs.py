"""Structured logs on standard error: JSON lines, or readable text on a terminal."""

import logging
import sys
import traceback
from pathlib import Path

import structlog
from structlog.typing import Processor


def get_logger(name: str) -> structlog.stdlib.BoundLogger:
    """Goes through `logging`, so a program that embeds the worker decides what is shown."""
    logger: structlog.stdlib.BoundLogger = structlog.wrap_logger(
        logging.getLogger(name),
        [structlog.stdlib.filter_by_level, structlog.stdlib.render_to_log_kwargs],
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    return logger


def describe_failure(error: BaseException) -> str:
    """An unexpected error's type and place. Its message might quote a mail, so it is left out."""
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[::-1])
    return f"{type(error).__name__} at {places}"


def configure_logging(level: str = "info", style: str = "auto") -> None:
    is_text = style == "text" or (style == "auto" and sys.stderr.isatty())
    renderer: Processor = (
        structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
        )
        if is_text
        else structlog.processors.JSONRenderer()
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                structlog.processors.TimeStamper(fmt="iso", key="time"),
                structlog.stdlib.add_log_level,
                structlog.stdlib.add_logger_name,
                structlog.stdlib.ExtraAdder(),
                _without_exception_text,
            ],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, renderer],
        )
    )
    # Libraries stay quiet at any level: the clients' debug lines hold whole records, and the
    # worker reports their failures once instead of on every retry.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    logging.getLogger("stream_nb").setLevel(level.upper())


def _without_exception_text(
    _logger: object, _level: str, event: structlog.typing.EventDict
) -> structlog.typing.EventDict:
    if (raised := event.pop("exc_info", None)) and raised[1] is not None:
        event["error"] = describe_failure(raised[1])
    return event
