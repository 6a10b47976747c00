"""The methods of LanceDataset for scans, takes, fragments and blobs."""

from __future__ import annotations

import operator
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from .._core.blob_file import DEFAULT_BLOB_BUFFER_SIZE, BlobFile
from .._core.checks import RowNumbers, at_least, given
from .._core.filters import Filter
from .._core.scan_options import ColumnOrdering, Columns
from .._ffi.errors import refuse
from .._ops import (
    blobs,
    reading,
)
from .._ops.scanner import LanceScanner, ScanStatistics
from .._ops.sql import SqlQuery, SqlQueryBuilder
from ..bitmap import Bitmap
from ..file import LanceFileSession
from ..fragment import LanceFragment
from .arrow import ArrowDataset

if TYPE_CHECKING:
    import pandas as pd


class ReadMethods(ArrowDataset):
    """Scans, takes, fragments and blobs."""

    @property
    def schema(self) -> pa.Schema:
        """The table's schema, or with `default_scan_options` that of a default scan."""
        if self._default_scan_options:
            return self._scan({}).projected_schema
        return self._snapshot.schema

    @property
    def data_storage_version(self) -> str:
        """The file format in which new data is written."""
        return self._snapshot.file_version

    @property
    def has_stable_row_ids(self) -> bool:
        """Whether a row keeps its `_rowid` through updates and compactions."""
        return self._snapshot.stable_row_ids

    def scanner(
        self,
        columns: Columns | None = None,
        filter: Filter | None = None,
        limit: int | None = None,
        offset: int | None = None,
        nearest: dict[str, Any] | None = None,
        batch_size: int | None = None,
        batch_size_bytes: int | None = None,
        batch_readahead: int | None = None,
        fragment_readahead: int | None = None,
        scan_in_order: bool | None = None,
        fragments: Iterable[LanceFragment] | None = None,
        index_segments: object = None,
        full_text_query: object = None,
        *,
        prefilter: bool | None = None,
        with_row_id: bool | None = None,
        with_row_address: bool | None = None,
        use_stats: bool | None = None,
        fast_search: bool | None = None,
        io_buffer_size: int | None = None,
        late_materialization: bool | list[str] | None = None,
        blob_handling: str | None = None,
        use_scalar_index: bool | None = None,
        ignored_scalar_indices: list[str] | None = None,
        include_deleted_rows: bool | None = None,
        scan_stats_callback: Callable[[ScanStatistics], None] | None = None,
        strict_batch_size: bool | None = None,
        order_by: list[ColumnOrdering | str] | None = None,
        disable_scoring_autoprojection: bool | None = None,
        row_addr_allowlist: bytes | RowNumbers | None = None,
        row_addr_blocklist: bytes | RowNumbers | None = None,
        use_threads: bool | None = None,
    ) -> LanceScanner:
        """Configure a scan of this version.

        What to read:

        - `columns`: names or dotted paths, or a dict of SQL expressions by output name.
        - `filter`: SQL, a pyarrow Expression, a text query, or a dict of `expr_filter` and
          `search_filter`. A condition on `_distance` or `_score` applies after the search.
        - `row_addr_allowlist`, `row_addr_blocklist`: the `_rowid` of the only rows to read, and of
          rows to leave out.
        - `limit`, `offset`, `order_by`, `fragments`: which rows, and in what order.
        - `nearest`: a vector search, as a dict such as ``{"column": "v", "q": vector, "k": 10}``.
        - `full_text_query`: a text search, as words or as a class of `lance_go.query`.
        - `prefilter`: False filters a search's best rows, rather than the rows that it searches.
        - `fast_search`: leave out the rows that a search's index does not cover.
        - `index_segments`: search only the segments of a vector index that have these UUIDs.
        - `disable_scoring_autoprojection`: give `_distance` and `_score` only if `columns` names them.
        - `with_row_id`, `with_row_address`: add `_rowid` and `_rowaddr`.
        - `include_deleted_rows`: give deleted rows too, with a null `_rowid`.
        - `blob_handling`: "all_binary" gives blobs' bytes, rather than their positions and sizes.

        How to read it:

        - `batch_size`: the most rows in a batch (8192); with `strict_batch_size`, exactly that many.
        - `batch_size_bytes`: a target for a batch's size.
        - `io_buffer_size`, `batch_readahead`: ceilings on the bytes and the batches read ahead.
        - `use_scalar_index`: False filters by scanning.
        - `scan_stats_callback`: gets the `ScanStatistics` of each run, when it ends.

        `fragment_readahead`, `scan_in_order`, `use_stats`, `late_materialization` and `use_threads`
        are accepted for pylance's sake, and change nothing.
        """
        return self._scan(given(locals()))

    def to_table(
        self,
        columns: Columns | None = None,
        filter: Filter | None = None,
        limit: int | None = None,
        offset: int | None = None,
        nearest: dict[str, Any] | None = None,
        batch_size: int | None = None,
        batch_size_bytes: int | None = None,
        batch_readahead: int | None = None,
        fragment_readahead: int | None = None,
        scan_in_order: bool | None = None,
        *,
        prefilter: bool | None = None,
        with_row_id: bool | None = None,
        with_row_address: bool | None = None,
        use_stats: bool | None = None,
        fast_search: bool | None = None,
        full_text_query: object = None,
        io_buffer_size: int | None = None,
        late_materialization: bool | list[str] | None = None,
        blob_handling: str | None = None,
        use_scalar_index: bool | None = None,
        ignored_scalar_indices: list[str] | None = None,
        include_deleted_rows: bool | None = None,
        order_by: list[ColumnOrdering | str] | None = None,
        disable_scoring_autoprojection: bool | None = None,
    ) -> pa.Table:
        """Read a scan into memory. See `scanner` for the arguments."""
        return self._scan(given(locals())).to_table()

    def to_batches(
        self,
        columns: Columns | None = None,
        filter: Filter | None = None,
        limit: int | None = None,
        offset: int | None = None,
        nearest: dict[str, Any] | None = None,
        batch_size: int | None = None,
        batch_size_bytes: int | None = None,
        batch_readahead: int | None = None,
        fragment_readahead: int | None = None,
        scan_in_order: bool | None = None,
        *,
        prefilter: bool | None = None,
        with_row_id: bool | None = None,
        with_row_address: bool | None = None,
        use_stats: bool | None = None,
        full_text_query: object = None,
        io_buffer_size: int | None = None,
        late_materialization: bool | list[str] | None = None,
        blob_handling: str | None = None,
        use_scalar_index: bool | None = None,
        ignored_scalar_indices: list[str] | None = None,
        strict_batch_size: bool | None = None,
        order_by: list[ColumnOrdering | str] | None = None,
        disable_scoring_autoprojection: bool | None = None,
        **kwargs: Any,
    ) -> Iterator[pa.RecordBatch]:
        """Stream a scan. It takes every argument of `scanner`."""
        arguments = given(locals())
        return self.scanner(**arguments.pop("kwargs"), **arguments).to_batches()

    def to_pandas(
        self,
        columns: Columns | None = None,
        filter: Filter | None = None,
        limit: int | None = None,
        offset: int | None = None,
        nearest: dict[str, Any] | None = None,
        batch_size: int | None = None,
        batch_readahead: int | None = None,
        fragment_readahead: int | None = None,
        scan_in_order: bool | None = None,
        *,
        prefilter: bool | None = None,
        with_row_id: bool | None = None,
        with_row_address: bool | None = None,
        use_stats: bool | None = None,
        fast_search: bool | None = None,
        full_text_query: object = None,
        io_buffer_size: int | None = None,
        late_materialization: bool | list[str] | None = None,
        blob_mode: str = "lazy",
        use_scalar_index: bool | None = None,
        ignored_scalar_indices: list[str] | None = None,
        include_deleted_rows: bool | None = None,
        order_by: list[ColumnOrdering | str] | None = None,
        disable_scoring_autoprojection: bool | None = None,
        **kwargs: Any,
    ) -> pd.DataFrame:
        """Read a scan into a DataFrame. See `scanner` and `LanceScanner.to_pandas`."""
        arguments = given(locals())
        del arguments["kwargs"]
        arguments.pop("blob_mode", None)
        return self._scan(arguments).to_pandas(blob_mode=blob_mode, **kwargs)

    def head(self, num_rows: int, **kwargs: Any) -> pa.Table:
        """Read the first rows. It takes the arguments of `scanner`."""
        return self.scanner(**{**kwargs, "limit": num_rows}).to_table()

    def slice(self, start: int, end: int, columns: Columns | None = None) -> pa.Table:
        """Read the rows from position `start` up to `end`."""
        rows = at_least(at_least(0, "start", start), "end", end) - start
        return self.to_table(columns, offset=start, limit=rows)

    def count_rows(self, filter: Filter | None = None, **kwargs: Any) -> int:
        """Count the rows that pass a filter. It ignores `default_scan_options`."""
        if filter is None and not kwargs:
            return self._snapshot.rows
        plain = self
        if self._default_scan_options:
            plain = self._at(self._snapshot)
            plain._default_scan_options = None
        return plain.scanner(filter=filter, **kwargs).count_rows()

    def take(
        self,
        indices: RowNumbers,
        columns: Columns | None = None,
        *,
        io_parallelism: int | None = None,
    ) -> pa.Table:
        """Read rows by their positions among the live rows, in any order and with repeats.

        `io_parallelism` is a hint that the engine does not need.
        """
        if io_parallelism is not None:
            at_least(1, "io_parallelism", io_parallelism)
        return reading.take_rows(self._snapshot, indices, columns, {})

    def _take_rows(
        self, row_ids: RowNumbers, columns: Columns | None = None, *, ignore_deletions: bool = False
    ) -> pa.Table:
        """Read rows by `_rowid`. Deleted rows are left out."""
        refuse(ignore_deletions=ignore_deletions)
        return reading.take_rows(self._snapshot, row_ids, columns, {"by": "ids"})

    def sample(
        self,
        num_rows: int,
        columns: Columns | None = None,
        randomize_order: bool = True,
        **kwargs: Any,
    ) -> pa.Table:
        """Read distinct rows chosen by the `random` module, in table order unless `randomize_order`."""
        positions = random.sample(range(self._snapshot.rows), num_rows)
        return self.take(positions if randomize_order else sorted(positions), columns, **kwargs)

    def sql(
        self, sql: str, *, parameters: Sequence[Any] | dict[str, Any] | pa.RecordBatch | None = None
    ) -> SqlQueryBuilder:
        """Start a SELECT over this version, as the table `dataset`. It needs the extra `sql`.

        For example, ``ds.sql("SELECT count(*) FROM dataset").build().to_batch_records()``.
        """
        builder = SqlQueryBuilder(SqlQuery(self._snapshot, sql))
        return builder if parameters is None else builder.parameters(parameters)

    def get_fragments(self, filter: Filter | None = None) -> list[LanceFragment]:
        """The fragments, in row order. They stay on this version."""
        if filter is not None:
            raise ValueError("get_fragments takes no filter: a Lance table has no partitions")
        return self._fragments(None)

    def get_fragment(self, fragment_id: int) -> LanceFragment | None:
        """The fragment with this id, or None."""
        return next(iter(self._fragments(operator.index(fragment_id))), None)

    def fragment_ids(self) -> Bitmap:
        """The ids of the fragments."""
        return Bitmap(counts.id for counts in reading.count_fragments(self._snapshot))

    def get_row_addresses(self, row_ids: list[int] | pa.Array | pa.ChunkedArray) -> pa.UInt64Array:
        """Give the `_rowaddr` of each `_rowid`. With stable row ids, one that is not live gives null."""
        return reading.addresses_of(self._snapshot, row_ids)

    def new_file_session(self) -> LanceFileSession:
        """Open the table's folder with its storage options, to list, read and write single files."""
        place = self._snapshot.place
        return LanceFileSession(place.location, place.storage_options, session=place.session)

    def _fragments(self, only: int | None) -> list[LanceFragment]:
        pinned = self._at(self._snapshot)
        found = reading.count_fragments(pinned._snapshot, only)
        return [LanceFragment._described(pinned, *counts) for counts in found]

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._scan({}).__arrow_c_stream__(requested_schema)

    # Blobs. Rows are named by `_rowid`, by `_rowaddr`, or by position.

    def take_blobs(
        self,
        blob_column: str,
        ids: RowNumbers | None = None,
        addresses: RowNumbers | None = None,
        indices: RowNumbers | None = None,
        *,
        buffer_size: int = DEFAULT_BLOB_BUFFER_SIZE,
    ) -> list[BlobFile | None]:
        """Open each row's blob as a file, without reading it. A null gives None.

        Name the rows in one way: by `_rowid` in `ids`, by `_rowaddr` in `addresses`, or by position
        in `indices`.
        """
        found = blobs.Selection(
            self._snapshot, blob_column, ids=ids, addresses=addresses, indices=indices
        )
        return found.files(at_least(0, "buffer_size", buffer_size))

    def read_blobs(
        self,
        blob_column: str,
        ids: RowNumbers | None = None,
        addresses: RowNumbers | None = None,
        indices: RowNumbers | None = None,
        *,
        io_buffer_size: int | None = None,
        preserve_order: bool | None = None,
    ) -> list[tuple[int, bytes | None]]:
        """Read whole blobs, as (row address, bytes) in the order asked. The keywords are hints."""
        found = blobs.Selection(
            self._snapshot, blob_column, ids=ids, addresses=addresses, indices=indices
        )
        return found.read_whole()

    def read_blob_ranges(
        self,
        blob_column: str,
        requests: Iterable[tuple[int, int, int]],
        *,
        selector: str,
        io_buffer_size: int | None = None,
        preserve_order: bool | None = None,
    ) -> list[tuple[int, int, bytes | None]]:
        """Read (row, offset, length) ranges, as (request number, row address, bytes) in order.

        `selector` is "ids", "addresses" or "indices". The other keywords are hints.
        """
        return blobs.read_ranges(self._snapshot, blob_column, requests, selector)
