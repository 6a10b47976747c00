"""The reading API, on tables that pylance wrote, against pyarrow and pylance."""

import copy
import gc
import pickle
import shutil
from datetime import datetime, timezone
from decimal import Decimal

import lance as pylance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import lance_go as lance
from lance_go.dataset import ColumnOrdering

ROWS = 1000
WHOLE = pa.table(
    {
        "id": range(ROWS),
        "name": [None if i % 7 == 0 else f"name {i % 13}" for i in range(ROWS)],
        "point": [{"x": i / 2, "tags": [i] * (i % 3)} for i in range(ROWS)],
    }
).replace_schema_metadata({"made by": "a test"})
LIVE = WHOLE.filter(np.arange(ROWS) % 10 != 3)


@pytest.fixture(scope="module")
def uri(tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "table"
    written = pylance.write_dataset(WHOLE, path, max_rows_per_file=300)
    written.tags.create("whole", 1)
    written.delete("id % 10 = 3")
    return path


@pytest.fixture
def ds(uri):
    return lance.dataset(uri)


def test_every_way_to_scan_gives_the_table(ds):
    scanner = ds.scanner(batch_size=64)
    for table in (
        ds.to_table(),
        pa.Table.from_batches(ds.to_batches()),
        pa.Table.from_batches(scanner.scan_batches()),
        scanner.to_reader().read_all(),
        pa.table(scanner),
        pa.table(ds),
        pickle.loads(pickle.dumps(scanner)).to_table(),
    ):
        table.validate(full=True)
        assert table.equals(LIVE, check_metadata=True)
    assert scanner.projected_schema == scanner.dataset_schema == ds.schema == LIVE.schema
    assert len(ds) == ds.count_rows() == scanner.count_rows() == len(LIVE)


@pytest.mark.parametrize(
    "options",
    [
        {"columns": ["name", "id"], "limit": 5, "offset": 268},
        {"columns": ["point.x"], "filter": "id > 990"},
        {"columns": {"double": "id * 2"}, "filter": pc.field("name") == "name 2"},
        {"columns": [], "with_row_id": True, "with_row_address": True},
        {"filter": "id < 0"},
        {"order_by": ["name", "id"], "limit": 200},
        {"include_deleted_rows": True, "with_row_id": True, "columns": ["id"]},
    ],
    ids=lambda options: "-".join(options),
)
def test_scans_agree_with_pylance(uri, ds, options):
    assert ds.to_table(**options) == pylance.dataset(uri).to_table(**options)


def test_orderings(ds):
    found = ds.to_table(order_by=[ColumnOrdering("name", ascending=False), ColumnOrdering("id")])
    assert found == LIVE.sort_by([("name", "descending"), ("id", "ascending")])
    assert ds.head(1, order_by=[ColumnOrdering("name", nulls_first=True)])["name"].null_count == 1


@pytest.mark.parametrize("size", [1, 7, 64, 4096])
@pytest.mark.parametrize("options", [{}, {"columns": []}, {"filter": "id % 3 > 0"}])
def test_small_batches_hold_every_row_once(ds, size, options):
    batches, table = list(ds.to_batches(batch_size=size, **options)), ds.to_table(**options)
    assert all(0 < len(batch) <= size for batch in batches)
    assert sum(map(len, batches)) == len(table)
    assert [row for batch in batches for row in batch.to_pylist()] == table.to_pylist()


def test_batch_sizes(ds):
    assert max(map(len, ds.to_batches(batch_size=100))) <= 100
    assert [len(b) for b in ds.to_batches(batch_size=400, strict_batch_size=True)] == [
        400,
        400,
        100,
    ]
    assert list(ds.to_batches(filter="id < 0")) == []
    assert ds.to_table([]).shape == (len(LIVE), 0)


@pytest.mark.parametrize(
    "wrap",
    [list, tuple, iter, np.array, np.uint16, pa.array, lambda rows: pa.chunked_array([rows])],
)
def test_take_keeps_order_and_repeats(ds, wrap):
    rows = [899, 0, 5, 5, 270, 269]
    assert ds.take(wrap(rows)).equals(LIVE.take(rows), check_metadata=True)


def test_other_ways_to_pick_rows(ds):
    assert ds.take([]) == LIVE.slice(0, 0)
    assert ds.take([4], {"next": "id + 1"}).to_pylist() == [{"next": 6}]
    assert ds._take_rows([1 << 32, 3, 2], ["id"])["id"].to_pylist() == [300, 2]
    assert ds.head(3, columns=["id"]) == LIVE.select(["id"]).slice(0, 3)
    assert ds.slice(2, 9) == LIVE.slice(2, 7)
    assert ds.scanner(offset=2, limit=4).head(9) == LIVE.slice(2, 4)
    assert ds.scanner(filter="id >= 500", batch_size=7).take([30, 0, 30]) == LIVE.take(
        [480, 450, 480]
    )
    assert ds.scanner([]).take([1, 1, 2]).shape == (3, 0)
    sampled = ds.sample(50, ["id"], randomize_order=False)["id"].to_pylist()
    assert (
        len(set(sampled)) == 50 and sampled == sorted(sampled) and all(i % 10 != 3 for i in sampled)
    )


def test_fragments(ds):
    fragments = pickle.loads(pickle.dumps(ds.get_fragments()))
    assert [(f.fragment_id, f.physical_rows, f.num_deletions) for f in fragments][2:] == [
        (2, 300, 30),
        (3, 100, 10),
    ]
    second = LIVE.slice(270, 270)
    assert fragments[1].to_table() == pa.Table.from_batches(fragments[1].to_batches()) == second
    assert fragments[1].take([269, 3]) == second.take([269, 3])
    assert fragments[1].head(2) == second.slice(0, 2)
    assert (fragments[1].count_rows(), fragments[1].count_rows("id < 310")) == (270, 9)
    assert ds.scanner(fragments=[fragments[3], fragments[1]]).to_table() == pa.concat_tables(
        [LIVE.slice(810), second]
    )
    assert ds.scanner(fragments=[]).count_rows() == 0
    assert ds.get_fragment(9) is None


def test_a_fragment_of_another_table_is_refused(ds, tmp_path):
    pylance.write_dataset(WHOLE, tmp_path)
    with pytest.raises(ValueError, match="fragment 0 is of"):
        ds.scanner(fragments=lance.dataset(tmp_path).get_fragments()).to_table()


def test_versions_by_number_tag_and_time(uri):
    assert lance.dataset(uri, 1).to_table() == lance.dataset(uri, "whole").to_table() == WHOLE
    second = pylance.dataset(uri).versions()[1]["timestamp"]
    assert (
        lance.dataset(uri, asof=second.replace(microsecond=second.microsecond // 10 * 10)).version
        == 1
    )
    assert lance.dataset(uri, asof=datetime.now(timezone.utc).isoformat()).version == 2


def test_scanners_fragments_and_copies_stay_on_their_version(uri, tmp_path):
    ds = lance.dataset(shutil.copytree(uri, tmp_path / "t"))
    kept = ds.scanner(), ds.get_fragment(0), copy.copy(ds), pickle.loads(pickle.dumps(ds))
    pylance.dataset(ds.uri).delete("true")
    ds.checkout_latest()
    assert not ds
    assert [each.count_rows() for each in kept] == [900, 270, 900, 900]


def test_a_pickle_knows_that_its_table_was_replaced(tmp_path):
    pylance.write_dataset(WHOLE, tmp_path / "t")
    pickled = pickle.dumps(lance.dataset(tmp_path / "t"))
    assert len(pickled) < 1000
    shutil.rmtree(tmp_path / "t")
    pylance.write_dataset(LIVE, tmp_path / "t")
    with pytest.raises(ValueError, match="replaced"):
        pickle.loads(pickled)


def test_paths_and_uris(uri, monkeypatch):
    monkeypatch.setenv("HOME", str(uri.parent))
    monkeypatch.chdir(uri.parent)
    opened = [lance.dataset(name) for name in ("table", "~/table", uri.as_uri())]
    monkeypatch.chdir("/")
    assert [len(pickle.loads(pickle.dumps(ds))) for ds in opened] == [len(LIVE)] * 3
    assert opened[0].uri == "table"


def test_default_scan_options(uri):
    ds = lance.dataset(uri, default_scan_options={"columns": ["id"], "with_row_id": True})
    ds = pickle.loads(pickle.dumps(ds))
    assert ds.schema.names == ds.head(1).column_names == ["id", "_rowid"]
    assert ds.to_table(["name"], with_row_id=False).column_names == ["name"]
    with pytest.raises(ValueError, match="colums"):
        lance.dataset(uri, default_scan_options={"colums": []}).to_table()


def test_cache_bounds_and_shared_sessions(uri):
    off = pickle.loads(pickle.dumps(lance.dataset(uri, metadata_cache_size_bytes=0)))
    assert off.to_table() == LIVE and off.session().size_bytes() == 0
    session = lance.Session()
    lance.dataset(uri, session=session).to_table()
    misses = session.stats()["metadata"]["misses"]
    lance.dataset(uri, session=session).to_table()
    assert session.stats()["metadata"]["misses"] == misses > 0


@pytest.mark.parametrize("columns", [None, [], ["point"], {"id": "id + 1"}])
def test_pyarrow_evaluates_the_functions_that_the_engine_lacks(ds, columns):
    condition = pc.utf8_swapcase(pc.field("name")) == "NAME 2"
    scanner = ds.scanner(columns, condition, limit=40, offset=3, batch_size=50)
    expected = ds.to_table(columns, "name = 'name 2'", limit=40, offset=3)
    for table in scanner.to_table(), scanner.to_reader().read_all():
        assert table == expected and len(table) == 40
    assert scanner.explain_plan().startswith("PyarrowFilter")
    assert ds.count_rows(condition) == len(LIVE.filter(condition))


def test_plans_and_statistics(ds):
    costs = []
    scanner = ds.scanner(["id"], "id > 5", scan_stats_callback=costs.append)
    assert "id > 5" in scanner.explain_plan() and not costs
    rows = len(scanner.to_table())
    scanner.to_reader().read_all()
    scanner.count_rows()
    assert [cost.all_counts["output_rows"] for cost in costs] == [rows] * 3
    assert all(cost.bytes_read > 0 and cost.iops > 0 for cost in costs)
    assert f"output_rows={rows}" in scanner.analyze_plan()


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda ds: lance.dataset(ds.uri + "x"), ValueError, "not found"),
        (lambda ds: lance.dataset(ds.uri, 9), ValueError, "9"),
        (lambda ds: lance.dataset(ds.uri, 0), ValueError, "0"),
        (lambda ds: lance.dataset(ds.uri, "nope"), ValueError, "nope"),
        (lambda ds: lance.dataset(ds.uri, asof="2001-01-01"), ValueError, "2001"),
        (lambda ds: lance.dataset(ds.uri, index_cache_size=-1), ValueError, "negative"),
        (lambda ds: lance.dataset("ftp://127.0.0.1/t"), NotImplementedError, "ftp"),
        (lambda ds: lance.dataset(3), TypeError, "int"),
        (lambda ds: ds.to_table(["nme"]), ValueError, "nme"),
        (lambda ds: ds.to_table("id"), TypeError, "columns"),
        (lambda ds: ds.to_table([1]), TypeError, "columns"),
        (lambda ds: ds.to_table(filter="id >"), ValueError, "id >"),
        (lambda ds: ds.to_table(filter=3), TypeError, "filter"),
        (lambda ds: ds.to_table(filter=pc.field("nme") > 1), pa.ArrowInvalid, "nme"),
        (lambda ds: ds.to_table(filter="1 / (id - 950) = 1"), pa.ArrowInvalid, "zero"),
        (lambda ds: ds.to_table(limit=-1), ValueError, "limit"),
        (lambda ds: ds.to_table(batch_size=0), ValueError, "batch_size"),
        (lambda ds: ds.to_table(blob_handling="bytes"), ValueError, "blob_handling"),
        (lambda ds: ds.to_batches(colums=["id"]), TypeError, "colums"),
        (lambda ds: ds.count_rows(filtr="id > 1"), TypeError, "filtr"),
        (lambda ds: ds.scanner(limit=1).count_rows(), ValueError, "limit"),
        (lambda ds: ds.scanner().take([900]), IndexError, "900"),
        (lambda ds: ds.take([900]), OSError, "900"),
        (lambda ds: ds.take([-1]), OverflowError, "negative"),
        (lambda ds: ds.take(np.array([-1])), OverflowError, "negative"),
        (lambda ds: ds.take([1.5]), TypeError, "integer"),
        (lambda ds: ds.get_fragment(3).take([90]), OSError, "90"),
        (lambda ds: ds.take_blobs("name", indices=[0]), ValueError, "not a blob"),
    ],
)
def test_bad_input_names_its_cause(ds, call, error, cause):
    with pytest.raises(error, match=cause):
        call(ds)
    assert ds.take([0]) == LIVE.slice(0, 1)


def test_a_missing_file_fails_the_scan_by_name(uri, tmp_path):
    ds = lance.dataset(shutil.copytree(uri, tmp_path / "t"))
    name = str(ds.get_fragment(2).data_files()[0].path)
    (tmp_path / "t" / "data" / name).unlink()
    for read in (
        ds.to_table,
        lambda: list(ds.to_batches()),
        lambda: ds.scanner().to_reader().read_all(),
    ):
        with pytest.raises(pa.ArrowInvalid, match=name):
            read()
    for read in lambda: ds.take([600]), lambda: ds.count_rows("id > 1"):
        with pytest.raises(OSError, match=name):
            read()


def test_nothing_is_left_when_results_and_scans_are_dropped(uri):
    def held():
        gc.collect()
        state = lance._ffi.native.call("runtime")
        return state["pooled_bytes"], state["handles"]

    before = held()
    ds = lance.dataset(uri)
    column = ds.to_table()["point"].chunk(1).field("tags")
    next(ds.to_batches(batch_size=8))
    ds.scanner(batch_size=8).to_reader().read_next_batch()
    with pytest.raises(ValueError):
        ds.to_table(filter="1 / (id - 950) = 1", batch_size=8)
    del ds
    assert held() != before
    assert column.to_pylist()[:2] == [[], [301]]
    del column
    assert held() == before


@pytest.mark.parametrize("version", ["2.0", "2.2"])
@pytest.mark.parametrize("null_rows", [[], [250], range(0, 400, 3)])
def test_wide_values_are_taken_in_any_order(tmp_path, version, null_rows):
    random = np.random.default_rng(0)
    nulls = pa.array(np.isin(np.arange(400), null_rows))
    floats = pa.array(random.random(400 * 300, np.float32))
    table = pa.table(
        {
            "vector": pa.FixedSizeListArray.from_arrays(floats, 300, mask=nulls),
            "bytes": pa.array([random.bytes(1024) for _ in range(400)], pa.binary(1024)),
        }
    )
    pylance.write_dataset(table, tmp_path, max_rows_per_file=100, data_storage_version=version)
    dataset = lance.dataset(tmp_path)
    for rows in [7, 3], range(400), random.permutation(400)[:90], random.integers(0, 400, 300):
        taken = dataset.take(rows)
        taken.validate(full=True)
        assert taken == table.take(list(rows))


SORT_KEYS = {
    "decimal": lambda n: pa.array([Decimal(int(v)) / 100 for v in n], pa.decimal128(15, 2)),
    "huge decimal": lambda n: pa.array([Decimal(int(v)) * 10**15 for v in n], pa.decimal128(38, 0)),
    "text": lambda n: pa.array([f"https://example.com/{v % 5000}" for v in n]),
    "category": lambda n: pa.array([str(v % 3) for v in n]).dictionary_encode(),
    "float": lambda n: pa.array(n / 7),
}


@pytest.mark.parametrize("kind", SORT_KEYS)
def test_a_large_sort_and_its_first_rows_agree_with_pyarrow(tmp_path, kind):
    random = np.random.default_rng(3)
    distinct = SORT_KEYS[kind](random.integers(-(10**5), 10**5, 20_000))
    picks = pa.array(random.integers(0, 20_000, 200_000), mask=random.random(200_000) < 0.001)
    table = pa.table({"k": distinct.take(picks), "row": np.arange(200_000)})
    ds = lance.write_dataset(table, tmp_path, max_rows_per_file=70_000)
    plain = table.set_column(0, "k", table["k"].cast("string")) if kind == "category" else table
    for ascending, nulls_first, limit in [
        (True, False, None),
        (False, False, 10),
        (True, True, 900),
    ]:
        direction = "ascending" if ascending else "descending"
        placement = "at_start" if nulls_first else "at_end"
        expected = pc.array_sort_indices(plain["k"], direction, null_placement=placement)
        order = [ColumnOrdering("k", ascending, nulls_first)]
        found = ds.to_table(["row"], order_by=order, limit=limit)
        assert np.array_equal(found["row"], expected[:limit])


def test_numpy_arguments_with_the_same_bytes_are_told_apart(tmp_path):
    ds = lance.write_dataset({"a": range(300)}, tmp_path)
    assert len(ds.to_table(limit=np.uint8(255))) == 255
    with pytest.raises(ValueError, match="limit"):
        ds.to_table(limit=np.int8(-1))


@pytest.fixture(scope="module", params=[("2.0", False), ("2.2", True)], ids=["plain", "stable"])
def changed(request, tmp_path_factory):
    """A table whose rows have been deleted and moved, and all its rows as pylance reads them."""
    version, stable = request.param
    written = pylance.write_dataset(
        pa.concat_tables([WHOLE] * 6),
        tmp_path_factory.mktemp("changed"),
        max_rows_per_file=2500,
        data_storage_version=version,
        enable_stable_row_ids=stable,
    )
    written.delete("id % 10 = 3")
    written.update({"id": "-id"}, "id % 9 = 1")
    return lance.dataset(written.uri), written.to_table(with_row_id=True)


@pytest.mark.parametrize(
    ("offset", "limit"), [(1500, 100), (1500, 0), (2600, 300), (4000, 1), (9999, 5), (1500, 2000)]
)
def test_a_page_far_into_the_matches(changed, offset, limit):
    ds, rows = changed
    wanted = rows.filter(pc.field("id") < 600).slice(offset, limit)
    options = {"filter": "id < 600", "offset": offset, "limit": limit, "with_row_id": True}
    assert ds.to_table(**options) == wanted
    batches = list(ds.to_batches({"next": "id + 1"}, batch_size=64, **options))
    assert all(len(batch) <= 64 for batch in batches)
    assert [n - 1 for batch in batches for n in batch["next"].to_pylist()] == [
        row["id"] for row in wanted.to_pylist()
    ]


def test_a_filter_on_row_ids_finds_the_live_rows_that_have_them(changed):
    ds, rows = changed
    ids = [*range(40), *rows["_rowid"].to_pylist()[::-37], 2600, 2**40]
    listed = f"_rowid IN ({', '.join(map(str, ids))})"
    among = pc.field("_rowid").isin(ids)
    for where, wanted in [
        (listed, among),
        (among, among),
        (f"id > 20 AND {listed}", among & (pc.field("id") > 20)),
        (f"NOT {listed}", ~among),
        (f"{listed} OR id = 5", among | (pc.field("id") == 5)),
        ("_rowid = 4 OR _rowid > 5900", (pc.field("_rowid") == 4) | (pc.field("_rowid") > 5900)),
    ]:
        assert ds.to_table(filter=where, with_row_id=True) == rows.filter(wanted)
        assert ds.count_rows(where) == len(rows.filter(wanted))
    assert ds.to_table(filter=listed, offset=3, limit=5).equals(
        rows.filter(among).slice(3, 5).drop_columns("_rowid")
    )


def test_row_ids_choose_among_a_fragment_s_rows_and_for_a_delete(changed, tmp_path):
    ds, rows = changed
    ds = lance.dataset(shutil.copytree(ds.uri, tmp_path / "copy"))
    ids = rows["_rowid"].to_pylist()[::50]
    listed, among = f"_rowid IN ({', '.join(map(str, ids))})", pc.field("_rowid").isin(ids)
    parts = [f.to_table(filter=listed, with_row_id=True) for f in ds.get_fragments()]
    assert pa.concat_tables(parts) == rows.filter(among)
    ds.delete(listed)
    assert pylance.dataset(ds.uri).to_table(with_row_id=True) == rows.filter(~among)
