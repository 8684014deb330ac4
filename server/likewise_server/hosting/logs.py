"""Logs: readable on a terminal, JSON lines anywhere else."""

import logging
import sys
from contextlib import suppress

import structlog
from structlog.typing import Processor


class _BestEffortLogger(structlog.WriteLogger):
    """A log on a full disk must not fail the call that it reports."""

    def msg(self, message: str) -> None:
        with suppress(OSError):
            super().msg(message)

    debug = info = warning = error = msg


def configure_logging(level: str) -> None:
    readable: list[Processor] = [
        structlog.processors.TimeStamper(fmt="%H:%M:%S", utc=False),
        # A plain traceback shows no local variables, which could hold the values of cases.
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback),
    ]
    parseable: list[Processor] = [
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
        structlog.processors.JSONRenderer(),
    ]
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            *(readable if sys.stderr.isatty() else parseable),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(
            logging.getLevelNamesMapping()[level.upper()]
        ),
        logger_factory=lambda: _BestEffortLogger(sys.stderr),
        cache_logger_on_first_use=True,
    )
