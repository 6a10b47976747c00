"""The methods of LanceDataset for versions, tags, branches and bases."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import pyarrow as pa

from .._core.base_paths import DatasetBasePath, bases_from_engine, checked_bases
from .._core.operations import Transaction
from .._ops import (
    branching,
    history,
    versions,
)
from .._ops.branching import Branches
from .._ops.history import DatasetDelta
from .._ops.tags import Reference, Tags, resolve
from .._ops.versions import Version, VersionRef
from .arrow import ArrowDataset

if TYPE_CHECKING:
    from typing_extensions import Self


class VersionMethods(ArrowDataset):
    """Versions, tags, branches and bases."""

    @property
    def latest_version(self) -> int:
        """The table's latest version, which this handle may be behind."""
        return int(self._snapshot.call("versions.latest"))

    def versions(
        self, *, offset: int = 0, limit: int | None = None, descending: bool = False
    ) -> list[Version]:
        """Describe the table's versions, oldest first. Each one costs a read."""
        return versions.describe(self._snapshot, offset, limit, descending)

    def version_refs(self) -> list[VersionRef]:
        """List the numbers of the table's versions, oldest first, without reading any."""
        return [VersionRef(version=number) for number in self._snapshot.call("versions.numbers")]

    def count_versions(self) -> int:
        """Count the table's versions, without reading any."""
        return len(self._snapshot.call("versions.numbers"))

    def get_version(self) -> Version:
        """Describe the version that this handle is on."""
        return versions.current(self._snapshot)

    def delta(
        self,
        compared_against: int | None = None,
        *,
        begin_version: int | None = None,
        end_version: int | None = None,
    ) -> DatasetDelta:
        """Compare this version with an earlier one, or any two. Version 0 is an empty table."""
        return history.delta(self._snapshot, compared_against, begin_version, end_version)

    def tracked_files(
        self,
        *,
        min_version: int | None = None,
        progress: Callable[[int, int | None], object] | None = None,
    ) -> pa.RecordBatchReader:
        """Stream the `version`, `base_uri`, `path` and `type` of each file of each version.

        `progress` hears how many versions are done, and how many there are.
        """
        return history.tracked_files(self._snapshot, min_version or 0, progress)

    def all_files(self) -> pa.RecordBatchReader:
        """Stream the `base_uri`, `path`, `size_bytes` and `last_modified` of each file here."""
        return history.all_files(self._snapshot)

    def migrate_manifest_paths_v2(self) -> None:
        """Give the manifests the names that open fastest, and move to the latest version.

        Nobody may write meanwhile. If it is interrupted, run it again.
        """
        self._snapshot = self._snapshot.other(self._snapshot.call("versions.migrate"))

    def checkout_version(self, version: Reference) -> Self:
        """Return a handle on a version, which shares this one's caches.

        A number is on this handle's branch, and a tag on its own. In a pair (branch, number), None
        stands for the main branch and for the latest version.
        """
        return self._at(resolve(self._snapshot, version))

    def checkout_latest(self) -> None:
        """Move this handle to the latest version."""
        self._snapshot = self._snapshot.other(self._snapshot.call("versions.refresh"))

    def restore(self) -> None:
        """Commit a new version that holds what this handle's version holds, and move to it."""
        self._snapshot = self._snapshot.other(self._snapshot.call("versions.restore"))

    @property
    def tags(self) -> Tags:
        """The table's tags."""
        return Tags(self)

    @property
    def branches(self) -> Branches:
        """The table's branches."""
        return Branches(self)

    def create_branch(
        self,
        branch: str,
        reference: Reference | None = None,
        storage_options: dict[str, str] | None = None,
    ) -> Self:
        """Start a branch at a version, by default this one, and return a handle on it."""
        return self._at(
            branching.create(self._snapshot.reached(storage_options), branch, reference)
        )

    def base_paths(self) -> dict[int, DatasetBasePath]:
        """The other folders that hold files of the table, by their ids."""
        return {
            base.id: base for base in bases_from_engine(self._snapshot.call("bases.list")) or ()
        }

    def add_bases(
        self,
        new_bases: list[DatasetBasePath],
        transaction_properties: dict[str, str] | None = None,
    ) -> Self:
        """Commit a version with more bases, which writes can then target, and return this dataset."""
        options = {"bases": checked_bases(new_bases), "properties": transaction_properties}
        self._advance(self._snapshot.other(self._snapshot.call("bases.add", options)))
        return self

    def read_transaction(self, version: int) -> Transaction | None:
        """Return what the commit of a version changed, or None if its writer kept no record."""
        return versions.read_transaction(self._snapshot, version)

    def get_transactions(self, recent_transactions: int = 10) -> list[Transaction | None]:
        """Return the transactions of this version and those just before it, newest first."""
        return versions.last_transactions(self._snapshot, recent_transactions)

    def validate(self, *, deep: bool = False) -> list[str] | None:
        """Raise OSError if this version disagrees with itself or with its files' metadata.

        With `deep`, also check every byte of its files, and return those that have no checksums.
        """
        return versions.validate(self._snapshot, deep)
