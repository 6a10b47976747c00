"""pandas, pyarrow, DuckDB and Polars, given our objects as they are."""

import datetime as dt
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest

import lance_go as lance
from support import run_python

N = 40
DAY = dt.datetime(2024, 1, 1)
COLUMNS = {
    "bool": (pa.bool_(), lambda i: i % 2 == 0),
    "int8": (pa.int8(), int),
    "uint64": (pa.uint64(), lambda i: 2**63 + i),
    "float32": (pa.float32(), lambda i: i / 4),
    "decimal": (pa.decimal128(9, 2), lambda i: Decimal(i) / 4),
    "string": (pa.string(), lambda i: f"v{i:02}"),
    "large_string": (pa.large_string(), lambda i: f"v{i:02}"),
    "dictionary": (pa.dictionary(pa.int8(), pa.string()), lambda i: f"v{i:02}"),
    "binary": (pa.binary(), lambda i: bytes([65 + i])),
    "date": (pa.date32(), lambda i: (DAY + dt.timedelta(i)).date()),
    "time": (pa.time64("us"), lambda i: dt.time(1, i)),
    "timestamp": (pa.timestamp("ns"), lambda i: DAY + dt.timedelta(hours=i)),
    "utc": (
        pa.timestamp("us", "UTC"),
        lambda i: (DAY + dt.timedelta(hours=i)).replace(tzinfo=dt.timezone.utc),
    ),
    "duration": (pa.duration("us"), lambda i: dt.timedelta(seconds=i)),
}
TABLE = pa.table(
    {
        "id": range(N),
        **{
            name: pa.array([None if i % 9 == 8 else make(i) for i in range(N)], kind)
            for name, (kind, make) in COLUMNS.items()
        },
        "nested": [{"x": i} for i in range(N)],
    }
)


@pytest.fixture(scope="module")
def ds(tmp_path_factory):
    return lance.write_dataset(TABLE, tmp_path_factory.mktemp("frames"), max_rows_per_file=25)


@pytest.fixture
def scans(ds, monkeypatch):
    """The arguments of each scan of ds."""
    seen, scan = [], ds._scan
    monkeypatch.setattr(
        ds, "_scan", lambda arguments: seen.append(arguments) or scan(arguments), raising=False
    )
    return seen


def test_a_frame_comes_back_as_it_was(tmp_path):
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 3], "Int64"),
            "flag": pd.array([True, None, False], "boolean"),
            "text": ["a", None, "c"],
            "when": pd.date_range("2024-03-09", periods=3, tz="America/New_York"),
            "size": pd.Categorical(["s", "l", None], ["s", "m", "l"], ordered=True),
        },
        index=pd.Index(["x", "y", "z"], name="key"),
    )
    ds = lance.write_dataset(frame, tmp_path)
    pd.testing.assert_frame_equal(ds.to_pandas(), frame)
    pd.testing.assert_frame_equal(ds.take([2, 0]).to_pandas(), frame.iloc[[2, 0]])
    pd.testing.assert_frame_equal(ds.get_fragment(0).to_pandas(filter="count = 3"), frame.iloc[[2]])
    if hasattr(pd.DataFrame, "from_arrow"):  # from pandas 3
        assert list(pd.DataFrame.from_arrow(ds.scanner(["count"]))["count"].dropna()) == [1, 3]


@pytest.mark.parametrize("name", COLUMNS)
def test_duckdb_pushes_down(ds, scans, name):
    link, value = duckdb.connect(), COLUMNS[name][1](20)
    typed = f"$1::{link.from_arrow(TABLE.select([name])).types[0]}"
    for condition in (
        f'"{name}" = {typed}',
        f'"{name}" < {typed}',
        f'"{name}" IS NULL OR "{name}" >= {typed}',
    ):
        found, expected = (
            link.register("t", source)
            .execute(f"SELECT id FROM t WHERE {condition} ORDER BY id", [value])
            .fetchall()
            for source in (ds, TABLE)
        )
        assert found == expected != []
    assert all(set(scan["columns"]) <= {"id", name} for scan in scans)
    # DuckDB keeps comparisons of these types to itself, whatever the source.
    kept = ["timestamp", "duration", *(["decimal"] if duckdb.__version__.startswith("1.") else [])]
    assert any("filter" in scan for scan in scans) or name in kept


def test_duckdb_reads_scanners_and_nested_fields(ds):
    scanner = ds.scanner(["id"], "id < 5")
    link = duckdb.connect().register("scanner", scanner).register("t", ds)
    assert link.sql("SELECT sum(a.id) FROM scanner a JOIN scanner b USING (id)").fetchall() == [
        (10,)
    ]
    assert link.sql("SELECT id FROM t WHERE nested.x IN (3, 30) ORDER BY id").fetchall() == [
        (3,),
        (30,),
    ]
    assert link.sql("SELECT count(*) FROM t").fetchall() == [(N,)]


@pytest.mark.parametrize("name", COLUMNS)
def test_polars_pushes_down(ds, scans, name):
    column, value = pl.col(name), COLUMNS[name][1](20)
    for condition in (column == value, column != value, column.is_null()):
        found = pl.scan_pyarrow_dataset(ds).filter(condition).select("id").collect()
        assert found["id"].to_list() == pl.DataFrame(TABLE).filter(condition)["id"].to_list()
    assert all(set(scan["columns"]) <= {"id", name} for scan in scans)
    assert "filter" in scans[-1]


def test_pyarrows_own_operations(ds, tmp_path):
    narrow = lance.dataset(ds.uri, default_scan_options={"columns": ["id", "int8"]})
    assert isinstance(ds, pyarrow.dataset.Dataset)
    assert narrow.sort_by([("id", "descending")]).head(1)["id"].to_pylist() == [N - 1]
    assert narrow.filter(pyarrow.dataset.field("id") < 3).count_rows() == 3
    assert narrow.join(narrow, "id", right_suffix="_right").count_rows() == N
    assert len(pl.DataFrame(narrow)) == N
    for folder, source in ("dataset", narrow), ("scanner", narrow.scanner()):
        pyarrow.dataset.write_dataset(source, tmp_path / folder, format="parquet")
        assert (
            pyarrow.dataset.dataset(tmp_path / folder).to_table().sort_by("id") == narrow.to_table()
        )


def test_no_pyarrow_function_crashes_or_silently_finds_nothing(ds):
    script = """
        import sys, lance_go, pyarrow as pa, pyarrow.acero as acero, pyarrow.dataset as pads
        ds = lance_go.dataset(sys.argv[1], default_scan_options={"columns": ["id"]})
        other = pads.dataset(pa.table({"id": [1]}))
        for ours in ds, ds.scanner(), ds.get_fragment(0):
            for name in {*dir(pads.FileSystemDataset), *dir(pads.Scanner), *dir(pads.Fragment)}:
                try:
                    name.startswith("_") or getattr(ours, name)()
                except (TypeError, AttributeError, NotImplementedError):
                    pass
        for use in (
            lambda: pads.Scanner.from_dataset(ds),
            lambda: pads.Scanner.from_fragment(ds.get_fragment(0)),
            lambda: acero.Declaration("scan", acero.ScanNodeOptions(ds)),
            lambda: other.join(lance_go.write_dataset(pa.table({"id": [1]}), "memory://"), "id"),
        ):
            try:
                print(len(use().to_table()))
            except (OSError, TypeError) as error:
                print("to_reader" in str(error) or isinstance(error, TypeError))
    """
    assert run_python(script, ds.uri).split() == ["True"] * 4
