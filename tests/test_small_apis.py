"""The builders, sessions, counters and helpers that wrap the main calls."""

import json
import pickle
import random
import re

import lance as pylance
import pyarrow as pa
import pytest

import lance_go as lance
from lance_go import debug, sampler
from lance_go._ops import objects
from lance_go.bitmap import Bitmap
from lance_go.dataset import ScannerBuilder
from lance_go.file import LanceFileSession, ListResult
from lance_go.fragment import DataFile, FragmentMetadata
from support import run_python


@pytest.fixture
def ds(tmp_path):
    vectors = pa.array([[n, 0] for n in range(10)], pa.list_(pa.float32(), 2))
    rows = {"id": range(10), "text": [f"word{n % 2}" for n in range(10)], "v": vectors}
    return lance.write_dataset(
        rows, tmp_path / "t", max_rows_per_file=4, enable_stable_row_ids=True
    )


@pytest.mark.parametrize(
    "build",
    [
        lambda b: b.filter("id > 2").columns({"n": "id + 1"}).limit(3).offset(1).with_row_id(),
        lambda b: b.with_fragments(b.ds.get_fragments()[1:2]).with_row_address().batch_size(2),
        lambda b: b.nearest("v", [3.2, 0], k=2).filter("id != 3").prefilter(True).columns(["id"]),
        lambda b: b.full_text_search("word1").columns(["text"]).disable_scoring_autoprojection(),
        lambda b: b.apply_defaults({"limit": 2}).order_by(["text", "id"]).use_scalar_index(False),
    ],
)
def test_the_scanner_builder_agrees_with_pylances(ds, build):
    from lance.dataset import ScannerBuilder as Theirs

    ds.create_scalar_index("text", "INVERTED")
    expected = build(Theirs(pylance.dataset(ds.uri))).to_scanner().to_table()
    found = build(ScannerBuilder(ds)).to_scanner().to_table()
    assert found.to_pylist() == [
        pytest.approx(row) if "_distance" in row else row for row in expected.to_pylist()
    ]


def test_bitmaps_agree_with_pylances():
    from lance.bitmap import Bitmap as Theirs

    rng = random.Random(0)
    for _ in range(50):
        a, b = (rng.choices([0, 1, 5, 70_000, 2**32 - 1], k=rng.randrange(5)) for _ in "ab")
        for name in [
            "union",
            "intersection",
            "difference",
            "symmetric_difference",
            "__and__",
            "__or__",
            "__sub__",
            "__xor__",
        ]:
            assert list(getattr(Bitmap(a), name)(b)) == list(getattr(Theirs(a), name)(b))
        for name in [
            "issubset",
            "issuperset",
            "isdisjoint",
            "__le__",
            "__lt__",
            "__ge__",
            "__gt__",
        ]:
            assert getattr(Bitmap(a), name)(b) == getattr(Theirs(a), name)(b)
    with pytest.raises(OverflowError):
        Bitmap(pa.array([-1]))


def test_ids_addresses_and_fragment_sessions(ds):
    ds.delete("id = 1")
    ds.update({"text": "'x'"}, "id = 2")
    assert ds.fragment_ids() == {0, 1, 2, 3}
    ids = [5, 1, None, 2, 99, 5]
    assert ds.get_row_addresses(ids) == pylance.dataset(ds.uri).get_row_addresses(ids)
    fragment = ds.get_fragment(1)
    fragment.validate()
    taken = fragment.open_session(with_row_address=True).take([1])
    assert taken.to_pylist() == [{"id": 5, "text": "word1", "v": [5, 0], "_rowaddr": 2**32 + 1}]
    assert ds.to_table(["_rowid", "id"], with_row_id=True).column_names == ["id", "_rowid"]
    assert len(lance.dataset(ds.uri, read_params={"validate_on_decode": True})) == 9


def test_each_kind_of_source_merges(ds):
    def merge():
        return ds.merge_insert("id").when_not_matched_insert_all()

    def rows(n):
        return pa.table({"id": [n]})

    merge().execute_batches(rows(10).to_reader())
    merge().execute_dataset(lance.write_dataset(rows(11), "memory://"))
    merge().execute_replayable(rows(12).schema, rows(12).to_batches)
    assert merge().execute_uncommitted_batches(rows(13))[1]["num_inserted_rows"] == 1
    assert ds.to_table()["id"].to_pylist() == list(range(13))


@pytest.mark.parametrize("mode", ["rewrite_rows", "rewrite_columns"])
def test_a_merges_analysis_counts_the_bytes_that_it_would_write(ds, tmp_path, mode):
    merge = ds.merge_insert("id").when_matched_update_all().write_mode(mode)
    rows, before = {"id": [1, 9], "text": ["a", "b"]}, set(tmp_path.glob("t/data/*"))
    figures = dict(re.findall(r"(\w+)=(\d+)", merge.analyze_plan(rows)))
    merge.execute(rows)
    sizes = [path.stat().st_size for path in set(tmp_path.glob("t/data/*")) - before]
    assert (int(figures["bytes_written"]), int(figures["num_files_written"])) == (
        sum(sizes),
        len(sizes),
    )


def test_a_file_session(tmp_path, monkeypatch):
    monkeypatch.setattr(objects, "PART_BYTES", 4)
    session, local = LanceFileSession(tmp_path / "s"), tmp_path / "local"
    for content in b"", b"0123456789":
        local.write_bytes(content)
        session.upload_file(local, "a/b/文.bin")
        session.download_file("a/b/文.bin", tmp_path / "copy")
        assert (tmp_path / "copy").read_bytes() == content
    with session.open_writer("a/rows.lance") as writer:
        writer.write_batch(pa.table({"n": [1]}))
    assert session.open_reader("a/rows.lance").num_rows() == 1
    assert session.list() == ["a/b/文.bin", "a/rows.lance"]
    assert session.list_with_delimiter("a") == ListResult(["a/b"], ["a/rows.lance"])
    assert session.read_range("a/b/文.bin", 2, 3) == b"234"
    with pytest.raises(OSError, match="10 bytes"):
        session.read_range("a/b/文.bin", 2, 2**40)
    with pytest.raises(ValueError, match="inside"):
        session.delete_file("../local")
    session.delete_file("a/b/文.bin")
    assert (session.contains("a/b/文.bin"), session.contains("a/rows.lance")) == (False, True)


def test_blobs_that_are_written_ahead_of_their_data_file(tmp_path):
    ds = lance.write_dataset({"b": lance.blob_array([b"old"])}, tmp_path)
    session, column = ds.new_file_session(), lance.BlobDescriptorArrayBuilder("b")
    pack = session.open_packed_blob_writer("data/x.lance", 1)
    pack.write_blobs(pa.array([b"ab", b"cde"]))
    alone = session.open_dedicated_blob_writer("data/x.lance", 2)
    alone.write(b"one ")
    alone.write(b"blob")
    column.extend([*pack.finish(), alone.finish()])
    column.append_inline(b"i" * 70_000)
    column.append_null()
    rows = pa.table([column.finish()], pa.schema([column.field]))
    with session.open_writer("data/x.lance") as writer:
        writer.write_batch(rows)
    append = lance.LanceOperation.Append([FragmentMetadata(0, [DataFile.create(ds, "x.lance")], 5)])
    ds = lance.LanceDataset.commit(ds, append, ds.version)
    values = [b"old", b"ab", b"cde", b"one blob", b"i" * 70_000, None]
    for library in lance, pylance:
        files = library.dataset(tmp_path).take_blobs("b", indices=list(range(6)))
        assert library.read_blob_files(files) == list(enumerate(values))
        assert library.read_blob_file_ranges([(files[3], 4, 2), (None, 0, 1)]) == [
            (0, b"bl"),
            (1, None),
        ]
    with pytest.raises(OSError, match="one data file"):
        ds.insert(rows)
    with (
        pytest.raises((OSError, ValueError), match="blob"),
        session.open_writer("data/y.lance") as writer,
    ):
        writer.write_batch(rows)
    assert not session.contains("data/y.lance")


def test_the_counters_add_up_what_scans_report(ds):
    costs, before = [], (lance.iops_counter(), lance.bytes_read_counter())
    ds.scanner(scan_stats_callback=costs.append).to_table()
    assert lance.iops_counter() - before[0] == costs[0].iops > 0
    assert lance.bytes_read_counter() - before[1] == costs[0].bytes_read
    assert lance.simd_info()["tier"] in ("none", "avx2", "avx512", "neon")


def test_logs_traces_and_descriptions(ds, tmp_path):
    script = """
import sys, lance_go as lance
lance.set_logger(sys.argv[1] + "/log")
lance.tracing.trace_to_chrome(file=sys.argv[1] + "/trace.json")
lance.tracing.capture_trace_events(lambda event: print(event.target))
lance.dataset(sys.argv[1] + "/t").to_table()
"""
    assert "lance::execution" in run_python(script, tmp_path)
    assert "INFO lance_go.execution" in (tmp_path / "log").read_text()
    assert json.loads((tmp_path / "trace.json").read_text())[-1]["args"]["output_rows"] == 10
    assert "1: 'text' string" in debug.format_manifest(ds)
    assert ds.get_fragment(2).data_files()[0].path in debug.list_transactions(ds)[0]


def test_samples_and_fixed_batches():
    random.seed(0)
    chosen = sampler.reservoir_sampling(iter(range(10_000)), 400)
    assert len(set(chosen)) == 400 and 4500 < sum(chosen) / 400 < 5500
    ranks = [sampler.ShardedFixedBatchSampler(rank, 3, True, 0, 2, 11) for rank in range(3)]
    assert sorted(row for rank in ranks for batch in rank for row in batch) == list(range(11))
    assert [len(rank) for rank in ranks] == [len(list(rank)) for rank in ranks] == [2, 2, 2]


def test_errors_name_the_call_to_use():
    ds = lance.write_dataset({"text": ["a"]}, "memory://")
    with pytest.raises(TypeError, match="call create_scalar_index for INVERTED"):
        ds.create_index("text", "INVERTED")
    with pytest.raises(TypeError, match=r"^LanceDataset\.to_table\(\) got an unexpected keyword"):
        ds.to_table(colums=["text"])
    assert pickle.loads(pickle.dumps(lance.LanceDataset.count_rows))(ds) == 1


@pytest.mark.parametrize("in_memory", [False, True])
def test_io_stats_count_one_session(tmp_path, in_memory):
    table = pa.table({"n": [hash(str(n)) for n in range(10_000)]})
    ds = lance.write_dataset(table, "memory://t" if in_memory else tmp_path / "t")
    written = ds.io_stats_incremental()
    assert 80_000 < written.written_bytes < 90_000 and written.write_iops > 1
    lance.write_dataset(table, tmp_path / "other").to_table()
    assert ds.io_stats_snapshot().read_iops == ds.io_stats_snapshot().write_iops == 0
    ds.to_table()
    read = ds.io_stats_snapshot()
    assert 80_000 < read.read_bytes < 90_000 and read.read_iops > 0 == read.written_bytes
    assert ds.io_stats_incremental() == read != ds.io_stats_snapshot()
