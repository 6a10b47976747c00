"""Each library searches the other's text index, and gets the same scores."""

import random
import shutil
import struct
from pathlib import Path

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
        {"base_tokenizer": "icu", "language": "French", "with_position": True},
        {"analyzer": "code", "split_identifiers": True, "with_position": True},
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
    # pylance cuts a fuzzy query into words even if the index holds other tokens.
    holds_words = options.get("base_tokenizer") not in ("raw", "ngram")
    assert_same_answers(tmp_path, phrases="with_position" in options, fuzzy=holds_words)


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


def test_without_an_index_scores_are_those_of_a_default_one(tmp_path):
    indexed(lance_go, tmp_path, rows=501, with_position=True)
    bare, theirs = lance_go.dataset(tmp_path, version=1), lance.dataset(tmp_path)
    for seed in range(12):
        query, twin = (random_query(each, random.Random(seed)) for each in (lance_go, lance))
        assert scores(bare, query) == pytest.approx(scores(theirs, twin), rel=1e-6, abs=1e-5)


@pytest.mark.parametrize("train", [True, False])
def test_pylance_keeps_the_analysis_of_a_default_index(tmp_path, train):
    """The manifest lacks the custom stop words, and without them icu/split drops "also" and 的."""
    table = pa.table({"id": [0], "text": ["also 我的天气"]})
    lance_go.write_dataset(table, tmp_path).create_scalar_index("text", "INVERTED", train=train)
    for rows, merged in enumerate([0, 2, None], 2):
        theirs = lance.write_dataset(table.set_column(0, "id", [[rows]]), tmp_path, mode="append")
        theirs.optimize.optimize_indices(num_indices_to_merge=merged)
        if merged is None:
            theirs.optimize.compact_files()
        for library in (lance, lance_go):
            ds = library.dataset(tmp_path)
            assert [len(scores(ds, words, fast_search=True)) for words in ("also", "天气")] == [
                rows
            ] * 2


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
def test_other_versions_of_the_format(tmp_path, caplog, version):
    ds = lance.write_dataset(documents(900), tmp_path)
    ds.update({"body": repr("baba running " * 300 + "kale")}, "id = 5")
    for column in ("body", "tags"):
        ds.create_scalar_index(column, "INVERTED", format_version=version, with_position=True)
    for _ in range(2):
        assert_same_answers(tmp_path)
        ours = lance_go.dataset(tmp_path)
        assert list(scores(ours, {"query": '"baba running kale"', "columns": ["body"]})) == [5]
        ours.insert(documents(50, seed=1, first=1000 * ours.version))
        ours.optimize.optimize_indices()
    assert caplog.records == []


@BOTH
@pytest.mark.parametrize("stable", [False, True])
def test_combined_fields(tmp_path, writer, stable):
    ds = indexed(writer, tmp_path, stable=stable)

    def answers(library, **options):
        q = library.query
        return [
            scores(library.dataset(tmp_path), query, **options)
            for operator in q.FullTextOperator
            for words, boosts in [("running baba baba", None), ("café bekas", [1, 2.5])]
            for both in [
                q.CombinedFieldsQuery(words, ["body", "tags"], boosts=boosts, operator=operator)
            ]
            for query in (both, both & q.MatchQuery("babe", "body"))
        ]

    for step in (
        lambda: None,
        lambda: ds.insert(documents(200, seed=1, first=1000)),
        lambda: ds.update({"body": "'running baba'"}, "id % 11 = 0"),
        lambda: ds.drop_index("tags_idx"),
    ):
        step()
        for options in ({}, {"filter": "id % 3 = 0", "prefilter": True}):
            expected = [pytest.approx(found, rel=1e-5) for found in answers(lance, **options)]
            assert answers(lance_go, **options) == expected


@pytest.mark.parametrize("first", [0, 1])
def test_elements_as_documents(tmp_path, first):
    libraries = [lance, lance_go]
    writer = libraries[first]
    writer.write_dataset(documents(600), tmp_path, max_rows_per_file=200).create_scalar_index(
        "tags",
        "INVERTED",
        with_position=True,
        document_granularity=writer.query.DocumentGranularity.LIST_ELEMENT,
    )

    def answers(library, **options):
        q, ds = library.query, library.dataset(tmp_path)
        run, baba = q.MatchQuery("running", "tags"), q.MatchQuery("baba", "tags")
        queries = run, run & baba, q.PhraseQuery("runs café", "tags"), q.BoostQuery(run, baba)
        tables = [ds.to_table(["id"], full_text_query=query, **options) for query in queries]
        assert tables[0].schema.names == ["id", "_doc_index", "_score"]
        rows = [table.to_pylist() for table in tables]
        return [{(row["id"], *row["_doc_index"]): row["_score"] for row in found} for found in rows]

    steps = [
        lambda ds: ds.insert(documents(200, seed=1, first=1000)),
        lambda ds: ds.delete("id % 7 = 1"),
        lambda ds: ds.optimize.optimize_indices(),
        lambda ds: ds.optimize.compact_files(),
    ]
    for number, step in enumerate(steps):
        step(libraries[(first + number) % 2].dataset(tmp_path))
        for options in ({}, {"filter": "id % 2 = 0", "prefilter": False}):
            expected = [pytest.approx(found, abs=1e-5) for found in answers(lance, **options)]
            assert answers(lance_go, **options) == expected
    ours, theirs = (
        [
            (i.name, i.fields, i.field_names, i.details)
            for i in each.dataset(tmp_path).describe_indices()
        ]
        for each in (lance_go, lance)
    )
    assert ours == theirs


def test_a_layout_we_lack_is_scanned_around_and_then_rebuilt(tmp_path, caplog):
    indexed(lance, tmp_path, rows=600, block_size=256)
    ds, query = lance_go.dataset(tmp_path), {"query": "running bekas", "columns": ["body"]}
    assert scores(ds, query).keys() == scores(lance.dataset(tmp_path), query).keys()
    assert "body_idx" in caplog.text
    ds.insert(documents(50, seed=1, first=1000))
    ds.optimize.optimize_indices()
    assert_same_answers(tmp_path, phrases=False)


MIXED = [
    "我们使用索引缓存来加速查询 getUserName",
    "请先升级kernel再重启系统, user_name",
    "索引和缓存都在文件系统里",
    "get the user name of the kernels",
    "ภาษาไทยง่าย 東京都に住んでいます",
]


@BOTH
@pytest.mark.parametrize(
    "options",
    [{"base_tokenizer": name} for name in ("icu/split", "jieba")]
    + [{"analyzer": "code", "split_identifiers": True}],
    ids=str,
)
def test_compounds_and_text_without_spaces(tmp_path, jieba_home, writer, options):
    table = pa.table({"id": range(len(MIXED)), "t": MIXED})
    ds = writer.write_dataset(table, tmp_path)
    ds.create_scalar_index("t", "INVERTED", with_position=True, **options)

    def answers(library):
        q, ds = library.query, library.dataset(tmp_path)
        return [
            scores(ds, query)
            for words in ("索引缓存", "文件系统", "getUserName", "user name", "升级kernel", "ไทย")
            for query in (
                q.MatchQuery(words, "t"),
                q.MatchQuery(words, "t", operator=q.FullTextOperator.AND),
                q.PhraseQuery(words, "t"),
            )
        ]

    assert sum(map(len, answers(lance))) > 10
    assert answers(lance_go) == [pytest.approx(found) for found in answers(lance)]


def test_a_missing_dictionary_is_named_and_the_index_survives_compaction(
    tmp_path, jieba_home, monkeypatch
):
    (jieba_home / "jieba/default").rename(jieba_home / "jieba/mine")
    indexed(lance, tmp_path / "t", rows=90, base_tokenizer="jieba/mine")
    expected = scores(lance.dataset(tmp_path / "t"), "baba")
    ds = lance_go.dataset(tmp_path / "t")
    with monkeypatch.context() as patch:
        patch.setenv("LANCE_LANGUAGE_MODEL_HOME", str(tmp_path))
        with pytest.raises(NotImplementedError, match="dict.txt in .*jieba/mine"):
            ds.to_table(full_text_query="baba")
        ds.optimize.compact_files()
    assert scores(ds, "baba") == scores(lance.dataset(tmp_path / "t"), "baba") == expected


@BOTH
def test_json(tmp_path, writer):
    texts = [
        '{"title": "the Running dogs", "n": {"x": [1, 2.50, 1e30, 1.0, -7, null, true]}}',
        '{"title": ["a dog", "runs"], "": {"a": "dog"}, "n": {"x": 1}}',
        '"cat"',
        "{}",
        None,
    ]
    table = pa.table({"id": range(5), "doc": pa.array(texts, pa.json_())})
    ds = writer.write_dataset(table, tmp_path)
    ds.create_scalar_index("doc", "INVERTED", with_position=True)
    ds.insert(table.set_column(0, "id", [range(5, 10)]))
    words = ["title,str,dogs;a,str,dog", ",str,cat", "n.x,null,null;n.x,bool,true"]
    words += [f"n.x,number,{number}" for number in ("1", "1.0", "2.5", "1e+30", "-7")]

    def answers(library):
        q = library.query
        queries = [q.MatchQuery(each, "doc") for each in words]
        queries += [q.PhraseQuery("title,str,running dogs", "doc")]
        queries += [q.MatchQuery("title,str,dig", "doc", fuzziness=1)]
        return [scores(library.dataset(tmp_path), query) for query in queries]

    for step in (lambda: None, lance_go.dataset(tmp_path).optimize.optimize_indices):
        step()
        assert all(answers(lance_go))
        assert answers(lance_go) == [pytest.approx(found) for found in answers(lance)]
    with pytest.raises(ValueError, match="path,type,value"):
        lance_go.dataset(tmp_path).to_table(full_text_query="dogs")


@pytest.mark.parametrize("release", ["0.38.3", "8.0.0"])
def test_positions_that_old_releases_of_pylance_wrote(tmp_path, release, caplog):
    uri = shutil.copytree(Path(__file__).parent / "old_pylance" / release, tmp_path / "copy")
    assert_same_answers(uri, columns=("body",))
    assert caplog.records == []

    # They made each element of a list a document, so that index is scanned around, and then rebuilt.
    ours, fresh = lance_go.dataset(uri), lance_go.write_dataset(documents(400), tmp_path / "fresh")
    fresh.create_scalar_index("tags", "INVERTED", base_tokenizer="simple")
    query = lance_go.query.MatchQuery("running baba", "tags")
    assert scores(ours, query) == scores(fresh, query)
    assert "create the index again" in caplog.text
    ours.insert(documents(50, seed=1, first=1000))
    ours.optimize.optimize_indices(num_indices_to_merge=1)
    caplog.clear()
    assert_same_answers(uri)
    assert caplog.records == []
