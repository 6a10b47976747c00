"""pylance reads what lance_go encodes, and the files are about as small as its own."""

import random
import zlib
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from lance.file import LanceFileReader

import corpus
import lance_go
from support import SOAK, stored_bytes

CASES = corpus.cases()


def data_files(path):
    return sorted((path / "data").glob("*.lance"))


ANNEX = 256  # what our annex and its padding add to the smallest file


def versions_of(name):
    """The default format, and one of the others in turn. A soak takes all."""
    older = ["2.0", "2.1"] if SOAK > 1 else [["2.0", "2.1"][zlib.crc32(name.encode()) % 2]]
    return [v for v in [*older, "2.2"] if v not in corpus.SKIPPED.get(name, [])]


@pytest.mark.parametrize(("name", "version"), [(n, v) for n in CASES for v in versions_of(n)])
def test_every_type_and_layout(tmp_path, name, version):
    table, blob = CASES[name](), name.startswith("blob")
    reads = []
    for module in (lance, lance_go):
        uri = tmp_path / module.__name__
        module.write_dataset(table, uri, data_storage_version=version)
        reads.append(corpus._reads(lance, str(uri), len(table), blob))
    for (step, want), (_, got) in zip(*reads, strict=True):
        assert corpus.difference(got, want) is None, step
    if len(table):
        assert stored_bytes(tmp_path / "lance_go") <= 1.1 * stored_bytes(tmp_path / "lance") + ANNEX


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith("blob")][::7])
def test_pylance_copies_our_pages(tmp_path, name):
    table, version = CASES[name](), versions_of(name)[0]
    results = []
    for module in (lance, lance_go):
        uri = tmp_path / module.__name__
        module.write_dataset(table, uri, data_storage_version=version).insert(table)
        try:
            lance.dataset(uri).optimize.compact_files(compaction_mode="force_binary_copy")
        except (OSError, ValueError):
            assert module is lance, "pylance can copy its own file of these rows"
            return
        results.append(module.dataset(uri).to_table())
    assert corpus.difference(lance.dataset(uri).to_table(), results[0]) is None
    assert corpus.difference(results[1], results[0]) is None


def random_column(choose, version, depth):
    """A generator of arrays of some random nested type."""
    nulls = choose.choice([0, 0, 0.02, 0.5, 0.98])
    if depth == 0:
        word = corpus._bits(pa.int32())
        leaf = choose.choice(
            [
                corpus._ints(choose.choice([1, 7, 10**9])),
                corpus._bits(pa.bool_()),
                corpus._text(choose.choice([0, 1, 9, 200])),
                corpus._pool(corpus._text(5), 20, choose.choice([1, 300])),
                corpus._pool(word, 50, 90),
                corpus._dict(corpus._ints(10**6), 100, "int16"),
                corpus._fsl(corpus._nulls(word), choose.choice([3, 70])),
            ]
        )
        return corpus._nulls(leaf, nulls)
    inner = random_column(choose, version, depth - 1)
    shapes = [
        corpus._list(inner, choose.choice([1, 5]), choose.choice([0, 1]), nulls),
        corpus._struct(0 if version == "2.0" else nulls, a=inner, b=corpus._ints(9)),
    ]
    if version == "2.2":
        shapes.append(corpus._map(inner))
    return choose.choice(shapes)


HINTS = [
    *(("compression", name) for name in ("zstd", "lz4", "fsst", "none")),
    *(("structural-encoding", name) for name in ("miniblock", "fullzip")),
    ("dict-values-compression", "zstd"),
    ("bss", "on"),
]


@pytest.mark.parametrize("seed", range(40 * SOAK))
def test_random_nesting_in_random_batches(tmp_path, seed):
    choose = random.Random(seed)
    version = choose.choice(["2.0", "2.1", "2.2"])
    rows = choose.choice([3, 300, 3000])
    column = random_column(choose, version, choose.randrange(4))(np.random.default_rng(seed), rows)
    hints = dict(choose.sample(HINTS, choose.randrange(3)))
    field = pa.field(
        "c", column.type, metadata={f"lance-encoding:{k}": hints[k] for k in hints} or None
    )
    table = pa.table([column], schema=pa.schema([field])).slice(1)
    lance_go.write_dataset(
        table.to_reader(choose.choice([None, 70, 1100])),
        tmp_path,
        data_storage_version=version,
        data_cache_bytes=choose.choice([None, 20_000]),
        max_page_bytes=choose.choice([None, None, 30_000]),
    )
    picks = sorted(choose.sample(range(len(table)), 2))
    for module in (lance, lance_go):
        dataset = module.dataset(tmp_path)
        assert corpus.difference(dataset.to_table(), table) is None, module
        assert corpus.difference(dataset.take(picks), table.take(picks)) is None, module


PAIRS = pa.list_(pa.struct([("a", pa.int8()), ("b", pa.list_(pa.string()))]), 2)
ITEM = {"a": 1, "b": ["x", None]}


@pytest.mark.parametrize(
    "column",
    [
        pa.array([[[ITEM, None], None], [], None, [[None, ITEM]]] * 700, pa.list_(PAIRS)),
        pa.array([[[]] * 70_000 + [[1, 2]], [[3]]]),
        pa.array([[True], *[None] * 140_000, [False], [True]]),
        pa.array([["a"], *[[]] * 70_000, ["b"], ["a"]], pa.list_(pa.dictionary("int8", "string"))),
        pa.array([True, None, False]).dictionary_encode(),
        pa.array(["short"] * 3000 + ["long " * 30_000] + [str(n) for n in range(4000)]),
        pa.array(
            [random.Random(n).randbytes(16_000 if n % 999 < 3 else 9).hex() for n in range(9000)]
        ),
        pa.array([b"", b"", None, b""]),
        pa.array([[{"a": [1]}, {"a": [2, 3]}], None]),
    ],
    ids=[
        "fixed lists in lists",
        "row of gaps",
        "sparse",
        "coded",
        "bools",
        "outlier",
        "long neighbours",
        "empty",
        "inner",
    ],
)
def test_shapes_at_the_limits_of_a_chunk(tmp_path, column):
    table = pa.table({"c": column})
    for version in ["2.2"] if column.type == pa.list_(PAIRS) else ["2.1", "2.2"]:
        lance_go.write_dataset(table, tmp_path / version, data_storage_version=version)
        for module in (lance, lance_go):
            got = module.dataset(tmp_path / version).to_table()
            assert got["c"].to_pylist() == column.to_pylist()


@pytest.mark.parametrize("version", ["2.1", "2.2"])
@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary()])
def test_the_bytes_of_a_masked_value_stay_out_of_the_file(tmp_path, version, kind):
    plain = pa.array([b"secret" if n % 3 == 0 else b"%d" % n for n in range(1000)], kind)
    shown = pa.array([n % 3 > 0 for n in range(1000)])
    masked = pa.Array.from_buffers(kind, 1000, [shown.buffers()[1], *plain.buffers()[1:]])
    inner = pa.StructArray.from_arrays([plain], ["a"], mask=pc.invert(shown))
    table = pa.table({"masked": masked, "inner": inner}).slice(5)
    lance_go.write_dataset(table, tmp_path, data_storage_version=version)
    assert lance.dataset(tmp_path).to_table().to_pylist() == table.to_pylist()
    assert b"secret" not in data_files(tmp_path)[0].read_bytes()


@pytest.mark.parametrize("kind", [pa.string_view(), pa.binary_view()])
def test_views_of_every_length_in_several_buffers(tmp_path, kind):
    rng = np.random.default_rng(0)
    texts = [None if n % 9 == 1 else rng.bytes(n).hex()[:n] for n in rng.integers(0, 80, 3000)]
    views = pa.concat_arrays([pa.array(texts[:1000], kind), pa.array(texts[1000:], kind)])
    lists = pa.ListArray.from_arrays([0] * (len(views) - 6), views[:0])
    table = pa.table({"c": views[7:], "empty": lists})
    lance_go.write_dataset(table, tmp_path)
    assert lance.dataset(tmp_path).to_table().to_pydict() == table.to_pydict()


def test_labels_that_differ_only_at_their_ends_stay_apart(tmp_path):
    rng = np.random.default_rng(0)
    early = [b"x" * n + end for n in (0, 7, 8, 15, 16, 23, 24, 30) for end in (b"", b"\0", b"y")]
    late = [b"x" * 31 + b"%d" % n for n in range(20)] + [b"%09d" % n for n in range(900)]
    draws = [*rng.integers(0, len(early), 20_000), *rng.integers(0, len(early + late), 20_000)]
    table = pa.table({"c": pa.array(early + late).take(draws)})
    lance_go.write_dataset(table, tmp_path)
    assert lance.dataset(tmp_path).to_table() == table


def page_sizes(path):
    (file,) = data_files(path)
    columns = LanceFileReader(str(file)).metadata().columns
    return [[sum(b.size for b in page.buffers) for page in column.pages] for column in columns]


def test_page_sizes_follow_the_options(tmp_path):
    table = pa.table({"x": np.random.default_rng(0).standard_normal(4_200_000)})
    lance_go.write_dataset(table, tmp_path / "default", max_rows_per_file=10**7)
    (sizes,) = page_sizes(tmp_path / "default")
    assert all(8e6 <= size <= 32e6 for size in sizes)

    table = table[:100_000]
    lance_go.write_dataset(table, tmp_path / "bounded", max_page_bytes=100_000)
    (sizes,) = page_sizes(tmp_path / "bounded")
    assert all(50_000 < size <= 100_000 for size in sizes)

    lance_go.write_dataset(table.to_reader(5000), tmp_path / "cached", data_cache_bytes=80_000)
    assert len(page_sizes(tmp_path / "cached")[0]) == 10


@pytest.mark.parametrize("order", ["drawn", "sorted"])
def test_text_that_repeats_takes_no_more_room_than_in_pylance(tmp_path, order):
    rng = np.random.default_rng(0)
    if order == "drawn":  # Pages of the usual size would each repeat the dictionary.
        entries = [rng.bytes(150).hex() for _ in range(500)]
        draws = rng.integers(0, len(entries), 80_000)
    else:  # More entries than a dictionary usually may have.
        entries = [f"顾客{n:08}" for n in rng.permutation(40_000)]
        draws = np.sort(rng.integers(0, len(entries), 600_000))
    table = pa.table({"c": pa.array(entries).take(draws)})
    for module in lance, lance_go:
        module.write_dataset(table, tmp_path / module.__name__)
    assert lance.dataset(tmp_path / "lance_go").to_table() == table
    assert stored_bytes(tmp_path / "lance_go") <= 1.1 * stored_bytes(tmp_path / "lance")


@pytest.mark.parametrize("values", [["ab", "ab", "ab"], ["ab", "a", "bab"], ["", "", "a"]])
def test_only_equal_values_make_a_constant(tmp_path, values):
    table = pa.table({"c": values})
    lance_go.write_dataset(table, tmp_path)
    assert lance.dataset(tmp_path).to_table() == table


def test_the_same_input_gives_the_same_file(tmp_path):
    table = CASES["type_string"]()
    for name in "ab":
        lance_go.write_dataset(table.to_reader(999), tmp_path / name, data_cache_bytes=1)
    assert data_files(tmp_path / "a")[0].read_bytes() == data_files(tmp_path / "b")[0].read_bytes()


def test_huge_compressible_values_shrink(tmp_path):
    table = pa.table({"c": [bytes([n]) * 100_000 for n in range(20)]})
    lance_go.write_dataset(table, tmp_path)
    assert stored_bytes(tmp_path) < 10_000
    assert lance.dataset(tmp_path).to_table() == table


def test_small_frames_of_chinese_read_back(tmp_path):
    random = np.random.default_rng(0)
    letters = (random.zipf(1.3, size) % 3000 + 0x4E00 for size in random.integers(1, 900, 2000))
    field = pa.field("text", pa.string(), metadata={"lance-encoding:compression": "zstd"})
    table = pa.table([["".join(map(chr, text)) for text in letters]], schema=pa.schema([field]))
    for writer in lance, lance_go:
        uri = writer.write_dataset(table, tmp_path / writer.__name__).uri
        assert lance_go.dataset(uri).to_table() == table


def test_compressed_values_of_every_size_read_back(tmp_path):
    random = np.random.default_rng(0)
    sizes = (10 ** random.uniform(0, 5.3, 400)).astype(int)
    texts = [None if n % 11 == 0 else f"第{n}行 {n * n} " * (n // 16) for n in sizes.tolist()]
    table = pa.table({"text": texts, "lists": [[text, "", text] for text in texts]})
    picks = random.integers(0, len(table), 100)
    for writer in lance, lance_go:
        dataset = lance_go.dataset(writer.write_dataset(table, tmp_path / writer.__name__).uri)
        assert dataset.to_table() == table
        assert dataset.take(picks) == table.take(picks)
        assert dataset.take(np.unique(picks)) == table.take(np.unique(picks))


def source_files():
    return [path.read_bytes() for path in sorted(Path(pa.__file__).parent.rglob("*.py"))]


def books():
    files = source_files()
    return [b"".join(files[start::4]) for start in range(4)] * 3


def repeats_from_far_back():
    """The fastest coder does not reach so far."""
    choose = random.Random(0)
    halves = (choose.randbytes(35_000).hex().encode() for _ in range(30))
    return [half + half[:60_000] for half in halves]


@pytest.mark.parametrize("make", [source_files, books, repeats_from_far_back])
def test_long_documents_are_about_as_small_as_in_pylance(tmp_path, make):
    table = pa.table({"text": [None, b"", *make()]})
    for writer in lance, lance_go:
        writer.write_dataset(table, tmp_path / writer.__name__)
    assert stored_bytes(tmp_path / "lance_go") < 1.15 * stored_bytes(tmp_path / "lance")
    for reader in lance, lance_go:
        assert reader.dataset(tmp_path / "lance_go").to_table() == table


@pytest.mark.parametrize("item", [0, 2.5, True, "长" * 300])
def test_long_lists_of_one_value_take_little_room(tmp_path, item):
    items = pa.repeat(item, 50_000)
    table = pa.table({"c": pa.ListArray.from_arrays([0, 1, 1, len(items)], items)})
    lance_go.write_dataset(table, tmp_path)
    assert stored_bytes(tmp_path) < len(items) / 3
    assert lance.dataset(tmp_path).to_table() == lance_go.dataset(tmp_path).to_table() == table


def test_the_first_bad_document_is_named_among_many(tmp_path):
    documents = ['{"a": [1, 2, 3]}'] * 100_000
    documents[60_000] = documents[90_000] = "{"
    with pytest.raises((OSError, ValueError), match="row 60000"):
        lance_go.write_dataset(pa.table({"c": pa.array(documents, pa.json_())}), tmp_path)


def test_a_large_dictionary_that_is_nearly_all_in_use_stays_whole(tmp_path):
    entries = pa.array([f"{n:030}" for n in range(50_000)])
    column = pa.DictionaryArray.from_arrays(np.arange(50_000, dtype=np.int32)[:999:-1], entries)
    lance_go.write_dataset(pa.table({"c": column}), tmp_path)
    assert lance.dataset(tmp_path).to_table()["c"].combine_chunks().equals(column)


def test_a_large_dictionary_keeps_the_entries_in_use(tmp_path):
    entries = pa.array([f"{n:030}" for n in range(50_000)])
    column = pa.DictionaryArray.from_arrays(pa.array([49_999, None, 7], pa.int32()), entries)
    lance_go.write_dataset(pa.table({"c": column}), tmp_path)
    assert stored_bytes(tmp_path) < 2000
    assert lance.dataset(tmp_path).to_table()["c"].to_pylist() == column.to_pylist()
