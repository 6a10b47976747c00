"""Rows are cast to their table's types wherever no value changes."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lance_go as lance
from lance_go._core import fitting
from lance_go.file import LanceFileReader, LanceFileWriter
from lance_go.fragment import write_fragments

NOON = dt.datetime(2024, 2, 29, 12)
VECTOR = pa.list_(pa.float32(), 2)
COLUMNS = {
    "id": (pa.int32(), [1, 2, 3]),
    "small": (pa.int8(), [1, None, -128]),
    "huge": (pa.uint64(), [2**64 - 1, 0, 1]),
    "half": (pa.float16(), [0.5, None, 2.0]),
    "text": (pa.string(), ["文件", None, ""]),
    "long": (pa.large_string(), ["a", None, "c"]),
    "code": (pa.binary(2), [b"ab", None, b"cd"]),
    "kind": (pa.dictionary(pa.int16(), pa.string()), ["x", None, "x"]),
    "price": (pa.decimal128(9, 2), [Decimal("1.50"), None, Decimal("-7.00")]),
    "at": (pa.timestamp("s"), [NOON, None, NOON]),
    "zoned": (pa.timestamp("ms", "Asia/Shanghai"), [0, None, 1]),
    "day": (pa.date32(), [NOON.date(), None, NOON.date()]),
    "clock": (pa.time32("s"), [NOON.time(), None, NOON.time()]),
    "wait": (pa.duration("s"), [1, None, 3]),
    "vector": (VECTOR, [[0.1, 2], None, [3, 4]]),
    "vectors": (pa.list_(VECTOR), [[[1, 2]], None, []]),
    "tags": (pa.list_(pa.string()), [["a", None], None, []]),
    "box": (pa.struct({"n": pa.int16(), "s": pa.string()}), [{"n": 1, "s": "a"}, None, {}]),
    "counts": (pa.map_(pa.string(), pa.int32()), [[("a", 1)], None, []]),
    "nothing": (pa.int32(), [None] * 3),
}
TABLE = pa.table({name: pa.array(values, kind) for name, (kind, values) in COLUMNS.items()})
FORMS = {
    "pandas": lambda t: t.to_pandas(),
    "filtered pandas": lambda t: t.to_pandas().set_axis([7, 3, 5]),
    "indexed pandas": lambda t: t.to_pandas().set_index("id"),
    "polars": pl.from_arrow,
    "stream": lambda t: pa.RecordBatchReader.from_stream(pl.from_arrow(t)),
    "rows": lambda t: t.to_pylist(),
    "columns": lambda t: t.to_pydict(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_takes_its_own_rows_in_any_form(tmp_path, form):
    ds = lance.write_dataset(TABLE.slice(0, 0), tmp_path)
    ds.merge_insert("id").when_not_matched_insert_all().execute(FORMS[form](TABLE))
    ds.insert(FORMS[form](TABLE))
    lance.write_dataset(FORMS[form](TABLE), tmp_path, mode="append")
    append = lance.LanceOperation.Append(write_fragments(FORMS[form](TABLE), tmp_path))
    ds = lance.LanceDataset.commit(tmp_path, append, read_version=ds.version)
    assert ds.schema == TABLE.schema
    assert ds.to_table().to_pylist() == TABLE.to_pylist() * 4


@pytest.mark.parametrize(
    ("kind", "values", "shown"),
    [
        (pa.int32(), [1, None, 2**31, 2], "2147483648"),
        (pa.uint64(), [1, -1], "-1"),
        (pa.int64(), [1.0, 1.5], "1.5"),
        (pa.int64(), [2.0**60], "1.15"),
        (pa.int64(), ["7"], "'7'"),
        (pa.int64(), [1, "x"], "'x'"),
        (pa.int8(), [True], "True"),
        (pa.float32(), [2**24 + 1], "16777217"),
        (pa.float32(), [np.inf, 1e300], "1e+300"),
        (pa.float16(), [1e6], "1000000"),
        (pa.decimal128(5, 1), [0.25], "0.25"),
        (pa.decimal128(3, 1), [100], "100"),
        (pa.string(), [7], "7"),
        (pa.binary(2), [b"abc"], "abc"),
        (pa.timestamp("s"), [NOON.replace(microsecond=5)], "12:00:00.000005"),
        (pa.timestamp("us", "UTC"), [NOON], "2024-02-29"),
        (pa.timestamp("ns"), [dt.datetime(9999, 1, 1)], "9999"),
        (pa.date32(), [NOON], "12:00"),
        (VECTOR, [[1, 2], None, [1, 2, 3]], "[1, 2, 3]"),
        (pa.struct({"n": pa.int8()}), [{"n": 300}], "300"),
        (pa.dictionary(pa.int8(), pa.string()), [f"v{n}" for n in range(200)], "v199"),
    ],
)
def test_a_value_that_would_change_is_refused_by_name(tmp_path, kind, values, shown):
    ds = lance.write_dataset(pa.schema({"id": pa.int64(), "c": kind}).empty_table(), tmp_path)
    rows = {"id": range(len(values)), "c": values}
    for write in (ds.insert, ds.merge_insert("id").when_not_matched_insert_all().execute):
        with pytest.raises(OSError, match='the column "c') as refused:
            write(rows)
        assert shown in str(refused.value)
    assert ds.latest_version == 1


def test_large_data_is_cast_in_slices_and_a_late_refusal_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "_SLICE_BYTES", 64)
    ds = lance.write_dataset(TABLE.slice(0, 0), tmp_path)
    ds.insert(pl.from_arrow(pa.concat_tables([TABLE] * 5).combine_chunks()))
    assert ds.to_table().to_pylist() == TABLE.to_pylist() * 5
    files = sorted(tmp_path.rglob("*"))
    with pytest.raises(ValueError, match='"small".* 128 '):
        ds.insert({"small": range(129)}, max_rows_per_file=10)
    assert sorted(tmp_path.rglob("*")) == files


def test_matrices_tensors_and_blobs(tmp_path):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((1, 2, 2), np.float32))
    first = {"v": pa.array([[1, 2]], VECTOR), "t": tensors, "b": lance.blob_array([b"abc"])}
    ds = lance.write_dataset(first, tmp_path)
    ds.insert(ds.to_pandas())
    ds.insert({"v": np.array([[3.0, 4.0]])})
    ds.insert(pd.DataFrame({"b": [b"d"]}))
    assert ds.to_table(blob_handling="all_binary").to_pydict() == {
        "v": [[1, 2], [1, 2], [3, 4], None],
        "t": [[1] * 4, [1] * 4, None, None],
        "b": [b"abc", b"abc", None, b"d"],
    }


@pytest.mark.parametrize("schema", [None, pa.schema({"v": VECTOR})])
def test_a_matrix_makes_a_column_of_vectors_in_a_new_table(schema):
    matrix = np.arange(6, dtype=np.float32).reshape(2, 3).T  # Its rows are not contiguous.
    ds = lance.write_dataset({"v": matrix}, "memory://", schema)
    assert ds.schema.field("v").type == VECTOR
    assert ds.to_table()["v"].to_pylist() == matrix.tolist()


@pytest.mark.parametrize("value", ["文件", b"ab", 1, None])
def test_one_row_is_not_taken_for_columns(value):
    ds = lance.write_dataset({"text": ["a"]}, "memory://")
    for write in ds.insert, lambda row: lance.write_dataset(row, "memory://"):
        with pytest.raises(TypeError, match="'text' is a single"):
            write({"text": value})


@pytest.mark.parametrize("count", [0, 1, 63, 64, 65, 128, 300])
def test_a_stream_of_small_batches_arrives_whole_and_in_order(tmp_path, count):
    schema = pa.schema([("n", pa.int64())])
    batches = [pa.record_batch([[n] * (n % 3)], schema=schema) for n in range(count)]
    dataset = lance.write_dataset(iter(batches), tmp_path, schema=schema)
    assert dataset.to_table() == pa.Table.from_batches(batches, schema)


class Refilled:
    """Makes each batch in the same NumPy arrays, as a model that is given its output does."""

    def __init__(self, rows):
        self.ids, self.vectors = np.zeros(rows, np.int64), np.zeros((rows, 4), np.float32)
        self.all = pa.Table.from_batches([self.fresh(np.arange(6 * rows))])

    @staticmethod
    def fresh(ids):
        vectors = np.repeat(ids, 4).astype(np.float32)
        return pa.record_batch({"id": ids, "v": pa.FixedSizeListArray.from_arrays(vectors, 4)})

    def batch(self, ids):
        self.ids[:], self.vectors[:] = ids, ids[:, None]
        vectors = pa.FixedSizeListArray.from_arrays(self.vectors.ravel(), 4)
        return pa.record_batch({"id": self.ids, "v": vectors})

    def __iter__(self):
        return map(self.batch, np.arange(len(self.all)).reshape(6, -1))

    def reader(self):
        return pa.RecordBatchReader.from_batches(self.all.schema, iter(self))


@pytest.mark.parametrize("rows", [10, 750_000])
def test_a_source_may_refill_its_arrays_for_each_batch(tmp_path, rows):
    source = Refilled(rows)
    ds = lance.write_dataset(iter(source), tmp_path / "written", schema=source.all.schema)
    assert ds.to_table() == source.all

    ds = lance.write_dataset(source.all.slice(0, 3), tmp_path / "merged")
    ds.merge_insert("id").when_not_matched_insert_all().execute(source.reader())
    assert ds.to_table().sort_by("id") == source.all

    ds = lance.write_dataset(
        {"key": source.all["id"]}, tmp_path / "added", max_rows_per_file=3 * rows
    )
    ds.add_columns(lambda batch: source.batch(batch["key"].to_numpy()), batch_size=rows)
    assert ds.to_table(["id", "v"]) == source.all

    with LanceFileWriter(tmp_path / "file") as writer:
        for batch in source:
            writer.write_batch(batch)
    assert LanceFileReader(tmp_path / "file").read_all().to_table() == source.all


@pytest.mark.parametrize("nested", [False, True])
def test_a_source_may_refill_the_values_of_a_dictionary(tmp_path, nested):
    entries = np.zeros(3, np.int64)

    def batch(first):
        entries[:] = range(first, first + 3)
        coded = pa.DictionaryArray.from_arrays(pa.array([2, None, 0, 1], pa.int8()), entries)
        return pa.record_batch(
            {"c": pa.ListArray.from_arrays(range(5), coded) if nested else coded}
        )

    firsts = range(0, 24, 4)
    expected = [row for first in firsts for row in batch(first)["c"].to_pylist()]
    ds = lance.write_dataset(map(batch, firsts), tmp_path / "written", schema=batch(0).schema)
    assert ds.to_table()["c"].to_pylist() == expected

    ds = lance.write_dataset({"key": range(24)}, tmp_path / "added")
    ds.add_columns(lambda rows: batch(rows["key"][0].as_py()), batch_size=4)
    assert ds.to_table()["c"].to_pylist() == expected
