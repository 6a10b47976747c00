"""SQL filters against DuckDB and pylance, and pyarrow Expressions against pyarrow."""

import math
import operator
import random
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import duckdb
import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import lance_go
from support import SOAK

ROWS = 700
WORDS = ["", "a", "ab", "abc", "Ab", "b%", "x_y", "é", "it's", "kanpo", "a kanpo b", " pad "]
FLOATS = [0.0, -0.0, 0.5, -1.25, 2.0, 6.5, 1e10, math.inf, -math.inf, math.nan]
EPOCH = datetime(2024, 3, 8)


def _moment(rng):
    return EPOCH + timedelta(hours=rng.randrange(100), milliseconds=rng.choice([0, 0, 250]))


COLUMNS = {
    "i8": (pa.int8(), lambda rng: rng.choice([-128, 127, *range(-5, 9)])),
    "u16": (pa.uint16(), lambda rng: rng.choice([65535, *range(12)])),
    "i32": (pa.int32(), lambda rng: rng.randrange(-10, 30)),
    "i64": (pa.int64(), lambda rng: rng.choice([2**40, -(2**40), *range(-9, 9)])),
    "f32": (pa.float32(), lambda rng: rng.choice(FLOATS)),
    "f64": (pa.float64(), lambda rng: rng.choice(FLOATS)),
    "cost": (pa.decimal128(9, 2), lambda rng: Decimal(rng.randrange(-40, 40)) / 4),
    "s": (pa.string(), lambda rng: rng.choice(WORDS)),
    "long": (pa.large_string(), lambda rng: rng.choice(WORDS) + rng.choice(WORDS)),
    "coded": (pa.dictionary(pa.int8(), pa.string()), lambda rng: rng.choice(WORDS)),
    "flag": (pa.bool_(), lambda rng: rng.random() < 0.5),
    "d": (pa.date32(), lambda rng: _moment(rng).date()),
    "ms": (pa.timestamp("ms"), _moment),
    "ns": (pa.timestamp("ns"), _moment),
    "zoned": (pa.timestamp("us", "America/Chicago"), _moment),
    "st": (pa.struct({"x": pa.int16()}), lambda rng: {"x": rng.choice([None, 1, 2, 3])}),
    "tags": (pa.list_(pa.string()), lambda rng: rng.sample(WORDS, rng.randrange(4))),
}


@pytest.fixture(scope="module")
def table():
    rng = random.Random(0)
    columns = {
        name: pa.array([None if rng.random() < 0.1 else make(rng) for _ in range(ROWS)], kind)
        for name, (kind, make) in COLUMNS.items()
    }
    return pa.table({"id": range(ROWS), **columns})


@pytest.fixture(scope="module")
def ds(table, tmp_path_factory):
    uri = tmp_path_factory.mktemp("filters")
    lance.write_dataset(table, uri, max_rows_per_file=400)
    return lance_go.dataset(uri)


def ids(dataset, where):
    return dataset.to_table(["id"], filter=where)["id"].to_pylist()


class Sql:
    """Makes SQL that means the same to DuckDB."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def one_of(self, *forms):
        """Choose a form, and replace each {kind} in it by a random expression of that kind."""
        self.depth = getattr(self, "depth", 0) + 1
        text = self.rng.choice(forms[: 2 if self.depth > 3 else None]).format_map(self)
        self.depth -= 1
        return text

    def __getitem__(self, kind):
        return getattr(self, kind)()

    def small(self):
        return str(self.rng.randrange(1, 5))

    def numeral(self):
        return self.rng.choice(["0", "1", "2", "-3", "6.5", "-1.25", "0.5", "127", "300", "7"])

    def word(self):
        return "'" + self.rng.choice(WORDS).replace("'", "''") + "'"

    def op(self):
        return self.rng.choice(["=", "!=", "<>", "<", "<=", ">", ">="])

    def maybe_not(self):
        return self.rng.choice(["", "NOT"])

    def numeric_column(self):
        return self.rng.choice(["i8", "u16", "i32", "i64", "f32", "f64", "cost", "st.x"])

    def whole(self):
        return self.one_of(
            "i32", "i64", "({whole} + {whole})", "({whole} - {small})", "({whole} * {small})",
            "({whole} % {small})", "abs({whole})", "(- {whole})", "length({text})",
            "coalesce({whole}, {small})", "nullif({whole}, {small})", "greatest({whole}, {whole})",
            "strpos({text}, 'a')", "CAST(u16 AS bigint)", "EXTRACT(hour FROM ms)",
            "CASE WHEN {condition} THEN {whole} ELSE {whole} END", "date_part('day', d)",
        )  # fmt: skip

    def number(self):
        return self.one_of(
            "{numeric_column}", "{numeric_column}", "{numeric_column}", "{whole}", "(i32 * 1.5)",
            "(cost + {small})", "(cost * cost)", "(f64 * 2)", "floor(f64)", "round(cost, 1)",
        )  # fmt: skip

    def text(self):
        return self.one_of(
            "s", "coded", "long", "s", "lower({text})", "upper({text})", "({text} || {word})",
            "substr({text}, {small}, {small})", "left({text}, {small})", "trim({text})",
            "replace({text}, 'a', {word})", "concat({text}, {text})", "lpad({text}, {small}, 'xy')",
            "split_part({text}, 'a', {small})", "tags[{small}]", "CAST({whole} AS varchar)",
        )  # fmt: skip

    def pattern(self):
        pieces = self.rng.choices(["%", "%", "_", "a", "b", "kanpo", "é"], k=self.rng.randrange(4))
        return f"'{''.join(pieces)}'"

    def instant(self):
        moment = _moment(self.rng)
        return self.rng.choice([f"timestamp '{moment}'", f"date '{moment.date()}'"])

    def moment(self):
        return self.one_of(
            "ms", "ns", "d", "(ms + INTERVAL '{small}' DAY)", "date_trunc('day', ms)"
        )

    def condition(self):
        return self.one_of(
            "{number} {op} {numeral}", "{text} {op} {word}", "{numeral} {op} {number}",
            "({condition} AND {condition})", "({condition} OR {condition})", "NOT ({condition})",
            "({condition} AND {condition} AND {condition})", "({condition} OR {condition})",
            "{number} {op} {whole}", "{text} {op} {text}", "f32 {op} f64", "flag",
            "{number} {maybe_not} BETWEEN {numeral} AND {numeral}", "{text} IS {maybe_not} NULL",
            "{number} {maybe_not} IN ({numeral}, {numeral}, {small})", "i8 {maybe_not} IN (1, NULL)",
            "i32 {maybe_not} IN (-9, -7, -5, 0, 2, 4, 6, 8, 29)", "{number} IS {maybe_not} NULL",
            "{text} {maybe_not} IN ({word}, {word})", "{text} {maybe_not} LIKE {pattern}",
            "{text} ILIKE {pattern}", "starts_with({text}, {word})", "contains({text}, {word})",
            "{moment} {op} {instant}", "{moment} {op} {moment}", "array_has(tags, {word})",
            "({condition}) IS {maybe_not} TRUE", "({whole} IS {maybe_not} DISTINCT FROM {whole})",
            "array_has_any(tags, [{word}, {word}])", "array_has_all(tags, [{word}, {word}])",
        )  # fmt: skip

    def alternatives(self):
        """A list of keys of several columns, some with a part more or a part less."""
        forms = ["i32 = {numeral}", "s = {word}", "coded {op} {word}", "st.x = {small}"]
        forms += ["f64 {op} {numeral}", "i8 {maybe_not} IN ({small}, NULL)", "d = {instant}"]
        parts = self.rng.sample(forms, 2)
        keys = [
            self.rng.sample([*parts, "{condition}"], self.rng.choice([1, *[3] * 9]))
            if self.rng.random() < 0.3
            else parts
            for _ in range(self.rng.randrange(6, 12))
        ]
        either = " OR ".join(" AND ".join(map(self.one_of, key)) for key in keys)
        return f"{self.rng.choice(['', '', 'NOT', 'i32 > 0 AND'])} ({either})"


@pytest.mark.parametrize(("form", "count"), [("condition", 500), ("alternatives", 150)])
def test_random_sql_agrees_with_duckdb(ds, table, form, count):
    database = duckdb.connect(config={"threads": 1})
    database.register("given", table.drop_columns("zoned"))
    database.execute("CREATE TABLE t AS FROM given")
    for seed in range(count * SOAK):
        where = Sql(seed)[form]
        wanted = database.execute(f"SELECT id FROM t WHERE {where} ORDER BY id").fetchall()
        assert ids(ds, where) == [key for (key,) in wanted], where


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize(
    "kind", ["int8", "uint8", "int16", "uint32", "int32", "int64", "uint64", "string", "binary"]
)
def test_long_lists_of_members_agree_with_a_set(tmp_path, kind, indexed):
    rng = random.Random(kind)
    if "int" in kind:
        edges = [sign * 2**bits for bits in (7, 8, 15, 31, 32, 62) for sign in (1, -1)]
        pool = [*range(-40, 300), *edges, *(edge - 1 for edge in edges), 2**63 - 1, -(2**63)]
        held = [value for value in pool if np.iinfo(kind).min <= value <= np.iinfo(kind).max]
    else:
        pool = held = [a + b for a in WORDS for b in [*WORDS, "\0"]]
    values = [rng.choice([None, *held]) for _ in range(3000)]
    table = pa.table({"id": range(len(values)), "x": pa.array(values, kind)})
    ds = lance_go.write_dataset(table, tmp_path, max_rows_per_file=1100)
    if indexed:
        ds.create_scalar_index("x", "BTREE")
    for count in 1, 2, 30, 400:
        members = rng.choices(pool, k=count)
        inside = [key for key, value in enumerate(values) if value in members]
        outside = [key for key, value in enumerate(values) if value not in [None, *members]]
        listed = ", ".join(
            str(member) if "int" in kind else "'" + member.replace("'", "''") + "'"
            for member in members
        )
        assert ids(ds, f"x IN ({listed})") == ids(ds, pc.field("x").isin(members)) == inside
        assert ids(ds, f"x NOT IN ({listed})") == outside


@pytest.mark.parametrize("version", ["2.0", "2.1", "2.2"])
@pytest.mark.parametrize("writer", [lance, lance_go])
def test_null_tests_agree_with_the_values_where_only_some_pages_have_nulls(
    tmp_path, writer, version
):
    samples = {
        "vector": (pa.list_(pa.float32(), 256), lambda n: [n] * 256),
        "items": (pa.list_(pa.int64()), lambda n: [n, None][: n % 3]),
        "full": (pa.list_(pa.int64()), lambda n: [n]),
        "text": (pa.string(), lambda n: f"{n}" * (n % 200)),
        "same": (pa.string(), lambda n: "a"),
        "coded": (pa.dictionary(pa.int8(), pa.string()), lambda n: WORDS[n % 5]),
        "point": (pa.struct({"x": pa.int16(), "y": pa.int16()}), lambda n: {"x": n, "y": None}),
        "none": (pa.null(), lambda n: None),
    }
    if version == "2.0":  # It has no null structs.
        del samples["point"]
    nulls = {310, 599, *range(900, 1200)}
    columns = {
        name: pa.array([None if n in nulls else make(n) for n in range(1200)], kind)
        for name, (kind, make) in samples.items()
    }
    table = pa.table({"id": range(1200), **columns})
    writer.write_dataset(table, tmp_path, max_rows_per_file=300, data_storage_version=version)
    ds = lance_go.dataset(tmp_path)
    ds.delete("id % 7 = 0")
    ds.add_columns(pa.field("later", pa.string()))
    stored = lance.dataset(tmp_path).to_table()
    for name in [*samples, "later"]:
        for test, passes in ("NULL", pc.is_null), ("NOT NULL", pc.is_valid):
            wanted = stored.select(["id", name]).filter(passes(stored[name]))
            assert ds.count_rows(f"{name} IS {test}") == len(wanted)
            found = ds.to_table(["id", name], f"{name} IS {test} AND id % 2 = 0")
            assert found.to_pylist() == [row for row in wanted.to_pylist() if row["id"] % 2 == 0]
    costs = []
    scan = ds.scanner(["id"], "vector IS NOT NULL AND id < 300", scan_stats_callback=costs.append)
    assert len(scan.to_table()) == 257
    assert version == "2.0" or costs[0].bytes_read < 100_000


def random_expression(rng, depth=2):
    if depth and rng.random() < 0.5:
        left, right = random_expression(rng, depth - 1), random_expression(rng, depth - 1)
        return rng.choice([left & right, left | right, ~left, pc.if_else(left, right, ~right)])
    name = rng.choice([name for name in COLUMNS if name not in ("st", "tags")])
    (kind, make), field = COLUMNS[name], pc.field(name)
    kind = getattr(kind, "value_type", kind)
    compare = getattr(operator, rng.choice(["eq", "ne", "lt", "le", "gt", "ge"]))
    # pyarrow's is_in tells -0.0 from 0.0.
    members = [value for value in (make(rng) for _ in range(rng.randrange(9))) if value != 0]
    word = rng.choice(WORDS)
    return rng.choice(
        [
            compare(field, pa.scalar(make(rng), kind)),
            compare(pc.scalar(pa.scalar(make(rng), kind)), field),
            field.isin(pa.array(members + [None] * rng.randrange(2), kind)),
            field.is_null(nan_is_null=rng.random() < 0.5),
            field.is_valid(),
            pc.if_else(
                field.is_null(), pa.scalar(None, pa.bool_()), field.isin(pa.array(members, kind))
            ),
            compare(pc.field(rng.choice(["i8", "u16", "i32", "f32"])), rng.choice([*FLOATS, 300])),
            compare(pc.field("f32"), pc.field("f64")),
            compare(pc.field("i32") * 2 + pc.field("i8"), pc.field("i64") / 3),
            compare(pc.field("st", "x"), 2),
            compare(pc.field("i32").cast(pa.float64()), 0.5),
            compare(pc.coalesce(pc.field("i8"), pc.field("i32")), 1),
            compare(pc.utf8_upper(pc.field("long")), word),
            compare(pc.hour(pc.field("zoned")), 3),
            compare(pc.field("zoned"), _moment(rng).replace(tzinfo=timezone.utc)),
            compare(pc.field("d"), date(2024, 3, 10)),
            pc.field("f64").is_nan(),
            pc.field("flag"),
            pc.starts_with(pc.field("s"), word),
            pc.match_substring(pc.field("long"), word, ignore_case=rng.random() < 0.5),
            pc.match_like(pc.field("s"), Sql(rng.random()).pattern().strip("'")),
        ]
    )


def test_random_expressions_agree_with_pyarrow(ds, table):
    for seed in range(400 * SOAK):
        where = random_expression(random.Random(seed))
        assert ids(ds, where) == table.filter(where)["id"].to_pylist(), where


def test_a_guard_runs_before_what_it_guards(ds, table):
    wanted = table.filter(pc.field("i64").isin([1, 2, 3]))["id"].to_pylist()
    assert ids(ds, "i64 != 0 AND 3 / i64 > 0") == wanted
    assert ids(ds, "abs(i64) + 0 < 4 AND CAST(i64 AS tinyint) > 0") == wanted


def test_an_expression_that_is_not_built_in_still_runs(ds, table):
    where = pc.utf8_is_lower(pc.field("s")) & (pc.field("i32") > 3)
    assert ids(ds, where) == table.filter(where)["id"].to_pylist()


PROJECTIONS = """
    i8 * 1; u16 % 10; i32 + 1; i32 / 3; i64 % 4; i32 + i64; f32 * 1.5; f32 + i32; f64 / 2; i64 << 2; i32 >> 1
    cost + cost; cost * cost; cost / 3; cost + 1; cost * f64; round(cost, 1); ceil(cost); d - d; ms - ms
    s || i32; upper(long); length(s); length(long); strpos(s, 'b'); substr(s, 0, 3); left(s, -1)
    split_part(s, ' ', -1); lpad(s, 5, 'xy'); btrim(s); ltrim(s, 'a '); sha256(s); ends_with(s, 'b')
    regexp_match(s, '(a)(.)'); regexp_replace(s, '(a)|b', '<\\1>', 'g'); regexp_like(s, '^A', 'i')
    concat(s, flag, i8); concat_ws('-', s, coded); contains_tokens(s, 'kanpo a'); nvl(i8, i32)
    greatest(i64, i32); abs(i32); round(f64); floor(i32); sqrt(u16); power(i32, 2); isnan(f32)
    date_part('week', ms); date_part('hour', zoned); date_part('epoch', ms); date_part('dow', d)
    date_trunc('week', ns); date_trunc('day', zoned); to_char(ms, '%Y/%m/%d %H:%M:%S%.f %a')
    to_timestamp(i32); to_unixtime(zoned); array_length(tags); tags[-1]; array_contains(tags, 'a')
    make_array(i8, i32); named_struct('a', i8, 'b', s); st['x']; CAST(f64 AS string); i32::double
    CAST(zoned AS date); CAST(zoned AS string); CAST(cost AS int); CAST(i32 AS decimal(6, 1))
    TRY_CAST(i64 AS int); TRY_CAST(s AS double); arrow_cast(i32, 'Timestamp(Second, None)')
    f32 = 0.5; f64 > 1e300; zoned >= timestamp '2024-03-10 03:00:00'; s ~ 'a.'; s LIKE 'b\\%'
"""


@pytest.mark.parametrize("line", PROJECTIONS.strip().splitlines(), ids=lambda line: line[:16])
def test_values_and_types_are_those_of_pylance(ds, line):
    columns = {sql: sql for sql in map(str.strip, line.split(";"))}
    ours, theirs = ds.to_table(columns), lance.dataset(ds.uri).to_table(columns)
    for sql in columns:
        assert ours[sql].type == theirs[sql].type, sql
        assert repr(ours[sql].to_pylist()) == repr(theirs[sql].to_pylist()), sql


def test_json_functions_are_those_of_pylance(tmp_path):
    documents = [
        '{"k": 1, "o": {"k": [1, "x", 2.5]}}', '{"k": "7"}', '{"k": 1.6}', '{"k": null}',
        '{"k": true}', '{"k": [1]}', '[4, "y"]', "{}", None,
    ]  # fmt: skip
    theirs = lance.write_dataset(pa.table({"j": pa.array(documents, pa.json_())}), tmp_path)
    calls = [f"json_get_{kind}(j, 'k')" for kind in ("int", "float", "string")] + [
        "json_get_bool(j, 'k')", "json_get_string(j, '1')", "json_get_int(json_get(j, 'k'), '0')",
        "json_extract(j, '$.o.k[*]')", "json_extract(j, '$.k')", "json_exists(j, '$.k')",
        "json_array_length(j, '$.o.k')", "json_array_contains(j, '$.o.k', 'x')",
    ]  # fmt: skip
    for sql in calls:
        assert (
            lance_go.dataset(tmp_path).to_table({"x": sql})["x"] == theirs.to_table({"x": sql})["x"]
        ), sql


def test_a_hundred_thousand_terms(ds):
    evens = range(0, 200_000, 2)
    wanted = list(range(0, ROWS, 2))
    assert ids(ds, " OR ".join(f"id = {key}" for key in evens)) == wanted
    assert ids(ds, f"id IN {tuple(evens)}") == wanted
    assert ids(ds, pc.field("id").isin(evens)) == wanted


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("cots > 1", r'"cots" \(the nearest is "cost"\), at position 1'),
        ("i8 = '1'", "cannot compare i8"),
        ("i8 >", "position 5"),
        ('s = "coded"', "backticks"),
        ("(" * 100_000, "nested more than"),
        (pc.field("I8") == 1, 'the nearest is "i8"'),
        ("s = unrelated", 'named "unrelated", at position 5'),
        ("s = ‘x’", '"‘" is not SQL\'s punctuation'),
        ("s = '文件' AND （i8 = 1）", r'\n {25}\^\n"）" is not'),
        ("s\u3000= 'x'", r'"\\u3000" is not'),
    ],
    ids=range(10),
)
def test_a_bad_filter_says_why(ds, where, message):
    with pytest.raises(ValueError, match=message):
        ds.to_table(filter=where)
