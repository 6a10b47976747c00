"""Hands the engine's events to `logging` and to trace callbacks."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

Event: TypeAlias = dict[str, Any]

_execution = logging.getLogger("lance_go.execution")
_io_events = logging.getLogger("lance_go.io_events")
_file_audit = logging.getLogger("lance_go.file_audit")
_PLAIN = re.compile(r"[A-Za-z0-9_./:+@%,-]+")

callbacks: dict[str, Callable[[Event], None]] = {}  # by purpose


def anyone_listens() -> bool:
    return (
        _execution.isEnabledFor(logging.INFO)
        or _io_events.isEnabledFor(logging.INFO)
        or _file_audit.isEnabledFor(logging.INFO)
        or bool(callbacks)
    )


def as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _quoted(value: object) -> str:
    """No value can pass for another field, or for another line."""
    text = as_text(value)
    if _PLAIN.fullmatch(text):
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())  # Chinese stays readable.


def deliver(events: Iterable[list[Any]]) -> None:
    for level_name, target, *flat in events:
        fields = dict(zip(flat[::2], flat[1::2], strict=True))
        event = {"target": target, **fields}
        level = logging.INFO if level_name == "INFO" else logging.WARNING
        logger = logging.getLogger("lance_go." + target.removeprefix("lance::"))
        if logger.isEnabledFor(level):
            text = " ".join(f"{name}={_quoted(value)}" for name, value in fields.items())
            logger.log(level, "%s %s", target, text, extra={"event": event})
        for callback in list(callbacks.values()):
            try:
                callback(event)
            except Exception:  # A commit that landed must not look as if it had failed.
                logging.getLogger("lance_go").exception("a trace callback failed")
