"""Sends lance_go's log to a file. Any other use of `logging` works as well."""

from __future__ import annotations

import logging
import os

__all__ = ["LOGGER", "get_log_level", "get_python_log_level", "set_logger"]

LOGGER = logging.getLogger("lance_go")
"""The parent of all lance_go's loggers."""


def get_python_log_level(rust_log_level: str) -> str:
    """Return the level of `logging` for one that `LANCE_LOG` may name."""
    return "DEBUG" if rust_log_level.upper() == "TRACE" else rust_log_level


def get_log_level() -> str:
    """The level that `LANCE_LOG` names for no target in particular, or "INFO"."""
    parts = os.environ.get("LANCE_LOG", "").upper().split(",")
    return get_python_log_level(next((p for p in parts if p and "=" not in p), "INFO"))


def set_logger(
    file_path: str | None = "pylance.log",
    name: str = "pylance",
    level: int = logging.INFO,
    format_string: str | None = None,
    log_handler: logging.Handler | None = None,
) -> None:
    """Write the events from `level` up to a file, or to `log_handler`.

    It replaces the handler that an earlier call of the same `name` added.
    """
    if log_handler is None:
        log_handler = (
            logging.FileHandler(file_path, encoding="utf-8")
            if file_path
            else logging.StreamHandler()
        )
    for earlier in [each for each in LOGGER.handlers if each.name == name]:
        LOGGER.removeHandler(earlier)
        earlier.close()
    layout = format_string or "%(asctime)s %(levelname)s %(name)s %(message)s"
    log_handler.name = name
    log_handler.setFormatter(logging.Formatter(layout))
    log_handler.setLevel(level)
    LOGGER.setLevel(level)
    LOGGER.addHandler(log_handler)
