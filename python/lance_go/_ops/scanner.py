"""A configured scan, which can be run any number of times."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from .._core.checks import RowNumbers, at_least, packed
from .._core.filters import PyarrowFilter
from .._core.scan_options import scan_options, split_filter
from .._core.snapshot import Snapshot
from .._ffi import native
from .._ffi.errors import MISSING_FILE
from .blobs import projected_blobs, put_files

if TYPE_CHECKING:
    import pandas as pd

_VIRTUAL_COLUMNS = ["_rowid", "_rowaddr"]
# Slicing a batch here takes a quarter as long as importing one, so small ones cross joined.
_MOST_SLICED_ROWS = 4096
_EXPRESSION_ERRORS = {**MISSING_FILE, "invalid": pa.ArrowInvalid}  # as when pyarrow binds one


@dataclass(frozen=True)
class ScanStatistics:
    """What one scan cost, as `scan_stats_callback` gets it."""

    iops: int
    requests: int
    bytes_read: int
    indices_loaded: int
    parts_loaded: int
    index_comparisons: int
    index_cache_hits: int
    index_cache_misses: int
    all_counts: dict[str, int] = field(default_factory=dict)
    all_times: dict[str, int] = field(default_factory=dict)
    disk_cache_hits: int = 0
    disk_cache_bytes: int = 0


class LanceScanner:
    """A scan of one version. A bad column or filter raises when the scan is used."""

    def __init__(self, snapshot: Snapshot, arguments: dict[str, Any]) -> None:
        self._snapshot, self._arguments = snapshot, split_filter(arguments)
        self._options, self._sent, self._binary = scan_options(snapshot.schema, self._arguments)
        self._has_expression = "Arrow" in self._options.get("filter", ())
        self._errors = _EXPRESSION_ERRORS if self._has_expression else MISSING_FILE

    def __reduce__(self) -> Any:
        return LanceScanner, (self._snapshot, self._arguments)

    def _with(self, **changes: Any) -> LanceScanner:
        arguments = {**self._arguments, **changes}
        return LanceScanner(self._snapshot, {k: v for k, v in arguments.items() if v is not None})

    def _run(self, how: Callable[..., Any], handler: str, **extras: Any) -> Any:
        handle = self._snapshot.handle
        return how(handler, handle, self._sent, binary=self._binary, errors=self._errors, **extras)

    def _report(self, counts: dict[str, int]) -> None:
        others = {"output_rows": counts.pop("output_rows")}
        self._arguments["scan_stats_callback"](
            ScanStatistics(**counts, all_counts=others, all_times={})
        )

    def _needs_pyarrow(self) -> bool:
        """Whether the filter is an Expression that the engine cannot evaluate."""
        if self._has_expression:
            try:
                self._run(native.table, "scan.schema")
            except NotImplementedError:
                return True
        return False

    def _passing(self) -> pa.Array:
        """The addresses of all rows that pass the filter."""
        scope = {k: v for k, v in self._arguments.items() if k in ("filter", "fragments")}
        rows = LanceScanner(self._snapshot, {**scope, "columns": [], "with_row_address": True})
        return rows.to_table()["_rowaddr"].combine_chunks()

    def _through_pyarrow(self) -> pa.RecordBatchReader:
        arguments, names = self._arguments, self._snapshot.schema.names
        searches = "nearest" in arguments or "full_text_query" in arguments
        if searches and arguments.get("prefilter", True):
            return self._with(filter=pc.field("_rowaddr").isin(self._passing())).to_reader()
        if arguments.get("strict_batch_size"):
            raise NotImplementedError(
                f"only pyarrow can evaluate the filter {arguments['filter']}, and so it cannot go "
                "with strict_batch_size: write it as SQL"
            )
        condition = PyarrowFilter(arguments["filter"], names + _VIRTUAL_COLUMNS)
        unfiltered = self._with(filter=None, limit=None, offset=None)
        columns = unfiltered._options.get("columns", [{"Name": name} for name in names])
        unfiltered._sent = {**unfiltered._options, "columns": columns + condition.extra_columns()}
        batches = condition.run(
            unfiltered.to_batches(), self._options.get("offset", 0), self._options.get("limit")
        )
        schema = condition.output_schema(unfiltered.projected_schema)
        return pa.RecordBatchReader.from_batches(schema, batches)

    @property
    def projected_schema(self) -> pa.Schema:
        """The schema of the result."""
        if self._needs_pyarrow():
            return self._through_pyarrow().schema
        return self._run(native.table, "scan.schema").schema

    @property
    def dataset_schema(self) -> pa.Schema:
        """The schema of the table."""
        return self._snapshot.schema

    def to_table(self) -> pa.Table:
        """Read the whole result into memory."""
        try:
            handle, report = self._snapshot.handle, self._report
            return native.table("scan.rows", handle, self._sent, self._binary, self._errors, report)
        except NotImplementedError:
            if not self._needs_pyarrow():
                raise
        return self._through_pyarrow().read_all()

    def to_batches(self) -> Iterator[pa.RecordBatch]:
        """Stream the result. Dropping the iterator ends the scan."""
        try:
            size = self._options.get("batch_size")
            if not size or size > _MOST_SLICED_ROWS:
                yield from self._run(native.batches, "scan.rows", on_end=self._report)
                return
            bundles = self._run(native.batches, "scan.bundles", on_end=self._report)
            with contextlib.closing(bundles):
                for bundle in bundles:
                    for start in range(0, len(bundle), size):
                        yield bundle.slice(start, size)
            return
        except NotImplementedError:
            if not self._needs_pyarrow():
                raise
        yield from self._through_pyarrow()

    def to_reader(self) -> pa.RecordBatchReader:
        """Stream the result, in a form that other libraries can read without the GIL."""
        if not self._options.get("scan_stats_callback"):
            with contextlib.suppress(NotImplementedError):
                return self._run(native.reader, "scan.rows")
        return pa.RecordBatchReader.from_batches(self.projected_schema, self.to_batches())

    def scan_batches(self) -> list[pa.RecordBatch]:
        """Read the whole result, as batches."""
        return list(self.to_batches())

    def to_pandas(self, *, blob_mode: str = "lazy", **kwargs: Any) -> pd.DataFrame:
        """Read the whole result into a DataFrame; `kwargs` go to `pyarrow.Table.to_pandas`.

        Blobs come as a `BlobFile` each ("lazy"), as "bytes", or as "descriptions".
        """
        if blob_mode not in ("lazy", "bytes", "descriptions"):
            raise ValueError(f"blob_mode is lazy, bytes or descriptions, not {blob_mode!r}")
        blobs = list(projected_blobs(self.dataset_schema, self._arguments.get("columns")))
        if not blobs or blob_mode == "descriptions":
            return self.to_table().to_pandas(**kwargs)
        if blob_mode == "bytes":
            return self._with(blob_handling="all_binary").to_table().to_pandas(**kwargs)
        table = self._with(with_row_address=True, blob_handling=None).to_table()
        frame = table.select(self.projected_schema.names).to_pandas(**kwargs)
        for blob in blobs:
            put_files(frame, blob, self._snapshot, table["_rowaddr"])
        return frame

    def head(self, num_rows: int) -> pa.Table:
        """Read the first rows of the result."""
        rows = at_least(0, "num_rows", num_rows)
        return self._with(limit=min(rows, self._options.get("limit", rows))).to_table()

    def take(self, indices: RowNumbers | int) -> pa.Table:
        """Read the rows at these positions of the result, by scanning up to the last."""
        import numpy as np

        wanted = np.frombuffer(
            packed([indices] if isinstance(indices, int) else indices), np.uint64
        )
        distinct, order = np.unique(wanted, return_inverse=True)
        found, seen = [], 0
        for batch in self.to_batches() if len(distinct) else ():
            here = distinct[(distinct >= seen) & (distinct < seen + len(batch))]
            found.append(batch.take(here - np.uint64(seen)))
            if (seen := seen + len(batch)) > distinct[-1]:
                break
        if len(distinct) and seen <= distinct[-1]:
            raise IndexError(f"row {distinct[-1]} is out of range for a result of {seen} rows")
        if not (schema := self.projected_schema):  # pyarrow's take would lose the count.
            return pa.table({"row": order}).select([])
        return pa.Table.from_batches(found, schema).take(order)

    def count_rows(self) -> int:
        """Count the rows that pass the filter. A scan with a limit or an offset cannot be counted."""
        if "limit" in self._options or self._options.get("offset"):
            raise ValueError("a scan with a limit or an offset cannot be counted")
        try:
            counted = self._run(native.call, "scan.count")
        except NotImplementedError:
            if not self._needs_pyarrow():
                raise
            return sum(len(batch) for batch in self._with(columns=[]).to_batches())
        if "stats" in counted:
            self._report(counted["stats"])
        return int(counted["rows"])

    def explain_plan(self, verbose: bool = False) -> str:
        """Print the tree of steps that the scan would run, whatever `verbose` says."""
        if self._needs_pyarrow():
            self._through_pyarrow()
            below = self._with(filter=None, limit=None, offset=None).explain_plan()
            return f"PyarrowFilter {self._arguments['filter']}\n  " + below.replace("\n", "\n  ")
        return str(self._run(native.call, "scan.explain"))

    def analyze_plan(self, count_rows: bool = False) -> str:
        """Run the scan, or only its count, and print each step's rows, time, reads and bytes."""
        if not self._needs_pyarrow():
            quiet = self._with(scan_stats_callback=None)
            handler = "scan.analyze_count" if count_rows else "scan.analyze"
            return str(quiet._run(native.call, handler))
        costs: list[ScanStatistics] = []
        scanner, start = self._with(scan_stats_callback=costs.append), time.perf_counter()
        rows = scanner.count_rows() if count_rows else sum(map(len, scanner.to_batches()))
        elapsed = f"elapsed={(time.perf_counter() - start) * 1e3:.3f}ms"
        counts = [f"{k}={v}" for cost in costs for k, v in vars(cost).items() if isinstance(v, int)]
        summary = ", ".join([elapsed, f"output_rows={rows}", *counts])
        return f"Analyze {summary}\n  " + self.explain_plan().replace("\n", "\n  ")

    def __arrow_c_schema__(self) -> object:
        return self.projected_schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_reader().__arrow_c_stream__(requested_schema)
