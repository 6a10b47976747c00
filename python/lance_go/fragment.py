"""Fragments: the horizontal pieces of a table, which can be read and written apart."""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from ._core.base import DatasetBase, Destination, FragmentBase
from ._core.base_paths import DatasetBasePath
from ._core.checks import RowNumbers, given, sizes
from ._core.filters import Filter
from ._core.link import Link
from ._core.metadata import (
    DataFile,
    DeletionFile,
    FragmentMetadata,
    RowDatasetVersionMeta,
    RowIdMeta,
    RowIdSequence,
    describe_file,
    fragments_from_engine,
)
from ._core.operations import Transaction
from ._core.progress import FragmentWriteProgress
from ._core.scan_options import ColumnOrdering, Columns
from ._core.schema import LanceSchema
from ._core.session import Session
from ._core.snapshot import Uri
from ._core.sources import ReaderLike, as_source
from ._core.udf import BatchUDF
from ._ffi.errors import refuse
from ._ops import changes, reading, writing
from ._ops import columns as column_changes
from ._ops.columns import FragmentAddColumnsCleanup
from ._ops.scanner import LanceScanner, ScanStatistics
from ._ops.writing import DEFAULT_MAX_BYTES_PER_FILE
from ._unbuilt import unbuilt

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "DEFAULT_MAX_BYTES_PER_FILE",
    "DataFile",
    "DeletionFile",
    "FragmentMetadata",
    "FragmentSession",
    "LanceFragment",
    "RowDatasetVersionMeta",
    "RowIdMeta",
    "RowIdSequence",
    "write_fragments",
]


class FragmentSession:
    """Takes the same columns of one fragment again and again. See `LanceFragment.open_session`."""

    def __init__(self, session: Callable[[RowNumbers], pa.Table]) -> None:
        self._take = session

    def take(self, indices: RowNumbers) -> pa.Table:
        """Read rows by their positions among the fragment's live rows."""
        return self._take(indices)


class LanceFragment(FragmentBase):
    """One fragment of one version of a table. The dataset's `default_scan_options` do not apply."""

    _physical_rows: int
    _live_rows: int

    def __init__(self, dataset: DatasetBase, fragment_id: int, *, fragment: None = None) -> None:
        refuse(fragment=fragment)
        self._ds = copy.copy(dataset)
        found = reading.count_fragments(self._ds._snapshot, operator.index(fragment_id))
        if not found:
            raise ValueError(f"version {dataset.version} has no fragment {fragment_id}")
        self._id, self._physical_rows, self._live_rows = found[0]

    @classmethod
    def _described(
        cls, dataset: DatasetBase, number: int, physical_rows: int, live_rows: int
    ) -> LanceFragment:
        fragment = cls.__new__(cls)
        fragment._ds, fragment._id = dataset, number
        fragment._physical_rows, fragment._live_rows = physical_rows, live_rows
        return fragment

    def __reduce__(self) -> Any:
        return self._described, (self._ds, self._id, self._physical_rows, self._live_rows)

    def __repr__(self) -> str:
        return f"LanceFragment(id={self._id}, rows={self._live_rows}, deleted={self.num_deletions})"

    # Reading

    def _scan(self, arguments: dict[str, Any]) -> LanceScanner:
        return LanceScanner(self._ds._snapshot, {**arguments, "fragments": [self]})

    @property
    def schema(self) -> pa.Schema:
        """The table's schema."""
        return self._ds._snapshot.schema

    @property
    def physical_rows(self) -> int:
        """The rows in the fragment's files, deleted ones included."""
        return self._physical_rows

    @property
    def num_deletions(self) -> int:
        """The deleted rows."""
        return self._physical_rows - self._live_rows

    def count_rows(self, filter: Filter | None = None) -> int:
        """Count the live rows that pass a filter."""
        return self._live_rows if filter is None else self._scan({"filter": filter}).count_rows()

    def head(self, num_rows: int) -> pa.Table:
        """Read the first rows."""
        return self._scan({"limit": num_rows}).to_table()

    def take(self, indices: RowNumbers, columns: Columns | None = None) -> pa.Table:
        """Read rows by their positions among the fragment's live rows."""
        return reading.take_rows(self._ds._snapshot, indices, columns, {"fragment": self._id})

    def open_session(
        self, columns: Columns | None = None, with_row_address: bool | None = None
    ) -> FragmentSession:
        """Fix the columns for many takes."""
        if with_row_address and isinstance(columns, Mapping):
            columns = {**columns, "_rowaddr": "_rowaddr"}
        elif with_row_address:
            columns = [*(["*"] if columns is None else columns), "_rowaddr"]
        self.take([], columns)  # A bad column raises now.
        return FragmentSession(functools.partial(self.take, columns=columns))

    def validate(self) -> None:
        """Read every row, and raise OSError if the files disagree with the fragment's metadata."""
        rows = sum(map(len, self.to_batches()))
        if rows != self.metadata.num_rows:
            raise OSError(f"fragment {self._id} has {rows} rows, not {self.metadata.num_rows}")

    @property
    def physical_schema(self) -> pa.Schema:
        """The table's schema: a column that the fragment lacks reads as nulls."""
        return self._ds._snapshot.schema

    @property
    def partition_expression(self) -> Filter:
        """Always true: a Lance table has no partitions."""
        return pc.scalar(True)

    def scanner(
        self,
        *,
        columns: Columns | None = None,
        batch_size: int | None = None,
        filter: Filter | None = None,
        limit: int | None = None,
        offset: int | None = None,
        with_row_id: bool = False,
        with_row_address: bool = False,
        batch_readahead: int = 16,
        blob_handling: str | None = None,
        order_by: list[ColumnOrdering | str] | None = None,
        use_scalar_index: bool | None = None,
        ignored_scalar_indices: list[str] | None = None,
        io_buffer_size: int | None = None,
        late_materialization: bool | list[str] | None = None,
        include_deleted_rows: bool | None = None,
        batch_size_bytes: int | None = None,
        strict_batch_size: bool | None = None,
        scan_stats_callback: Callable[[ScanStatistics], None] | None = None,
    ) -> LanceScanner:
        """Configure a scan. See `LanceDataset.scanner` for the arguments."""
        return self._scan(given(locals()))

    def to_batches(
        self,
        *,
        columns: Columns | None = None,
        batch_size: int | None = None,
        filter: Filter | None = None,
        limit: int | None = None,
        offset: int | None = None,
        with_row_id: bool = False,
        with_row_address: bool = False,
        batch_readahead: int = 16,
        blob_handling: str | None = None,
        order_by: list[ColumnOrdering | str] | None = None,
        use_scalar_index: bool | None = None,
        ignored_scalar_indices: list[str] | None = None,
        io_buffer_size: int | None = None,
        late_materialization: bool | list[str] | None = None,
        include_deleted_rows: bool | None = None,
        batch_size_bytes: int | None = None,
        strict_batch_size: bool | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """Stream a scan. See `LanceDataset.scanner` for the arguments."""
        return self._scan(given(locals())).to_batches()

    def to_table(
        self,
        columns: Columns | None = None,
        filter: Filter | None = None,
        limit: int | None = None,
        offset: int | None = None,
        with_row_id: bool = False,
        with_row_address: bool = False,
        blob_handling: str | None = None,
        order_by: list[ColumnOrdering | str] | None = None,
        use_scalar_index: bool | None = None,
        io_buffer_size: int | None = None,
        late_materialization: bool | list[str] | None = None,
        include_deleted_rows: bool | None = None,
        batch_size_bytes: int | None = None,
        strict_batch_size: bool | None = None,
        ignored_scalar_indices: list[str] | None = None,
    ) -> pa.Table:
        """Read a scan into memory. See `LanceDataset.scanner` for the arguments."""
        return self._scan(given(locals())).to_table()

    def to_pandas(
        self,
        columns: Columns | None = None,
        filter: Filter | None = None,
        limit: int | None = None,
        offset: int | None = None,
        batch_size: int | None = None,
        with_row_id: bool = False,
        with_row_address: bool = False,
        blob_mode: str = "lazy",
        order_by: list[ColumnOrdering | str] | None = None,
        **kwargs: Any,
    ) -> pd.DataFrame:
        """Read a scan into a DataFrame. See `LanceDataset.to_pandas`."""
        arguments = given(locals())
        del arguments["kwargs"]
        arguments.pop("blob_mode", None)
        return self._scan(arguments).to_pandas(blob_mode=blob_mode, **kwargs)

    # What the manifest says

    @property
    def metadata(self) -> FragmentMetadata:
        """Describe the fragment, in the form that operations take."""
        return FragmentMetadata._from_engine(self._ds._snapshot.call("metadata.fragment", self._id))

    def data_files(self) -> list[DataFile]:
        """The files that hold the fragment's columns."""
        return self.metadata.files

    def deletion_file(self) -> str | None:
        """Where the fragment's deletion file lies inside the table, if it has one."""
        deletions = self.metadata.deletion_file
        return None if deletions is None or deletions.inline else deletions.path(self._id)

    # Writing files for a later commit

    @staticmethod
    def create(
        dataset_uri: Uri,
        data: ReaderLike,
        fragment_id: int | None = None,
        schema: pa.Schema | None = None,
        max_rows_per_group: int | None = 1024,
        progress: FragmentWriteProgress | None = None,
        mode: str = "append",
        *,
        data_storage_version: str | None = None,
        use_legacy_format: bool | None = None,
        storage_options: dict[str, str] | None = None,
        namespace_client: object = None,
        table_id: list[str] | None = None,
        session: Session | None = None,
    ) -> FragmentMetadata:
        """Write all the rows as one fragment, and return it for `LanceDataset.commit`."""
        link = Link.beside(dataset_uri, namespace_client, table_id, storage_options)
        number = sizes(fragment_id=fragment_id or None).get("fragment_id", 0)
        described = writing.write(
            "write.fragment",
            data,
            schema,
            progress,
            place=Destination(dataset_uri, storage_options, session, link=link),
            mode=mode,
            file_version=writing.file_version(data_storage_version, use_legacy_format),
        )
        return FragmentMetadata._from_engine({**described, "id": number})

    @staticmethod
    def create_from_file(filename: str, dataset: DatasetBase, fragment_id: int) -> FragmentMetadata:
        """Describe a Lance file in a table's `data` folder as a fragment. See `DataFile.create`."""
        fragment = describe_file(dataset, filename)
        fragment.id = operator.index(fragment_id)
        return fragment

    def update_columns(
        self,
        data_obj: ReaderLike,
        left_on: str = "_rowid",
        right_on: str | None = None,
        schema: pa.Schema | None = None,
        *,
        with_offsets: bool = False,
        strategy: Literal["auto", "hash", "sort_merge"] = "auto",
        max_hash_rows: int | None = None,
        max_hash_bytes: int | None = None,
        external_memory_pool_bytes: int | None = None,
        max_temp_directory_bytes: int | None = None,
    ) -> tuple[FragmentMetadata, list[int]] | tuple[FragmentMetadata, list[int], bytes]:
        """Write the other columns of `data_obj` anew by a left join, whose keys must be unique.

        A row without a match keeps its values. Returns the fragment and the ids of the fields, for
        `LanceOperation.Update`, and `with_offsets` the rows for its `updated_fragment_offsets`. The
        other keywords are hints that the engine does not need: the join keeps to its memory budget.
        """
        source, key = as_source(data_obj, schema), left_on if right_on is None else right_on
        updated = column_changes.update(self._ds._snapshot, self._id, source, left_on, key)
        return updated if with_offsets else updated[:2]

    def delete(self, predicate: str) -> FragmentMetadata | None:
        """Write a deletion file for the rows that match, and commit nothing.

        Returns the fragment's new metadata, for `LanceOperation.Delete`, or None if no row is left.
        """
        return changes.delete_in_fragment(self._ds._snapshot, self._id, predicate)

    def delete_rows(self, offsets: Iterable[int]) -> FragmentMetadata | None:
        """Like `delete`, for rows given by their offsets in the fragment, deleted ones counted."""
        return changes.delete_offsets(self._ds._snapshot, self._id, offsets)

    def merge_columns(
        self,
        value_func: dict[str, str] | BatchUDF | ReaderLike,
        columns: list[str] | None = None,
        batch_size: int | None = None,
        reader_schema: pa.Schema | None = None,
        return_cleanup: bool = False,
    ) -> (
        tuple[FragmentMetadata, LanceSchema]
        | tuple[FragmentMetadata, LanceSchema, FragmentAddColumnsCleanup]
    ):
        """Write new columns as `add_columns` does, and return this fragment and the new schema."""
        if isinstance(value_func, BatchUDF) and value_func.cache:
            raise ValueError("A checkpoint file cannot be used for one fragment: only for a table")
        snapshot = self._ds._snapshot
        added = column_changes.add(
            snapshot, value_func, columns, reader_schema, batch_size, fragment=self._id
        )
        fragment, schema = column_changes.fragment_and_schema(added)
        if return_cleanup:
            return fragment, schema, FragmentAddColumnsCleanup(snapshot, fragment)
        return fragment, schema

    def merge(
        self,
        data_obj: ReaderLike,
        left_on: str,
        right_on: str | None = None,
        schema: pa.Schema | None = None,
    ) -> tuple[FragmentMetadata, LanceSchema]:
        """Write new columns as `LanceDataset.merge` does, and return as `merge_columns` does."""
        joined = column_changes.join(
            self._ds._snapshot, data_obj, left_on, right_on, schema, fragment=self._id
        )
        return column_changes.fragment_and_schema(joined)


def write_fragments(
    data: ReaderLike,
    dataset_uri: Uri | DatasetBase,
    schema: pa.Schema | None = None,
    *,
    return_transaction: bool = False,
    mode: str = "append",
    max_rows_per_file: int = 1024 * 1024,
    max_rows_per_group: int | None = 1024,
    max_bytes_per_file: int = DEFAULT_MAX_BYTES_PER_FILE,
    data_cache_bytes: int | None = None,
    max_page_bytes: int | None = None,
    progress: FragmentWriteProgress | None = None,
    data_storage_version: str | None = None,
    use_legacy_format: bool | None = None,
    storage_options: dict[str, str] | None = None,
    enable_stable_row_ids: bool = False,
    target_bases: list[str] | None = None,
    target_all_bases: bool | None = None,
    initial_bases: list[DatasetBasePath] | None = None,
    base_store_params: dict[str, dict[str, str]] | None = None,
    external_blob_mode: Literal["reference", "ingest"] = "reference",
    allow_external_blob_outside_bases: bool = False,
    namespace_client: object = None,
    table_id: list[str] | None = None,
    session: Session | None = None,
    storage_options_provider: None = None,
) -> list[FragmentMetadata] | Transaction:
    """Write data files, and return their fragments for `LanceDataset.commit`.

    With the mode "append" the data must fit the table, if there is one. Row ids are given out by
    the commit, so `enable_stable_row_ids` counts there and is only a hint here.
    """
    refuse(storage_options_provider=storage_options_provider)
    link = Link.beside(dataset_uri, namespace_client, table_id, storage_options)
    written = writing.write(
        "write.fragments",
        data,
        schema,
        progress,
        place=Destination(dataset_uri, storage_options, session, base_store_params, link),
        mode=mode,
        file_version=writing.file_version(data_storage_version, use_legacy_format),
        **writing.blob_options(external_blob_mode, allow_external_blob_outside_bases),
        **writing.base_options(initial_bases, target_bases, target_all_bases),
        **sizes(
            max_rows_per_file=max_rows_per_file,
            max_bytes_per_file=max_bytes_per_file,
            data_cache_bytes=data_cache_bytes,
            max_page_bytes=max_page_bytes,
        ),
    )
    if return_transaction:
        return writing.as_transaction(written)
    return fragments_from_engine(written["fragments"])


unbuilt(__name__, "OverlayWriter")
unbuilt(
    LanceFragment,
    """
    update_columns_from_stream write_overlay
    """,
)
