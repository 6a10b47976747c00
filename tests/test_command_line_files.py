"""The commands that import, export, search, query, index and verify."""

import csv
import datetime as dt
import gzip
import json
from unittest.mock import ANY

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lance_go as lance
from lance_go.__main__ import main
from support import run_python

CLEAN = "id,name,price,day,zip\n1,张三,1234.5,2024-01-02,01234\n2,Ada,2.25,2024-03-04,10001\n"
ROWS = [
    {"id": 1, "name": "张三", "price": 1234.5, "day": dt.date(2024, 1, 2), "zip": "01234"},
    {"id": 2, "name": "Ada", "price": 2.25, "day": dt.date(2024, 3, 4), "zip": "10001"},
]
DAY_FIRST = CLEAN.replace("2024-01-02", "02/01/2024").replace("2024-03-04", "04/03/2024")


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    """Runs a command on the table `t`, and returns what it prints as JSON, or its error."""
    monkeypatch.chdir(tmp_path)

    def run(command, *arguments):
        status = main([command, "t", *arguments, "--json"])
        out, error = capsys.readouterr()
        assert (status, error.count("\n")) in ((0, 0), (1, 1))
        return error if status else [json.loads(line) for line in out.splitlines()]

    return run


def stored():
    return lance.dataset("t").to_table(blob_handling="all_binary").to_pylist()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("it's [1].csv", CLEAN.encode()),
        ("bom.csv", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("semicolons.CSV", CLEAN.replace(",", ";").encode()),
        ("slashes.csv", CLEAN.replace("-0", "/").encode()),
        ("tabs.tsv", CLEAN.replace(",", "\t").encode()),
        ("padded.csv", (CLEAN.replace("\n", ",\n") + ",,,,,\n").encode()),
        ("packed.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)),
        ("lines.jsonl", "\n".join(json.dumps(row, default=str) for row in ROWS).encode()),
        ("array.json", json.dumps(ROWS, default=str, indent=2).encode()),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_table(run, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert run("import", name) == [{"uri": "t", "version": 1, "rows": 2, "columns": ANY}]
    assert stored() == ROWS


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        (CLEAN.encode("gb18030"), ["--encoding", "gb18030"]),
        (("Report,,,,\n" + CLEAN).encode(), ["--skip", "1"]),
        (("Report\n" + CLEAN).encode(), ["--skip", "1"]),
        (CLEAN.replace(",", ";").replace(".", ",").encode(), ["--decimal", ","]),
        (CLEAN.replace("1234.5", '"1,234.5"').encode(), ["--thousands", ","]),
        (CLEAN.replace(",", ", ").encode(), ["--delimiter", ", "]),
        (DAY_FIRST.encode(), ["--date-format", "%d/%m/%Y"]),
        (CLEAN.replace("\n", "\r\n", 1).encode(), ["--encoding", "utf-8"]),
    ],
)
def test_a_doubtful_file_is_refused_with_the_option_that_reads_it(run, tmp_path, content, remedy):
    (tmp_path / "a.csv").write_bytes(content)
    assert remedy[0] in run("import", "a.csv")
    assert not (tmp_path / "t").exists()
    run("import", "a.csv", *remedy)
    assert stored() == ROWS


def test_two_quotes_are_empty_text_unless_the_file_quotes_its_nulls(run, tmp_path):
    for text, row in ('n,s\n1,a\n2,""\n', [2, ""]), ('"n","s"\n"1","a"\n"","b"\n', [None, "b"]):
        (tmp_path / "a.csv").write_text(text)
        run("import", "a.csv", "--mode", "overwrite")
        assert [list(each.values()) for each in stored()] == [[1, "a"], row]


def test_serial_dates_show_as_numbers_until_they_are_named(run, tmp_path):
    serial = CLEAN.replace("2024-01-02", "45293").replace("2024-03-04", "45355")
    (tmp_path / "a.csv").write_text(serial)
    assert {"name": "day", "type": "int64"} in run("import", "a.csv")[0]["columns"]
    again = ["import", "a.csv", "--date-format", "serial", "--mode"]
    assert "--type day=DATE" in run(*again, "overwrite")
    run(*again, "overwrite", "--type", "day=DATE")
    assert "45293" in run("import", "a.csv", "--mode", "append")
    run(*again, "append")
    assert stored() == ROWS * 2
    (tmp_path / "a.csv").write_text("at,n\n45293.75,1.5\n,inf\n")
    run(*again, "overwrite", "--type", "at=TIMESTAMP")
    assert stored() == [{"at": dt.datetime(2024, 1, 2, 18), "n": 1.5}, {"at": None, "n": np.inf}]


def test_no_value_of_a_csv_is_lost_or_guessed(run, tmp_path):
    lines = [f"#{n},{10**20 + n},{n}" for n in range(30_000)]
    (tmp_path / "a.csv").write_text("\n".join(["tag,id,n", *lines, "#,1,0.5"]))
    run("import", "a.csv")
    assert stored()[-2:] == [
        {"tag": "#29999", "id": 10**20 + 29_999, "n": 29_999},
        {"tag": "#", "id": 1, "n": 0.5},
    ]
    (tmp_path / "a.csv").write_text("\n".join(["tag,id,n", *lines, "#,1,n/a"]))
    assert "'n/a'" in run("import", "a.csv", "--mode", "append")
    for name, text in (
        ("a.csv", "at\n01/02/2024 10:00:00\n"),
        ("a.json", '{"at": "01-02-2024 10:00:00"}'),
    ):
        (tmp_path / name).write_text(text)
        found = run("import", name, "--mode", "overwrite")
        assert "--date-format" in found or isinstance(stored()[0]["at"], str)


TABLE = pa.table(
    {
        "id": pa.array([1, -2], pa.int32()),
        "text": ['a "b",\nc', "007"],
        "vector": pa.array([[0.1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
        "half": pa.array([[0.5, 2], None], pa.list_(pa.float16(), 2)),
        "at": pa.array([0, 1], pa.timestamp("ms")),
    }
)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.jsonl", "out.parquet"])
def test_what_is_exported_can_be_appended(run, name):
    lance.write_dataset(TABLE, "t")
    assert run("export", name) == [{"file": name, "rows": 2}]
    assert "--overwrite" in run("export", name)
    assert run("import", name, "--mode", "append")[0]["rows"] == 4
    assert stored() == TABLE.to_pylist() * 2


def test_formulas_stay_text_unless_asked_for(run, tmp_path):
    texts = ["=1+1", "+1", "-1", "@A1", "\t=1", " =1", "＝1", "a=1"]
    kinds = pa.array(texts).dictionary_encode()
    lance.write_dataset({"=name": texts, "kind": kinds, "n": [-1] * 8}, "t")
    for options, mark in ([], "'"), (["--raw"], ""):
        run("export", "out.csv", "--overwrite", *options)
        with open(tmp_path / "out.csv", newline="") as file:
            assert list(csv.reader(file)) == [
                [mark + "=name", "kind", "n"],
                *([mark + text, mark + text, "-1"] for text in texts[:-1]),
                ["a=1", "a=1", "-1"],
            ]


def test_a_folder_becomes_blobs(run, tmp_path):
    (tmp_path / "in" / "图").mkdir(parents=True)
    for name, content in ("b.bin", b"\0" * 70_000), ("图/a.png", b""), (".hidden", b"x"):
        (tmp_path / "in" / name).write_bytes(content)
    run("import", "in")
    assert [blob.size() for blob in lance.dataset("t").take_blobs("content", indices=[0, 1])] == [
        70_000,
        0,
    ]
    run("export", "out.parquet")
    assert pq.read_table("out.parquet").to_pylist() == [
        {"path": "b.bin", "size": 70_000, "content": b"\0" * 70_000},
        {"path": "图/a.png", "size": 0, "content": b""},
    ]


def test_index_search_sql_and_verify(run, tmp_path):
    vectors = np.random.default_rng(0).random((300, 8), np.float32)
    rows = [{"id": n, "text": f"word{n % 100}", "v": v.tolist()} for n, v in enumerate(vectors)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run("import", "a.jsonl", "--type", "v=FLOAT[8]")
    assert run("index", "id") == [{"index": "id_idx", "type": "BTree", "rows": 300, "version": 2}]
    assert "id_idx" in run("index", "id")
    run("index", "text", "--type", "inverted")
    assert run("index", "v", "--option", "num_partitions=2")[0]["rows"] == 300
    assert [row["id"] for row in run("search", "word7", "--filter", "id > 200")] == [207]
    assert run("search", "--vector", str(rows[9]["v"]), "-n", "1", "-c", "id")[0]["id"] == 9
    assert run("search", "word9", "--vector", str(rows[9]["v"]), "-n", "2")[0]["id"] == 9
    query = "SELECT count(*) AS n FROM dataset WHERE id < $top"
    assert run("sql", query, "-p", "top=5") == [{"n": 5}]
    run("sql", query, "-p", "top=7", "-o", "n.csv")
    assert (tmp_path / "n.csv").read_text() == "n\n7\n"
    assert "nope" in run("sql", "SELECT nope FROM dataset")
    assert run("info")[0]["indices"][0]["columns"] == ["id"]
    assert run("versions")[-1]["version"] == 4 and run("advise")[0]["batch_size"]
    assert run("verify") == [
        {
            "version": 4,
            "rows_read": 300,
            "indices_loaded": 3,
            "indices_skipped": 0,
            "files_without_checksums": 0,
        }
    ]
    for pattern in "_indices/*/*.lance", "data/*.lance":
        damaged = next((tmp_path / "t").glob(pattern))
        damaged.write_bytes(damaged.read_bytes()[:-9])
        assert damaged.name in run("verify")
    assert damaged.name in run("export", "out.csv")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.jsonl", "n.csv", "t"]


def test_maintain(run):
    lance.write_dataset({"id": range(40)}, "t", max_rows_per_file=2)
    assert [chore["kind"] for chore in run("maintain", "--dry-run")[0]["left"]] == ["compact"]
    assert run("info")[0]["fragments"] == 20
    assert run("maintain")[0]["left"] == []
    assert run("info")[0]["fragments"] == 1


def test_columns_line_up_in_chinese(tmp_path, capsys):
    lance.write_dataset({"text": ["文件系统", "abcdefg", "长" * 50], "n": [1, 2, 3]}, tmp_path)
    main(["head", str(tmp_path)])
    lines = capsys.readouterr().out.splitlines()
    assert {len(line.encode("gbk")) for line in lines} == {43}  # GBK has a byte for each cell.


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_exported_bytes_can_be_appended_again(run, tmp_path, name):
    values = [b"\xfb\xef\xbe", None, b"\xd7\x6d\xf8"]  # In base64, "++++" and "1234".
    columns = {"id": [1, 2, 3], "bytes": values, "图": lance.blob_array(values)}
    lance.write_dataset(columns | {"fixed": pa.array(values, pa.binary(3))}, "t")
    before = stored()
    run("export", name)
    run("import", name, "--mode", "append")
    assert stored() == before * 2
    (tmp_path / "odd.csv").write_text("id,bytes\n1,not base64\n")
    assert "base64" in run("import", "odd.csv", "--mode", "append")


def test_an_import_succeeds_where_its_names_cannot_be_printed(tmp_path):
    (tmp_path / "a.csv").write_text("名\n1\n", "utf-8")
    script = "import sys; from lance_go.__main__ import main; sys.exit(main(sys.argv[1:]))"
    command = [script, "import", tmp_path / "t", tmp_path / "a.csv", "--mode", "append"]
    narrow = {"PYTHONIOENCODING": "ascii"}
    assert "\\u540d" in run_python(*command, env=narrow)
    assert json.loads(run_python(*command, "--json", env=narrow))["columns"][0]["name"] == "名"
