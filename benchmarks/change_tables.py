"""The tables of `changes.py`: three of `real_tables.py`, and two that are made from them."""

from __future__ import annotations

import importlib
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import real_tables
from tables import Rng


def mixed(lineitem: pa.Table, chinese: pa.Table, rng: Rng) -> pa.Table:
    rows = len(lineitem)

    def some_null(values: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.if_else(rng.random(rows) < 0.2, None, values)

    price, part = lineitem["l_extendedprice"], lineitem["l_partkey"].cast(pa.string())
    days = lineitem["l_shipdate"].cast(pa.int32()).to_numpy().astype(np.int64)
    micros = days * 86_400_000_000 + rng.integers(0, 86_400_000_000, rows)
    phrases = pc.extract_regex(chinese["text"], "(?P<run>[一-鿿]{4,12})").drop_null()
    phrases = pc.struct_field(phrases, "run").take(rng.integers(0, len(phrases), rows))
    return pa.table(
        {
            "id": np.arange(rows),
            "uuid": [rng.bytes(16).hex() for _ in range(rows)],
            "url": pc.binary_join_element_wise("https://example.com/catalog/part", part, "/"),
            "chinese": pc.binary_join_element_wise(phrases, part, ""),
            "mode": lineitem["l_shipmode"],
            "note": some_null(lineitem["l_comment"]),
            "part": some_null(lineitem["l_partkey"].cast(pa.int32())),
            "score": rng.normal(size=rows).astype(np.float32),
            "price": some_null(price.cast(pa.float64())),
            "wide": pc.multiply(price, pa.scalar(10**18).cast(pa.decimal128(19, 0))),
            "at": pa.array(micros, pa.timestamp("us")),
            "flag": rng.random(rows) < 0.1,
            "tags": pc.utf8_split_whitespace(pc.utf8_slice_codeunits(lineitem["l_comment"], 0, 20)),
        }
    )


def words(gcide: pa.Table, rows: int) -> pa.Table:
    """A categorical column with hundreds of thousands of categories."""
    every = pc.list_flatten(pc.utf8_split_whitespace(gcide["text"])).combine_chunks()
    return real_tables.numbered("word", every[:rows].dictionary_encode())


def prepare(data: Path, seed: int, scale: float) -> None:
    """`scale` applies to lineitem, mixed and words."""
    lance, rng = importlib.import_module("lance"), np.random.default_rng(seed)
    data.parent.mkdir(parents=True, exist_ok=True)
    work = Path(tempfile.mkdtemp(dir=data.parent))
    lineitem, gcide = real_tables.lineitem(scale), real_tables.gcide()
    chinese = real_tables.chinese()
    for name, table in {
        "lineitem": lineitem,
        "gcide": gcide,
        "words": words(gcide, len(lineitem) // 3),
        "chinese": chinese,
        "mixed": mixed(lineitem.slice(0, len(lineitem) // 3), chinese, rng),
    }.items():
        with pa.ipc.new_file(work / f"{name}.arrow", table.schema) as writer:
            writer.write_table(table, max_chunksize=65_536)
        lance.write_dataset(table, work / name)
    work.rename(data)
