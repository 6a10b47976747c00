"""The methods of LanceDataset for changes of rows and columns."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import timedelta
from typing import TYPE_CHECKING

import pyarrow as pa

from .._core.base import DatasetBase
from .._core.filters import Filter
from .._core.sources import ReaderLike
from .._core.udf import BatchUDF
from .._ops import (
    changes,
)
from .._ops import columns as column_changes
from .._ops.changes import DeleteResult, UpdateResult
from .._ops.columns import AlterColumn
from .._ops.merge_insert import MergeInsertBuilder, retry_options

if TYPE_CHECKING:
    pass


class ChangeMethods(DatasetBase):
    """Changes of rows and columns."""

    def delete(
        self,
        predicate: Filter,
        *,
        conflict_retries: int = 10,
        retry_timeout: timedelta = timedelta(seconds=30),
    ) -> DeleteResult:
        """Delete the rows for which `predicate`, SQL or a pyarrow Expression, is true.

        This makes a version even if there are none. If another writer changed the same rows first,
        it runs again on the latest version: up to `conflict_retries` times, within `retry_timeout`.
        """
        retries = retry_options(conflict_retries, retry_timeout)
        changed, result = changes.delete(self._snapshot, predicate, retries)
        self._advance(changed)
        return result

    def update(
        self,
        updates: dict[str, str],
        where: Filter | None = None,
        conflict_retries: int = 10,
        retry_timeout: timedelta = timedelta(seconds=30),
        data_storage_version: str | None = None,
    ) -> UpdateResult:
        """Set columns or struct members to SQL values, in all rows or those where `where` is true.

        Each value sees the row as it was, and is cast to its column's type. Text needs its own
        quotes: ``{"name": "'Ada'"}``. The rows move to the end of the table, in files of
        `data_storage_version`. Conflicts are handled as in `delete`.
        """
        retries = retry_options(conflict_retries, retry_timeout)
        changed, result = changes.update(
            self._snapshot, updates, where, retries, data_storage_version
        )
        self._advance(changed)
        return result

    def truncate_table(self) -> None:
        """Delete every row, as a new version. The schema and the indices stay."""
        self._advance(self._snapshot.other(self._snapshot.call("versions.truncate")))

    def merge_insert(self, on: str | Iterable[str] | None = None) -> MergeInsertBuilder:
        """Start a merge that joins rows on some columns, by default the table's primary key.

        Say what happens to each kind of row, and then give the source. An upsert is::

            merge = ds.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
            merge.execute(rows)
        """
        return MergeInsertBuilder(self, on)

    def enforce_primary_key(self, enforce: bool = True) -> None:
        """From now on, refuse any change that would double or null the table's primary key."""
        self._advance(self._snapshot.other(self._snapshot.call("keys.enforce", bool(enforce))))

    def add_columns(
        self,
        transforms: dict[str, str] | BatchUDF | ReaderLike | pa.Field | list[pa.Field] | pa.Schema,
        read_columns: list[str] | None = None,
        reader_schema: pa.Schema | None = None,
        batch_size: int | None = None,
    ) -> None:
        """Add columns after the others, without rewriting those.

        `transforms` is a dict of SQL by name; a function or `batch_udf`, which gets batches of
        `read_columns`; data with one row for each of the table's; or fields that start out null.
        """
        added = column_changes.add(
            self._snapshot, transforms, read_columns, reader_schema, batch_size
        )
        self._advance(self._snapshot.other(added))
        if isinstance(transforms, BatchUDF) and transforms.cache:
            transforms.cache.cleanup()

    def merge(
        self,
        data_obj: ReaderLike,
        left_on: str,
        right_on: str | None = None,
        schema: pa.Schema | None = None,
    ) -> None:
        """Add the other columns of `data_obj` by a left join. Its keys must be unique."""
        joined = column_changes.join(self._snapshot, data_obj, left_on, right_on, schema)
        self._advance(self._snapshot.other(joined))

    def alter_columns(self, *alterations: AlterColumn) -> None:
        """Rename fields, change whether they are nullable, or cast them within their family."""
        self._advance(column_changes.alter(self._snapshot, alterations))

    def drop_columns(self, columns: list[str]) -> None:
        """Remove columns, or members of structs. Compaction and cleanup then free their space."""
        self._advance(column_changes.drop(self._snapshot, columns))
