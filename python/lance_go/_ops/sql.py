"""SQL queries, which the `datafusion` package runs over our scans."""

from __future__ import annotations

import ast
import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import pyarrow as pa

from .._core.checks import at_least, given
from .._core.filters import quote_name
from .._core.scan_options import scan_options
from .._core.snapshot import Snapshot
from .._core.sources import ReaderLike, as_source
from .scanner import LanceScanner
from .sql_functions import functions_in
from .sql_pushdown import scan_arguments

# Each planning reads the clock anew, so such a query may keep other rows than its pushed filter.
_READS_CLOCK = re.compile(r"now|current_|today", re.IGNORECASE)
# How DataFusion spells the message of an exception that our Python code has raised under it.
_OUR_ERROR = re.compile(r"""value: \w+\(('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")\), traceback""")


def _datafusion() -> Any:
    try:
        import datafusion
    except ImportError:
        raise ImportError("SQL needs DataFusion: pip install 'lance_go[sql]'") from None
    return datafusion


@contextlib.contextmanager
def _as_value_errors() -> Iterator[None]:
    """DataFusion raises a bare Exception for most faults of a query."""
    try:
        yield
    except Exception as error:
        if type(error) is not Exception:
            raise
        ours = _OUR_ERROR.search(str(error))
        raise ValueError(ast.literal_eval(ours[1]) if ours else str(error)) from None


def _as_dataset(snapshot: Snapshot, arguments: dict[str, Any], schema: pa.Schema) -> Any:
    """A scan, as the pyarrow dataset of one fragment that DataFusion knows how to read."""
    import pyarrow.dataset

    class Scan(pyarrow.dataset.InMemoryDataset):  # type: ignore[misc]
        def get_fragments(self, filter: None = None) -> list[Scan]:
            return [self]

        def scanner(
            self, _: object = None, *, columns: list[str] | None = None, **__: object
        ) -> Any:
            names = schema.names if columns is None else columns
            # A name is one column here, whatever dots it has.
            chosen = {name: quote_name(name) for name in names}
            plain = not any(re.search(r"[.`*]", name) for name in names)
            return LanceScanner(snapshot, {**arguments, "columns": names if plain else chosen})

    return Scan([], schema)


@dataclass(frozen=True)
class SqlQuery:
    """A query that is ready to run, any number of times."""

    _snapshot: Snapshot
    _sql: str
    _table: str = "dataset"
    _parameters: Mapping[str, pa.Scalar] = field(default_factory=dict)
    _others: Sequence[tuple[str, pa.Table]] = ()
    _virtual: Mapping[str, bool] = field(default_factory=dict)  # `with_row_id` and its like
    _reading: Mapping[str, Any] = field(default_factory=dict)  # other arguments of the scan

    def _plan(self, table: Any, parallel: bool) -> tuple[Any, str]:
        """Plan the query with `table(context)` as the table. Return that, and the table's name."""
        datafusion = _datafusion()
        config = datafusion.SessionConfig()
        # Dealing batches out to threads loses the table's order, so only aggregates do it.
        config = config.set("datafusion.optimizer.enable_round_robin_repartition", str(parallel))
        config = config.set("datafusion.optimizer.enable_leaf_expression_pushdown", "false")
        if "batch_size" in self._reading:
            config = config.with_batch_size(self._reading["batch_size"])
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
        runtime = datafusion.RuntimeEnvBuilder().with_disk_manager_os().with_fair_spill_pool(memory)
        context = datafusion.SessionContext(config, runtime)
        for function in functions_in(self._sql, datafusion):
            context.register_udf(function)
        context.register_table(self._table, table(context))
        (name,) = context.catalog().schema().table_names()
        for other, rows in self._others:
            context.deregister_table(other)
            if not context.table_exist(self._table):
                raise ValueError(f"the table {other!r} would hide the dataset")
            context.register_record_batches(other, [rows.to_batches() or [_no_rows(rows.schema)]])
        only_queries = datafusion.SQLOptions().with_allow_ddl(False).with_allow_dml(False)
        only_queries = only_queries.with_allow_statements(False)
        try:
            return context.sql(self._sql, only_queries, dict(self._parameters)), name
        except ValueError as error:
            if missing := re.search(r"table 'datafusion\.public\.(.*)' not found", str(error)):
                message = f"there is no table named {missing[1]!r}: the dataset is called {name!r}"
                raise ValueError(message) from None
            raise

    def _binds(self, condition: str) -> bool:
        try:
            return bool(LanceScanner(self._snapshot, {"filter": condition}).projected_schema)
        except (ValueError, OSError, NotImplementedError):
            return False

    def _frame(self) -> Any:
        """Plan once over no rows, to learn which are needed, and again over a scan of those."""
        whole = LanceScanner(self._snapshot, {**self._reading, **self._virtual})
        schema = whole.projected_schema
        draft, name = self._plan(lambda c: _unnamed(c, _no_rows(schema)), parallel=False)
        plan = draft.optimized_logical_plan()
        pushed = given(scan_arguments(plan, name, self._binds))
        if _READS_CLOCK.search(self._sql):
            pushed.pop("limit", None)
        dataset = _as_dataset(self._snapshot, {**self._reading, **pushed}, schema)
        # No filter passes a limit, so DataFusion keeps its own. Projections do pass.
        return self._plan(
            lambda context: context.read_table(dataset).limit(2**62),
            parallel="Aggregate: " in plan.display_indent(),
        )[0]

    def to_batch_records(self) -> list[pa.RecordBatch]:
        """Run the query, and return its whole result."""
        return list(self.to_stream_reader())

    def to_stream_reader(self) -> pa.RecordBatchReader:
        """Run the query, and stream its result."""
        with _as_value_errors():
            frame = self._frame()
            schema, stream = frame.schema(), frame.execute_stream()

        def batches() -> Iterator[pa.RecordBatch]:
            with _as_value_errors():
                for batch in stream:
                    yield batch.to_pyarrow()

        return pa.RecordBatchReader.from_batches(schema, batches())


def _no_rows(schema: pa.Schema) -> pa.RecordBatch:
    return pa.record_batch([pa.nulls(0, column.type) for column in schema], schema)


def _unnamed(context: Any, batch: pa.RecordBatch) -> Any:
    context.register_record_batches("draft", [[batch]])
    table = context.catalog().schema().table("draft")
    context.deregister_table("draft")
    return table


class SqlQueryBuilder:
    """The settings of a query. Get one from `LanceDataset.sql`. Every setting returns the builder."""

    def __init__(self, builder: SqlQuery) -> None:
        self._query = builder

    def _with(self, **changes: Any) -> SqlQueryBuilder:
        self._query = replace(self._query, **changes)
        return self

    def _read_with(self, **arguments: Any) -> SqlQueryBuilder:
        scan_options(self._query._snapshot.schema, arguments)
        return self._with(_reading={**self._query._reading, **arguments})

    def parameters(
        self, parameters: Sequence[Any] | dict[str, Any] | pa.RecordBatch
    ) -> SqlQueryBuilder:
        """Give the values of `$1`, `$2`, ... as a list, or of `$name` as a dict or a batch of one row."""
        values: Mapping[str, Any]
        if isinstance(parameters, pa.RecordBatch):
            if len(parameters) != 1:
                raise ValueError(f"a batch of parameters has one row, not {len(parameters)}")
            values = {name: parameters[name][0] for name in parameters.schema.names}
        elif isinstance(parameters, Mapping):
            values = parameters
        elif isinstance(parameters, Sequence) and not isinstance(parameters, (str, bytes)):
            values = {str(number): value for number, value in enumerate(parameters, 1)}
        else:
            raise TypeError(f"parameters are a list or a dict, not {type(parameters).__name__}")
        scalars = {n: v if isinstance(v, pa.Scalar) else pa.scalar(v) for n, v in values.items()}
        return self._with(_parameters=scalars)

    def table_name(self, table_name: str) -> SqlQueryBuilder:
        """Call the table by this name, rather than `dataset`."""
        return self._with(_table=table_name)

    def with_row_id(self, with_row_id: bool = True) -> SqlQueryBuilder:
        """Give the table the column `_rowid`."""
        return self._with(_virtual={**self._query._virtual, "with_row_id": with_row_id})

    def with_row_addr(self, with_row_addr: bool = True) -> SqlQueryBuilder:
        """Give the table the column `_rowaddr`."""
        return self._with(_virtual={**self._query._virtual, "with_row_address": with_row_addr})

    def blob_handling(
        self, blob_handling: Literal["all_binary", "blobs_descriptions", "all_descriptions"]
    ) -> SqlQueryBuilder:
        """With "all_binary", read blobs' bytes rather than where they lie."""
        return self._read_with(blob_handling=blob_handling)

    def register_arrow(self, name: str, data: ReaderLike) -> SqlQueryBuilder:
        """Add another table to join with. It is read into memory now."""
        source = as_source(data)
        rows = source.read_all() if isinstance(source, pa.RecordBatchReader) else pa.table(source)
        return self._with(_others=[*self._query._others, (name, rows)])

    def batch_size(self, batch_size: int) -> SqlQueryBuilder:
        """Set the most rows in a batch."""
        return self._read_with(batch_size=at_least(1, "batch_size", batch_size))

    def batch_size_bytes(self, batch_size_bytes: int) -> SqlQueryBuilder:
        """Set a target for the size of the batches that are read from the table."""
        return self._read_with(batch_size_bytes=batch_size_bytes)

    def build(self) -> SqlQuery:
        """Return the query. Its text is checked when it runs."""
        return self._query
