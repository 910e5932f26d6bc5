"""MindSpore's logging functions, on the standard logger "sporeling". GLOG_v sets the level."""

import logging
import os
from typing import Any

__all__ = ["critical", "debug", "error", "get_level", "get_log_config", "info", "warning"]

_LEVELS = ("0", "1", "2", "3", "4")


def get_level() -> str:
    """Return the level, from "0" (debug) to "4" (critical)."""
    return str(_logger.level // 10 - 1)


def get_log_config() -> dict[str, str]:
    """Return the settings, under the names of MindSpore's environment variables."""
    return {"GLOG_v": get_level(), "GLOG_logtostderr": "1"}


def _configure() -> logging.Logger:
    level = os.environ.get("GLOG_v") or "2"  # noqa: SIM112
    if level not in _LEVELS:
        raise ValueError(f"For 'GLOG_v', the level must be 0 to 4, but got '{level}'.")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("[%(levelname)s] %(asctime)s %(message)s"))
    logger = logging.getLogger("sporeling")
    logger.addHandler(handler)
    logger.setLevel(10 * (int(level) + 1))
    logger.propagate = False
    return logger


logger = _logger = _configure()
debug = _logger.debug
info = _logger.info
error = _logger.error
critical = _logger.critical


def warning(msg: object, *args: object, **kwargs: Any) -> None:
    """Write `msg % args` to standard error, unless GLOG_v is 3 or 4. Keywords are `logging`'s.

    >>> ms.log.logger.addFilter(lambda record: print(record.levelname, record.getMessage()))
    >>> ms.log.warning("%d rows were skipped", 3)
    WARNING 3 rows were skipped
    """
    _logger.warning(msg, *args, **kwargs | {"stacklevel": kwargs.get("stacklevel", 1) + 1})
