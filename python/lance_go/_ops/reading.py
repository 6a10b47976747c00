"""Takes, and the counts of fragments."""

from __future__ import annotations

from itertools import starmap
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from .._core.checks import RowNumbers, packed
from .._core.scan_options import Columns, columns_option
from .._core.snapshot import Snapshot
from .._ffi import native
from .._ffi.errors import MISSING_FILE
from .._ffi.wire import remembering


def take_rows(
    snapshot: Snapshot, rows: RowNumbers, columns: Columns | None, options: dict[str, Any]
) -> pa.Table:
    sent = _take_options((columns, options))[1] if options or columns is not None else None
    return native.table("take", snapshot.handle, sent, packed(rows), MISSING_FILE)


@remembering
def _take_options(arguments: tuple[Columns | None, dict[str, Any]]) -> dict[str, Any]:
    columns, options = arguments
    return options if columns is None else {**options, "columns": columns_option(columns)}


def addresses_of(snapshot: Snapshot, row_ids: RowNumbers) -> pa.UInt64Array:
    ids = pa.array(row_ids, pa.uint64())
    if not snapshot.stable_row_ids:
        return ids
    live = take_rows(snapshot, ids.drop_null(), ["_rowid", "_rowaddr"], {"by": "ids"})
    return live["_rowaddr"].take(pc.index_in(ids, live["_rowid"].combine_chunks())).combine_chunks()


class FragmentCounts(NamedTuple):
    id: int
    physical_rows: int
    live_rows: int


def count_fragments(snapshot: Snapshot, only: int | None = None) -> list[FragmentCounts]:
    """List the fragments in row order, or the one with that id if there is one."""
    return list(starmap(FragmentCounts, snapshot.call("dataset.fragments", {"id": only})))
