"""Batches, detached versions, replaced columns, and the migration of manifest names."""

import os
from datetime import timedelta

import lance
import pyarrow as pa
import pytest

import lance_go
from lance_go import LanceFragment, LanceOperation
from lance_go.file import LanceFileWriter
from lance_go.fragment import DataFile, RowIdSequence, write_fragments

commit = lance_go.LanceDataset.commit


def rows(*ids):
    return pa.table(
        {"id": ids, "s": [f"s{i}" for i in ids], "p": [{"x": i, "y": [i]} for i in ids]}
    )


def column(ds, name, **options):
    return lance.dataset(ds.uri).to_table([name], **options)[name].to_pylist()


@pytest.fixture(params=["2.0", "2.2"])
def ds(tmp_path, request):
    ds = lance_go.write_dataset(
        rows(0, 1, 2, 3),
        tmp_path,
        max_rows_per_file=3,
        enable_stable_row_ids=True,
        data_storage_version=request.param,
    )
    ds.create_scalar_index("s", "BTREE")
    ds.delete("id = 1")
    return ds


def write_file(ds, data):
    name = f"{len(os.listdir(f'{ds.uri}/data'))}.lance"
    with LanceFileWriter(f"{ds.uri}/data/{name}", version=ds.data_storage_version) as file:
        file.write_batch(pa.table(data))
    return name


def replacement(ds, data, **options):
    group = LanceOperation.DataReplacementGroup(0, DataFile.create(ds, write_file(ds, data)))
    return LanceOperation.DataReplacement([group], **options)


def test_a_batch_is_one_version(ds):
    appends = [write_fragments(rows(i), ds, return_transaction=True) for i in (4, 5)]
    result = ds.commit_batch(ds, appends)
    assert result["dataset"].version == 4 and len(result["merged"].operation.fragments) == 2
    assert column(ds, "id") == [0, 2, 3, 4, 5]
    with pytest.raises(NotImplementedError, match="only Appends"):
        ds.commit_batch(ds, [ds.read_transaction(3)])


def test_a_detached_version_is_never_the_latest_and_keeps_its_files(ds):
    append = LanceOperation.Append(write_fragments(rows(4), ds))
    detached = commit(ds, append, read_version=1, detached=True)
    ds.insert(rows(9), mode="overwrite")
    ds.cleanup_old_versions(timedelta(0), delete_unverified=True)
    theirs = lance.dataset(ds.uri)
    assert theirs.version == 4 and detached.version >= 2**63
    assert theirs.checkout_version(detached.version).to_table() == rows(0, 1, 2, 3, 4)
    with pytest.raises(OSError, match="detached"):
        detached.insert(rows(5))


def test_replacements_of_other_columns_follow_each_other(ds):
    nested = {"p": rows(7, 8, 9)["p"]}
    first, second, third = (replacement(ds, d) for d in ({"s": list("abc")}, nested, nested))
    ds.delete("id = 0")
    for operation in (first, second):
        commit(ds, operation, read_version=3)
    with pytest.raises(lance_go.commit.CommitConflictError):
        commit(ds, third, read_version=3)
    assert column(ds, "p", filter="s = 'c'") == [{"x": 9, "y": [9]}]
    assert column(ds, "_row_last_updated_at_version") == [6, 1]
    theirs = lance.dataset(ds.uri).read_transaction(5).operation
    assert theirs.replacements[0].new_file.fields == [1]


def test_a_replacement_does_not_miss_a_row_that_moved(ds):
    operation = replacement(ds, {"s": list("abc")})
    ds.update({"id": "7"}, "id = 0")
    with pytest.raises(lance_go.commit.CommitConflictError):
        commit(ds, operation, read_version=3)


def test_a_replacement_by_the_same_values_updates_no_row(ds):
    commit(ds, replacement(ds, {"s": ["s0", "s1", "s2"]}, data_change=False), read_version=3)
    assert column(ds, "_row_last_updated_at_version") == [1, 1, 1]
    assert not lance.dataset(ds.uri).read_transaction(4).operation.data_change


def test_a_file_that_does_not_fit_is_refused(ds):
    with pytest.raises(OSError, match="has 2 rows, but its fragment has 3"):
        commit(ds, replacement(ds, {"s": list("ab")}), read_version=3)
    for data, message in (({"s": [1, 2, 3]}, "int64"), ({"q": [1, 2, 3]}, "schema lacks")):
        with pytest.raises(ValueError, match=message):
            replacement(ds, data)
    with pytest.raises(OSError, match="outside the table"):
        DataFile.create(ds, "../../x.lance")
    assert ds.latest_version == 3


def test_a_file_becomes_a_fragment(ds):
    name = write_file(ds, rows(4, 5).select(["p", "s", "id"]))
    commit(ds, LanceOperation.Append([LanceFragment.create_from_file(name, ds, 0)]), 3)
    assert lance.dataset(ds.uri).to_table() == rows(0, 2, 3, 4, 5)


def test_updated_columns_stamp_only_the_rows_that_matched(ds):
    new = pa.table(
        {"_rowid": pa.array([2, 77], pa.uint64()), "s": [None, "x"], "p": rows(8, 9)["p"]}
    )
    fragment, fields, offsets = ds.get_fragment(0).update_columns(new, with_offsets=True)
    operation = LanceOperation.Update(
        updated_fragments=[fragment],
        fields_modified=fields,
        update_mode="rewrite_columns",
        updated_fragment_offsets={0: offsets},
    )
    commit(ds, operation, read_version=3)
    assert column(ds, "s") == ["s0", None, "s3"]
    assert column(ds, "p", filter="s IS NULL") == [{"x": 8, "y": [8]}]
    assert column(ds, "_row_last_updated_at_version") == [1, 4, 1]
    with pytest.raises(ValueError, match="duplicate key"):
        ds.get_fragment(0).update_columns({"id": [0, 0], "s": ["a", "b"]}, "id")


def test_manifests_get_the_newer_names(tmp_path):
    ds = lance_go.write_dataset(rows(0), tmp_path, enable_v2_manifest_paths=False)
    ds.insert(rows(1))
    stale = lance_go.dataset(tmp_path)
    for _ in range(2):
        ds.migrate_manifest_paths_v2()
    stale.insert(rows(2))
    assert [len(name) for name in os.listdir(tmp_path / "_versions")] == [29] * 3
    assert column(ds, "id") == [0, 1, 2]


def test_rows_that_are_rewritten_by_hand_keep_their_ids(tmp_path):
    ds = lance_go.write_dataset({"n": [0, 1, 2, 3]}, tmp_path, enable_stable_row_ids=True)
    (new,) = write_fragments({"n": [30, 10, 40]}, ds)
    new.row_id_meta = RowIdSequence(pa.chunked_array([[3], [1]], pa.uint64())).to_inline_metadata()
    left = ds.get_fragment(0).delete("n IN (1, 3)")
    update = lance_go.LanceOperation.Update(updated_fragments=[left], new_fragments=[new])
    ds.commit(ds, update, ds.version)
    rows = lance.dataset(tmp_path).to_table(with_row_id=True).to_pydict()
    assert rows == {"n": [0, 2, 30, 10, 40], "_rowid": [0, 2, 3, 1, 4]}

    for ids in ([], range(5, 99), [1, 2, 9], [2**63, 7, 8]):
        ours = RowIdSequence(ids)
        theirs = lance.fragment.RowIdMeta.from_json(ours.to_inline_metadata().json())
        assert list(lance.fragment.RowIdSequence.from_inline_metadata(theirs)) == list(ids)
        assert RowIdSequence.from_inline_metadata(ours.to_inline_metadata()) == ours
        assert ours.to_pyarrow().to_pylist() == list(ids)
    with pytest.raises(ValueError, match="unique"):
        RowIdSequence([1, 1])
