"""A server's logs: readable on a terminal, JSON lines anywhere else."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Any

from likewise_server.runtime.log import logger


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        event: Any = record.msg
        moment = datetime.fromtimestamp(record.created, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        line = {**event.fields, "event": event.name, "level": record.levelname.lower()}
        line["timestamp"] = moment
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=repr)


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    readable = logging.Formatter("%(asctime)s [%(levelname)s] %(message)s", "%H:%M:%S")
    handler.setFormatter(readable if sys.stderr.isatty() else _JsonLines())
    logging.raiseExceptions = False  # a log on a full disk must not fail the call that it reports
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(level.upper())
