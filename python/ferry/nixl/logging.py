"""The loggers of programs that take theirs from NIXL."""

import functools
import logging
import os

_LEVELS = {
    "TRACE": logging.DEBUG,
    "DEBUG": logging.DEBUG,
    "INFO": logging.INFO,
    "WARN": logging.WARNING,
    "WARNING": logging.WARNING,
    "ERROR": logging.ERROR,
    "FATAL": logging.CRITICAL,
}


@functools.cache
def setup_logging() -> None:
    """Sends the logger "nixl" to standard error, from NIXL_LOG_LEVEL or else FERRY_LOG up."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(name)s %(levelname)s %(message)s"))
    root = logging.getLogger("nixl")
    root.addHandler(handler)
    root.propagate = False
    typed = (os.environ.get("NIXL_LOG_LEVEL") or os.environ.get("FERRY_LOG") or "INFO").strip().upper()
    root.setLevel(_LEVELS.get(typed, logging.INFO))
    if typed not in _LEVELS:
        root.warning("%r is not a log level, so INFO is used", typed)


def get_logger(name: str) -> logging.Logger:
    """Gives a child of the logger "nixl"."""
    setup_logging()
    return logging.getLogger("nixl." + name.lstrip("_"))
