"""Full-text and hybrid search, as users meet them."""

import itertools
import logging
import pickle
import random
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import lance_go
from lance_go.query import BooleanQuery, BoostQuery, MatchQuery, MultiMatchQuery, Occur, PhraseQuery
from text_support import documents, random_query, scores

TEXTS = [
    "quick brown fox",
    "the lazy dog",
    "Foxes and dogs, dogs, dogs",
    None,
    "",
    "brown quick dog",
]


@pytest.fixture
def small(tmp_path):
    table = pa.table({"id": range(len(TEXTS)), "text": TEXTS})
    ds = lance_go.write_dataset(table, tmp_path, max_rows_per_file=4)
    ds.create_scalar_index("text", "INVERTED")
    return ds


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    ds = lance_go.write_dataset(
        documents(20_000), tmp_path_factory.mktemp("large"), max_rows_per_file=7000
    )
    ds.create_scalar_index("body", "INVERTED", with_position=True)
    return ds


def test_results_have_the_columns_asked_for_and_the_score(small):
    assert small.to_table(full_text_query="dog").schema.names == ["id", "text", "_score"]
    found = small.to_table(["text"], full_text_query="dog", with_row_id=True, limit=1)
    assert found.schema == pa.schema(
        {"text": pa.string(), "_score": pa.float32(), "_rowid": pa.uint64()}
    )
    assert found["text"].to_pylist() == [TEXTS[2]]


@pytest.mark.parametrize("query", ["", "   ", "the and of", "!?", '""', "absent"])
def test_a_query_without_findable_words_gives_an_empty_table(large, query):
    found = large.to_table(["id"], full_text_query=query)
    assert (found.num_rows, found.schema.names) == (0, ["id", "_score"])


def test_filters_come_before_the_limit_unless_prefilter_is_off(large):
    ranking = list(scores(large, "running bekas"))
    even = {"filter": "id % 2 = 0", "limit": 20}
    assert list(scores(large, "running bekas", **even)) == [i for i in ranking if i % 2 == 0][:20]
    after = scores(large, "running bekas", **even, prefilter=False)
    assert list(after) == [i for i in ranking[:20] if i % 2 == 0]
    assert list(scores(large, "running bekas", limit=5, offset=30)) == ranking[30:35]
    assert scores(large, "running bekas", limit=0) == {}


def test_some_fragments(large):
    middle = large.scanner(
        ["id"], full_text_query="café", fragments=large.get_fragments()[1:2], limit=10
    )
    assert (
        middle.to_table()["id"].to_pylist()
        == [i for i in scores(large, "café") if 7000 <= i < 14000][:10]
    )


def test_a_limit_saves_work(large, events):
    costs = []
    for limit in (None, 5):
        large.to_table(["id"], full_text_query="running bumating", limit=limit)
        costs.append(events("execution")[-1]["index_comparisons"])
    assert 0 < costs[1] < costs[0] / 2


@pytest.fixture(scope="module", params=[False, True], ids=["addresses", "stable"])
def two_columns(tmp_path_factory, request):
    """The indices divide the rows differently, and some rows are deleted, moved or unindexed."""
    uri = tmp_path_factory.mktemp("two")
    ds = lance_go.write_dataset(documents(12_000), uri, enable_stable_row_ids=request.param)
    ds.create_scalar_index("body", "INVERTED", with_position=True, memory_limit=1)
    ds.update({"id": "id + 100000"}, "id % 50 = 1")
    ds.create_scalar_index("tags", "INVERTED", with_position=True)
    ds.insert(documents(200, seed=1, first=12_000))
    ds.delete("id % 11 = 0")
    return ds


def test_a_limit_changes_no_score_over_several_columns(two_columns):
    rng = random.Random(0)
    for _ in range(60):
        query, options = random_query(lance_go, rng), rng.choice([{}, {"filter": "id % 3 = 0"}])
        ranking = list(scores(two_columns, query, **options).items())
        for limit in (1, 10, 300):
            found = scores(two_columns, query, limit=limit, **options)
            assert list(found.items()) == ranking[:limit], query.inner


def test_a_limit_saves_work_over_several_columns(two_columns, events):
    rare, common = MatchQuery("belan bilan", "tags"), MatchQuery("running", "body")
    for query in (rare | common, rare & common, BoostQuery(rare, common)):
        costs = []
        for limit in (None, 3):
            assert scores(two_columns, query, limit=limit, fast_search=True)
            costs.append(events("execution")[-1]["index_comparisons"])
        assert 0 < costs[1] < 0.6 * costs[0]


@pytest.mark.parametrize("stable", [False, True])
def test_changes_show_at_once(tmp_path, stable):
    table = pa.table({"id": range(6), "text": TEXTS})
    ds = lance_go.write_dataset(table, tmp_path, enable_stable_row_ids=stable)
    ds.create_scalar_index("text", "INVERTED")
    ds.insert(pa.table({"id": [6], "text": ["A Dog's life"]}))
    ds.delete("id = 1")
    ds.update({"text": "'a cat'"}, "id = 2")
    assert (set(scores(ds, "dog", fast_search=True)), scores(ds, "cat", fast_search=True)) == (
        {5},
        {},
    )
    for step in (lambda: None, ds.optimize.optimize_indices, ds.optimize.compact_files):
        step()
        assert (set(scores(ds, "dog")), set(scores(ds, "cat"))) == ({5, 6}, {2})
    assert set(scores(ds, "dog cat", fast_search=True)) == {2, 5, 6}


def test_an_untrained_index_lends_its_analysis_and_fills_later(tmp_path):
    ds = lance_go.write_dataset(
        pa.table({"id": range(6), "doc": [{"text": t} for t in TEXTS]}), tmp_path
    )
    ds.create_scalar_index("doc.text", "INVERTED", train=False)
    before = scores(ds, "fox")
    ds.optimize.optimize_indices()
    assert before.keys() == {0, 2}
    assert scores(ds, "fox", fast_search=True) == before


def test_more_documents_than_a_run_holds_and_a_long_one(tmp_path):
    text = ["x"] * 70_000 + ["x y " * 600_000 + "z"]
    ds = lance_go.write_dataset(pa.table({"id": range(len(text)), "text": text}), tmp_path)
    ds.create_scalar_index("text", "INVERTED", with_position=True)
    assert len(scores(ds, "x")) == len(text)
    assert list(scores(ds, PhraseQuery("x y z", "text"))) == [70_000]


def test_postings_load_once_through_the_cache(small, caplog):
    caplog.set_level(logging.INFO, logger="lance_go")
    ds = lance_go.dataset(small.uri)

    def search(words):
        caplog.clear()
        ds.to_table(["id"], full_text_query=words)
        found = [record.event for record in caplog.records]
        (run,) = (e for e in found if e["target"] == "lance::execution")
        loads = [e["type"] for e in found if e["target"] == "lance::io_events"]
        assert run["indices_loaded"] == loads.count("open_scalar_index")
        assert run["parts_loaded"] == loads.count("load_scalar_part")
        return run["indices_loaded"], run["parts_loaded"]

    assert [search("fox"), search("fox"), search("fox dog")] == [(1, 3), (0, 0), (0, 1)]
    ds.prewarm_index("text_idx")
    assert search("lazy brown quick") == (0, 0)


def test_without_a_cache_and_from_many_threads(large):
    uncached = lance_go.dataset(large.uri, index_cache_size_bytes=0)
    queries = [
        "running",
        "café baba",
        '"running café"',
        MatchQuery("bekos", "body", fuzziness=1),
    ] * 4
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda query: scores(uncached, query, limit=10), queries))
    assert found == [
        scores(large, pickle.loads(pickle.dumps(query)), limit=10) for query in queries
    ]


CHINESE = ["我们使用索引缓存来加速查询", "缓存没有命中时要读取文件", "今天的天气很好，适合散步"]


def test_chinese_is_found_by_default_even_if_it_comes_later(small, caplog):
    small.insert(pa.table({"id": range(10, 13), "text": CHINESE}))
    for step in (lambda: None, small.optimize.optimize_indices):
        step()
        assert scores(small, "天气").keys() == {12}
        assert list(scores(small, "索引缓存")) == [10, 11]
    assert caplog.records == []
    assert small.advise().maintenance == []


def test_an_index_that_misses_chinese_is_reported_with_its_cure(tmp_path, caplog):
    ds = lance_go.write_dataset(pa.table({"id": range(3), "text": CHINESE}), tmp_path)
    options = {"with_position": True, "max_token_length": None, "custom_stop_words": ["散步"]}
    ds.create_scalar_index("text", "INVERTED", name="old", base_tokenizer="simple", **options)
    assert "without base_tokenizer" in caplog.text
    assert scores(ds, "天气") == {}
    (chore,) = ds.advise().maintenance
    eval(chore.call, {"ds": ds})
    assert (list(scores(ds, '"天气"')), scores(ds, "散步")) == ([2], {})
    assert [(i.name, i.details["max_token_length"]) for i in ds.describe_indices()] == [
        ("old", None)
    ]


def test_the_advice_for_a_phrase_keeps_the_other_settings(small):
    small.drop_index("text_idx")
    small.create_scalar_index("text", "INVERTED", name="mine", language="French", stem=False)
    (before,) = small.describe_indices()
    with pytest.raises(ValueError, match="with_position") as error:
        scores(small, '"quick brown"')
    eval("ds." + re.search(r"create_scalar_index\(.*\)", str(error.value))[0], {"ds": small})
    (after,) = small.describe_indices()
    assert (after.name, after.details) == ("mine", {**before.details, "with_position": True})


def test_the_oldest_index_on_a_column_is_searched(small):
    small.create_scalar_index("text", "INVERTED", name="a_later_one", base_tokenizer="raw")
    small.insert(pa.table({"id": [6], "text": ["no such animal"]}))
    for step in (
        lambda: small.optimize.optimize_indices(index_names=["text_idx"]),
        lambda: small.create_scalar_index("text", "INVERTED", with_position=True),
        small.optimize.compact_files,
    ):
        step()
        assert scores(small, "fox").keys() == {0, 2}
    (chore,) = (c for c in small.advise().maintenance if "drop_index" in c.call)
    assert "a_later_one" in chore.call


def test_fuzzy_words_are_folded_like_the_index(small):
    assert scores(small, MatchQuery("BRÖWM", "text", fuzziness=1)).keys() == {0, 5}


@pytest.mark.parametrize(
    ("query", "error", "words"),
    [
        (PhraseQuery("quick brown", "text"), ValueError, "with_position=True"),
        ('"quick brown"', ValueError, "with_position=True"),
        (MatchQuery("fox", "id"), ValueError, "strings, lists of strings"),
        (MultiMatchQuery("fox", ["text", "missing"]), ValueError, "missing"),
        (BooleanQuery([(Occur.MUST_NOT, MatchQuery("fox", "text"))]), ValueError, "MUST or"),
        (MatchQuery("fox", "text", fuzziness=1000), ValueError, "fuzziness"),
        (MatchQuery("f" * 5000, "text", fuzziness=1), ValueError, "characters"),
        (7, TypeError, "full_text_query"),
    ],
)
def test_bad_queries_say_what_to_do(small, query, error, words):
    with pytest.raises(error, match=words):
        small.to_table(full_text_query=query)


def test_deep_queries_are_refused(small):
    query = MatchQuery("fox", "text")
    for _ in range(300):
        query |= MatchQuery("dog", "text")
    with pytest.raises(ValueError, match="nested"):
        small.to_table(full_text_query=query)


def test_a_string_needs_an_index(small):
    small.drop_index("text_idx")
    with pytest.raises(ValueError, match="INVERTED"):
        small.to_table(full_text_query="fox")


@pytest.mark.parametrize(
    ("column", "options", "error", "words"),
    [
        ("id", {}, TypeError, "strings, lists of strings"),
        ("text", {"base_tokenizer": "ngram", "with_position": True}, ValueError, "with_position"),
        ("text", {"stemming": True}, ValueError, "stemming"),
        ("text", {"block_size": 256}, NotImplementedError, "block_size"),
        ("text", {"format_version": 1}, NotImplementedError, "format_version"),
        ("text", {"base_tokenizer": "lindera/ko-dic"}, NotImplementedError, "lindera"),
    ],
)
def test_bad_builds_leave_nothing(small, tmp_path, column, options, error, words):
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(error, match=words):
        small.create_scalar_index(column, "INVERTED", **options)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("name", ["metadata", "part_0_tokens", "part_0_docs", "part_0_invert"])
def test_a_damaged_file_names_the_index(small, tmp_path, name):
    (path,) = tmp_path.glob(f"_indices/*/{name}.lance")
    path.write_bytes(bytes(path.stat().st_size))
    with pytest.raises(pa.ArrowInvalid, match=r"text_idx.*damaged"):
        lance_go.dataset(tmp_path).to_table(full_text_query="fox")


@pytest.fixture(scope="module", params=[False, True], ids=["addresses", "stable ids"])
def hybrid(request, tmp_path_factory):
    vectors = np.random.default_rng(0).random((300, 4), np.float32)
    table = documents(300).append_column(
        "vector", pa.FixedSizeListArray.from_arrays(vectors.ravel(), 4)
    )
    ds = lance_go.write_dataset(
        table,
        tmp_path_factory.mktemp("hybrid"),
        max_rows_per_file=100,
        enable_stable_row_ids=request.param,
    )
    ds.create_scalar_index("body", "INVERTED")
    return ds


@pytest.mark.parametrize(
    "options", [{}, {"limit": 5}, {"limit": 60}, {"filter": "id > 150", "prefilter": True}], ids=str
)
def test_hybrid_search_fuses_by_reciprocal_rank(hybrid, options):
    nearest = {"column": "vector", "q": [0.5] * 4, "k": 40}
    depth = {**options, "limit": max(40, options.get("limit", 0))}
    close = hybrid.to_table(["id", "_distance"], nearest=nearest, **depth).to_pydict()
    distances, matching = (
        dict(zip(close["id"], close["_distance"], strict=True)),
        scores(hybrid, "café", **depth),
    )
    expected = {}
    for ranking in (distances, matching):
        for rank, row in enumerate(ranking, 1):
            expected[row] = expected.get(row, 0) + 1 / (60 + rank)
    assert distances.keys() & matching.keys()

    found = hybrid.to_table(
        ["id", "_relevance_score", "_distance", "_score"],
        nearest=nearest,
        full_text_query="café",
        **options,
    )
    best = sorted(expected.values(), reverse=True)[: options.get("limit")]
    assert found["_relevance_score"].to_pylist() == pytest.approx(best)
    for row in found.to_pylist():
        assert row["_relevance_score"] == pytest.approx(expected[row["id"]])
        assert (row["_distance"], row["_score"]) == (
            distances.get(row["id"]),
            matching.get(row["id"]),
        )


def test_hybrid_search_takes_one_vector(hybrid):
    with pytest.raises(ValueError, match="one query vector"):
        hybrid.to_table(nearest={"column": "vector", "q": np.zeros((2, 4))}, full_text_query="café")


@pytest.mark.parametrize("phrase", ["a a", "a b a", "a b b", "a b c", "a b a b"])
def test_slop_bounds_each_gap_of_a_phrase(tmp_path, phrase):
    texts = [" ".join(words) for n in range(1, 7) for words in itertools.product("abc", repeat=n)]
    ds = lance_go.write_dataset({"text": texts}, tmp_path)
    ds.create_scalar_index("text", "INVERTED", with_position=True, remove_stop_words=False)
    for slop in range(3):
        pattern = re.compile(f"( .){{0,{slop}}} ".join(phrase.split()))
        query = lance_go.query.PhraseQuery(phrase, "text", slop=slop)
        found = ds.to_table(["text", "_score"], full_text_query=query)["text"].to_pylist()
        assert set(found) == set(filter(pattern.search, texts))
