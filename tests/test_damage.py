"""A truncated or changed file gives an error that names it, or data, and nothing worse.

Each table is damaged in a process of its own, which a crash or a hang cannot hide in.
"""

import faulthandler
import random
import resource
import sys
from pathlib import Path

import pyarrow as pa
import pytest

import lance_go
import sample_table
from support import SOAK, run_python

MOST_MEMORY = 600 << 20
SECONDS_A_CASE = 60


def damaged(data, choose):
    """Yields variants of a file. Most of the structure is in its last bytes."""
    yield "cut", data[: choose.randrange(len(data))]
    for _ in range(4 * SOAK):
        reach = choose.choice([40, 400, len(data), len(data)])
        at = len(data) - 1 - choose.randrange(min(reach, len(data)))
        bits = choose.choice([0xFF, 0x80, 1 << choose.randrange(8)])
        yield f"byte {at} ^ {bits}", data[:at] + bytes([data[at] ^ bits]) + data[at + 1 :]


def searches(column):
    if column in sample_table.VECTOR_INDICES:
        return [lambda d: sample_table.nearest(d, column, 100)]
    if column == "text":
        return [
            lambda d, words=words: d.to_table(["id", "_score"], full_text_query=words, limit=9)
            for words in [" ".join(sample_table.WORDS), '"heron amber"']
        ]
    chosen = [sql for sql in sample_table.FILTERS if column in sql]
    return [lambda d, sql=sql: d.to_table(["id"], filter=sql) for sql in chosen]


READS = [
    lambda d: d.to_table(with_row_id=True),
    lambda d: d.take([0, 2, 150, 301]),
    lambda d: d.to_table(filter="text LIKE '%heron%' AND point.x > 3"),
]


def targets(folder):
    """Yields a file of each kind, with the calls that depend on it."""
    dataset = lance_go.dataset(folder)
    every_search = []
    for index in dataset.list_indices():
        calls = searches(index["fields"][0])
        every_search += calls
        for file in sorted((folder / "_indices" / index["uuid"]).iterdir()):
            yield file, calls
    for data in dataset.get_fragment(0).data_files():
        for _ in range(4):  # These hold most of the encodings.
            yield folder / "data" / data.path, READS
    yield next(folder.glob("_deletions/0-*")), READS + every_search
    manifests = [*folder.glob("_versions/*.manifest")]
    for _ in range(3):
        yield min(manifests), READS + every_search + [lambda d: d.read_transaction(d.version)]
    for tag in folder.glob("_refs/tags/*"):
        yield tag, [lambda d: d.checkout_version("first").to_table()]


def flaw_in_result(result):
    try:
        if isinstance(result, pa.Table):
            result.validate(full=True)
    except pa.ArrowInvalid as flaw:  # Changed text is still data. Bad offsets are not.
        return None if "UTF8" in str(flaw) else f"an invalid array: {flaw}"


def flaw_in_error(error, folder, file):
    expected = OSError, ValueError, NotImplementedError
    if "internal error" in str(error) or not isinstance(error, expected):
        return f"a bug: {error!r}"
    # A changed manifest or tag may be a sound one, of another column, file or version.
    if file.parent.name in ("_versions", "tags"):
        return None
    named = file.name in str(error) and str(file.parent.relative_to(folder)) in str(error)
    return None if named else f"no name: {error!r}"


def damage_in_turn(folder, seed, choose_targets):
    """Keeps the case under way in a file, which explains a crash."""
    choose, noticed, flaws = random.Random(seed), 0, {}
    for file, calls in [*choose_targets(folder)]:
        original = file.read_bytes()
        for what, data in damaged(original, choose):
            case = f"{file.relative_to(folder)}, {what}"
            (folder / "case").write_text(case)
            faulthandler.dump_traceback_later(SECONDS_A_CASE, exit=True)
            file.write_bytes(data)
            for call in calls:
                try:
                    flaws[flaw_in_result(call(lance_go.dataset(folder)))] = case
                except Exception as error:
                    flaws[flaw_in_error(error, folder, file)] = case
                    noticed += 1
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            assert peak * (1 if sys.platform == "darwin" else 1024) < MOST_MEMORY, case
        file.write_bytes(original)
    assert noticed > 0
    print("\n".join(f"{case}: {flaw}" for flaw, case in flaws.items() if flaw))


def damage_in_a_child(folder, seed, choose_targets):
    script = f"""
        import pathlib, sys
        sys.path.insert(0, sys.argv[1])
        import test_damage as t
        t.damage_in_turn(pathlib.Path(sys.argv[2]), {seed!r}, t.{choose_targets})
    """
    # The shell forks, so the child does not inherit this process's peak of memory.
    wrapper = ["sh", "-c", '"$@"; exit $?', "sh"]
    try:
        flaws = run_python(
            script, Path(__file__).parent, folder, wrapper=wrapper, timeout=120 * SOAK
        )
    finally:
        print("The last case was", (folder / "case").read_text())
    if flaws:
        pytest.fail(flaws, pytrace=False)


@pytest.mark.parametrize("version, stable", [("2.0", False), ("2.2", True)])
def test_every_kind_of_file(tmp_path, version, stable):
    sample_table.build(
        lance_go, tmp_path, data_storage_version=version, enable_stable_row_ids=stable
    )
    damage_in_a_child(tmp_path, version, "targets")


def files_of_pylance(folder):
    def read_all(dataset):
        return dataset.to_table(blob_handling="all_binary")

    for file in sorted(folder.rglob("*")):
        if file.suffix in (".lance", ".arrow", ".blob") or file.parent.name == "_deletions":
            for _ in range(5):
                yield file, [read_all, lambda d: d.take([1, 700])]


@pytest.mark.parametrize("version", ["legacy", "2.0", "2.1", "2.2"])
def test_files_that_pylance_wrote(tmp_path, version):
    import lance as pylance  # Not in the child, whose memory is measured.

    table = sample_table.rows(0, 1500).select(["id", "kind", "tags", "text", "point", "by_pq"])
    if version != "legacy":
        packed = pa.field("packed", pa.string(), metadata={"lance-encoding:compression": "zstd"})
        table = table.append_column(packed, table["text"])
        table = table.append_column("json", pa.array(['{"a": [1, "b"]}'] * 1500, pa.json_()))
        blobs = pa.array([bytes(i % 9) for i in range(1500)], pa.large_binary())
        blob = pa.field("blob", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
        table = table.append_column(blob, blobs)
    pylance.write_dataset(table, tmp_path, data_storage_version=version).delete("id % 5 = 0")
    damage_in_a_child(tmp_path, version, "files_of_pylance")


def test_a_deletion_file_that_disagrees_with_the_manifest_is_noticed(tmp_path):
    dataset = lance_go.write_dataset({"id": range(100)}, tmp_path)
    dataset.delete("id = 1")
    (older,) = tmp_path.glob("_deletions/*")
    dataset.delete("id = 2")
    (newer,) = set(tmp_path.glob("_deletions/*")) - {older}
    newer.write_bytes(older.read_bytes())
    with pytest.raises((OSError, ValueError), match=newer.name):
        lance_go.dataset(tmp_path).to_table()


INDEXED = {
    "text": ("NGRAM", {"filter": "contains(text, 'word 17')"}),
    "id": ("ZONEMAP", {"filter": "id > 250"}),
    "key": ("BLOOMFILTER", {"filter": "key IN (7, 14)"}),
    "v": ("IVF_RQ", {"nearest": {"column": "v", "q": [0.5] * 16, "k": 5}}),
}


def indices_of_pylance(folder):
    for index in lance_go.dataset(folder).list_indices():
        query = INDEXED[index["fields"][0]][1]
        for file in sorted((folder / "_indices" / index["uuid"]).iterdir()) * 5:
            yield file, [lambda d, query=query: d.to_table(**query)]


def test_indices_without_checksums(tmp_path):
    import lance as pylance

    choose, ids = random.Random(1), range(300)
    points = pa.array(
        [[choose.random() for _ in range(16)] for _ in ids], pa.list_(pa.float32(), 16)
    )
    rows = {"id": ids, "key": ids, "text": [f"word {n}" for n in ids], "v": points}
    dataset = pylance.write_dataset(pa.table(rows), tmp_path)
    dataset.create_index("v", "IVF_RQ", num_partitions=2)
    for column in ("text", "id", "key"):
        dataset.create_scalar_index(column, INDEXED[column][0])
    damage_in_a_child(tmp_path, 1, "indices_of_pylance")
