"""Dictionary columns with many or long entries, which batches and pages must share."""

import lance
import numpy as np
import pyarrow as pa
import pytest

import lance_go
from support import run_python, stored_bytes

ROWS = 120_000
WORDS = pa.array([f"{n * 7919 % 100_003:07} of many words" for n in range(70_000)])
PAGES = pa.array([np.random.default_rng(n).bytes(4000).hex() for n in range(500)])


def coded(entries, rows=ROWS, seed=0, **options):
    rng = np.random.default_rng(seed)
    keys = pa.array(rng.integers(0, len(entries), rows, np.int32), mask=rng.random(rows) < 0.1)
    return pa.DictionaryArray.from_arrays(keys, entries, **options)


def numbered(column):
    return pa.table({"id": np.arange(len(column)), "c": column})


def decoded(table):
    return table["c"].cast(table["c"].type.value_type).combine_chunks()


def stream(batches):
    return pa.RecordBatchReader.from_batches(batches[0].schema, iter(batches))


@pytest.mark.parametrize("version", ["2.0", "2.2"])
def test_batches_share_their_dictionary(tmp_path, version):
    table = numbered(coded(WORDS, 10 * ROWS))
    lance.write_dataset(table, tmp_path, data_storage_version=version, max_rows_per_file=1 << 21)
    ds = lance_go.dataset(tmp_path)
    batches = list(ds.to_batches())
    copies = {batch["c"].dictionary.buffers()[2].address for batch in batches}
    assert len(copies) <= 4 < len(batches)
    assert decoded(pa.Table.from_batches(batches)) == decoded(table)
    assert len(next(ds.to_batches(batch_size_bytes=1 << 20))) > 1000


@pytest.mark.parametrize("version", ["2.0", "2.2"])
def test_a_stream_does_not_store_its_dictionary_for_each_batch(tmp_path, version):
    table = numbered(coded(PAGES, 20_000))
    lance_go.write_dataset(stream(table.to_batches(500)), tmp_path, data_storage_version=version)
    assert stored_bytes(tmp_path) < 1.1 * table.nbytes
    assert decoded(lance.dataset(tmp_path).to_table(limit=999)) == decoded(table.slice(0, 999))


def test_a_sort_does_not_spill_for_a_dictionary_that_its_batches_share(tmp_path):
    column = coded(PAGES, 400_000)
    lance_go.write_dataset(pa.table({"id": -np.arange(len(column)), "c": column}), tmp_path)
    script = """
        import sys, lance_go
        print(lance_go.dataset(sys.argv[1]).to_table(order_by=["id"])["c"][5])
    """
    no_room = {"TMPDIR": str(tmp_path / "missing"), "LANCE_MEM_POOL_SIZE": str(128 << 20)}
    assert run_python(script, tmp_path, env=no_room) == str(column[-6])


def test_many_ordered_categories_keep_their_order(tmp_path):
    column = coded(WORDS, 3000, ordered=True)
    ds = lance_go.write_dataset(numbered(column), tmp_path, max_rows_per_file=1000)
    assert ds.take([2999, 5, 1500])["c"].combine_chunks() == column.take([2999, 5, 1500])
    ds.optimize.compact_files()
    assert ds.to_table()["c"].combine_chunks() == column


@pytest.mark.parametrize("entries", [WORDS, pa.array(np.arange(70_000) ** 2)], ids=["text", "int"])
@pytest.mark.parametrize("size", [50, 3000, 30_000])
@pytest.mark.parametrize("version", ["2.0", "2.2"])
def test_rows_from_pages_with_different_dictionaries(tmp_path, entries, size, version):
    starts = [0, 0, size // 2, size, size, 7]
    parts = [coded(entries.slice(start, size), 5000, seed) for seed, start in enumerate(starts)]
    table = numbered(pa.chunked_array(parts))
    path = str(tmp_path / "one.lance")
    with lance_go.file.LanceFileWriter(path, version=version, data_cache_bytes=1) as writer:
        for batch in table.to_batches():
            writer.write_batch(batch)
    reader, expected = lance_go.file.LanceFileReader(path), decoded(table)
    assert len(reader.metadata().columns[1].pages) >= len(parts)
    rows = np.sort(np.random.default_rng(size).choice(len(table), 300, replace=False))
    assert decoded(reader.take_rows(rows.tolist()).to_table()) == expected.take(rows)
    assert decoded(reader.read_all(batch_size=12_000).to_table()) == expected


@pytest.mark.parametrize("library", [lance, lance_go])
def test_changes_keep_the_values_of_a_large_dictionary(tmp_path, library):
    table = numbered(coded(WORDS))
    library.write_dataset(table, tmp_path, max_rows_per_file=ROWS // 3)
    ds = lance_go.dataset(tmp_path)
    ds.update({"id": "id"}, "id % 10 = 0")
    fresh = numbered(coded(WORDS.slice(60_000), 5000, seed=1))
    ds.merge_insert("id").when_matched_update_all().execute(fresh)
    ds.optimize.compact_files()
    expected = decoded(pa.concat_tables([fresh, table.slice(len(fresh))]))
    assert decoded(ds.to_table(order_by=["id"])) == expected
    stored = lance.dataset(tmp_path).to_table()
    assert decoded(stored).take(np.argsort(stored["id"])) == expected
