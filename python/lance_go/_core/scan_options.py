"""Turns the arguments of a scan into the engine's scanOptions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import pyarrow as pa

from .._ffi.errors import refuse
from .._ffi.wire import remembering
from .base import FragmentBase
from .checks import RowNumbers, at_least, packed
from .filters import filter_option
from .index_types import segment_uuids
from .nearest import nearest_options
from .text_options import EngineQuery, query_options

Columns: TypeAlias = "Sequence[str] | Mapping[str, str]"


@dataclass
class ColumnOrdering:
    """One key of a scan's `order_by`."""

    column_name: str
    ascending: bool = True
    nulls_first: bool = False


def columns_option(columns: Columns) -> list[dict[str, str]]:
    if isinstance(columns, (list, tuple)):
        return [{"Name": name} for name in columns]
    if not isinstance(columns, Mapping):
        raise TypeError(
            f"columns is a list, or a dict of SQL by name, not {type(columns).__name__}"
        )
    for name, sql in columns.items():
        if not isinstance(sql, str):
            raise TypeError(f"the column {name!r} must be SQL text, not {type(sql).__name__}")
        if not sql:
            raise ValueError(f"the SQL of the column {name!r} is empty")
    return [{"Name": name, "SQL": sql} for name, sql in columns.items()]


def _orderings(keys: Iterable[ColumnOrdering | str]) -> list[dict[str, Any]]:
    if isinstance(keys, str):
        raise TypeError("order_by is a list of column names or ColumnOrdering, not one name")
    options = []
    for named in keys:
        key = ColumnOrdering(named) if isinstance(named, str) else named
        if not isinstance(key, ColumnOrdering):
            raise TypeError(f"order_by holds names or ColumnOrdering, not {type(key).__name__}")
        options.append(
            {
                "Column": key.column_name,
                "Descending": not key.ascending,
                "NullsFirst": bool(key.nulls_first),
            }
        )
    return options


def _fragments(fragments: Iterable[FragmentBase]) -> list[dict[str, Any]]:
    options = []
    for fragment in fragments:
        if not isinstance(fragment, FragmentBase):
            raise TypeError(f"fragments holds LanceFragment, not {type(fragment).__name__}")
        options.append({"of": fragment._ds._snapshot, "id": fragment._id})
    return options


def _wants_blob_bytes(handling: str) -> bool:
    choices = ("all_binary", "all_descriptions", "blobs_descriptions")
    if handling not in choices:
        raise ValueError(f"blob_handling is one of {', '.join(choices)}, not {handling!r}")
    return handling == "all_binary"


def _search_filter(query: object) -> dict[str, Any]:
    if not isinstance(query, EngineQuery):
        raise TypeError(f"search_filter is a FullTextQuery, not {type(query).__name__}")
    return query_options(query)


def _row_set(ids: bytes | RowNumbers) -> dict[str, pa.Buffer]:
    if isinstance(ids, (bytes, bytearray, memoryview)):
        return {"stored": pa.py_buffer(ids)}
    return {"ids": pa.py_buffer(packed(ids))}


def split_filter(arguments: dict[str, Any]) -> dict[str, Any]:
    """Move a text query in `filter` to `search_filter`, and leave the expression, if any."""
    parts = arguments.get("filter")
    if parts is None or type(parts) is str:
        return arguments
    if isinstance(parts, EngineQuery):
        parts = {"search_filter": parts}
    if not isinstance(parts, dict):
        return arguments
    if unknown := parts.keys() - {"expr_filter", "search_filter"}:
        raise ValueError(f"a dict filter has expr_filter and search_filter, not {unknown.pop()!r}")
    split = {"filter": parts.get("expr_filter"), "search_filter": parts.get("search_filter")}
    return {name: value for name, value in {**arguments, **split}.items() if value is not None}


# How each argument becomes the option of the same name.
_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "columns": columns_option,
    "filter": filter_option,
    "search_filter": _search_filter,
    "row_addr_allowlist": _row_set,
    "row_addr_blocklist": _row_set,
    "order_by": _orderings,
    "fragments": _fragments,
    "blob_handling": _wants_blob_bytes,
    "scan_stats_callback": bool,
    "with_row_id": bool,
    "with_row_address": bool,
    "include_deleted_rows": bool,
    "prefilter": bool,
    "fast_search": bool,
    "use_scalar_index": bool,
    "strict_batch_size": bool,
    "disable_scoring_autoprojection": bool,
}
_LEAST = {
    "limit": 0,
    "offset": 0,
    "batch_size": 1,
    "batch_size_bytes": 1,
    "batch_readahead": 1,
    "io_buffer_size": 1,
}
# None of these can change a result. Rows come in order whatever scan_in_order says.
_HINTS = {"fragment_readahead", "scan_in_order", "use_stats", "late_materialization", "use_threads"}


# The arguments of small queries, all of which are plain values.
_PLAIN = {
    *_LEAST,
    *(name for name, convert in _CONVERSIONS.items() if convert is bool),
    *("columns", "filter", "nearest", "full_text_query", "apart"),
}


def scan_options(
    schema: pa.Schema, arguments: dict[str, Any]
) -> tuple[dict[str, Any], object, bytes | None]:
    """Return the options, what to send for them, and the binary argument. No argument may be None.

    The binary argument is what changes from one query to the next: its vectors, words or filter.
    Both sides then know the rest from an earlier call.
    """
    shape, binary = arguments.copy(), None
    if "apart" in shape:
        raise _unknown("apart")
    if "full_text_query" in shape:
        query = shape["full_text_query"] = query_options(shape["full_text_query"])
        if "text" in query and "nearest" not in shape:
            binary = query["text"].encode()
            shape["full_text_query"], shape["apart"] = {**query, "text": ""}, "full_text_query"
    if "nearest" in shape:
        shape["nearest"], binary = nearest_options(schema, shape["nearest"])
    elif binary is None and type(shape.get("filter")) is str:
        binary, shape["apart"] = shape.pop("filter").encode(), "filter"
    if shape.keys() <= _PLAIN:
        options, sent = _convert_again(shape)
    else:
        options = sent = _convert(shape)
    return options, sent, binary


def _unknown(name: str) -> ValueError:
    return ValueError(f"default_scan_options has {name!r}, which is no argument of a scan")


def _convert(arguments: dict[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, value in arguments.items():
        if convert := _CONVERSIONS.get(name):
            options[name] = convert(value)
        elif name in _LEAST:
            options[name] = at_least(_LEAST[name], name, value)
        elif name in ("nearest", "full_text_query", "apart"):
            options[name] = value
        elif name == "fragment_readahead":
            at_least(0, name, value)
        elif name == "index_segments":
            if "nearest" not in arguments:
                raise ValueError("index_segments applies only to a search with `nearest`")
            options[name] = segment_uuids(value)
        elif name == "ignored_scalar_indices":
            refuse(ignored_scalar_indices=value or None)
        elif name not in _HINTS:
            raise _unknown(name)
    return options


_convert_again = remembering(_convert)
