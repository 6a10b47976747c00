"""Scalar indices give the rows that a scan gives, whichever library built or reads them."""

import datetime
import decimal
import math
import random

import lance as pylance
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import lance_go

ROWS = 600
DAY = datetime.datetime(2024, 1, 1)
FLOATS = [-math.nan, -math.inf, -1.5, -0.0, 0.0, 2.0, math.inf, math.nan]
WORDS = ["", "a", "a\0", "ab", "b", "long " * 9, "é", "中"]
BYTES = [b"\0\0", b"\0\1", b"a\0", b"ab", b"\x7f\xff", b"\x80\0", b"\xff\0", b"\xff\xff"]
SMALL = [-100, -7, -1, 0, 1, 2, 50, 127]

VALUES = {
    pa.int8(): SMALL,
    pa.int64(): [-(2**63), *SMALL, 2**63 - 1],
    pa.uint16(): [0, 1, 2, 3, 255, 256, 2**15, 2**16 - 1],
    pa.uint64(): [0, 1, 2, 3, 2**32, 2**63, 2**64 - 2, 2**64 - 1],
    pa.float32(): FLOATS,
    pa.float64(): FLOATS,
    pa.bool_(): [False] * 9 + [True],
    pa.string(): WORDS,
    pa.large_string(): WORDS,
    pa.binary(): BYTES,
    pa.binary(2): BYTES,
    pa.decimal128(20, 2): [decimal.Decimal(n * 10**15) / 4 for n in SMALL],
    pa.decimal256(50, 2): [decimal.Decimal(n) / 4 for n in SMALL],
    pa.date32(): [(DAY + datetime.timedelta(400 * n)).date() for n in SMALL],
    pa.timestamp("us"): [DAY + datetime.timedelta(400 * n) for n in SMALL],
    pa.duration("s"): SMALL,
}


def ids(ds, where, **options):
    return ds.to_table(["id"], filter=where, **options)["id"].to_pylist()


def uses_index(ds, where):
    return "_idx" in ds.scanner(filter=where).explain_plan()


def numbered(values, kind=None):
    return pa.table({"id": pa.array(range(len(values)), pa.int64()), "x": pa.array(values, kind)})


def index_rows(ds, name):
    """What an index's files hold, less the order of ids among equal keys."""
    (segment,) = next(index for index in ds.describe_indices() if index.name == name).segments
    folder = f"{ds.uri}/_indices/{segment.uuid}"
    read = lambda file: pylance.file.LanceFileReader(f"{folder}/{file}.lance").read_all().to_table()  # noqa: E731
    data = read("page_data")
    pairs = sorted(zip(data["ids"].to_pylist(), map(repr, data["values"].to_pylist()), strict=True))
    return repr(data["values"].to_pylist()), pairs, repr(read("page_lookup").to_pylist())


@pytest.mark.parametrize("kind", VALUES, ids=str)
def test_every_type_through_either_library(tmp_path, kind):
    rng = random.Random(1)
    table = numbered([rng.choice([*VALUES[kind], None]) for _ in range(ROWS)], kind)
    ds = lance_go.write_dataset(table, tmp_path, max_rows_per_file=250)
    x, literals = pc.field("x"), pa.array(VALUES[kind], kind)
    filters = [x.is_null(), x.is_valid(), x.isin(literals[:2]), ~x.isin(literals[1:])]
    for literal in literals:
        filters += [x == literal, x != literal, x < literal, x >= literal, ~(x <= literal)]
    expected = [ids(ds, where) for where in filters]

    for library in (lance_go, pylance):
        paged = library.indices.IndexConfig("btree", {"zone_size": 50})
        for index_type in (paged, "BITMAP"):
            library.dataset(tmp_path).create_scalar_index("x", index_type, "x_idx")
            ds, theirs = lance_go.dataset(tmp_path), pylance.dataset(tmp_path)
            assert uses_index(ds, x == literals[-1])
            assert [ids(ds, where) for where in filters] == expected
            assert ids(theirs, "x IS NULL") == expected[0]
            assert uses_index(theirs, "x IS NULL")

    for library in (lance_go, pylance):
        paged = library.indices.IndexConfig("btree", {"zone_size": 50})
        library.dataset(tmp_path).create_scalar_index("x", paged, library.__name__)
    theirs = pylance.dataset(tmp_path)
    assert index_rows(theirs, "lance_go") == index_rows(theirs, "lance")


@pytest.mark.parametrize("index_type", ["BTREE", "BITMAP"])
@pytest.mark.parametrize("version", ["2.0", "2.1", "2.2"])
def test_pylance_queries_and_maintains_ours(tmp_path, index_type, version):
    rng = random.Random(2)
    table = numbered([rng.choice([None, rng.randrange(0, 6000, 50)]) for _ in range(12_000)])
    ds = lance_go.write_dataset(
        table, tmp_path, max_rows_per_file=7000, data_storage_version=version
    )
    ds.create_scalar_index("x", index_type)
    theirs = pylance.dataset(tmp_path)
    filters = ["x < 30", "x > 5900", "x BETWEEN 2000 AND 2600", "x IN (5, 100, 4000)"]
    for _ in range(2):
        for where in filters:
            assert uses_index(theirs, where)
            expected = ids(theirs, where, use_scalar_index=False)
            assert ids(theirs, where) == ids(lance_go.dataset(tmp_path), where) == expected
        theirs.insert(table.slice(0, 500))
        theirs.delete("id % 3 = 0")
        theirs.optimize.optimize_indices()
        theirs.optimize.compact_files()


LABEL_FILTERS = [
    "array_has(x, 'a')",
    "array_has(x, 'missing')",
    "array_has_any(x, ['a', 'b'])",
    "array_has_all(x, ['common', 'b'])",
    "array_has_all(x, ['a', 'b'])",
    "NOT array_has(x, 'common')",
    "NOT array_has_any(x, ['common', 'b'])",
    "array_has(x, 'a') OR array_has(x, 'c')",
]


@pytest.mark.parametrize("builder", [lance_go, pylance], ids=["ours", "theirs"])
@pytest.mark.parametrize("kind", [pa.list_(pa.string()), pa.large_list(pa.string())], ids=str)
def test_label_lists(tmp_path, builder, kind):
    rng = random.Random(3)
    labels = [*"abcdefghijklmnopqrstuvwxyz", None]
    lists = [["common", *rng.choices(labels, k=rng.randrange(4))] for _ in range(ROWS)]
    table = numbered([*lists, None, [], [None], ["b", "b"], ["z"]], kind)
    lance_go.write_dataset(table, tmp_path, max_rows_per_file=250)
    builder.dataset(tmp_path).create_scalar_index("x", "LABEL_LIST")
    for _ in range(2):
        ds, theirs = lance_go.dataset(tmp_path), pylance.dataset(tmp_path)
        for where in LABEL_FILTERS:
            assert uses_index(ds, where), where
            assert ids(ds, where) == ids(ds, where, use_scalar_index=False), where
            assert ids(theirs, where) == ids(theirs, where, use_scalar_index=False), where
        ds.insert(table.slice(ROWS - 20))
        ds.delete("id % 7 = 0")
        ds.optimize.optimize_indices()
        ds.optimize.compact_files()


def test_members_of_structs_and_odd_names(tmp_path):
    members = [None if i % 10 == 0 else {"y.z": i, "Other": -i} for i in range(100)]
    ds = lance_go.write_dataset(numbered(members), tmp_path)
    ds.create_scalar_index("x.`y.z`", "BTREE")
    ds.create_scalar_index("X.other", "BITMAP")
    described = [(index.name, index.field_names) for index in ds.describe_indices()]
    assert described == [("x.Other_idx", ["x.Other"]), ("x.`y.z`_idx", ["x.`y.z`"])]
    for where, expected in {
        "x.`y.z` < 3": [1, 2],
        "x.`y.z` IS NULL": list(range(0, 100, 10)),
        "x.Other = -7": [7],
    }.items():
        assert uses_index(ds, where)
        assert ids(ds, where) == ids(pylance.dataset(tmp_path), where) == expected


@pytest.fixture
def mixed(tmp_path):
    rows = range(20_000)
    table = pa.table({"id": rows, "kind": [i % 3 for i in rows], "plain": [i % 11 for i in rows]})
    ds = lance_go.write_dataset(table, tmp_path, max_rows_per_file=8000)
    ds.create_scalar_index("id", "BTREE")
    ds.create_scalar_index("kind", "BITMAP")
    ds.insert(table.slice(0, 50))
    return ds


@pytest.mark.parametrize(
    ("where", "used"),
    [
        ("id = 5", {"id"}),
        ("id < 4000", {"id"}),
        ("id < 6000", set()),
        ("id != 5", set()),
        ("NOT (id > 5)", {"id"}),
        ("id IS NULL", {"id"}),
        ("(id < 9) IS TRUE", {"id"}),
        ("id = 5 AND id IS NOT NULL AND plain IS NOT NULL", {"id"}),
        ("kind = 1", set()),
        ("kind = 7", {"kind"}),
        ("id < 100 AND kind = 1 AND plain > 3", {"id", "kind"}),
        ("id < 100 OR kind = 7", {"id", "kind"}),
        ("id < 100 OR plain = 3", set()),
        ("(id < 100 AND plain = 3) OR (id > 19900 AND kind = 2)", {"id", "kind"}),
        ("id + 1 = 5", set()),
    ],
)
def test_the_planner_uses_an_index_for_a_small_share(mixed, where, used):
    plan = mixed.scanner(filter=where).explain_plan()
    assert {name for name in ("id", "kind") if f"{name}_idx" in plan} == used
    assert "_idx" not in mixed.scanner(filter=where, use_scalar_index=False).explain_plan()
    expected = ids(pylance.dataset(mixed.uri), where, use_scalar_index=False)
    assert ids(mixed, where) == expected
    assert ids(mixed, where, limit=4, offset=1) == expected[1:5]
    assert mixed.count_rows(where) == len(expected)
    assert [i for f in mixed.get_fragments() for i in ids(f, where)] == expected


def test_changes_find_their_rows_through_an_index(mixed, events):
    source = pa.table({"id": [19_000], "kind": [0], "plain": [-1]})
    for change in (
        lambda ds: ds.delete("id = 100"),
        lambda ds: ds.update({"plain": "-1"}, "id = 9000"),
        lambda ds: ds.merge_insert("id").when_matched_update_all().execute(source),
    ):
        change(lance_go.dataset(mixed.uri))
        loads = [event["type"] for event in events("io_events")]
        assert loads == ["open_scalar_index", "load_scalar_part"]
    assert ids(lance_go.dataset(mixed.uri), "plain = -1 OR id = 100") == [9000, 19_000]


@pytest.mark.parametrize("stable", [False, True])
@pytest.mark.parametrize("kind", ["BTREE", "BITMAP"])
def test_a_scan_of_one_fragment_loads_only_the_segment_that_covers_it(tmp_path, kind, stable):
    table = pa.table({"id": range(400), "k": [i % 50 for i in range(400)]})
    options = {"max_rows_per_file": 100, "enable_stable_row_ids": stable}
    ds = lance_go.write_dataset(table.slice(0, 200), tmp_path, **options)
    ds.create_scalar_index("k", kind)
    lance_go.write_dataset(table.slice(200), tmp_path, mode="append", **options)
    lance_go.dataset(tmp_path).optimize.optimize_indices(num_indices_to_merge=0)
    ds, stats = lance_go.dataset(tmp_path), []
    last = ds.get_fragments()[-1:]
    scanner = ds.scanner(fragments=last, filter="k = 7", scan_stats_callback=stats.append)
    assert scanner.to_table()["id"].to_pylist() == [307, 357]
    assert stats[0].indices_loaded == 1


@pytest.mark.parametrize(
    ("kind", "options", "error", "message"),
    [
        ("bitmap", {"zone_size": 5}, TypeError, 'a BITMAP index has no option "zone_size"'),
        ("btree", {"zone_size": "many"}, TypeError, "zone_size is of type int64"),
        ("btree", {"zone_size": 0}, ValueError, "zone_size.* is from 1 to"),
        ("hash", {"zone_size": 5}, NotImplementedError, "choose .*BTREE, BITMAP, LABEL_LIST"),
    ],
)
def test_each_kind_checks_its_own_options(tmp_path, kind, options, error, message):
    ds = lance_go.write_dataset(pa.table({"id": [1]}), tmp_path)
    with pytest.raises(error, match=message):
        ds.create_scalar_index("id", lance_go.indices.IndexConfig(kind, options))
    assert ds.version == 1


@pytest.mark.parametrize("builder", [lance_go, pylance], ids=["ours", "pylance's"])
def test_bitmaps_count_what_a_scan_does(tmp_path, builder):
    rng = random.Random(5)

    def rows(count):
        colours = rng.choices(["red", "绿", "blue", None], [30, 3, 1, 3], k=count)
        tags = [rng.choice([None, [], ["a"], ["a", "b"], ["b", "b", None]]) for _ in colours]
        sizes = [rng.randrange(300) for _ in colours]
        return pa.table({"colour": colours, "size": sizes, "tags": tags})

    built = builder.write_dataset(rows(75_000), tmp_path, max_rows_per_file=70_001)
    built.create_scalar_index("colour", "BITMAP")
    built.create_scalar_index("tags", "LABEL_LIST")
    built.insert(rows(100))
    built.create_scalar_index("size", "BITMAP")
    built.insert(rows(100))
    built.delete("size % 7 = 0")
    ds = lance_go.dataset(tmp_path)
    tallied = [
        "colour = 'red'",
        "colour != '绿'",
        "colour IS NULL",
        "colour = 'none'",
        "size < 100 OR colour = 'blue'",
        "colour = 'red' AND (size > 200 OR array_has_all(tags, ['a', 'b']))",
        "array_has_any(tags, ['a', 'b'])",
    ]
    for where in [*tallied, "size > 9", "NOT array_has_any(tags, ['a'])"]:
        assert ds.count_rows(where) == ds.count_rows(where, use_scalar_index=False), where
        assert sum(f.count_rows(where) for f in ds.get_fragments()) == ds.count_rows(where), where
        plan = ds.scanner(filter=where).analyze_plan(count_rows=True)
        assert ("_idx" in plan) == (where in tallied), plan


@pytest.mark.parametrize("matches", [2000, 5000, 9000])
def test_thousands_of_matches_come_in_order_whether_scattered_or_not(tmp_path, matches):
    ids = list(range(60_000))
    shuffled = random.Random(0).sample(ids, len(ids))
    table = pa.table({"id": ids, "shuffled": shuffled, "text": [f"第{i}行" for i in ids]})
    ds = lance_go.write_dataset(table, tmp_path, max_rows_per_file=21_000)
    for column in "id", "shuffled":
        ds.create_scalar_index(column, "BTREE")
    ds.delete("id % 11 = 0")
    for column in "id", "shuffled":
        where = f"{column} BETWEEN 20000 AND {20_000 + matches}"
        assert "_idx" in ds.scanner(filter=where).analyze_plan()
        wanted = pylance.dataset(tmp_path).to_table(filter=where, use_scalar_index=False)
        assert ds.to_table(filter=where) == wanted
        assert ds.to_table(filter=where, offset=700, limit=900) == wanted.slice(700, 900)
