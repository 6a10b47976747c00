"""Calls the engine's handlers by name.

Options are anything that JSON holds, and also handles, places, bytes, paths, numpy values, and small
pyarrow schemas, batches and arrays. `errors` chooses other exceptions for the engine's kinds of error.
"""

from __future__ import annotations

import atexit
import importlib.machinery
import itertools
import os
import re
import threading
import time
from collections.abc import Callable, Generator, Mapping
from typing import Any

import pyarrow as pa

from . import events, hooks, loader
from .bars import ProgressBar
from .errors import Overrides
from .job import Job, Server, Source, collect
from .wire import Handle, arrow_value, schema_of

__all__ = ["Handle", "Source", "arrow_value", "batches", "call", "reader", "schema_of", "table"]

_ORPHAN_POLL_SECONDS = 0.2
_default_sessions = itertools.count(1 << 62)  # from capi's firstDefaultSession
_UNDECODED = re.compile("[\ud800-\udfff]")  # how Python keeps bytes that are not UTF-8


def environment() -> dict[str, str]:
    """The variables that JSON can carry. Go copied them when it loaded, and sees no later change."""
    return {k: v for k, v in os.environ.items() if not _UNDECODED.search(k + v)}


def _configure(library: loader.Library) -> None:
    defaults = {}
    # The package is only located, since importing it takes long. Its dictionary is read if an index needs it.
    jieba = importlib.machinery.PathFinder.find_spec("jieba")
    if jieba and jieba.origin and not _UNDECODED.search(jieba.origin):
        dictionary = os.path.join(os.path.dirname(jieba.origin), "dict.txt")
        defaults["LANCE_GO_JIEBA_DICTIONARY"] = dictionary
    _call_as_configured(library, "configure", {"environment": environment(), "defaults": defaults})


def _call_as_configured(library: loader.Library, name: str, options: object = None) -> Any:
    with Job(library) as job:
        job.start(name, 0, options, None)
        while job.running:
            job.step()
        return job.value


def _library() -> loader.Library:
    library = loader.current
    if library is None or library.settings_hash() != library.configured_for:
        return loader.load(_configure)
    return library


def _job(flags: int, errors: Overrides | None) -> Job:
    job = Job(_library(), flags)
    job.errors = errors
    return job


def call(
    name: str,
    target: Handle | None = None,
    options: object = None,
    *,
    binary: bytes | None = None,
    source: Source | None = None,
    serve: Mapping[str, Server] | None = None,
    progress: Callable[[str, int, int], None] | None = None,
    errors: Overrides | None = None,
) -> Any:
    """Run a handler, and return its result.

    `source` is its input data. `serve` has the functions that it may ask for, which take a value and
    a batch or None. `progress` hears a stage's name, how much of it is done, and the total.
    """
    flags = loader.STEPPED if hooks.alive else 0  # A call on this very thread could not ask.
    with _job(flags, errors) as job, ProgressBar(progress) as job.on_progress:
        if serve:
            job.serve = serve
        if source is not None:
            job.feed(source)
        job.start(name, target.checked() if target else 0, options, binary)
        while job.running:
            job.step()
        return job.value


def default_session() -> Handle:
    """Name a new session of the default sizes, which the engine makes when it is first used."""
    _library()
    return Handle(next(_default_sessions))


def table(
    name: str,
    target: Handle | None = None,
    options: object = None,
    binary: bytes | None = None,
    errors: Overrides | None = None,
    on_end: Callable[[Any], None] | None = None,
    source: Source | None = None,
) -> pa.Table:
    """Run a handler that returns a stream, and collect the batches."""
    number = target.checked() if target else 0
    if source is None:
        return collect(_library(), name, number, options, binary, errors, on_end)
    with _job(loader.COLLECT, errors) as job:
        job.on_end = on_end
        job.feed(source)
        job.start(name, number, options, binary)
        return job.collect()


def batches(
    name: str,
    target: Handle | None = None,
    options: object = None,
    *,
    binary: bytes | None = None,
    errors: Overrides | None = None,
    on_end: Callable[[Any], None] | None = None,
) -> Generator[pa.RecordBatch, None, None]:
    """Run a handler that returns a stream, and yield the batches. It starts at the first `next`."""
    with _job(0, errors) as job:
        job.on_end = on_end
        job.start(name, target.checked() if target else 0, options, binary)
        ready = job.batches
        while True:
            ready.reverse()
            while ready:
                yield ready.pop()
            if not job.running:
                return
            job.step()


def reader(
    name: str,
    target: Handle | None = None,
    options: object = None,
    *,
    binary: bytes | None = None,
    errors: Overrides | None = None,
) -> pa.RecordBatchReader:
    """Run a handler that returns a stream, and return that as a C stream, which needs no GIL."""
    with _job(loader.UNREAD, errors) as job:
        job.start(name, target.checked() if target else 0, options, binary)
        while not hasattr(job, "schema"):
            job.step()
        stream = job.into_reader()
    if events.anyone_listens():
        _orphans.watch()
    return stream


class _OrphanWatch:
    """Fetches the events of bare streams, which nobody steps, while one is open."""

    def __init__(self) -> None:
        self.reset()
        os.register_at_fork(after_in_child=self.reset)
        atexit.register(self._flush)

    def reset(self) -> None:
        self._lock, self._polling, self._wanted = threading.Lock(), False, False

    def watch(self) -> None:
        with self._lock:
            self._wanted = True
            if not self._polling:
                threading.Thread(target=self._poll, name="lance_go events", daemon=True).start()
                self._polling = True

    def _poll(self) -> None:
        while True:
            time.sleep(_ORPHAN_POLL_SECONDS)
            self._wanted = False
            if not self._fetch():
                with self._lock:
                    if not self._wanted:
                        self._polling = False
                        return

    def _flush(self) -> None:
        if self._polling:
            self._fetch()

    def _fetch(self) -> bool:
        """Say whether a stream is still open. Any reply brings their events along."""
        library = loader.current
        return bool(library and _call_as_configured(library, "events.open_orphans"))


_orphans = _OrphanWatch()
