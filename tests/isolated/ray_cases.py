"""Ray's own connector, lance-ray and lance_go.ray, on a local cluster. test_isolated.py runs these."""

import os
import signal
import socket
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import ray
from ray.data.expressions import col

import lance_go
import lance_go.ray
from lance_go.ray._read import LanceDatasource

ROWS = 1000
TABLE = pa.table({"id": range(ROWS), "text": [f"row {i}" for i in range(ROWS)]})


@pytest.fixture(scope="module", autouse=True)
def cluster():
    assert [name for _, name in socket.if_nameindex() if name != "lo" and is_up(name)] == []
    ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])
    with tempfile.TemporaryDirectory() as folder:
        ray.init(
            address="local",
            num_cpus=2,
            num_gpus=0,
            include_dashboard=False,
            object_store_memory=200 << 20,
            runtime_env={"worker_process_setup_hook": lance_go.install_alias},
            _node_ip_address="127.0.0.1",
            _temp_dir=folder,
        )
        yield
        ray.shutdown()


def is_up(interface):
    return interface in Path("/proc/net/route").read_text()


@pytest.fixture
def uri(tmp_path):
    lance_go.write_dataset(TABLE, tmp_path / "table", max_rows_per_file=300)
    return str(tmp_path / "table")


def ids(data):
    return sorted(row["id"] for row in data.take_all())


def stored(uri):
    return lance_go.dataset(uri).to_table().sort_by("id")


def blocks():
    return ray.data.from_arrow([TABLE.slice(start, 250) for start in range(0, ROWS, 250)])


def doubled(batch):
    return pa.record_batch({"double": pc.multiply(batch["id"], 2)})


def test_rays_connector(tmp_path):
    uri = str(tmp_path / "table")
    blocks().write_lance(uri)
    assert stored(uri) == TABLE
    blocks().write_lance(uri, mode="append")
    assert ids(
        ray.data.read_lance(uri, columns=["id"], filter="id < 3").filter(expr=col("id") > 0)
    ) == [1, 1, 2, 2]


def test_lance_ray(tmp_path):
    import lance_ray

    uri = str(tmp_path / "table")
    lance_ray.write_lance(blocks(), uri, min_rows_per_file=100, max_rows_per_file=100)
    assert ids(lance_ray.read_lance(uri, filter="id >= 997")) == [997, 998, 999]
    lance_ray.add_columns(uri, transform=doubled, concurrency=1)
    assert lance_ray.compact_files(uri, num_workers=1).fragments_added == 1
    assert stored(uri) == TABLE.append_column("double", pc.multiply(TABLE["id"], 2))


def with_vectors(uri):
    """Return the table with a column of vectors, and a search of it."""
    points = np.random.default_rng(0).normal(size=(ROWS, 8)).astype("float32")
    column = pa.FixedSizeListArray.from_arrays(pa.array(points.ravel()), 8)
    table = TABLE.append_column("v", column)
    ds = lance_go.write_dataset(table, uri, mode="overwrite", max_rows_per_file=250)
    return ds, {"column": "v", "q": points[7], "k": 10, "nprobes": 2}


def shapes(ds):
    return {x.name: (len(x.segments), x.num_rows_indexed) for x in ds.describe_indices()}


def test_lance_ray_builds_indices(uri):
    import lance_ray
    from lance.indices import IndexConfig

    _, nearest = with_vectors(uri)
    for name, kind in (("words", "INVERTED"), ("grams", IndexConfig("ngram", {}))):
        lance_ray.create_scalar_index(uri, column="text", index_type=kind, name=name, num_workers=2)
    options = {"num_partitions": 2, "num_sub_vectors": 4, "sample_rate": 3}
    lance_ray.create_index(uri, "v", "IVF_PQ", num_workers=1, num_segments=2, **options)
    ds = lance_ray.optimize_indices(uri)
    assert shapes(ds) == {"words": (2, ROWS), "grams": (1, ROWS), "v_idx": (2, ROWS)}
    assert ds.to_table(full_text_query="777")["id"].to_pylist() == [777]
    assert ds.to_table(filter="contains(text, '777')")["id"].to_pylist() == [777]
    assert ds.to_table(nearest=nearest)["id"][0].as_py() == 7


@pytest.mark.parametrize(("column", "kind"), [("v", "IVF_RQ"), ("inner.v", "IVF_PQ")])
def test_lance_ray_builds_rabitq_and_nested_indices(uri, column, kind):
    import lance_ray

    ds, nearest = with_vectors(uri)
    ds.add_columns(pa.table({"inner": ds.to_table(["v"]).to_struct_array()}))
    options = {"num_partitions": 2, "num_sub_vectors": 4, "sample_rate": 3}
    ds = lance_ray.create_index(uri, column, kind, num_workers=1, num_segments=2, **options)
    assert list(shapes(ds).values()) == [(2, ROWS)]
    found = ds.to_table(nearest={**nearest, "column": column, "refine_factor": 5})
    assert found["id"][0].as_py() == 7


def test_index_builds_survive_a_killed_worker_and_answer_as_local_ones(uri, tmp_path, monkeypatch):
    marker, build = tmp_path / "killed", lance_go.ray._indices._build_segment

    def build_or_die(*arguments):
        """The first worker to finish a file of its segment kills itself."""

        def die(event):
            if event.args.get("type") == "index" and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)

        lance_go.tracing.capture_trace_events(die)
        return build(*arguments)

    def answers(ds):
        words = ds.to_table(["id", "_score"], full_text_query="row 5 700").sort_by("id")
        return ds.to_table(["id", "_distance"], nearest=nearest), words

    local, nearest = with_vectors(tmp_path / "local")
    options = {"num_partitions": 4, "num_sub_vectors": 4}
    local.create_index("v", "IVF_PQ", **options).create_scalar_index("text", "INVERTED")
    version = with_vectors(uri)[0].version
    with monkeypatch.context() as patch:
        patch.setattr(lance_go.ray._indices, "_build_segment", build_or_die)
        lance_go.ray.create_index(uri, "v", "IVF_PQ", num_segments=3, **options)
    ds = lance_go.ray.create_scalar_index(uri, "text", "INVERTED", num_segments=2)
    assert marker.exists() and ds.version == version + 2
    assert shapes(ds) == {"v_idx": (3, ROWS), "text_idx": (2, ROWS)}
    assert answers(ds) == answers(local)

    more = local.to_table().set_column(0, "id", pa.array(range(ROWS, 2 * ROWS)))
    for table in (local, ds):
        table.insert(more, max_rows_per_file=500)
    local.optimize.optimize_indices()
    ds = lance_go.ray.optimize_indices(uri, num_segments=2)
    assert ds.version == version + 4
    assert shapes(ds) == {"v_idx": (5, 2 * ROWS), "text_idx": (4, 2 * ROWS)}
    assert answers(ds) == answers(local)
    assert shapes(lance_go.ray.optimize_indices(uri))["v_idx"] == (1, 2 * ROWS)


@pytest.mark.parametrize("managed", ["false", "true"])
def test_lance_ray_through_a_directory_namespace(tmp_path, managed):
    import lance_ray

    properties = {"root": str(tmp_path), "table_version_tracking_enabled": managed}
    where = {"namespace_impl": "dir", "namespace_properties": properties, "table_id": ["items"]}
    lance_ray.write_lance(blocks(), min_rows_per_file=500, max_rows_per_file=500, **where)
    lance_ray.write_lance(blocks().limit(1), mode="append", **where)
    assert len(ids(lance_ray.read_lance(filter="id >= 0", **where))) == ROWS + 1
    assert lance_go.dataset(tmp_path / "items.lance").version == 2


def test_a_branch_is_read_on_the_workers(tmp_path):
    branch = lance_go.write_dataset(TABLE, tmp_path).create_branch("dev")
    branch.delete("id > 1")
    assert ray.get(ray.remote(lambda ds: ds.to_table().num_rows).remote(branch)) == 2


def test_read_pushes_columns_and_filters_down(uri, monkeypatch):
    scans, plan = [], LanceDatasource._pushed_down
    monkeypatch.setattr(
        LanceDatasource, "_pushed_down", lambda source: scans.append(plan(source)) or scans[-1]
    )
    data = lance_go.ray.read_lance(uri, filter=pc.field("id") > 2, override_num_blocks=2)
    assert ids(
        data.filter(expr=col("text").is_in(["row 1", "row 5", "row 700"])).select_columns(["id"])
    ) == [5, 700]
    assert "is_in" in str(scans[-1]["filter"])
    assert ids(lance_go.ray.read_lance(uri, override_num_blocks=3).select_columns(["id"])) == list(
        range(ROWS)
    )
    assert scans[-1]["columns"] == ["id"]
    assert ids(
        lance_go.ray.read_lance(uri, filter="id < 3", override_num_blocks=2).filter(
            expr=col("id") > 0
        )
    ) == [1, 2]


def test_read_keeps_renames(uri):
    data = lance_go.ray.read_lance(uri, override_num_blocks=1).rename_columns({"id": "number"})
    data = data.filter(expr=col("number") == 7).rename_columns({"text": "words"})
    assert data.take_all() == [{"number": 7, "words": "row 7"}]


def test_read_tasks_are_equal_in_bytes_whatever_the_fragments(tmp_path):
    def rows(count, width):
        return pa.table({"bytes": [os.urandom(width) for _ in range(count)]})

    ds = lance_go.write_dataset(rows(100, 30_000), tmp_path)
    ds.insert(rows(1000, 1000))
    tasks = LanceDatasource(ds, {"columns": None, "filter": None}).get_read_tasks(4)
    sizes = [sum(block.nbytes for block in task()) for task in tasks]
    assert sum(task.metadata.num_rows for task in tasks) == 1100
    assert len(sizes) == 4 and max(sizes) < 1.1 * min(sizes)


def test_a_worker_killed_mid_write_adds_each_row_once(tmp_path):
    marker, uri = tmp_path / "killed", tmp_path / "table"

    def arm(batch):
        """Runs in the writing worker, which will kill itself once it has written its first file."""

        def die(event):
            if event.args.get("type") == "data" and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)

        lance_go.tracing.capture_trace_events(die)
        return batch

    data = blocks().map_batches(arm, batch_format="pyarrow", batch_size=None)
    ds = lance_go.ray.write_lance(data, uri, max_rows_per_file=100)
    assert marker.exists() and ds.version == 1
    assert stored(uri) == TABLE
    assert len(list((uri / "data").iterdir())) > len(ds.get_fragments())


def test_write_modes_and_a_failed_write(uri):
    def fail(batch):
        if batch["id"][0].as_py() == 750:
            raise KeyError("broken block")
        return batch

    with pytest.raises(OSError, match="already exists"):
        lance_go.ray.write_lance(blocks(), uri)
    with pytest.raises(Exception, match="broken block"):
        lance_go.ray.write_lance(
            blocks().map_batches(fail, batch_format="pyarrow", batch_size=None), uri, mode="append"
        )
    assert lance_go.dataset(uri).version == 1
    appended = lance_go.ray.write_lance(
        ray.data.from_items([{"text": None, "id": -1}]), uri, mode="append"
    )
    assert (appended.version, appended.take([ROWS]).to_pylist()) == (2, [{"id": -1, "text": None}])
    assert (
        len(lance_go.ray.write_lance(ray.data.from_arrow(TABLE.slice(0, 0)), uri, mode="overwrite"))
        == 0
    )
    assert lance_go.ray.read_lance(uri).count() == 0


@pytest.mark.parametrize(("cpus", "setting", "threads"), [(1, None, 1), (2, None, 2), (1, "3", 3)])
def test_threads_follow_the_tasks_cpus(uri, cpus, setting, threads):
    def pool_size(batch):
        return pa.record_batch(
            {"threads": [lance_go._ffi.native.call("runtime")["threads"]] * len(batch)}
        )

    remote = {"num_cpus": cpus}
    if setting:
        remote["runtime_env"] = {"env_vars": {"LANCE_CPU_THREADS": setting}}
    ds = lance_go.ray.add_columns(uri, pool_size, read_columns=["id"], ray_remote_args=remote)
    assert set(ds.to_table()["threads"].to_pylist()) == {threads}


def test_maintain(tmp_path):
    ds = lance_go.write_dataset(TABLE[:100], tmp_path)
    ds.create_scalar_index("id", "BTREE")
    ds.insert(TABLE[100:], max_rows_per_file=100)
    report = lance_go.ray.maintain(str(tmp_path))
    assert {chore.kind for chore in report.done} == {"index", "compact"} and not report.left
    ds.checkout_latest()
    assert len(ds.get_fragments()) == 1 and shapes(ds) == {"id_idx": (1, ROWS)}
    assert stored(str(tmp_path)) == TABLE and not lance_go.ray.maintain(ds).done


def test_add_columns_and_compact(uri):
    assert lance_go.ray.add_columns(uri, {"double": "id * 2"}).version == 2
    metrics = lance_go.ray.compact_files(uri, compaction_options={"target_rows_per_fragment": 600})
    assert metrics.fragments_removed > metrics.fragments_added > 0
    assert stored(uri) == TABLE.append_column("double", pc.multiply(TABLE["id"], 2))


def test_optimize_indices_catches_up_a_deferred_remap(uri):
    ds = lance_go.dataset(uri)
    ds.create_scalar_index("id", "BTREE")
    ds.delete("id = 3")
    ds.optimize.compact_files(defer_index_remap=True)
    ds.insert(TABLE)
    done = lance_go.ray.optimize_indices(uri)
    assert {x.name: x.num_rows_indexed for x in done.describe_indices()} == {"id_idx": 2 * ROWS - 1}
    assert done.to_table(filter="id IN (3, 999)")["id"].to_pylist() == [999, 3, 999]
