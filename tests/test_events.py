"""Events in `logging` and in trace callbacks."""

import json
import logging
import random
import threading
import time

import pyarrow as pa
import pytest

import lance_go as lance
from support import run_python

ROWS = 5000


def write(path):
    return lance.write_dataset(pa.table({"id": range(ROWS)}), path)


@pytest.fixture(scope="module")
def ds(tmp_path_factory):
    return write(tmp_path_factory.mktemp("events"))


@pytest.mark.parametrize(
    ("run", "rows"),
    [
        (lambda ds: ds.to_table(filter="id < 7"), 7),
        (lambda ds: list(ds.to_batches(batch_size=10)), ROWS),
        (lambda ds: ds.take([1, 1, 2]), 3),
        (lambda ds: ds.count_rows("id >= 10"), ROWS - 10),
    ],
)
def test_a_plan_has_logged_once_when_its_call_returns(ds, events, run, rows):
    run(ds)
    (event,) = events("execution")
    assert (event["target"], event["type"], event["output_rows"]) == (
        "lance::execution",
        "plan_run",
        rows,
    )
    assert (event["uri"], event["version"]) == (ds.uri, 1)
    assert event["iops"] > 0 and event["bytes_read"] > 0 and isinstance(event["duration_us"], int)


@pytest.mark.parametrize("nest", [lambda text: text, lambda text: text and [text, text[:300]]])
def test_repeated_takes_of_wide_values_stop_reading_their_offsets(tmp_path, events, nest):
    draw = random.Random(1)
    texts = [None if i % 9 == 0 else draw.randbytes(draw.randrange(300, 600)) for i in range(ROWS)]
    table = pa.table({"wide": [nest(text) for text in texts]})
    ds = lance.write_dataset(table, tmp_path)
    for _ in range(40):
        row = draw.randrange(ROWS)
        assert ds.take([row]) == table.slice(row, 1)
    assert [event["requests"] for event in events("execution")][1::38] == [2, 1]
    rows = [0, 1, 2, *draw.sample(range(ROWS), 200), ROWS - 1]
    assert ds.take(rows) == table.take(rows)
    assert ds.to_table() == table


def test_abandoned_and_failed_scans_log_too(ds, events):
    next(ds.to_batches(batch_size=10, strict_batch_size=True))
    next(ds.to_batches(batch_size=10))  # Such batches leave the engine joined, and all count.
    with pytest.raises(pa.ArrowInvalid):
        ds.to_table(filter="1 / id = 1")
    strict, joined, failed = (event["output_rows"] for event in events("execution"))
    assert failed < 10 <= strict < ROWS and 10 <= joined <= ROWS


def test_a_bare_stream_logs_without_another_call(ds, events):
    reader = ds.scanner().to_reader()
    reader.read_all()
    deadline = time.monotonic() + 30
    while not (found := events("execution")) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert [event["output_rows"] for event in found] == [ROWS]


def test_each_thread_logs_its_own_events(ds, caplog):
    caplog.set_level(logging.INFO, logger="lance_go")
    threads = [threading.Thread(target=ds.head, args=[n], name=str(n)) for n in range(1, 9)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted((int(r.threadName), r.event["output_rows"]) for r in caplog.records) == [
        (n, n) for n in range(1, 9)
    ]


def test_a_path_cannot_forge_a_line(tmp_path, caplog):
    path = tmp_path / 'x" iops=9\nlance::execution type=plan_run %s \u2028'
    ds = write(path)
    caplog.set_level(logging.INFO, logger="lance_go.execution")
    ds.head(1)
    (record,) = caplog.records
    (line,) = record.getMessage().splitlines()
    assert line.startswith("lance::execution type=plan_run output_rows=1 ")
    assert f" uri={json.dumps(str(path))} " in line and record.event["uri"] == str(path)


def test_chinese_stays_readable_in_a_line(tmp_path, caplog):
    ds = write(tmp_path / "文档 表")
    caplog.set_level(logging.INFO, logger="lance_go.execution")
    ds.head(1)
    assert f' uri="{tmp_path}/文档 表" ' in caplog.records[0].getMessage()


def test_silence_then_a_trace_callback_that_may_raise(ds):
    script = """
        import sys, lance_go as lance
        sys.stderr = sys.stdout
        ds = lance.dataset(sys.argv[1])
        ds.head(1)
        lance.tracing.capture_trace_events(lambda event: print(event.target, repr(event.args["output_rows"])))
        ds.head(2)
        ds.scanner(limit=3).to_reader().read_all()
        ds.head(4)
        lance.tracing.capture_trace_events(lambda event: 1 / 0)
        print(len(ds.head(5)))
    """
    lines = run_python(script, ds.uri).splitlines()
    assert lines[:4] == [
        *(f"lance::execution '{rows}'" for rows in (2, 3, 4)),
        "a trace callback failed",
    ]
    assert lines[-1] == "5"
