"""Filters, as SQL or as pyarrow Expressions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

Filter: TypeAlias = "str | pc.Expression"
"""A condition on rows: SQL text, or a pyarrow Expression."""


def filter_option(condition: Filter) -> dict[str, Any]:
    """Return the option that the engine decodes as an engine.Filter."""
    if isinstance(condition, str):
        return {"SQL": condition}
    if isinstance(condition, pc.Expression):
        return {"Arrow": _pickled(condition)}
    raise TypeError(f"a filter is SQL text or a pyarrow Expression, not {type(condition).__name__}")


def _pickled(expression: pc.Expression) -> pa.Buffer:
    return expression.__reduce__()[1][0]


def quote_name(name: str) -> str:
    """Write a column's name in SQL."""
    return "`" + name.replace("`", "``") + "`"


class PyarrowFilter:
    """Applies an Expression that the engine cannot, to batches that carry the columns it needs."""

    def __init__(self, expression: pc.Expression, names: Iterable[str]) -> None:
        self._expression = expression
        # A name that is in the pickle by chance only costs a column.
        pickled = _pickled(expression).to_pybytes()
        self._inputs = {f"_filter input {name}": name for name in names if name.encode() in pickled}

    def extra_columns(self) -> list[dict[str, str]]:
        return [{"Name": alias, "SQL": quote_name(name)} for alias, name in self._inputs.items()]

    def output_schema(self, schema: pa.Schema) -> pa.Schema:
        """The schema without the extra columns. A filter that does not fit it raises here."""
        return self._apply(pa.RecordBatch.from_pylist([], schema)).schema

    def _apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        inputs = {name: batch[alias] for alias, name in self._inputs.items()}
        numbered = pa.table({**inputs, "_filter row": pa.array(range(len(batch)), pa.int64())})
        rows = numbered.filter(self._expression)["_filter row"].combine_chunks().sort()
        kept = [name for name in batch.schema.names if name not in self._inputs]
        return batch.select(kept).take(rows) if kept else batch.select([]).slice(0, len(rows))

    def run(
        self, batches: Iterable[pa.RecordBatch], offset: int, limit: int | None
    ) -> Iterator[pa.RecordBatch]:
        for batch in map(self._apply, batches):
            skipped = min(offset, len(batch))
            wanted = len(batch) - skipped if limit is None else min(len(batch) - skipped, limit)
            if wanted:
                yield batch.slice(skipped, wanted)
            offset -= skipped
            if limit is not None and (limit := limit - wanted) == 0:
                return
