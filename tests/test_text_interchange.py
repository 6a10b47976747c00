"""Each library searches the other's text index, and gets the same scores."""

import random
import shutil
import struct

import lance
import lance.query
import pyarrow as pa
import pytest
from lance.file import LanceFileReader

import lance_go
from support import SOAK
from text_support import documents, random_query, scores

BOTH = pytest.mark.parametrize("writer", [lance, lance_go], ids=["pylance", "lance_go"])


def assert_same_answers(path, queries=12, seed=0, **shape):
    ours, theirs = lance_go.dataset(path), lance.dataset(path)
    for number in range(seed, seed + queries * SOAK):
        query, twin = (
            random_query(library, random.Random(number), **shape) for library in (lance_go, lance)
        )
        options = [{}, {}, {"filter": "id % 3 = 0", "prefilter": True}, {"fast_search": True}][
            number % 4
        ]
        expected, found = scores(theirs, twin, **options), scores(ours, query, **options)
        assert found == pytest.approx(expected, rel=1e-6, abs=1e-5), (query.inner, options)
        assert list(scores(ours, query, limit=7, **options).items()) == list(found.items())[:7]
        # pylance prunes by the bounds in the files.
        best = list(scores(theirs, twin, limit=7, **options).values())
        assert best == pytest.approx(list(found.values())[:7], rel=1e-6, abs=1e-5), (
            query.inner,
            options,
        )


def indexed(writer, path, rows=900, stable=False, **options):
    ds = writer.write_dataset(
        documents(rows), path, max_rows_per_file=rows // 3, enable_stable_row_ids=stable
    )
    for column in ("body", "tags"):
        ds.create_scalar_index(column, "INVERTED", **options)
    return ds


@BOTH
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"with_position": True},
        {
            "with_position": True,
            "base_tokenizer": "whitespace",
            "stem": False,
            "remove_stop_words": False,
        },
        {"base_tokenizer": "raw", "max_token_length": None},
        {"base_tokenizer": "ngram", "min_ngram_length": 2},
        {
            "custom_stop_words": ["run"],
            "lower_case": False,
            "ascii_folding": False,
            "max_token_length": 7,
        },
    ],
    ids=str,
)
def test_same_scores(tmp_path, writer, options):
    indexed(writer, tmp_path, **options)
    assert_same_answers(tmp_path, phrases="with_position" in options)


@BOTH
def test_plain_queries_agree_bit_for_bit(tmp_path, writer):
    indexed(writer, tmp_path, rows=9000)
    for words in ("running", "café baba", "the bekas bila bomating"):
        query = {"query": words, "columns": ["body"]}
        assert scores(lance_go.dataset(tmp_path), query) == scores(lance.dataset(tmp_path), query)


@pytest.mark.parametrize("stable", [False, True])
@pytest.mark.parametrize("first", [0, 1])
def test_the_libraries_take_turns_in_upkeep(tmp_path, first, stable):
    libraries = [lance, lance_go]
    indexed(libraries[first], tmp_path, stable=stable, with_position=True)
    steps = [
        lambda ds: ds.insert(documents(300, seed=1, first=2000)),
        lambda ds: ds.delete("id % 7 = 1"),
        lambda ds: ds.update({"body": "'running baba café'"}, "id % 11 = 0"),
        lambda ds: ds.optimize.optimize_indices(),
        lambda ds: ds.optimize.compact_files(),
        lambda ds: ds.insert(documents(200, seed=2, first=3000)),
        lambda ds: ds.optimize.optimize_indices(num_indices_to_merge=0),
        lambda ds: ds.insert(documents(100, seed=3, first=4000)),
        lambda ds: ds.optimize.optimize_indices(num_indices_to_merge=2),
    ]
    for number, step in enumerate(steps):
        step(libraries[(first + number) % 2].dataset(tmp_path))
        assert_same_answers(tmp_path, queries=8, seed=100 * number)


def test_without_an_index(tmp_path):
    lance.write_dataset(documents(500), tmp_path, max_rows_per_file=200)
    assert_same_answers(tmp_path)


def test_a_build_past_its_memory_writes_partitions(tmp_path):
    ds = lance_go.write_dataset(documents(1200), tmp_path, max_rows_per_file=200)
    ds.create_scalar_index("body", "INVERTED", with_position=True)
    whole = scores(ds, "running bekas")
    ds.create_scalar_index("body", "INVERTED", with_position=True, memory_limit=0)
    assert len(list(tmp_path.glob("_indices/*/part_2_invert.lance"))) == 1
    assert scores(ds, "running bekas") == whole
    assert_same_answers(tmp_path, columns=["body"])


def test_files_hold_the_bytes_that_pylance_writes(tmp_path):
    """Tokens first appear in alphabetical order here, so both libraries number them alike."""
    rng = random.Random(0)
    text = ["w0 w1 w2 w3"] + [
        " ".join(f"w{rng.randint(0, 9) // 3}" for _ in range(rng.randint(1, 90)))
        for _ in range(5000)
    ]
    files = []
    for library in (lance, lance_go):
        path = tmp_path / library.__name__
        library.write_dataset(pa.table({"t": text}), path).create_scalar_index(
            "t", "INVERTED", with_position=True, num_workers=1
        )
        names = sorted(path.glob("_indices/*/part_*_[di]*.lance"))
        files.append(
            [LanceFileReader(str(name)).read_all().to_table().to_pydict() for name in names]
        )
    (their_documents, theirs), (our_documents, ours) = files
    assert our_documents == their_documents
    # Bounds on scores may differ in their last bit.
    assert ours.pop("_max_score") == pytest.approx(theirs.pop("_max_score"), rel=1e-6)
    for lists in (ours, theirs):
        blocks = [block for row in lists["_posting"] for block in row]
        lists["_posting"] = [block[4:] for block in blocks]
        lists["bounds"] = [struct.unpack_from("<f", block)[0] for block in blocks]
    assert ours.pop("bounds") == pytest.approx(theirs.pop("bounds"), rel=1e-6)
    assert ours == theirs


@BOTH
def test_listings_agree(tmp_path, writer):
    indexed(writer, tmp_path, rows=90, with_position=True, max_token_length=20)
    ours, theirs = lance_go.dataset(tmp_path), lance.dataset(tmp_path)
    assert [(i.name, i.index_type, i.details) for i in ours.describe_indices()] == [
        (i.name, i.index_type, i.details) for i in theirs.describe_indices()
    ]
    assert (
        ours.stats.index_stats("body_idx")["indices"]
        == theirs.stats.index_stats("body_idx")["indices"]
    )


@pytest.mark.parametrize("version", [1, 3])
def test_other_versions_of_the_format(tmp_path, version):
    indexed(lance, tmp_path, format_version=version)
    assert_same_answers(tmp_path, phrases=False)


@pytest.mark.parametrize(
    "options", [{"block_size": 256}, {"format_version": 1, "with_position": True}], ids=str
)
def test_a_layout_we_lack_is_scanned_around_and_then_rebuilt(tmp_path, caplog, options):
    indexed(lance, tmp_path, rows=600, **options)
    ds, query = lance_go.dataset(tmp_path), {"query": "running bekas", "columns": ["body"]}
    assert scores(ds, query).keys() == scores(lance.dataset(tmp_path), query).keys()
    assert "body_idx" in caplog.text
    ds.insert(documents(50, seed=1, first=1000))
    ds.optimize.optimize_indices()
    assert_same_answers(tmp_path, phrases="with_position" in options)


@pytest.mark.parametrize("option", [{"base_tokenizer": "icu"}, {"language": "French"}], ids=str)
def test_an_analysis_we_lack_is_refused_by_name_and_survives_compaction(tmp_path, option):
    indexed(lance, tmp_path / "a", rows=90, **option)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    ds = lance_go.dataset(tmp_path / "b")
    with pytest.raises(NotImplementedError, match=next(iter(option.values()))):
        ds.to_table(full_text_query="baba")
    ds.optimize.compact_files()
    assert scores(lance.dataset(tmp_path / "b"), "baba") == scores(
        lance.dataset(tmp_path / "a"), "baba"
    )
