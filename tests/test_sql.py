"""`ds.sql`, beside DataFusion over the same rows in memory."""

import datetime as dt

import datafusion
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
