"""The caches that datasets may share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._ffi import native


@dataclass(frozen=True)
class IOStats:
    """What has been read from and written to stores. A listing counts as a read."""

    read_iops: int
    read_bytes: int
    write_iops: int
    written_bytes: int

    @property
    def write_bytes(self) -> int:
        """The name that pylance's documentation has for `written_bytes`."""
        return self.written_bytes


class Session:
    """An index cache and a metadata cache, for the datasets that are opened with it.

    The sizes default to 6 GiB and 1 GiB, and 0 switches a cache off. A session pickles as its sizes.
    """

    def __init__(
        self,
        index_cache_size_bytes: int | None = None,
        metadata_cache_size_bytes: int | None = None,
    ) -> None:
        self._open(
            index_cache_size_bytes=index_cache_size_bytes,
            metadata_cache_size_bytes=metadata_cache_size_bytes,
        )

    @classmethod
    def _bounded(cls, **bounds: int | None) -> Session:
        session = cls.__new__(cls)
        session._open(**bounds)
        return session

    def _open(self, **bounds: int | None) -> None:
        self._bounds = {name: bound for name, bound in bounds.items() if bound is not None}
        if self._bounds:
            self._handle = native.Handle(native.call("session.new", None, self._bounds))
        else:
            self._handle = native.default_session()

    def _as_option(self) -> native.Handle:
        if self._handle.inherited:
            self._open(**self._bounds)
        return self._handle

    def __getstate__(self) -> dict[str, Any]:
        return {"bounds": self._bounds}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._open(**state["bounds"])

    def stats(self) -> dict[str, dict[str, int]]:
        """The entries, bytes, hits, misses and evictions of the "index" and "metadata" caches."""
        caches = native.call("session.stats", self._as_option())
        return {
            cache: {name.lower(): count for name, count in counts.items()}
            for cache, counts in caches.items()
        }

    def _io_stats(self, reset: bool) -> IOStats:
        return IOStats(**native.call("session.io", self._as_option(), reset))

    def size_bytes(self) -> int:
        """The bytes that both caches hold."""
        return sum(cache["bytes"] for cache in self.stats().values())

    def index_cache_size_bytes(self) -> int:
        """The bytes that the index cache holds."""
        return self.stats()["index"]["bytes"]

    def is_same_as(self, other: Session) -> bool:
        """Whether both are the same caches."""
        return self is other

    def __repr__(self) -> str:
        return f"Session({', '.join(f'{name}={bound}' for name, bound in self._bounds.items())})"
