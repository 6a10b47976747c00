"""Blobs that rows name by a path in the table, through writes, cleanups and clones."""

import shutil
from datetime import timedelta

import lance
import pyarrow as pa
import pytest

import lance_go
from lance_go.file import LanceFileSession

MANAGED = {"lance.blob.managed": "true"}
BLOBS = [b"one", None, b"", b"p" * 200_000]


def managed(folder, ids, blobs=BLOBS, metadata=MANAGED, **base):
    writer = LanceFileSession(folder).open_managed_blob_writer(**base)
    writer.write_blobs(pa.array(blobs, pa.binary()))
    field, column = writer.finish_column("图")
    return pa.table([ids, column], pa.schema([("id", pa.int64()), field], metadata))


def read(uri):
    ours, theirs = (
        library.dataset(str(uri))
        .to_table(blob_handling="all_binary")
        .sort_by("id")["图"]
        .to_pylist()
        for library in (lance_go, lance)
    )
    assert ours == theirs
    return ours


def objects(uri):
    return len(list(uri.rglob("*.blob")))


def clean(uri, library=lance_go, **options):
    library.dataset(str(uri)).cleanup_old_versions(timedelta(0), **options)


@pytest.mark.parametrize("cleaner", [lance, lance_go])
def test_an_object_stays_for_as_long_as_a_version_names_it(tmp_path, cleaner):
    ds = lance_go.write_dataset(managed(tmp_path, range(4)), tmp_path)
    ds.insert(managed(tmp_path, [4], [b"gone"], metadata=None))
    upsert = ds.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
    upsert.execute(managed(tmp_path, [0, 5], [b"new", b"five"]))
    managed(tmp_path, [9], [b"not yet committed"])
    ds.delete("id = 4")
    ds.optimize.compact_files()
    clean(tmp_path, cleaner)
    assert objects(tmp_path) == 3
    clean(tmp_path, cleaner, delete_unverified=True)
    assert (objects(tmp_path), read(tmp_path)) == (2, [b"new", *BLOBS[1:], b"five"])


def test_rows_share_an_object_at_any_depth(tmp_path):
    writer = LanceFileSession(tmp_path).open_managed_blob_writer()
    writer.write_blob(b"shared")
    (shared,) = writer.finish()
    builder = lance_go.BlobDescriptorArrayBuilder("item")
    builder.extend([shared, None])
    builder.append_managed(shared.uri, 1, 3)
    builder.append_inline(b"inline")
    lists = pa.ListArray.from_arrays([0, 1, 4], builder.finish(), pa.list_(builder.field))
    vectors = pa.array([[1, 2], None], pa.list_(pa.float32(), 2))
    boxes = pa.StructArray.from_arrays([vectors, lists], ["vector", "blobs"])
    lance_go.write_dataset(pa.table({"id": [0, 1], "图": boxes}, metadata=MANAGED), tmp_path)
    clean(tmp_path, delete_unverified=True)
    assert [box["blobs"] for box in read(tmp_path)] == [[b"shared"], [None, b"har", b"inline"]]


@pytest.mark.parametrize(
    "path, size, base, message",
    [
        ("_blobs/none.blob", 1, None, "none.blob"),
        ("_blobs/a.blob", 4, None, "has 3 bytes"),
        ("_blobs/a.blob", 1, 7, "unknown base 7"),
        ("_blobs/../../a.blob", 1, None, "a managed blob is a file"),
        ("_versions/a.blob", 1, None, "a managed blob is a file"),
    ],
)
def test_a_bad_reference_is_refused(tmp_path, path, size, base, message):
    ds = lance_go.write_dataset(managed(tmp_path, range(4)), tmp_path)
    (tmp_path / "_blobs" / "a.blob").write_bytes(b"abc")
    builder = lance_go.BlobDescriptorArrayBuilder("图")
    builder.append_managed(path, 0, size, base_id=base)
    with pytest.raises((OSError, ValueError), match=message):
        ds.insert(pa.table([builder.finish()], pa.schema([builder.field])))
    assert lance_go.dataset(tmp_path).version == 1


def test_a_table_must_ask_for_them(tmp_path):
    with pytest.raises((OSError, ValueError), match="lance.blob.managed=true"):
        lance_go.write_dataset(managed(tmp_path, range(4), metadata=None), tmp_path)


def test_an_object_in_a_base_can_be_named_from_anywhere_but_the_tables_own_cannot(tmp_path):
    uri, bases = tmp_path / "t", [lance_go.DatasetBasePath(tmp_path / "far", "far")]
    data = managed(tmp_path / "far", range(4), base_id=1)
    ds = lance_go.write_dataset(data, uri, initial_bases=bases, target_bases=["far"])
    ds.insert(managed(uri, [4], [b"near"]))
    ds.add_columns({"n": "id"})
    merge = ds.merge_insert("id").when_matched_update_all().target_bases(["far"])
    merge.execute({"id": [0], "n": [7]})
    with pytest.raises(ValueError, match="cannot be written to a base"):
        merge.execute({"id": [4], "n": [7]})
    assert read(uri) == [*BLOBS, b"near"]


@pytest.mark.parametrize("writer", [lance, lance_go])
@pytest.mark.parametrize("rewritten", [False, True])
def test_branches_keep_their_objects_and_a_deep_clone_has_its_own(tmp_path, writer, rewritten):
    uri = tmp_path / "t"
    ds = writer.write_dataset(
        managed(uri, range(4)), str(uri), max_rows_per_file=2, enable_stable_row_ids=True
    )
    branch = ds.create_branch("dev")
    branch.insert(managed(uri / "tree" / "dev", [4, 5], [b"four", b"five"]))
    if rewritten:  # Its files then name the main branch's objects by a base's id.
        branch.optimize.compact_files()
    branch.create_scalar_index("id", "BTREE")
    branch.delete("id = 4")
    ds.delete("true")
    for each in (uri / "tree" / "dev", uri):
        clean(each, delete_unverified=True)
    assert read(uri / "tree" / "dev") == [*BLOBS, b"five"]

    source = lance_go.dataset(uri / "tree" / "dev")
    source.deep_clone(tmp_path / "copy", source.version)
    row_ids = source.to_table(["id"], filter="id > 1", with_row_id=True)
    shutil.rmtree(uri)
    moved = (tmp_path / "copy").rename(tmp_path / "moved")
    for library in (lance, lance_go):
        clean(moved, library, delete_unverified=True)
        assert read(moved) == [*BLOBS, b"five"]
    assert lance_go.dataset(moved).to_table(["id"], filter="id > 1", with_row_id=True) == row_ids
    lance_go.dataset(moved).validate(deep=True)


def test_a_cleanup_that_cannot_read_the_descriptions_removes_no_object(tmp_path):
    lance_go.write_dataset(managed(tmp_path, range(4)), tmp_path)
    (file,) = (tmp_path / "data").iterdir()
    file.unlink()
    with pytest.raises((OSError, ValueError), match=file.name):
        clean(tmp_path, delete_unverified=True)
    assert objects(tmp_path) == 1
