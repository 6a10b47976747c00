"""NGRAM, ZONEMAP, BLOOMFILTER and JSON indices: built by either library, and used by both."""

import datetime
import decimal
import json
import random

import lance as pylance
import pyarrow as pa
import pytest
from lance.file import LanceFileReader

import lance_go

ROWS = 3000
both = pytest.mark.parametrize("builder", [lance_go, pylance], ids=["ours", "pylance"])


def make(rows=ROWS, first=0):
    rng, ids = random.Random(first), range(first, first + rows)
    words = [
        "Straße",
        "CAFÉ",
        "héllo",
        "索引缓存",
        "ＡＢＣ1",
        "\u212aelvin",
        "a_b%c",
        "Æon",
        "x",
        "",
    ]
    odd = {5: float("nan"), 6: -float("nan"), 7: -0.0, 700: 0.0, 8: float("-inf")}

    def holed(values):
        return [None if i % 97 == 96 else value for i, value in zip(ids, values, strict=True)]

    documents = [
        {"n": i, "f": i / 2 + 0.25, "k": f"key{i}", "b": i % 50 == 0, "o": {"n": -i}}
        if i % 31
        else {"n": None}
        for i in ids
    ]
    return pa.table(
        {
            "id": ids,
            "x": holed([odd.get(i, i + 0.5) for i in ids]),
            "small": pa.array([i // 30 - 50 for i in ids], pa.int8()),
            "day": [datetime.date(2020, 1, 1) + datetime.timedelta(i) for i in ids],
            "price": [decimal.Decimal(i - 100) / 100 + decimal.Decimal("0.00") for i in ids],
            "s": holed([f"{i:05} {rng.choice(words)}{rng.choice(words[3:])} w{i}z" for i in ids]),
            "j": pa.array(holed(map(json.dumps, documents)), pa.json_()),
        }
    )


def zones(**options):
    return "zonemap", {"rows_per_zone": 100, **options}


BLOOM = "bloomfilter", {"number_of_items": 100, "probability": 0.001}


def at(path, target):
    return "json", {"path": path, "target_index_type": target}


# A column, its index, and filters that use it.
CASES = [
    (
        "s",
        ("ngram", {}),
        ["contains(s, 'w123z')", "contains(s, 'Straße')", "s LIKE '%llo索%'", "s ILIKE '%KELVINx%'"]
        + ["s ILIKE '%café%'", "s LIKE '0012%'", "regexp_like(s, 'w12(3z)+$')", "s LIKE '%w12_z'"]
        + ["contains(s, 'Æon a')", "contains(s, 'BC1x')", "contains(s, 'absent')"],
    ),
    ("x", zones(), ["x = 0", "x > 2990", "x < 0", "x IN (9.5, 2000.5)", "x IS NULL"]),
    ("s", zones(), ["s LIKE '0012%'", "s < '00020'"]),
    ("day", zones(), ["day = DATE '2021-01-01'"]),
    ("price", zones(), ["price BETWEEN -0.5 AND 0.5"]),
    ("x", BLOOM, ["x = 0", "x IN (9.5, 2000.5, 0.25)", "x IS NULL"]),
    ("id", BLOOM, ["id = 1234", "id IN (1, 2, 3, 2999)"]),
    ("small", BLOOM, ["small = -3"]),
    ("day", BLOOM, ["day = DATE '2021-01-01'"]),
    ("j", at("n", "btree"), ["json_get_int(j, 'n') < 40", "json_get_int(j, 'n') IS NULL"]),
    ("j", at("f", "btree"), ["json_get_float(j, 'f') = 10.25"]),
    ("j", at("b", "bitmap"), ["json_get_bool(j, 'b')", "json_get_bool(j, 'b') = true"]),
    ("j", at("k", "ngram"), ["contains(json_get_string(j, 'k'), 'y123')"]),
    ("j", at("$.o.n", "btree"), ["json_get_int(json_get(j, 'o'), 'n') = -77"]),
]


def create(ds, column, kind, name="i"):
    config = (pylance if isinstance(ds, pylance.LanceDataset) else lance_go).indices.IndexConfig
    ds.create_scalar_index(column, config(*kind), name)


def check(uri, filters):
    ours, theirs = lance_go.dataset(uri), pylance.dataset(uri)
    for sql in filters:
        assert "@i(" in ours.scanner(filter=sql).explain_plan(), sql
        for ds in (ours, theirs):
            scanned = ds.to_table(["id"], sql, use_scalar_index=False)["id"].to_pylist()
            assert sorted(ds.to_table(["id"], sql)["id"].to_pylist()) == sorted(scanned), sql


@both
@pytest.mark.parametrize(("column", "kind", "filters"), CASES)
def test_answers_through_changes_compaction_and_upkeep(tmp_path, builder, column, kind, filters):
    stable = len(filters) % 2 == 0
    ds = builder.write_dataset(
        make(), tmp_path, max_rows_per_file=750, enable_stable_row_ids=stable
    )
    ds.delete("id % 11 = 10 OR id BETWEEN 1000 AND 1200")
    create(ds, column, kind)
    check(tmp_path, filters)
    ds = lance_go.dataset(tmp_path)
    ds.optimize.compact_files(target_rows_per_fragment=1200)
    assert ds.stats.index_stats("i")["num_unindexed_rows"] == 0
    check(tmp_path, filters)
    ds.insert(make(200).cast(ds.schema))
    ds.optimize.optimize_indices()
    assert pylance.dataset(tmp_path).stats.index_stats("i")["num_unindexed_rows"] == 0
    check(tmp_path, filters)


@pytest.mark.parametrize(("column", "kind"), [("s", ("ngram", {})), ("x", zones()), ("id", BLOOM)])
def test_files_hold_what_pylances_do(tmp_path, column, kind):
    def rows(library):
        ds = library.write_dataset(make(), tmp_path / library.__name__, max_rows_per_file=1000)
        create(ds, column, kind)
        (path,) = (tmp_path / library.__name__).glob("_indices/*/*")
        return LanceFileReader(str(path)).read_all().to_table().to_pylist()

    assert rows(lance_go) == rows(pylance)


@both
@pytest.mark.parametrize(("column", "kind", "filters"), CASES)
def test_upkeep_keeps_what_it_has_of_unchanged_fragments(tmp_path, builder, column, kind, filters):
    create(builder.write_dataset(make(), tmp_path, max_rows_per_file=750), column, kind)
    ds = lance_go.dataset(tmp_path)
    ds.delete("id = 5 OR id BETWEEN 800 AND 1100")
    ds.optimize.compact_files(target_rows_per_fragment=400)
    assert [fragment.fragment_id for fragment in ds.get_fragments()].count(0) == 1
    check(tmp_path, filters)
    changed = make(50, 4000).select([column]).append_column("key", pa.array(range(2300, 2350)))
    if column != "id":  # The last fragment gets new values in place.
        ds.merge_insert("id").when_matched_update_all().execute(
            changed.rename_columns([column, "id"])
        )
    ds.insert(make(200).cast(ds.schema))
    ds.optimize.optimize_indices(num_indices_to_merge=1)
    assert ds.stats.index_stats("i")["num_unindexed_rows"] == 0
    check(tmp_path, filters)


def test_a_needle_without_a_trigram_is_scanned_for(tmp_path):
    ds = lance_go.write_dataset(make(), tmp_path)
    ds.create_scalar_index("s", "NGRAM")
    texts = make()["s"].drop_null().to_pylist()
    for needle in ("引缓存", "ll", "a_b", ""):
        assert (
            ds.count_rows(f"contains(s, '{needle}')") == sum(needle in text for text in texts) > 0
        )
    assert ds.count_rows("regexp_like(s, 'w1z|w2z')") == 2
    assert ds.count_rows("NOT contains(s, 'w1z')") == len(texts) - 1


def test_zones_span_chunks_and_lists_span_containers(tmp_path):
    count = 150_000
    table = pa.table({"id": range(count), "s": [f"row{i % 70_000}." for i in range(count)]})
    ds = lance_go.write_dataset(table, tmp_path)
    create(ds, "s", ("ngram", {}))
    check(tmp_path, ["contains(s, 'w65535.')", "contains(s, 'row6999')", "contains(s, 'row11')"])
    ds.drop_index("i")
    for kind in (zones(rows_per_zone=7000), ("bloomfilter", {"number_of_items": 7000})):
        create(ds, "id", kind)
        assert 22 in ds.stats.index_stats("i")["segments"][0].values()
        check(tmp_path, ["id IN (65535, 65536, 149999)"])


@pytest.mark.parametrize("kind", [zones(rows_per_zone=7), ("bloomfilter", {"number_of_items": 7})])
@pytest.mark.parametrize("of", [pa.int32(), pa.uint32(), pa.int64(), pa.uint64()])
def test_zones_of_unsorted_integers_with_runs(tmp_path, kind, of):
    top = 2 ** (of.bit_width - 1)
    middle = 0 if pa.types.is_signed_integer(of) else top
    values = [middle + (i // 7 - 25) * 10 + (i // 2 * 5) % 7 for i in range(350)]
    ds = lance_go.write_dataset(pa.table({"id": range(350), "v": pa.array(values, of)}), tmp_path)
    create(ds, "v", kind)
    assert [ds.count_rows(f"v = {v}") for v in values] == [values.count(v) for v in values]
    check(tmp_path, [f"v = {values[3]}", f"v = {values[-3]}"])


def test_a_zone_map_finds_the_null_lists(tmp_path):
    table = pa.table({"id": range(99), "v": [[i] if i % 50 else None for i in range(99)]})
    create(lance_go.write_dataset(table, tmp_path), "v", zones())
    check(tmp_path, ["v IS NULL"])


def test_the_type_of_a_json_path(tmp_path):
    def documents(*values):
        return pa.table({"j": pa.array([json.dumps({"v": v}) for v in values], pa.json_())})

    ds = lance_go.write_dataset(documents(*range(20)), tmp_path)
    ds.insert(documents(2.5))
    create(ds, "j", at("v", "btree"))
    assert ds.describe_indices()[0].details["target_data_type"] == "float64"
    ds.insert(documents("2.5", "none", {}))
    ds.optimize.optimize_indices()
    assert ds.describe_indices()[0].num_rows_indexed == 24
    assert ds.count_rows("json_get_float(j, 'v') = 2.5") == 2
    # Fragments are read at once, so the text may be met before the fraction.
    with pytest.raises(ValueError, match=r"two types, (int|float)64 and utf8"):
        create(ds, "j", at("v", "bitmap"))
    assert len(list((tmp_path / "_indices").glob("*/*"))) == 4


@pytest.mark.parametrize(
    ("column", "kind", "error", "message"),
    [
        ("id", ("ngram", {}), TypeError, "needs strings"),
        ("price", BLOOM, ValueError, "needs integers"),
        ("id", ("bloomfilter", {"probability": 1}), ValueError, "between 0 and 1"),
        ("id", zones(rows_per_zone=0), ValueError, "rows_per_zone"),
        ("id", at("n", "btree"), TypeError, "needs a JSON column"),
        ("j", at("o", "btree"), ValueError, "object or an array"),
        ("j", at("n", "json"), ValueError, "target_index_type"),
        ("j", ("json", {}), ValueError, "needs the options"),
    ],
)
def test_bad_requests(tmp_path, column, kind, error, message):
    ds = lance_go.write_dataset(make(10), tmp_path)
    with pytest.raises(error, match=message):
        create(ds, column, kind)
    assert ds.latest_version == 1


def test_compaction_names_an_index_that_it_leaves_behind(tmp_path, events):
    pylance.write_dataset(make(20), tmp_path, max_rows_per_file=10).create_scalar_index("s", "FM")
    lance_go.dataset(tmp_path).optimize.compact_files()
    warned = [e["index_name"] for e in events("io_events") if e["type"] == "index_loses_coverage"]
    assert warned == ["s_idx"]
