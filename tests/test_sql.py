"""`ds.sql`, beside DataFusion over the same rows in memory."""

import datetime as dt

import datafusion
import lance as pylance
import pyarrow as pa
import pytest

import lance_go as lance
from lance_go._ops import sql

N = 600


def cycle(values, kind=None):
    return pa.array([values[i % len(values)] for i in range(N)], kind)


TABLE = pa.table(
    {
        "id": pa.array(range(N), pa.int32()),
        "s": cycle(["a", "it's", None, "文件", "a\\b", "%", "B"]),
        "f": cycle([0.1, -0.0, 0.0, None, float("nan"), 2.5, 1e30, -1, 7, 8, 9], pa.float32()),
        "at": pa.array(range(N), pa.timestamp("s")),
        "zoned": pa.array(range(N), pa.timestamp("ms", "Asia/Shanghai")),
        "day": pa.array(range(N), pa.date32()),
        "ok": cycle([True, False, None]),
        "tags": cycle([["x"], [], None, ["y", None], ["x", "y"]]),
        "box": cycle([{"n": 1}, None, {"n": 2}, {"n": None}]),
        "Odd Name": cycle([b"\x00", b"'"]),
    }
)


@pytest.fixture(scope="module")
def ds(tmp_path_factory):
    ds = lance.write_dataset(TABLE, tmp_path_factory.mktemp("sql"), max_rows_per_file=250)
    ds.create_scalar_index("id", "BTREE")
    return ds


@pytest.fixture
def pushed(monkeypatch):
    """The arguments of the last query's scan."""
    seen, original = {}, sql._as_dataset

    def spy(snapshot, arguments, schema):
        seen.clear()
        seen.update(arguments)
        return original(snapshot, arguments, schema)

    monkeypatch.setattr(sql, "_as_dataset", spy)
    return seen


def rows(builder):
    return builder.build().to_stream_reader().read_all().to_pylist()


def expected(text):
    context = datafusion.SessionContext(datafusion.SessionConfig().with_target_partitions(1))
    context.register_record_batches("dataset", [TABLE.to_batches()])
    return context.sql(text).to_pylist()


@pytest.mark.parametrize(
    "condition",
    [
        "id BETWEEN 5 AND 9 OR id = 300",
        "id > 2.5",
        "s NOT IN ('a', 'b', 'c', 'it''s')",
        "s IN ('a\\b', '文件', 'x', 'y') AND ok",
        "s LIKE 'a%' OR s NOT LIKE '_'",
        "f > 0.1",
        "f = 0",
        "f >= arrow_cast(0.1, 'Float32')",
        "NOT (f < 2) OR f IS NULL",
        "at > '1970-01-01 00:09:00'",
        "zoned <= '1970-01-01T08:00:00.010+08:00'",
        "day < DATE '1970-02-01' AND ok IS FALSE",
        "array_has(tags, 'x')",
        "NOT array_has(tags, 'x')",
        "array_has_any(tags, ['y', 'z'])",
        "box.n = 2",
        "\"Odd Name\" = X'27'",
    ],
)
def test_a_filter_and_a_limit_reach_the_scan(ds, pushed, condition):
    for text, limit in ("", None), (" LIMIT 3 OFFSET 2", 5):
        text = f"SELECT id FROM dataset WHERE {condition}{text}"
        assert rows(ds.sql(text)) == expected(text) != []
        assert "filter" in pushed and pushed.get("limit") == limit


@pytest.mark.parametrize(
    "text",
    [
        "SELECT count(*) FROM dataset",
        "SELECT count(*) FROM dataset WHERE id < 7",
        "SELECT 1 + 1",
        "SELECT * EXCEPT (f) FROM dataset LIMIT 9",
        "SELECT id FROM dataset WHERE id > 5 AND s ILIKE 'b' LIMIT 4",
        "SELECT id FROM dataset WHERE id > 5 ORDER BY id DESC LIMIT 4",
        "SELECT id FROM (SELECT id FROM dataset LIMIT 10) WHERE id > 7 LIMIT 5",
        "SELECT s, sum(id) FROM dataset WHERE ok GROUP BY s ORDER BY s LIMIT 3",
        "SELECT id, (SELECT max(id) FROM dataset) AS top FROM dataset WHERE id < 2",
        "SELECT id FROM dataset WHERE id < 3 UNION ALL SELECT id FROM dataset WHERE id > 597 ORDER BY 1",
        "SELECT a.id, b.s FROM dataset a JOIN dataset b ON a.id + 9 = b.id WHERE a.id < 3 ORDER BY 1",
        "SELECT id, sum(id) OVER () AS total FROM dataset WHERE id < 50 LIMIT 2",
        "SELECT unnest(tags) AS tag FROM dataset LIMIT 7",
    ],
)
def test_queries(ds, text):
    assert rows(ds.sql(text)) == expected(text)


def test_a_look_up_uses_the_index(ds, events):
    query = lance.dataset(ds.uri).sql("SELECT s FROM dataset WHERE id = $1", parameters=[3])
    events("execution")
    assert rows(query) == [{"s": "文件"}]
    assert any(event["index_comparisons"] for event in events("execution"))


def test_parameters_stay_data(ds):
    text = "SELECT count(*) AS n FROM dataset WHERE s = $s AND at < $at"
    for value, count in ("it's", 2), ("' OR TRUE OR '", 0), ("\\", 0), (None, 0):
        values = {"s": value, "at": dt.datetime(1970, 1, 1, 0, 0, 10)}
        assert rows(ds.sql(text, parameters=values)) == [{"n": count}]


def test_the_builder(ds):
    query = ds.sql("SELECT _rowid, _rowaddr, tag FROM t JOIN more USING (id)").table_name("T")
    query.with_row_id().with_row_addr().register_arrow("more", {"id": [251], "tag": ["x"]})
    assert rows(query) == [{"_rowid": 2**32 + 1, "_rowaddr": 2**32 + 1, "tag": "x"}]
    batches = ds.sql("SELECT id FROM dataset").batch_size(100).build().to_batch_records()
    assert max(map(len, batches)) == 100
    with pytest.raises(ValueError, match="hide"):
        rows(query.register_arrow("t", {"id": [1]}))
    blobs = lance.write_dataset({"b": lance.blob_array([b"abc"])}, "memory://")
    assert rows(blobs.sql("SELECT b FROM dataset").blob_handling("all_binary")) == [{"b": b"abc"}]


@pytest.mark.parametrize(
    "text",
    [
        "DELETE FROM dataset",
        "COPY dataset TO '{}/out.csv'",
        "CREATE EXTERNAL TABLE x STORED AS CSV LOCATION '{}'",
        "SELECT nope FROM dataset",
        "SELECT id / 0 FROM dataset",
        "SELECT $1 FROM dataset",
        "SELEC",
    ],
)
def test_anything_but_a_sound_query_is_a_value_error(ds, tmp_path, text):
    with pytest.raises(ValueError):
        rows(ds.sql(text.format(tmp_path)))
    assert list(tmp_path.iterdir()) == []


def test_a_wrong_table_name_is_told_the_right_one(ds):
    with pytest.raises(ValueError, match="named 'items': the dataset is called 'dataset'"):
        rows(ds.sql("SELECT * FROM items"))


DOCUMENTS = [
    '{"名": "甲", "n": 1, "ok": true, "box": {"f": 1.5}, "tags": ["x", "y"]}',
    '{"名": null, "n": 7, "ok": false, "box": {}, "tags": []}',
    "{}",
    None,
]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT json_get_string(j, '名') a, JSON_GET_INT(j, 'n') b, json_get_bool(j, 'ok') c FROM t",
        "SELECT json_extract(j, '$.box') a, json_get_float(json_get(j, 'box'), 'f') b FROM t",
        "SELECT json_get_string(json_get(j, 'tags'), '1') a, json_exists(j, '$.box.f') b FROM t",
        "SELECT id FROM t WHERE json_array_contains(j, '$.tags', 'y') OR json_get_int(j, 'n') > 5",
        "SELECT id FROM t WHERE json_get_float(json_get(j, 'box'), 'f') > 1 LIMIT 1",
        "SELECT sum(json_array_length(j, '$.tags')) n FROM t WHERE contains_tokens(s, 'fox')",
    ],
)
def test_lances_functions_agree_with_pylance(tmp_path, query):
    texts = ["red fox", "fox", "foxes", None]
    table = pa.table({"id": range(4), "j": pa.array(DOCUMENTS, pa.json_()), "s": texts})
    ours, theirs = (
        pa.Table.from_batches(each.sql(query).table_name("t").build().to_batch_records())
        for each in (lance.write_dataset(table, tmp_path), pylance.dataset(tmp_path))
    )
    assert ours.to_pylist() == theirs.to_pylist() != []


def test_a_json_condition_reaches_the_scan(tmp_path):
    documents = [f'{{"n": {n}, "text": "{n * 7919:x}"}}' for n in range(20_000)]
    ds = lance.write_dataset({"j": pa.array(documents, pa.json_())}, tmp_path)
    ds.create_scalar_index(
        "j", lance.indices.IndexConfig("json", {"target_index_type": "btree", "path": "n"})
    )

    def cost(condition):
        query = ds.sql(f"SELECT json_get(j, 'n') n FROM dataset WHERE {condition}").build()
        query.to_batch_records()
        ds.io_stats_incremental()
        assert pa.Table.from_batches(query.to_batch_records()).to_pylist() == [{"n": "5"}]
        return ds.io_stats_snapshot().read_bytes

    assert cost("json_get_int(j, 'n') = 5") * 5 < cost("json_get(j, 'n') = '5'")


def test_a_functions_error_is_its_message_alone(ds):
    with pytest.raises(ValueError, match=r"^cannot compute json_get_int.*invalid JSON[^\n]*value$"):
        rows(ds.sql("SELECT json_get_int(s, 'a') FROM dataset"))
