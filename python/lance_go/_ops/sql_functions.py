"""Lance's own SQL functions, as DataFusion UDFs that call the engine."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from .._ffi import native

# How many arguments each takes, all of them text, and the type of its result.
FUNCTIONS: dict[str, tuple[int, pa.DataType]] = {
    "contains_tokens": (2, pa.bool_()),
    "json_array_contains": (3, pa.bool_()),
    "json_array_length": (2, pa.int64()),
    "json_exists": (2, pa.bool_()),
    "json_extract": (2, pa.string()),
    "json_get": (2, pa.string()),
    "json_get_bool": (2, pa.bool_()),
    "json_get_float": (2, pa.float64()),
    "json_get_int": (2, pa.int64()),
    "json_get_string": (2, pa.string()),
}


def _evaluate(name: str, *arguments: pa.Array) -> pa.Array:
    names = [f"a{i}" for i in range(len(arguments))]
    sql = f"{name}({', '.join(names)})"
    if name == "json_get":  # DataFusion has JSON columns as text, and so must have their parts.
        sql = f"json_extract({sql}, '$')"
    values = native.table("evaluate", None, sql, source=pa.table(list(arguments), names))
    return values.column(0).combine_chunks()


def functions_in(sql: str, datafusion: Any) -> Iterator[Any]:
    """Make those of the functions that a query may call."""
    for name in FUNCTIONS.keys() & re.findall(r"\w+", sql.lower()):
        count, result = FUNCTIONS[name]
        run = functools.partial(_evaluate, name)
        yield datafusion.udf(run, [pa.string()] * count, result, "immutable", name)
