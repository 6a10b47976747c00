"""The tables of real_tables.py that expressions are timed on, and one of further types made from them."""

from __future__ import annotations

import importlib
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import real_tables
from tables import Rng


def typed(lineitem: pa.Table, rng: Rng) -> pa.Table:
    items = lineitem.slice(0, len(lineitem) // 3).combine_chunks()
    rows, column = len(items), {name[2:]: items[name].chunk(0) for name in items.column_names}

    def with_nulls(values: pa.Array) -> pa.Array:
        return pc.if_else(rng.random(rows) < 0.2, None, values)

    price = column["extendedprice"].cast(pa.float64())
    days = column["shipdate"].cast(pa.int32()).to_numpy().astype(np.int64)
    moment = pa.array(
        days * 86_400_000_000 + rng.integers(0, 86_400_000_000, rows), "timestamp[us]"
    )
    offsets = np.append(0, np.cumsum(rng.integers(0, 9, rows))).astype(np.int32)
    return pa.table(
        {
            "id": np.arange(rows),
            "part": column["partkey"],
            "small": column["quantity"].cast(pa.int16()),
            "price": price,
            "score": rng.random(rows, np.float32),
            "ratio": rng.random(rows),
            "flag": rng.random(rows) < 0.5,
            "moment": moment,
            "zoned": moment.cast(pa.timestamp("us", "America/New_York")),
            "some_part": with_nulls(column["partkey"]),
            "some_price": with_nulls(price),
            "some_text": with_nulls(column["comment"]),
            "mode": column["shipmode"].dictionary_encode(),
            "large": column["comment"].cast(pa.large_string()),
            "part_text": column["partkey"].cast(pa.string()),
            "price_text": column["extendedprice"].cast(pa.string()),
            "day_text": column["shipdate"].cast(pa.string()),
            "moment_text": moment.cast(pa.string()),
            "words": pc.split_pattern(column["comment"], " "),
            "numbers": pa.ListArray.from_arrays(offsets, rng.integers(0, 1000, offsets[-1])),
            "item": pa.StructArray.from_arrays([column["suppkey"], price], ["supplier", "price"]),
        }
    )


def prepare(data: Path, seed: int, scale: float) -> None:
    lance, rng = importlib.import_module("lance"), np.random.default_rng(seed)
    data.parent.mkdir(parents=True, exist_ok=True)
    work = Path(tempfile.mkdtemp(dir=data.parent))
    lineitem = real_tables.lineitem(scale)
    for name, table in {
        "lineitem": lineitem,
        "typed": typed(lineitem, rng),
        "gcide": real_tables.gcide(),
        "chinese": real_tables.chinese(),
        "json": real_tables.documents(rng, int(300_000 * scale)),
    }.items():
        lance.write_dataset(table, work / name)
    work.rename(data)
