"""Sorts, scalar indices and changes, over many types: `python benchmarks/compare.py --suite changes`."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import change_tables as tables  # noqa: F401  (the suite's interface)
from change_tables import prepare  # noqa: F401
from real import KEY, Build, change, scan, where
from workloads import Bench, Job, digest


def table_of(column: str) -> str:
    return "lineitem" if column.startswith("l_") else "gcide" if column == "text" else "mixed"


def keys_digest(keys: pa.Table) -> dict[str, Any]:
    """Only the keys can be compared, since ties come in any order."""
    texts = [c.cast(pa.string()) if pa.types.is_decimal(c.type) else c for c in keys.columns]
    return digest([pa.table(texts, keys.column_names)])


def ordered(*keys: str, whole: bool = False, name: str = "", **options: Any) -> Build:
    """A key that starts with "-" descends, with nulls first. `whole` asks for every column."""
    columns = [key.removeprefix("-") for key in keys]

    def build(b: Bench) -> Job:
        ds = b.open(name or table_of(columns[0]))
        ordering = importlib.import_module(f"{b.lance.__name__}.dataset").ColumnOrdering
        order = [
            ordering(column, ascending=column == key, nulls_first=column != key)
            for column, key in zip(columns, keys, strict=True)
        ]
        read = {"columns": None if whole else columns, "order_by": order, **options}
        return Job(
            run=lambda: sum(batch.num_rows for batch in ds.to_batches(**read)),
            check=lambda: keys_digest(ds.to_table(**read).select(columns)),
        )

    return build


def literal(value: pa.Scalar) -> str:
    if pa.types.is_string(value.type):
        return "'" + value.as_py().replace("'", "''") + "'"
    if pa.types.is_decimal(value.type):
        return f"CAST('{value}' AS DECIMAL({value.type.precision}, {value.type.scale}))"
    if pa.types.is_temporal(value.type):
        return f"{'date' if pa.types.is_date(value.type) else 'timestamp'} '{value}'"
    return str(value)


def filters(b: Bench, column: str, form: str) -> list[str]:
    """Conditions on values that the column has."""
    values = b.open(table_of(column)).to_table([column], limit=20_000)[column].drop_null()
    if column == "tags":
        labels = pc.unique(pc.list_flatten(values))[-20:]
        return [f"array_has_any(tags, [{literal(label)}])" for label in labels]
    distinct = [literal(value) for value in pc.unique(values).sort()]
    step = len(distinct) // 10 + 1
    if form == "range":
        pairs = zip(distinct[::step], distinct[1::step], strict=False)
        return [f"{column} BETWEEN {low} AND {high}" for low, high in pairs]
    if form == "in":
        return [f"{column} IN ({', '.join(distinct[i :: step // 10 + 1])})" for i in range(3)]
    return [f"{column} = {value}" for value in distinct[::step]]


def found(ds: Any, conditions: list[str]) -> dict[str, Any]:
    first = ds.schema.names[0]
    sums = (pc.sum(ds.to_table([first], filter=sql)[first]).as_py() for sql in conditions)
    return {"sums": list(sums)}


def index(kind: str, column: str) -> Build:
    def build(b: Bench) -> Job:
        return Job(
            run=lambda: b.lance.dataset(b.target).create_scalar_index(column, kind),
            check=lambda: found(b.written(), filters(b, column, "equal")),
            reset=lambda: b.copy(table_of(column)),
        )

    return build


def merge_index(kind: str, column: str) -> Build:
    """New rows join an index of pylance's making."""

    def build(b: Bench) -> Job:
        def reset() -> None:
            b.copy(table_of(column))
            b.written().create_scalar_index(column, kind)
            b.written().insert(b.written().to_table(limit=20_000))

        return Job(
            run=lambda: b.lance.dataset(b.target).optimize.optimize_indices(num_indices_to_merge=1),
            check=lambda: found(b.written(), filters(b, column, "equal")),
            reset=reset,
        )

    return build


def look_up(kind: str, column: str, form: str) -> Build:
    """Each library searches an index of its own making."""

    def build(b: Bench) -> Job:
        b.copy(table_of(column))
        ds, conditions = b.lance.dataset(b.target), filters(b, column, form)
        ds.create_scalar_index(column, kind)
        return Job(lambda: found(ds, conditions), lambda: found(ds, conditions))

    return build


def count(column: str, condition: str) -> Build:
    def build(b: Bench) -> Job:
        b.copy(table_of(column))
        ds = b.lance.dataset(b.target)
        ds.create_scalar_index(column, "BITMAP")

        def run() -> dict[str, Any]:
            return {"rows": [ds.count_rows(f"{column} {condition}") for _ in range(10)]}

        return Job(run, run)

    return build


def summary(ds: Any) -> dict[str, Any]:
    """Counts and sums, since the libraries may leave the rows in different orders."""
    table = ds.to_table()
    sums = {f.name: pc.sum(table[f.name]).as_py() for f in table.schema if f.type == pa.int64()}
    return {"rows": len(table), "nulls": [c.null_count for c in table.columns], **sums}


def edit(name: str, apply: Callable[[Any], Any]) -> Build:
    return change(name, lambda ds, _: apply(ds), summary)


def merge(name: str, on: Any, rows: int, clauses: str, columns: list[str] | None = None) -> Build:
    """Merges rows from all over the table. `clauses` has u(pdate), i(nsert) and d(elete the rest)."""

    def build(b: Bench) -> Job:
        table = b.source(name)
        source = table.take(b.rng.choice(len(table), rows, replace=False))
        source = source.select(columns or table.column_names)
        changed = "l_partkey" if name == "lineitem" else "id"
        if on != changed or clauses == "i":
            values = pc.if_else(
                np.arange(rows) % 2 == 0, pc.negate(source[changed]), source[changed]
            )
            source = source.set_column(
                source.column_names.index(changed), table.field(changed), values
            )

        def run() -> None:
            builder = b.lance.dataset(b.target).merge_insert(on)
            if "u" in clauses:
                builder = builder.when_matched_update_all()
            if "i" in clauses:
                builder = builder.when_not_matched_insert_all()
            if "d" in clauses:
                builder = builder.when_not_matched_by_source_delete()
            builder.execute(source)

        return Job(run, lambda: summary(b.written()), lambda: b.copy(name))

    return build


def join(on: str) -> Build:
    def build(b: Bench) -> Job:
        keys = pc.unique(b.source(table_of(on))[on])
        extra = pa.table({on: keys, "extra": np.arange(len(keys))})
        return Job(
            run=lambda: b.lance.dataset(b.target).merge(extra, on),
            check=lambda: summary(b.written()),
            reset=lambda: b.copy(table_of(on)),
        )

    return build


def compact(name: str, rows_a_file: int) -> Build:
    def build(b: Bench) -> Job:
        table, peer = b.source(name), importlib.import_module("lance")

        def reset() -> None:
            b.clear()
            peer.write_dataset(table, b.target, max_rows_per_file=rows_a_file)

        return Job(
            run=lambda: b.lance.dataset(b.target).optimize.compact_files(),
            check=lambda: summary(b.written()),
            reset=reset,
        )

    return build


SORTED = [
    "l_extendedprice",
    "l_shipdate",
    "l_shipmode",
    "uuid",
    "url",
    "chinese",
    "-note",
    "-price",
]
SORTED += ["score", "wide", "-at", "text"]
TREES = ["l_partkey", "l_extendedprice", "l_shipdate", "l_shipmode", "uuid", "url", "chinese"]
TREES += ["note", "price", "wide", "at", "text"]
PAIRS = " OR ".join(f"l_partkey = {n * 997} AND l_linenumber = {n % 4}" for n in range(100))

WORKLOADS: dict[str, Build] = {
    "read/categories": scan("words"),
    "read/deep_page": scan("lineitem", filter="l_linestatus = 'F'", offset=500_000, limit=100),
    "read/row_ids": where(f"_rowid IN ({', '.join(map(str, range(0, 100_000, 1000)))})"),
    "read/pairs_of_keys": where(PAIRS),
    **{f"sort/{key.removeprefix('-')}": ordered(key) for key in SORTED},
    "sort/three_keys": ordered("l_returnflag", "l_shipmode", "-l_extendedprice"),
    "sort/in_order": ordered(*KEY),
    "sort/whole_rows": ordered("-score", whole=True),
    "sort/whole_lineitem": ordered("l_shipdate", whole=True),
    "sort/filtered": ordered("-l_extendedprice", whole=True, filter="l_quantity < 5"),
    **{f"top/{key.removeprefix('-')}": ordered(key, limit=10) for key in SORTED},
    "top/latest": ordered("-l_orderkey", whole=True, limit=100),
    "top/two_keys": ordered("l_shipmode", "-l_extendedprice", whole=True, limit=100),
    "top/1000_rows": ordered("l_comment", whole=True, limit=1000),
    "top/100000_rows": ordered("-l_extendedprice", whole=True, limit=100_000),
    "top/100000_keys": ordered("l_partkey", limit=100_000),
    "top/filtered": ordered("-at", whole=True, filter="mode = 'AIR'", limit=100),
    **{f"btree/{column}": index("BTREE", column) for column in TREES},
    **{
        f"bitmap/{column}": index("BITMAP", column)
        for column in ("l_shipdate", "l_quantity", "l_shipmode", "l_suppkey", "flag", "url")
    },
    "bitmap/labels": index("LABEL_LIST", "tags"),
    "upkeep/btree_of_numbers": merge_index("BTREE", "price"),
    "upkeep/btree_of_text": merge_index("BTREE", "uuid"),
    "upkeep/bitmap": merge_index("BITMAP", "l_shipdate"),
    "upkeep/labels": merge_index("LABEL_LIST", "tags"),
    "upkeep/ngram": merge_index("NGRAM", "note"),
    "upkeep/bloom": merge_index("BLOOMFILTER", "id"),
    **{
        f"lookup/{column}_{form}": look_up("BTREE", column, form)
        for column in ("l_extendedprice", "uuid", "chinese", "price", "at")
        for form in ("equal", "range", "in")
    },
    "lookup/bitmap_equal": look_up("BITMAP", "l_shipdate", "equal"),
    "lookup/bitmap_range": look_up("BITMAP", "l_shipdate", "range"),
    "lookup/bitmap_common": look_up("BITMAP", "mode", "equal"),
    "lookup/labels": look_up("LABEL_LIST", "tags", "equal"),
    "lookup/count": count("l_shipmode", "= 'AIR'"),
    "lookup/count_most": count("l_shipmode", "!= 'AIR'"),
    "merge/integer": merge("mixed", "id", 100_000, "ui"),
    "merge/text": merge("mixed", "uuid", 100_000, "ui"),
    "merge/few": merge("mixed", "uuid", 100, "ui"),
    "merge/three_keys": merge("lineitem", [*KEY, "l_extendedprice"], 300_000, "ui"),
    "merge/long_rows": merge("gcide", "id", 50_000, "ui"),
    "merge/insert_only": merge("mixed", "id", 100_000, "i"),
    "merge/delete_rest": merge("mixed", "uuid", 500_000, "uid"),
    "merge/some_columns": merge("mixed", "uuid", 100_000, "u", ["id", "uuid"]),
    "change/update_few": edit(
        "lineitem", lambda ds: ds.update({"l_partkey": "0"}, "l_suppkey = 7")
    ),
    "change/update_many": edit(
        "lineitem", lambda ds: ds.update({"l_partkey": "-l_partkey"}, "l_shipmode = 'AIR'")
    ),
    "change/update_all": edit("mixed", lambda ds: ds.update({"id": "id + 1"})),
    "change/update_text": edit(
        "gcide", lambda ds: ds.update({"text": "upper(text)"}, "id % 3 = 0")
    ),
    "change/update_categories": edit("words", lambda ds: ds.update({"id": "-id"}, "id % 10 = 0")),
    "change/delete_few": edit("lineitem", lambda ds: ds.delete("l_suppkey = 7")),
    "change/delete_many": edit("lineitem", lambda ds: ds.delete("l_returnflag = 'N'")),
    "change/add_text": edit("mixed", lambda ds: ds.add_columns({"more": "concat(mode, url)"})),
    "change/cast_text": edit(
        "mixed", lambda ds: ds.alter_columns({"path": "chinese", "data_type": pa.large_string()})
    ),
    "change/join_integer": join("l_partkey"),
    "change/join_text": join("uuid"),
    "change/compact_mixed": compact("mixed", 20_000),
    "change/compact_text": compact("gcide", 2_000),
}
