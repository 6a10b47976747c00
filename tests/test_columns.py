"""Adding, merging, altering and dropping columns, on tables with deleted rows."""

import os
import pickle

import lance
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import lance_go
from support import run_python

DELETED = "id < 2 OR id = 6 OR id BETWEEN 12 AND 17 OR id = 24"
LIVE = [n for n in range(25) if not (n < 2 or n == 6 or 12 <= n <= 17 or n == 24)]


def create(path, module=lance, **options):
    rows = [
        {"id": n, "s": f"s{n}" if n != 6 else None, "st": {"x": 1000 if n == 6 else n, "y": "y"}}
        | {"ls": [{"p": n, "q": 0.5}] * (n % 3)}
        for n in range(25)
    ]
    lance.write_dataset(rows, path, max_rows_per_file=10, **options).delete(DELETED)
    return module.dataset(path)


@pytest.fixture(params=["2.0", "2.1", "2.2", "stable ids"])
def ds(request, tmp_path):
    stable = request.param == "stable ids"
    version = "2.2" if stable else request.param
    return create(
        tmp_path / "t", lance_go, data_storage_version=version, enable_stable_row_ids=stable
    )


@pytest.fixture
def plain(tmp_path):
    return create(tmp_path / "t", lance_go)


def values(ds, name, **options):
    """A column as both libraries read it."""
    theirs = lance.dataset(ds.uri)
    theirs.validate()
    assert ds.version == theirs.version
    table = theirs.to_table(**options)
    assert ds.to_table(**options).to_pylist() == table.to_pylist()
    return table[name].to_pylist()


def data_files(ds):
    return set(os.listdir(f"{ds.uri}/data"))


def doubled(batch):
    return pa.record_batch({"new": pc.multiply(batch["id"], 2)})


NEW = pa.table([[2 * n for n in LIVE]], schema=pa.schema([pa.field("new", pa.int64(), False)]))
FORMS = {
    "sql": lambda: {"new": "id * 2"},
    "function": lambda: doubled,
    "pandas": lambda: lambda batch: pd.DataFrame({"new": batch["id"].to_numpy() * 2}),
    "udf": lambda: lance_go.batch_udf(pa.schema({"new": "int16"}))(doubled),
    "table": lambda: NEW,
    "reader": lambda: NEW.to_reader(3),
}


@pytest.mark.parametrize("form", FORMS)
def test_add_columns(ds, form):
    before = data_files(ds)
    ds.add_columns(FORMS[form](), batch_size=4)
    assert values(ds, "new") == NEW["new"].to_pylist()
    assert before < data_files(ds) and len(data_files(ds)) == 2 * len(before)
    lance.dataset(ds.uri).optimize.compact_files()
    assert lance_go.dataset(ds.uri).to_table()["new"].to_pylist() == NEW["new"].to_pylist()


def test_null_columns_take_no_file(ds):
    before = data_files(ds)
    ds.add_columns(pa.field("a", pa.list_(pa.string())))
    ds.add_columns({"b": "cast(null as int)"})
    assert values(ds, "a") == values(ds, "b") == [None] * len(LIVE)
    assert data_files(ds) == before


def test_new_members_of_a_struct(plain):
    plain.add_columns(pa.table({"st": [{"z": n} for n in LIVE]}))
    plain.add_columns(pa.field("st", pa.struct([("w", pa.bool_())])))
    assert values(plain, "st") == [{"x": n, "y": "y", "z": n, "w": None} for n in LIVE]


def test_new_members_inside_lists(plain):
    with pytest.raises(OSError, match="same lists"):
        plain.add_columns(pa.table({"ls": [[{"r": n}] for n in LIVE]}))
    plain.add_columns(pa.table({"ls": [[{"r": -n}] * (n % 3) for n in LIVE]}))
    assert values(plain, "ls") == [[{"p": n, "q": 0.5, "r": -n}] * (n % 3) for n in LIVE]


def test_blobs_and_json_keep_null_and_empty_apart(ds):
    blobs = ([b"", None, b"x" * 70_000, b"y"] * 4)[: len(LIVE)]
    documents = (['{"a":1}', None, "null"] * 5)[: len(LIVE)]
    blob = pa.field("b", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
    ds.add_columns(pa.table([blobs, documents], schema=pa.schema([blob, ("j", pa.json_())])))
    ds.add_columns({"copy": "j", "a": "json_get_int(j, 'a')"})
    ds.alter_columns({"path": "b", "name": "blob"})
    assert values(ds, "copy") == documents
    assert values(ds, "a")[:3] == [1, None, None]
    assert ds.to_table(blob_handling="all_binary")["blob"].to_pylist() == blobs
    assert lance.dataset(ds.uri).take_blobs("blob", indices=[2])[0].read() == blobs[2]


def test_a_table_without_rows(tmp_path):
    ds = lance_go.write_dataset(pa.schema({"id": "int64"}).empty_table(), tmp_path)
    ds.add_columns(doubled)
    ds.add_columns({"text": "cast(id as string)"})
    ds.merge(pa.table({"id": [1], "right": [0.5]}), "id")
    ds.alter_columns({"path": "id", "data_type": pa.int8()})
    expected = pa.schema({"id": "int8", "new": "int64", "text": "string", "right": "double"})
    assert lance.dataset(tmp_path).schema == expected


def test_a_checkpoint_resumes(plain, tmp_path):
    seen, fail_at = [], 18

    @lance_go.batch_udf(checkpoint_file=tmp_path / "checkpoint")
    def udf(batch):
        if fail_at in batch["id"].to_pylist():
            raise ZeroDivisionError
        seen.extend(batch["id"].to_pylist())
        return doubled(batch)

    before = data_files(plain)
    with pytest.raises(ZeroDivisionError):
        plain.add_columns(udf, ["id"], batch_size=2)
    assert data_files(plain) == before

    # Results for the second fragment are now for other rows, and those for the first still hold.
    lance.dataset(plain.uri).delete("id = 10")
    plain.checkout_latest()
    seen, fail_at = [], None
    plain.add_columns(udf, ["id"], batch_size=2)
    assert seen == [n for n in LIVE if n > 10]
    assert values(plain, "new") == [2 * n for n in LIVE if n != 10]
    assert not (tmp_path / "checkpoint").exists()


def test_a_concurrent_append_is_covered(plain):
    lance.write_dataset({"id": [50]}, plain.uri, mode="append")
    plain.add_columns({"new": "id * 2"})
    assert values(plain, "new")[-1] == 100
    stale = lance_go.dataset(plain.uri)
    plain.insert({"id": [51]})
    before = data_files(plain)
    with pytest.raises(lance_go.commit.CommitConflictError):
        stale.add_columns(pa.table({"late": range(len(LIVE) + 1)}))
    assert data_files(plain) == before


def test_merge(ds):
    right = pa.table({"key": ["s23", "none", "s3"], "v": [[1], [2], []], "w": ["a", "b", None]})
    ds.merge(right.cast(right.schema.set(0, pa.field("key", pa.large_string()))), "s", "key")
    assert values(ds, "v") == [{23: [1], 3: []}.get(n) for n in LIVE]
    assert ds.schema.names[-2:] == ["v", "w"]


def test_merge_beyond_the_memory_budget(tmp_path):
    random = np.random.default_rng(0)
    left = pd.DataFrame({"k": random.integers(0, 30_000, 40_000)})
    keys = random.permutation(30_000)[:20_000]
    right = pd.DataFrame({"k": keys, "v": [f"value {key}" for key in keys]})
    lance.write_dataset(left, tmp_path / "left", max_rows_per_file=15_000)
    lance.write_dataset(right, tmp_path / "right")
    script = """
        import sys, lance_go
        lance_go.dataset(sys.argv[1]).merge(lance_go.dataset(sys.argv[2]), "k")
    """
    run_python(script, tmp_path / "left", tmp_path / "right", env={"LANCE_MEM_POOL_SIZE": "400000"})
    got = lance.dataset(tmp_path / "left").to_table().to_pandas()
    pd.testing.assert_frame_equal(got, left.merge(right, "left", "k"))


@pytest.mark.parametrize("budget", ["", "65536"], ids=["hashed", "sorted"])
@pytest.mark.parametrize("kind", [pa.int32(), pa.float64(), pa.string(), pa.decimal128(30, 2)])
def test_merge_matches_null_keys_and_refuses_repeats(tmp_path, monkeypatch, budget, kind):
    monkeypatch.setenv("LANCE_MEM_POOL_SIZE", budget)
    left = [None if n % 50 == 0 else n * 7 % 3000 for n in range(4000)]
    ds = lance_go.write_dataset(pa.table({"k": pa.array(left).cast(kind)}), tmp_path)

    def right(keys):
        # The labels are too many for one dictionary of their type.
        labels = pa.dictionary(pa.int8(), pa.string())
        parts = [keys[start : start + 100] for start in range(0, len(keys), 100)]
        return pa.concat_tables(
            pa.table({"k": pa.array(part).cast(kind), "v": pa.array(map(str, part), labels)})
            for part in parts
        )

    keys = [*range(0, 3000, 2), None]
    for repeated in (None, 2998):
        with pytest.raises(OSError, match="duplicate key"):
            ds.merge(right([repeated, *keys]), "k")
    ds.merge(right(keys), "k")
    got = [
        label for batch in ds.to_batches(["v"], batch_size=100) for label in batch["v"].to_pylist()
    ]
    assert got == [None if key and key % 2 else str(key) for key in left]


def test_alter_and_drop(ds):
    ds.alter_columns(
        {"path": "id", "name": "s"},
        {"path": "s", "name": "id", "data_type": pa.large_string(), "nullable": False},
        {"path": "st.x", "name": "small", "data_type": pa.int8()},  # A deleted row would overflow.
        {"path": "ls.item.p", "data_type": pa.uint8()},
    )
    assert values(ds, "id") == [f"s{n}" for n in LIVE]
    assert ds.schema.field("id") == pa.field("id", pa.large_string(), False)
    assert values(ds, "st") == [{"small": n, "y": "y"} for n in LIVE]
    before = data_files(ds)
    ds.drop_columns(["s", "st.y", "ls.item.q"])
    assert values(ds, "ls") == [[{"p": n}] * (n % 3) for n in LIVE]
    assert data_files(ds) == before
    ds.add_columns(pa.field("s", pa.int64()))
    assert values(ds, "s") == [None] * len(LIVE)


def test_only_live_rows_keep_a_column_nullable(ds):
    ds.alter_columns({"path": "s", "nullable": False})
    assert values(ds, "s") == [f"s{n}" for n in LIVE]
    with pytest.raises(OSError, match="not nullable"):
        ds.insert({"s": pa.array([None], pa.string())})


@pytest.mark.parametrize(
    "change",
    [
        lambda ds: ds.add_columns({"new": "id + 1"}),
        lambda ds: ds.add_columns(pa.field("new", pa.int8())),
        lambda ds: ds.merge(pa.table({"id": [3], "new": [1]}), "id"),
        lambda ds: ds.alter_columns({"path": "id", "data_type": pa.int32()}),
        lambda ds: ds.drop_columns(["s"]),
    ],
)
def test_row_ids_and_versions_are_pylances(tmp_path, change):
    lineage = ["_rowid", "_row_created_at_version", "_row_last_updated_at_version"]
    tables = []
    for module in (lance, lance_go):
        change(create(tmp_path / module.__name__, module, enable_stable_row_ids=True))
        tables.append(lance.dataset(tmp_path / module.__name__).to_table(columns=lineage))
    assert tables[0].to_pydict() == tables[1].to_pydict()


def test_a_distributed_backfill(ds):
    first, *others = ds.get_fragments()
    before = data_files(ds)
    first.merge_columns({"new": "id"}, return_cleanup=True)[2].cleanup()
    assert data_files(ds) == before

    *result, undo = first.merge_columns(doubled, ["id"], return_cleanup=True)
    right = pa.table({"id": LIVE, "new": NEW["new"]})
    results = pickle.loads(pickle.dumps([result, *(f.merge(right, "id") for f in others)]))
    operation = lance_go.LanceOperation.Merge([fragment for fragment, _ in results], results[0][1])
    merged = lance_go.LanceDataset.commit(ds.uri, operation, read_version=ds.version)
    with pytest.raises(OSError, match="cannot be cleaned up"):
        undo.cleanup()
    assert values(merged, "new") == NEW["new"].to_pylist()


REQUIRED = pa.schema([("id", pa.int64()), pa.field("v", pa.int64(), False)])


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        (lambda ds: ds.add_columns({"id": "1"}), OSError, "already exists"),
        (lambda ds: ds.add_columns({"new": "missing"}), OSError, "missing"),
        (lambda ds: ds.add_columns({"new": "10 / (id - 21)"}), OSError, "zero"),
        (lambda ds: ds.add_columns({"new": 1}), TypeError, "strings"),
        (lambda ds: ds.add_columns(NEW[1:]), OSError, "ended after"),
        (lambda ds: ds.add_columns(pa.concat_tables([NEW, NEW])), OSError, "more rows"),
        (lambda ds: ds.add_columns(NEW.schema), OSError, "nullable"),
        (lambda ds: ds.add_columns(lambda b: doubled(b)[1:]), OSError, "rows for a batch"),
        (lambda ds: ds.add_columns(lambda b: None), TypeError, "must return"),
        (
            lambda ds: ds.add_columns(lambda b: pa.table({f"n{len(b)}": b[0]})),
            ValueError,
            "columns",
        ),
        (lambda ds: ds.merge({"id": [99, 99], "v": [1, 2]}, "id"), OSError, "duplicate key"),
        (lambda ds: ds.merge({"id": ["2"], "v": [1]}, "id"), OSError, "type mismatch"),
        (lambda ds: ds.merge({"id": [2], "v": [1]}, "id", schema=REQUIRED), OSError, "nullable"),
        (lambda ds: ds.alter_columns({"path": "id", "data_type": pa.float32()}), OSError, "cast"),
        (lambda ds: ds.alter_columns({"path": "id", "name": "s"}), OSError, "two columns"),
        (lambda ds: ds.alter_columns({"path": "id", "type": pa.int8()}), ValueError, "Unknown key"),
        (lambda ds: ds.drop_columns(ds.schema.names), ValueError, "all columns"),
        (lambda ds: ds.drop_columns(["st.z"]), ValueError, 'no column named "z"'),
    ],
)
def test_bad_input_changes_nothing(plain, change, error, words):
    before = data_files(plain), plain.version
    with pytest.raises(error, match=words):
        change(plain)
    assert (data_files(plain), plain.latest_version) == before


def test_refused_alterations(tmp_path):
    ds = lance_go.write_dataset({"big": [1, 1000], "gaps": [1, None], "key": [1, 2]}, tmp_path)
    ds.create_scalar_index("key", "BTREE")
    before = data_files(ds)
    for alteration, words in [
        ({"path": "big", "data_type": pa.int8()}, "1000"),
        ({"path": "gaps", "nullable": False}, "NULL"),
        ({"path": "key", "data_type": pa.int8()}, "key_idx"),
    ]:
        with pytest.raises(OSError, match=words):
            ds.alter_columns(alteration)
    assert data_files(ds) == before
    ds.alter_columns({"path": "key", "name": "renamed"})
    assert lance.dataset(tmp_path).describe_indices()[0].field_names == ["renamed"]
