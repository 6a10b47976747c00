"""The index cache, and the events and counts that describe it."""

import pickle
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import lance
import pyarrow as pa
import pytest

import lance_go

PAGE, PAGES = 4096, 5


@pytest.fixture(scope="module")
def uri(tmp_path_factory):
    path = tmp_path_factory.mktemp("cached")
    ds = lance_go.write_dataset(pa.table({"id": range(PAGE * PAGES)}), path)
    ds.create_scalar_index("id", "BTREE")
    return path


def visit(ds, *pages):
    for page in pages:
        assert ds.to_table(filter=f"id = {page * PAGE + 1}")["id"].to_pylist() == [page * PAGE + 1]


def loads(events):
    return [event.get("part_id", "header") for event in events("io_events")]


def test_a_load_is_logged_and_counted_and_a_hit_is_not(uri, events):
    ds, stats = lance_go.dataset(uri), []
    for _ in range(2):
        ds.scanner(filter=f"id = {PAGE + 1}", scan_stats_callback=stats.append).to_table()
    (segment,) = ds.describe_indices()[0].segments
    named = {"target": "lance::io_events", "index_name": "id_idx", "index_uuid": segment.uuid}
    assert events("io_events") == [
        {"type": "open_scalar_index", **named},
        {"type": "load_scalar_part", **named, "part": "page", "part_id": 1},
    ]
    assert [(s.indices_loaded, s.parts_loaded) for s in stats] == [(1, 1), (0, 0)]
    assert stats[0].index_comparisons == stats[1].index_comparisons > 0


def test_the_least_recently_used_entry_goes(uri, events):
    ds = pickle.loads(pickle.dumps(lance_go.dataset(uri, index_cache_size=3)))
    visit(ds, 0, 1, 0, 2, 0, 1)
    assert loads(events) == ["header", 0, 1, 2, 1]
    stats = ds.session().stats()["index"]
    assert [stats[name] for name in ("entries", "hits", "misses", "evictions")] == [3, 7, 5, 2]


@pytest.mark.parametrize("bound", [{"index_cache_size": 0}, {"index_cache_size_bytes": 0}])
def test_no_cache_loads_each_part_once_a_query(uri, events, bound):
    ds = lance_go.dataset(uri, **bound)
    visit(ds, 3, 3)
    assert loads(events) == ["header", 3] * 2
    assert ds.session().stats()["index"]["bytes"] == 0


def test_the_bound_in_bytes_holds(uri):
    ds = lance_go.dataset(uri, index_cache_size_bytes=40 * PAGE)
    visit(ds, *range(PAGES))
    assert 32 * PAGE <= ds.session().stats()["index"]["bytes"] <= 40 * PAGE


def test_threads_load_an_entry_once(uri, events):
    ds = lance_go.dataset(uri)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: visit(ds, *range(PAGES)), range(8)))
    assert sorted(map(str, loads(events))) == [*map(str, range(PAGES)), "header"]


def test_a_cache_outlives_writes_and_is_shared_only_by_a_session(tmp_path, events):
    ds = lance_go.write_dataset(pa.table({"id": range(100)}), tmp_path)
    ds.create_scalar_index("id", "BTREE")
    ds.prewarm_index("id_idx")
    assert loads(events) == ["header", 0]
    ds.insert(pa.table({"id": [-1]}))
    for same in (ds, ds.checkout_version(2), lance_go.dataset(tmp_path, session=ds.session())):
        visit(same, 0)
    assert loads(events) == []
    visit(lance_go.dataset(tmp_path), 0)
    assert loads(events) == ["header", 0]


@pytest.mark.parametrize("library", [lance, lance_go])
@pytest.mark.parametrize("kind", ["BTREE", "BITMAP"])
def test_an_index_that_takes_a_dropped_ones_uuid_is_read_afresh(tmp_path, library, kind):
    name = str(uuid.uuid4())
    ds = lance_go.write_dataset({"a": range(100), "b": range(99, -1, -1)}, tmp_path)
    for column, expected in [("a", {"a": 5, "b": 94}), ("b", {"a": 94, "b": 5})]:
        library.dataset(tmp_path).create_scalar_index(column, kind, index_uuid=name)
        ds.checkout_latest()
        assert ds.to_table(filter=f"{column} = 5").to_pylist() == [expected]
        ds.drop_index(f"{column}_idx")
        ds.cleanup_old_versions(timedelta(0))


@pytest.mark.parametrize("dated", [True, False])
def test_a_table_made_again_in_place_with_the_same_index_uuid(tmp_path, dated):
    name, session, path = str(uuid.uuid4()), lance_go.Session(), tmp_path / "t"
    for words in (["red", "tan"], ["tan", "red"]):
        shutil.rmtree(path, ignore_errors=True)
        ds = lance.write_dataset(pa.table({"word": words}), path)
        if dated:
            ds.create_scalar_index("word", "INVERTED", index_uuid=name)
        else:  # An entry that is made by hand has no time and no list of files.
            ds.create_scalar_index("word", "INVERTED", index_uuid=name, fragment_ids=[0])
            ds.merge_index_metadata(name, "INVERTED")
            entry = lance.Index(name, "word_idx", [0], 1, {0}, 0)
            lance.LanceDataset.commit(ds, lance.LanceOperation.CreateIndex([entry], []), 1)
        found = lance_go.dataset(path, session=session).to_table(full_text_query="red")
        assert found["word"].to_pylist() == ["red"]


def test_replaced_segments_leave_the_cache_of_a_writer_and_of_a_reader(tmp_path):
    writer, shared = (
        lance_go.write_dataset(pa.table({"id": range(99)}), tmp_path),
        lance_go.Session(),
    )
    writer.create_scalar_index("id", "BTREE")
    first = lance_go.dataset(tmp_path, session=shared)
    for _ in range(3):
        writer.insert(pa.table({"id": [-1]}))
        writer.optimize.optimize_indices()
        for ds in (writer, lance_go.dataset(tmp_path, session=shared)):
            visit(ds, 0)
            stats = ds.session().stats()["index"]
            assert (stats["entries"], stats["evictions"]) == (2, 0)
    visit(first, 0)


def test_replaced_files_leave_the_metadata_cache(tmp_path):
    wide = pa.table({f"c{n}": range(50) for n in range(200)})
    ds, session = lance_go.write_dataset(wide, tmp_path), lance_go.Session()
    held = []
    for _ in range(100):
        ds.update({"c0": "c0 + 1"})
        lance_go.dataset(tmp_path, session=session).take([7])
        held.append(session.stats()["metadata"]["bytes"])
    assert 100 * held[0] > 8 << 20
    assert max(held) < 4 << 20
    assert lance_go.dataset(tmp_path, version=1, session=session).to_table() == wide
