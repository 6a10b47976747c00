"""Tables on MinIO, fake-gcs-server and Azurite, which `.ci/servers run` starts."""

import json
import os
import pickle
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import lance as pylance
import numpy as np
import pyarrow as pa
import pytest

import lance_go
import sample_table

SERVERS = json.loads(os.environ.get("LANCE_GO_TEST_STORES", "{}"))
SECRET = "made-up-secret"

pytestmark = pytest.mark.heavy


def fresh(scheme):
    if not SERVERS:
        pytest.skip("needs servers: `make test-heavy` starts them")
    server = SERVERS[scheme]
    return f"{server['uri']}/{uuid.uuid4()}/a table.lance", server["options"]


@pytest.fixture(params=["s3", "gs", "az"])
def place(request):
    return fresh(request.param)


def test_the_life_of_a_table(place, events):
    uri, options = place
    sample_table.build(lance_go, uri, storage_options=options)
    assert {event["path"][: len(uri)] for event in events("file_audit")} == {uri}
    shouted = {key.upper(): value for key, value in options.items()}
    dataset = pickle.loads(pickle.dumps(lance_go.dataset(uri, storage_options=shouted)))
    sample_table.check(dataset)

    dataset.update({"kind": "'birch'"}, "id = 1")
    dataset.merge_insert("id").when_matched_update_all().execute(sample_table.rows(1, 2))
    dataset.add_columns({"twice": "id * 2"})
    dataset.drop_columns(["twice"])
    dataset.optimize.compact_files()
    dataset.optimize.optimize_indices()
    dataset.tags.delete("first")
    assert dataset.cleanup_old_versions(timedelta(0)).data_files_removed >= 3
    dataset = lance_go.dataset(uri, storage_options=options)
    assert len(dataset.versions()) == 1
    assert dataset.to_table().sort_by("id").to_pylist() == sample_table.live_rows()

    lance_go.LanceDataset.drop(uri, storage_options=options)
    with pytest.raises(ValueError, match="not found"):
        lance_go.dataset(uri, storage_options=options)


def test_bases_on_other_stores_take_their_own_options(tmp_path):
    places = dict(fresh(scheme) for scheme in ("s3", "az"))
    bases = [lance_go.DatasetBasePath(uri, name=uri[:2]) for uri in places]
    table = pa.table({"id": range(6)})
    options = {"initial_bases": bases, "target_bases": ["s3", "az"], "max_rows_per_file": 2}
    ds = lance_go.write_dataset(table, tmp_path, base_store_params=places, **options)
    assert not list(tmp_path.glob("data/*"))
    assert pickle.loads(pickle.dumps(ds)).to_table() == table
    ds.delete("id = 0")
    theirs = pylance.dataset(tmp_path, base_store_params=places)
    assert [each.data_files()[0].base_id for each in theirs.get_fragments()] == [1, 2, 1]
    assert theirs.to_table() == table.slice(1)


def test_a_second_reader_is_served_by_the_disk_cache(place, tmp_path, events):
    uri, options = place
    sample_table.build(lance_go, uri, storage_options=options)
    for _ in range(2):
        sample_table.check(lance_go.dataset(uri, storage_options=options, cache_dir=tmp_path))
        runs = events("execution")
    assert sum(run["disk_cache_hits"] for run in runs) > 0
    assert sum(run["bytes_read"] for run in runs) == 0

    lance_go.LanceDataset.drop(uri, storage_options=options)
    lance_go.write_dataset({"id": [7]}, uri, storage_options=options)
    again = lance_go.dataset(uri, storage_options=options, cache_dir=tmp_path)
    assert again.to_table().to_pydict() == {"id": [7]}


def uneven_rows(count):
    """Rows whose sizes are far from alike, so that a guess at their place in a page often fails."""
    random = np.random.default_rng(0)
    lengths = np.where(np.arange(count) < count // 10, 150, 4)
    vectors = random.random(count * 16, dtype=np.float32)
    return pa.table(
        {
            "id": np.arange(count),
            "even": [f"row {i}" for i in range(count)],
            "uneven": [random.bytes(length).hex() for length in lengths],
            "vector": pa.FixedSizeListArray.from_arrays(vectors, 16),
            "list": [[i] * (i % 7) if i % 5 else None for i in range(count)],
        }
    )


@pytest.mark.parametrize("writer", [lance_go, pylance])
def test_first_reads_are_right_and_take_few_requests(writer, events):
    uri, options = fresh("s3")
    table = uneven_rows(60_000)
    written = writer.write_dataset(table, uri, storage_options=options)
    written.create_scalar_index("id", "BTREE")
    written.create_scalar_index("even", "INVERTED")
    options = options | {"hedge_reads": "false"}
    no_caches = {"index_cache_size_bytes": 0, "metadata_cache_size_bytes": 0}
    for caches in {}, no_caches:
        for rows in [0], [59_999], [5_999, 6_000, 30_000], range(7, 60_000, 501):
            dataset = lance_go.dataset(uri, storage_options=options, **caches)
            assert dataset.take(list(rows)) == table.take(list(rows))
        dataset = lance_go.dataset(uri, storage_options=options, **caches)
        assert dataset.to_table(filter="id = 41234") == table.slice(41_234, 1)
        assert dataset.to_table(["id"], full_text_query="777")["id"].to_pylist() == [777]

    def requests(key):
        events("execution")
        assert dataset.to_table(["id"], filter=f"id = {key}")["id"].to_pylist() == [key]
        return sum(run["iops"] for run in events("execution"))

    dataset = lance_go.dataset(uri, storage_options=options)
    assert requests(100) <= 4  # The index's two files, and the data file's two ends.
    assert requests(50_000) <= 1


def test_racing_appends_land_once(place):
    uri, options = place

    def append(key):
        lance_go.write_dataset({"id": [key]}, uri, mode="append", storage_options=options)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(append, range(12)))
    ids = lance_go.dataset(uri, storage_options=options).to_table()["id"]
    assert sorted(ids.to_pylist()) == list(range(12))


def test_opening_finds_the_latest_of_many_versions(place):
    uri, options = place
    dataset = lance_go.write_dataset({"id": [0]}, uri, storage_options=options)
    for number in range(40):
        dataset.update_config({"number": str(number)})
    assert lance_go.dataset(uri, storage_options=options).version == 41


@pytest.mark.parametrize("scheme", ["s3", "az"])
@pytest.mark.parametrize("writer, reader", [(lance_go, pylance), (pylance, lance_go)])
def test_pylance_shares_tables_with_us(scheme, writer, reader):
    uri, options = fresh(scheme)
    in_parts = pa.table({"noise": np.random.default_rng(0).random(1_200_000)})
    writer.write_dataset(in_parts, uri, storage_options=options)
    reader.write_dataset(in_parts.slice(0, 3), uri, mode="append", storage_options=options)
    for library in reader, writer:
        read = library.dataset(uri, storage_options=options).to_table()
        assert read == pa.concat_tables([in_parts, in_parts.slice(0, 3)])


@pytest.mark.parametrize("scheme", ["s3", "az"])
@pytest.mark.parametrize("writer, reader", [(lance_go, pylance), (pylance, lance_go)])
def test_tags_that_are_not_ascii_interchange(scheme, writer, reader):
    uri, options = fresh(scheme)
    writer.write_dataset(pa.table({"id": [1]}), uri, storage_options=options).tags.create("版本", 1)
    assert reader.dataset(uri, version="版本", storage_options=options).version == 1
    tags = lance_go.dataset(uri, storage_options=options).tags
    assert list(tags.list()) == ["版本"]
    tags.delete("版本")
    assert tags.list() == {}


def test_variables_set_after_the_import_are_read(monkeypatch):
    uri, options = fresh("s3")
    lance_go.write_dataset({"id": [1]}, uri, storage_options=options)
    for key, value in options.items():
        monkeypatch.setenv(f"AWS_{key.upper()}", value)
    assert lance_go.dataset(uri).count_rows() == 1
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    with pytest.raises(OSError, match="access was denied") as refusal:
        lance_go.dataset(uri)
    assert SECRET not in str(refusal.value)


def test_a_missing_bucket_is_not_a_missing_table(place):
    uri, options = place
    uri = uri.replace("://", "://missing-")
    with pytest.raises(OSError, match="the bucket missing-tests does not exist"):
        lance_go.dataset(uri, storage_options=options)
    with pytest.raises(OSError, match="the bucket missing-tests does not exist"):
        lance_go.write_dataset({"id": [1]}, uri, storage_options=options)


def test_secrets_are_in_no_repr_or_log(caplog):
    uri, options = fresh("s3")
    caplog.set_level("DEBUG", logger="lance_go")
    dataset = lance_go.write_dataset({"id": [1]}, uri, storage_options=options)
    scanner = dataset.scanner()
    shown = [dataset, scanner, dataset.get_fragments(), dataset.tags, scanner.analyze_plan()]
    assert options["secret_access_key"] not in repr(shown) + caplog.text
    assert uri in caplog.text


def test_an_unreachable_endpoint_is_not_a_missing_table():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        options = {
            "endpoint": f"http://127.0.0.1:{unheard.getsockname()[1]}",
            "allow_http": "true",
            "access_key_id": "made-up-user",
            "secret_access_key": SECRET,
        }
        with pytest.raises(OSError, match="the endpoint is unreachable"):
            lance_go.dataset("s3://bucket/table", storage_options=options)
        with pytest.raises(ValueError, match="storage_options") as refusal:
            lance_go.dataset(f"s3://user:{SECRET}@bucket/table", storage_options=options)
    assert SECRET not in str(refusal.value)


def test_managed_blobs_follow_a_branch_and_a_deep_clone_and_are_counted(place):
    uri, options = place
    session = lance_go.file.LanceFileSession(uri, storage_options=options)
    writer = session.open_managed_blob_writer()
    writer.write_blobs(pa.array([b"one", b"two"]))
    field, column = writer.finish_column("图")
    rows = pa.table([column], pa.schema([field], {"lance.blob.managed": "true"}))
    ds = lance_go.write_dataset(rows, uri, storage_options=options, max_rows_per_file=1)
    assert ds.io_stats_incremental().written_bytes > 1000
    branch = ds.create_branch("实验")
    branch.optimize.compact_files()
    ds.truncate_table()
    for each in (branch, ds):
        each.cleanup_old_versions(timedelta(0), delete_unverified=True)
    clone = branch.deep_clone(f"{uri}-copy", branch.version, storage_options=options)
    assert ds.io_stats_snapshot().read_bytes > 1000
    lance_go.LanceDataset.drop(uri, storage_options=options)
    assert clone.to_table(blob_handling="all_binary")["图"].to_pylist() == [b"one", b"two"]
