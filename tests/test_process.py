"""Threads, forks, signals, settings and exit. Each risky half runs in an interpreter of its own."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import lance_go as lance
from support import SOAK, run_python

ROWS = 200_000
TABLE = pa.table({"id": range(ROWS), "text": [f"row {i} of many" for i in range(ROWS)]})
OPEN = "import os, signal, sys, threading, time, lance_go as lance; ds = lance.dataset(sys.argv[1])"


@pytest.fixture(scope="module")
def ds(tmp_path_factory):
    return lance.write_dataset(TABLE, tmp_path_factory.mktemp("process"), max_rows_per_file=50_000)


def run_on(ds, script, **options):
    indent = script.lstrip("\n").removesuffix(script.lstrip())
    return run_python(f"{indent}{OPEN}\n{script}", ds.uri, **options)


def test_threads_share_a_dataset(ds):
    def read(seed):
        rows = np.random.default_rng(seed).integers(0, ROWS, 20)
        assert ds.take(rows) == TABLE.take(rows)
        assert ds.scanner(
            offset=rows[0], limit=999, batch_size=100
        ).to_reader().read_all() == TABLE.slice(rows[0], 999)
        return ds.count_rows(f"id < {rows[1]}") == rows[1]

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(read, range(64 * SOAK)))


def test_threads_that_write_through_one_handle_leave_it_on_the_last_version(tmp_path):
    ds = lance.write_dataset(TABLE.slice(0, 1), tmp_path)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(ds.insert, [TABLE.slice(0, 1)] * 12))
    assert (ds.version, len(ds)) == (13, 13)


def test_forked_children_and_grandchildren_use_what_they_inherit(ds):
    script = """
        table, fragment, scanner = ds.head(5), ds.get_fragment(1), ds.scanner(limit=3)
        batches, reader = ds.to_batches(batch_size=10), ds.scanner().to_reader()
        next(batches)
        threading.Thread(target=lambda: [ds.to_table() for _ in range(20)], daemon=True).start()

        def in_child(work):
            if (child := os.fork()) == 0:
                work()
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0

        def use():
            print(ds.take([7])["id"][0], fragment.head(1)["id"][0], len(scanner.to_table()), flush=True)

        def child():
            global table
            assert table["id"][4].as_py() == 4
            table = None
            for stream in batches, reader:
                try:
                    list(stream)
                except Exception as error:
                    print("forked" in str(error), flush=True)
            use()
            in_child(use)

        in_child(child)
        use()
        print(10 + sum(map(len, batches)), len(reader.read_all()))
    """
    assert run_on(ds, script).splitlines() == ["True", "True", *["7 50000 3"] * 3, f"{ROWS} {ROWS}"]


# It matches no row, so the first batch never comes, and it would take minutes.
ENDLESS = """ " OR ".join(f"md5(md5(concat(text, '{i}'))) = 'x'" for i in range(2000)) """.strip()


@pytest.mark.parametrize("handler", ["signal.default_int_handler", "lambda *_: sys.exit(0)"])
def test_ctrl_c_ends_any_call(ds, handler):
    script = f"""
        signal.signal(signal.SIGINT, {handler})
        slow = {ENDLESS}
        first_batch = lambda filter: next(ds.to_batches(filter=filter))
        for call in ds.to_table, ds.count_rows, first_batch, lambda filter: ds.delete(filter):
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            try:
                call(filter=slow)
            except (KeyboardInterrupt, SystemExit):
                print("stopped", len(ds.head(3)), ds.latest_version)
    """
    assert run_on(ds, script, timeout=60).splitlines() == ["stopped 3 1"] * 4


def test_ctrl_c_ends_a_bare_stream(ds):
    script = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        reader = ds.scanner(filter={ENDLESS}).to_reader()
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            try:
                reader.read_next_batch()
            finally:
                time.sleep(0)
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_on(ds, script, timeout=60) == "stopped"


def test_a_dropped_cache_goes_back_to_the_system(tmp_path):
    values = np.random.default_rng(0).random(40_000 * 512, np.float32)
    ds = lance.write_dataset({"v": pa.FixedSizeListArray.from_arrays(values, 512)}, tmp_path)
    ds.create_index("v", "IVF_FLAT", num_partitions=1)
    script = """
        import psutil
        resident = lambda: psutil.Process().memory_info().rss >> 20
        idle = resident()
        ds.prewarm_index("v_idx")
        print(resident() - idle > 70)
        del ds
        while resident() - idle > 40:
            time.sleep(0.1)
    """
    assert run_on(ds, script, timeout=60) == "True"


def test_a_signal_handler_that_does_not_raise_cancels_nothing(ds):
    script = """
        heard = []
        signal.signal(signal.SIGINT, signal.default_int_handler)
        ds.head(1)  # The engine has seen another handler before.
        signal.signal(signal.SIGINT, lambda *_: heard.append(1))
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        while not heard:
            assert len(ds.to_table(filter="md5(text) != 'x'")) == len(ds)
        print(heard)
    """
    assert run_on(ds, script) == "[1]"


def test_exit_is_clean_with_scans_open(ds):
    script = """
        import faulthandler, logging
        faulthandler.enable()
        logging.getLogger("lance_go").setLevel("INFO")
        kept = ds.to_batches(batch_size=64), ds.scanner(batch_size=64).to_reader(), ds.to_table()
        next(kept[0]), next(kept[1])
        def scan():
            while True:
                ds.to_table()
        threading.Thread(target=scan, daemon=True).start()
        time.sleep(0.05)
        print("leaving")
    """
    for _ in range(SOAK):
        assert run_on(ds, script) == "leaving"


def test_everything_finishes_with_one_of_each_thread(ds, tmp_path):
    ones = dict.fromkeys(
        ["LANCE_CPU_THREADS", "LANCE_IO_THREADS", "LANCE_PROCESS_IO_THREADS_LIMIT"], "1"
    )
    script = f"""
        copy = lance.write_dataset(ds.scanner(batch_size=5000).to_reader(), {str(tmp_path)!r})
        print(copy.to_table(order_by=["text"]) == ds.to_table().sort_by("text"), ds.advise().threads)
    """
    assert run_on(ds, script, env=ones) == "True 1"


def test_a_bad_setting_is_named_until_it_is_mended(ds):
    script = """
        import os, sys, lance_go as lance
        for _ in range(2):
            try:
                lance.dataset(sys.argv[1])
            except ValueError as error:
                print(error)
        os.environ.update(LANCE_CPU_THREADS="", LANCE_DEFAULT_BATCH_SIZE="7")
        print(len(next(lance.dataset(sys.argv[1]).to_batches())))
    """
    *errors, rows = run_python(script, ds.uri, env={"LANCE_CPU_THREADS": "0"}).splitlines()
    assert ["LANCE_CPU_THREADS" in error for error in errors] == [True, True] and rows == "7"


@pytest.mark.parametrize(
    "name",
    ["LANCE_CPU_THREADS", "LANCE_IO_THREADS", "LANCE_PROCESS_IO_THREADS_LIMIT", "LANCE_GO_SYNC"],
)
@pytest.mark.parametrize("value", ["many", "-1", "1.5", "9" * 30])
def test_bad_settings(ds, monkeypatch, name, value):
    monkeypatch.setitem(os.environ, name, value)
    with pytest.raises(ValueError, match=name):
        ds.count_rows("id > 0")


def test_the_engine_sets_no_variable_of_its_own(ds, tmp_path):
    (tmp_path / "jieba.py").touch()  # The engine is told where its dictionary lies.
    script = """
        import subprocess, sys, lance_go as lance
        sys.path.append(sys.argv[2])
        before = subprocess.check_output("env")
        lance.dataset(sys.argv[1]).count_rows()
        print(subprocess.check_output("env") == before)
    """
    assert run_python(script, ds.uri, tmp_path).strip() == "True"


def test_settings_take_effect_from_the_next_operation(ds, monkeypatch):
    for threads, rows in (3, 7), (1, 5000):
        monkeypatch.setenv("LANCE_CPU_THREADS", str(threads))
        monkeypatch.setenv("LANCE_DEFAULT_BATCH_SIZE", str(rows))
        assert (len(next(ds.to_batches())), ds.advise().threads) == (rows, threads)
    monkeypatch.delenv("LANCE_DEFAULT_BATCH_SIZE")
    assert len(next(ds.to_batches())) == 8192


@pytest.mark.parametrize(
    ("limit", "room"),
    [("AS", 1000), ("AS", 1560), ("AS", 2100), ("DATA", 100), ("DATA", 280), ("DATA", 600)],
)
def test_under_a_limit_on_memory_the_engine_works_or_raises(ds, limit, room):
    script = f"""
        import resource, sys, pyarrow as pa, lance_go as lance
        pa.array(range(10))
        key = {"VmSize:" if limit == "AS" else "VmData:"!r}
        used = int(open("/proc/self/status").read().split(key)[1].split()[0]) << 10
        resource.setrlimit(resource.RLIMIT_{limit}, (used + ({room} << 20), -1))
        kept = []
        try:
            while len(kept) < 30:
                kept.append(lance.dataset(sys.argv[1]).to_table({{"x": "repeat(text, 9)"}}))
        except (MemoryError, OSError, ValueError) as error:
            assert "ulimit" in str(error), error
        print(len(kept))
    """
    tables = int(run_python(script, ds.uri))
    assert tables < 30
    assert tables > 0 or room not in (600, 2100)


def test_a_source_comes_back_whole_and_its_exception_unchanged(tmp_path):
    class Broken(Exception):
        pass

    def batches():
        yield from TABLE.slice(0, 1000).to_batches(100)
        raise Broken

    allocated = pa.total_allocated_bytes()
    many = pa.Table.from_batches(TABLE.take(np.arange(1000)).to_batches(7))
    assert lance.write_dataset(many, tmp_path / "a").to_table() == many
    del many
    assert pa.total_allocated_bytes() <= allocated
    with pytest.raises(Broken):
        lance.write_dataset(batches(), tmp_path / "b", TABLE.schema)


def test_importing_the_package_loads_nothing_else():
    script = """
        import sys, lance_go
        print([name for name in sys.modules if name.startswith(("pyarrow", "numpy", "ctypes"))])
        import lance_go.dataset
        print(callable(lance_go.dataset), list({"torch", "ray", "tqdm", "lance"} & set(sys.modules)))
    """
    assert run_python(script).splitlines() == ["[]", "True []"]
