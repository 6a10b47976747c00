"""Where a table is, and one version of it. Both outlive a fork and survive pickling."""

from __future__ import annotations

import copy
import operator
import os
from collections.abc import Mapping
from typing import Any, SupportsIndex, TypeAlias

import pyarrow as pa

from .._ffi import native
from .._ffi.locks import CommitLock, NumberedLock
from .link import Link
from .session import Session

Uri: TypeAlias = "str | os.PathLike[str]"
"""Where a table is: a local path, or the URI of an object store."""


class Place:
    """Where a table is or will be. In options it stands for the engine's placeOptions."""

    base_store_params: dict[str, dict[str, str]] | None = None
    link: Link | None = None
    commit_lock: NumberedLock | None = None

    def __init__(
        self,
        uri: Uri,
        storage_options: Mapping[str, str] | None = None,
        session: Session | None = None,
        base_store_params: Mapping[str, Mapping[str, str]] | None = None,
        link: Link | None = None,
        commit_lock: CommitLock | None = None,
    ) -> None:
        if not isinstance(uri, (str, os.PathLike)):
            raise TypeError(f"a dataset's URI is a str or a Path, not {type(uri).__name__}")
        if session is not None and not isinstance(session, Session):
            raise TypeError(f"session must be a lance_go.Session, not {type(session).__name__}")
        self.uri = os.fsdecode(uri)
        # Becomes absolute once a version is open, so that a later chdir does no harm.
        self.location = self.uri
        self.storage_options = None if storage_options is None else dict(storage_options)
        self.session = session or Session()
        if link is not None:
            self.storage_options = link.storage_options or self.storage_options
            if link.is_needed:
                self.link = link
        if base_store_params:
            self.base_store_params = {os.fsdecode(k): dict(v) for k, v in base_store_params.items()}
        if commit_lock is not None:
            self.commit_lock = NumberedLock(commit_lock)

    def latest_options(self) -> dict[str, str] | None:
        """The storage options, with the credentials that a namespace has renewed."""
        options = self.link.storage_options if self.link else self.storage_options
        return dict(options) if options else None

    def beside(self, uri: str) -> Place:
        """Return the place of another branch, which is reached in the same way."""
        other = copy.copy(self)
        other.uri = other.location = uri
        return other

    def _as_option(self) -> dict[str, Any]:
        option = {"uri": self.location, "session": self.session}
        if self.storage_options:
            option["storage_options"] = self.storage_options
        if self.link:
            option |= self.link._as_option()
        if self.base_store_params:
            option["base_store_params"] = self.base_store_params
        if self.commit_lock:
            option["commit_lock"] = self.commit_lock
        if self.location.startswith("~") or "://" in self.location or len(option) > 2:
            option["environment"] = native.environment()
        return option


class Snapshot:
    """One version of a table, made from what a handler's `version` gave.

    In options it stands for its place, with the version open.
    """

    __slots__ = (
        "_handle",
        "file_version",
        "place",
        "rows",
        "schema",
        "stable_row_ids",
        "time",
        "version",
    )

    def __init__(self, place: Place, described: Mapping[str, Any]) -> None:
        self._handle = native.Handle(described["handle"])
        self._handle.needs = place.link, place.commit_lock
        if described["uri"] not in (place.uri, place.location):
            place = place.beside(described["uri"])
        self.place = place
        if "://" not in place.location:
            place.location = described["location"]
        self.version: int = described["version"]
        self.time: int = described["time"]
        self.rows: int = described["rows"]
        self.schema: pa.Schema = native.schema_of(described["schema"])
        self.file_version: str = described["file_version"]
        self.stable_row_ids: bool = described["stable_row_ids"]

    @classmethod
    def open(cls, place: Place, through: Snapshot | None = None, **which: object) -> Snapshot:
        """Open the latest version, or the one that `branch`, `version`, `tag` or `asof` names."""
        return cls(place, native.call("dataset.open", None, {"place": through or place, **which}))

    @property
    def handle(self) -> native.Handle:
        if self._handle.inherited:
            self._handle = _reopen(self.place, self.version, self.time)._handle
        return self._handle

    def call(self, name: str, options: object = None, **extras: Any) -> Any:
        """Run a handler on this version. See `native.call`."""
        return native.call(name, self.handle, options, **extras)

    def other(self, described: Mapping[str, Any]) -> Snapshot:
        """Return the version of the same table that a handler described."""
        return Snapshot(self.place, described)

    def reached(
        self,
        storage_options: Mapping[str, str] | None = None,
        session: Session | None = None,
        base_store_params: Mapping[str, Mapping[str, str]] | None = None,
        link: Link | None = None,
        commit_lock: CommitLock | None = None,
    ) -> Snapshot:
        """Return this version with some more options, which opens it again if they are new."""
        old = self.place
        options = {**(old.storage_options or {}), **(storage_options or {})}
        of_bases = {**(old.base_store_params or {}), **(base_store_params or {})}
        same = (options, of_bases) == (old.storage_options or {}, old.base_store_params or {})
        old_lock = old.commit_lock.function if old.commit_lock else None
        lock = old_lock if commit_lock is None else commit_lock
        same = same and lock == old_lock
        if same and session in (None, old.session) and (old.link or not link or not link.is_needed):
            return self
        link = link or old.link
        link = link and link.beneath(options)
        place = Place(old.location, options, session or old.session, of_bases, link, lock)
        return Snapshot.open(place, version=self.version)

    def _as_option(self) -> dict[str, Any]:
        return {"dataset": self.handle}

    def __reduce__(self) -> Any:
        return _reopen, (self.place, self.version, self.time)


def _reopen(place: Place, version: int, time: int) -> Snapshot:
    snapshot = Snapshot.open(place, version=version)
    if snapshot.time != time:
        raise ValueError(f"the table at {place.uri} was replaced after this handle was opened")
    return snapshot


def version_option(version: object) -> dict[str, Any]:
    """Turn a version's number or tag, or None for the latest, into arguments of `Snapshot.open`."""
    if version is None:
        return {}
    if isinstance(version, str):
        if not version:
            raise ValueError("a tag's name cannot be empty")
        return {"tag": version}
    if not isinstance(version, SupportsIndex):
        raise TypeError(f"a version is a number or a tag, not {type(version).__name__}")
    if operator.index(version) == 0:
        raise ValueError("version 0 was not found: versions count from 1")
    return {"version": operator.index(version)}
