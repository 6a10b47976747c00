"""A changed byte in what we wrote is an error that names the file, and never another value."""

import random
from pathlib import Path

import lance as pylance
import numpy as np
import pyarrow as pa
import pytest

import lance_go
import sample_table
from support import SOAK

KINDS = "data/*.lance", "_deletions/*", "_indices/*/*", "_versions/*.manifest", "_transactions/*"


def flips(files, count, seed):
    """Yields each time that one byte is changed. Half are near a file's end, where its structure is."""
    choose = random.Random(seed)
    for _ in range(count):
        file = choose.choice(files)
        sound = file.read_bytes()
        at = len(sound) - 1 - choose.randrange(min(choose.choice([60, 600, 1e9, 1e9]), len(sound)))
        changed = sound[at] ^ choose.choice([0xFF, 1 << choose.randrange(8)])
        file.write_bytes(sound[:at] + bytes([changed]) + sound[at + 1 :])
        yield file, sound, at
        file.write_bytes(sound)


def is_padding(file, sound, at):
    """Zeros that align the schema or the annex, which are all that no checksum covers."""
    if file.suffix not in (".lance", ".idx") or any(sound[at : (at // 64 + 1) * 64]):
        return False
    schema = lance_go.file.LanceFileReader(str(file)).metadata().global_buffers[0]
    return at // 64 + 1 in (schema.position // 64, (schema.position + schema.size + 63) // 64)


def outcome(call):
    try:
        return call()
    except (OSError, ValueError, NotImplementedError) as error:
        return error


def check_flips(uri, files, count, scan):
    expected = scan(lance_go.dataset(uri))
    assert lance_go.dataset(uri).validate(deep=True) == []
    for file, sound, at in flips(files, count * SOAK, 0):
        case = f"byte {at} of {len(sound)} in {file}"
        found = outcome(lambda: scan(lance_go.dataset(uri)))
        assert file.name in str(found) if isinstance(found, Exception) else found == expected, case
        verdict = outcome(lambda: lance_go.dataset(uri).validate(deep=True))
        if isinstance(verdict, Exception):
            assert file.name in str(verdict), case
        else:
            assert is_padding(file, sound, at), case


@pytest.mark.parametrize("version", ["2.0", "2.2"])
def test_every_kind_of_file(tmp_path, version):
    sample_table.build(lance_go, tmp_path, data_storage_version=version)
    sample_table.check(pylance.dataset(tmp_path))
    dataset = lance_go.dataset(tmp_path)
    for tag in dataset.tags.list():
        dataset.tags.delete(tag)
    dataset.cleanup_old_versions(retain_versions=1, delete_unverified=True)
    for kind in KINDS:
        files = sorted(tmp_path.glob(kind))
        check_flips(tmp_path, files, 60 if "data" in kind else 20, lambda d: d.to_table())


@pytest.fixture
def large(tmp_path):
    """Its file is read in parts, and its sums apart from its metadata."""
    rng, rows = np.random.default_rng(0), 3000
    images = [rng.bytes(size) for size in rng.integers(0, 3000, rows)]
    vectors = pa.FixedSizeListArray.from_arrays(rng.random(rows * 200, np.float32), 200)
    table = pa.table({"id": range(rows), "image": images, "vector": vectors})
    lance_go.write_dataset(table, tmp_path).delete("id % 3 = 0 OR id % 100 < 50")
    return tmp_path


def test_a_scan_checks_what_it_reads_between_deleted_rows(large):
    check_flips(large, [*large.glob("data/*")], 60, lambda d: d.to_table(batch_size=100))


def flip_inside(file, value):
    sound = file.read_bytes()
    at = sound.index(value) + len(value) // 2
    file.write_bytes(sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :])


def test_takes_and_compactions_check_too(tmp_path):
    images = [random.Random(i).randbytes(20_000) for i in range(40)]
    lance_go.write_dataset({"image": images}, tmp_path, max_rows_per_file=20)
    file = tmp_path / "data" / lance_go.dataset(tmp_path).get_fragment(0).data_files()[0].path
    flip_inside(file, images[7])
    dataset = lance_go.dataset(tmp_path)
    assert dataset.take([3, 9])["image"].to_pylist() == [images[3], images[9]]
    with pytest.raises((OSError, ValueError), match=file.name):
        dataset.take([7])
    for mode in "force_binary_copy", "reencode":
        with pytest.raises((OSError, ValueError), match=file.name):
            dataset.optimize.compact_files(compaction_mode=mode)


def test_blobs_are_checked_wherever_they_lie(tmp_path):
    values = [random.Random(size).randbytes(size) for size in (100, 70_000, 80_000, 5 << 20)]
    schema = pa.schema([lance_go.blob_field("blob")])
    table = pa.table([lance_go.blob_array(values)], schema=schema)
    lance_go.write_dataset(table, tmp_path, data_storage_version="2.2")
    files = sorted(file for file in tmp_path.glob("data/**/*") if file.is_file())
    assert len(files) == 3
    check_flips(tmp_path, files, 30, lambda d: d.to_table(blob_handling="all_binary"))
    theirs = pylance.dataset(tmp_path).take_blobs("blob", indices=range(4))
    assert [blob.read() for blob in theirs] == values

    (own,) = (file for file in files if file.stat().st_size == 5 << 20)
    flip_inside(own, values[3])
    (blob,) = lance_go.dataset(tmp_path).take_blobs("blob", indices=[3])
    assert blob.read(1000) == values[3][:1000]
    with pytest.raises((OSError, ValueError), match=own.name):
        blob.read()


def test_the_files_of_other_writers_are_listed(tmp_path):
    lance_go.write_dataset({"id": range(100)}, tmp_path).create_scalar_index("id", "BTREE")
    before = {*tmp_path.rglob("*")}
    theirs = pylance.write_dataset(pa.table({"id": [100]}), tmp_path, mode="append")
    theirs.create_scalar_index("id", "BITMAP", name="other")
    middle = {*tmp_path.glob("_[vt]*/*")}
    theirs.delete("id = 5")
    new = {file for file in tmp_path.rglob("*") if file.is_file()} - before - middle
    dataset = lance_go.dataset(tmp_path)
    assert {*map(Path, dataset.validate(deep=True))} == new
    assert dataset.validate() is None


def test_deep_validation_goes_past_the_caches(tmp_path):
    dataset = lance_go.write_dataset({"id": range(100)}, tmp_path)
    dataset.delete("id = 5")
    dataset.to_table()
    files = [*tmp_path.glob("_deletions/*"), min(tmp_path.glob("_versions/*.manifest"))]
    for file, _, _ in flips(files, 10, 0):
        with pytest.raises(OSError, match=file.name):
            dataset.validate(deep=True)
