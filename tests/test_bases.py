"""Tables whose files lie in several folders."""

import pickle
import random
import shutil

import lance
import pyarrow as pa
import pytest

import lance_go
from lance_go import DatasetBasePath as Base
from lance_go.fragment import write_fragments


def rows(start, stop):
    ids = range(start, stop)
    return pa.table(
        {
            "id": ids,
            "text": [f"word{i % 7} common" for i in ids],
            "image": lance.blob_array([bytes([i % 251]) * (70_000 if i == 3 else 5) for i in ids]),
        }
    )


@pytest.fixture
def clone(tmp_path):
    """A clone with data, deletion and index files both in its source and of its own."""
    source = lance.write_dataset(rows(0, 100), tmp_path / "source", max_rows_per_file=50)
    source.delete("id = 1")
    source.create_scalar_index("id", "BTREE")
    source.create_scalar_index("text", "INVERTED")
    clone = source.shallow_clone(str(tmp_path / "clone"), source.version)
    clone.insert(rows(100, 120))
    clone.delete("id = 60")
    return tmp_path / "clone"


def test_a_shallow_clone_reads_as_in_pylance(clone):
    ours, theirs = lance_go.dataset(clone), lance.dataset(clone)
    ours.validate()
    columns = ["id", "text"]
    assert ours.to_table(columns) == theirs.to_table(columns)
    assert ours.take([110, 2], columns) == theirs.take([110, 2], columns)
    assert [blob.read() for blob in ours.take_blobs("image", indices=[2, 0])] == [
        b"\3" * 70_000,
        b"\0" * 5,
    ]
    assert "id_idx" in ours.scanner(filter="id < 3").explain_plan()
    assert ours.to_table(["id"], filter="id < 3")["id"].to_pylist() == [0, 2]
    found = ours.to_table(["id"], full_text_query="word4")["id"].to_pylist()
    assert sorted(found) == [i for i in range(4, 120, 7) if i != 60]


def test_changes_to_a_shallow_clone_leave_its_source_alone(clone, tmp_path):
    ds, before = lance_go.dataset(clone), sorted((tmp_path / "source").rglob("*"))
    ds.delete("id = 5")
    ds.update({"text": "'word4'"}, "id = 3")
    ds.optimize.optimize_indices()
    ds.optimize.compact_files()
    ds.cleanup_old_versions(retain_versions=1, delete_unverified=True)
    assert sorted((tmp_path / "source").rglob("*")) == before
    shutil.rmtree(tmp_path / "source")
    theirs = lance.dataset(clone)
    assert sorted(theirs.to_table(["id"], filter="id < 6")["id"].to_pylist()) == [0, 2, 3, 4]
    assert 3 in theirs.to_table(["id"], full_text_query="word4")["id"].to_pylist()
    [row_id] = theirs.to_table([], filter="id = 3", with_row_id=True)["_rowid"].to_pylist()
    assert theirs.take_blobs("image", ids=[row_id])[0].read() == b"\3" * 70_000


def test_a_missing_file_is_named_where_it_should_be(clone, tmp_path):
    shutil.rmtree(tmp_path / "source" / "data")
    source = tmp_path / "source"
    with pytest.raises(Exception, match=f"{source}/data.*base 0, at {source}"):
        lance_go.dataset(clone).to_table(["id"])


def test_a_base_may_hold_data_files_directly(tmp_path):
    base = lance.DatasetBasePath(str(tmp_path / "disk"), name="disk")
    data = rows(0, 10).select(["id", "text"])
    lance.write_dataset(data, tmp_path / "t", initial_bases=[base], target_bases=["disk"])
    assert list((tmp_path / "disk").glob("*.lance"))
    assert lance_go.dataset(tmp_path / "t").to_table() == data


def test_bases_take_files_in_turn_and_are_stored_as_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bases = [Base("flat", name="flat"), Base("root", is_dataset_root=True)]
    options = {"max_rows_per_file": 2, "data_storage_version": "2.2"}
    ds = lance_go.write_dataset(
        rows(0, 6), "t", initial_bases=bases, target_bases=["flat", "root"], **options
    )
    ds.add_bases([Base("third")]).insert(rows(6, 14), target_all_bases=True, **options)
    monkeypatch.chdir("/")
    theirs = lance.dataset(tmp_path / "t")
    assert [f.data_files()[0].base_id for f in theirs.get_fragments()] == [1, 2, 1, None, 1, 2, 3]
    assert theirs.base_paths()[3].path == str(tmp_path / "third")
    assert theirs.take_blobs("image", indices=[3])[0].read() == b"\3" * 70_000
    copy = ds.deep_clone(tmp_path / "copy", ds.version)
    for folder in ("flat", "root", "third", "t"):
        shutil.rmtree(tmp_path / folder)
    assert lance.dataset(copy.uri).take_blobs("image", indices=[3])[0].read() == b"\3" * 70_000


def test_fragments_in_initial_bases_are_committed_later(tmp_path):
    options = {"initial_bases": [Base(tmp_path / "b", name="b")], "target_bases": ["b"]}
    data = pa.table({"id": [1, 2]})
    transaction = write_fragments(
        data, tmp_path / "t", mode="create", return_transaction=True, **options
    )
    ds = lance_go.LanceDataset.commit(tmp_path / "t", pickle.loads(pickle.dumps(transaction)))
    more = write_fragments(data, tmp_path / "t", target_bases=["b"])
    ds.commit(tmp_path / "t", lance_go.LanceOperation.Append(more), read_version=1)
    assert lance.dataset(tmp_path / "t").to_table()["id"].to_pylist() == [1, 2, 1, 2]
    assert len(list((tmp_path / "b").iterdir())) == 2


def test_bad_bases_are_refused_and_leave_nothing(clone, tmp_path):
    ds, data = lance_go.dataset(clone), pa.table({"id": [1]})
    ds.add_bases([Base(tmp_path / "b", name="b")])
    for options, message in (
        ({"target_bases": ["c"]}, "'?c.? was not found"),
        ({"target_bases": [str(tmp_path / "source")]}, "another table"),
        ({"initial_bases": [Base("x")]}, "add_bases"),
    ):
        with pytest.raises(OSError, match=message):
            ds.insert(data, **options)
    with pytest.raises(ValueError, match="already exists"):
        ds.add_bases([Base(tmp_path / "b")])

    def batches():
        yield from data.to_batches() * 3
        raise KeyError

    with pytest.raises(KeyError):
        ds.insert(batches(), schema=data.schema, target_bases=["b"], max_rows_per_file=1)
    assert not list(tmp_path.glob("b/*"))


def test_a_restore_keeps_later_bases(tmp_path):
    ds = lance_go.write_dataset({"id": [1]}, tmp_path / "t").add_bases([Base(tmp_path / "b")])
    ds.checkout_version(1).restore()
    assert list(lance.dataset(tmp_path / "t").base_paths()) == [1]


@pytest.fixture
def videos(tmp_path):
    (tmp_path / "videos" / "旧").mkdir(parents=True)
    paths = [tmp_path / "videos" / "旧" / f"{size} a%.bin" for size in (0, 9, 70_000, 9_000_000)]
    for path in paths:
        path.write_bytes(random.Random(0).randbytes(int(path.name.split()[0])))
    return paths


def blobs_of(library, paths):
    uris = [*map(str, paths[:2]), *(path.as_uri() for path in paths[2:])]
    values = [*map(library.Blob.from_uri, uris), library.Blob.from_uri(uris[2], 2, 3), None]
    contents = [path.read_bytes() for path in paths]
    return pa.table({"b": library.blob_array(values)}), [*contents, contents[2][2:5], None]


def read_blobs(ds):
    return [blob and blob.read() for blob in ds.take_blobs("b", indices=list(range(len(ds))))]


@pytest.mark.parametrize("writer", [lance, lance_go])
def test_blobs_in_a_base_are_named_by_it(writer, videos, tmp_path):
    data, expected = blobs_of(writer, videos[1:] + videos[1:2])
    base = writer.DatasetBasePath(str(tmp_path / "videos"))
    writer.write_dataset(data, tmp_path / "t", initial_bases=[base], data_storage_version="2.2")
    ds = lance_go.dataset(tmp_path / "t")
    assert ds.to_table()["b"][0].as_py()["blob_id"] == 1
    ds.insert(pa.table({"b": lance_go.blob_array([b"x"])}))
    ds.optimize.compact_files()
    copy = ds.deep_clone(tmp_path / "copy", ds.version)
    for read in (ds, copy, lance.dataset(copy.uri)):
        assert read_blobs(read) == [*expected, b"x"]


def test_ingested_blobs_outlive_their_files(videos, tmp_path):
    data, expected = blobs_of(lance_go, videos)
    options = {"external_blob_mode": "ingest", "data_storage_version": "2.2"}
    ds = lance_go.write_dataset(data, tmp_path / "t", **options)
    shutil.rmtree(tmp_path / "videos")
    assert read_blobs(ds) == read_blobs(lance.dataset(ds.uri)) == expected
    with pytest.raises((OSError, ValueError), match="a%.bin"):
        ds.insert(data, **options)


def test_a_merge_deals_its_fragments_among_bases_and_a_failed_one_leaves_none(tmp_path):
    bases = [Base(tmp_path / "甲", "甲"), Base(tmp_path / "乙", "乙", is_dataset_root=True)]
    ds = lance_go.write_dataset(rows(0, 10), tmp_path / "t", initial_bases=bases)
    stale = lance_go.dataset(ds.uri)

    def upsert(ds):
        return ds.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()

    for merge, base in (
        (upsert(ds).target_bases(["乙"]), 2),
        (upsert(ds).target_bases([ds.uri, "甲"]), None),
        (upsert(ds).target_all_bases(), None),
        (upsert(ds).target_all_bases(include_primary=False), 1),
    ):
        merge.execute(rows(2, 12))
        theirs = lance.dataset(ds.uri)
        assert theirs.get_fragments()[-1].data_files()[0].base_id == base
        assert (
            len(theirs.to_table(filter="id = 3", blob_handling="all_binary")["image"][0].as_py())
            == 70_000
        )
    files = sorted(tmp_path.rglob("*.*"))
    upsert(ds).target_bases(["甲"]).analyze_plan(rows(2, 4))
    with pytest.raises(OSError):
        upsert(stale).target_bases(["甲"]).conflict_retries(0).execute(rows(2, 4))
    with pytest.raises(ValueError, match="丙"):
        upsert(ds).target_bases(["丙"]).execute(rows(2, 4))
    assert sorted(tmp_path.rglob("*.*")) == files
