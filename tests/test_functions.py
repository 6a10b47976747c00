"""The SQL functions against pylance: values and types."""

import math
import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import lance
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import lance_go

ROWS = 600
WORDS = [
    "",
    "a",
    "the",
    "Quick fox",
    "o'neil-SMITH",
    " x,y,,z ",
    "12",
    "a1b22c333",
    "the end of the line",
]
OTHER_WORDS = ["Straße", "ΟΔΟΣ", "İé", "列出目录 中的文件", "ǆ 😀"]


def _list(rng, make):
    return [None if rng.random() < 0.1 else make() for _ in range(rng.randrange(6))]


def _moment(rng):
    return datetime(1965, 1, 1) + timedelta(
        seconds=rng.randrange(2**31), milliseconds=rng.choice([0, 7])
    )


COLUMNS = {
    "i8": (pa.int8(), lambda rng: rng.choice([-100, 100, 127, *range(-5, 9)])),
    "n": (pa.int32(), lambda rng: rng.randrange(1, 6)),
    "i64": (pa.int64(), lambda rng: rng.randrange(-(10**9), 10**9)),
    "f32": (pa.float32(), lambda rng: rng.randrange(-999, 999) / 100),
    "f64": (pa.float64(), lambda rng: rng.uniform(-99, 99)),
    "f16": (pa.float16(), lambda rng: rng.uniform(-2, 2) * 10.0 ** -rng.randrange(8)),
    "far": (
        pa.float64(),
        lambda rng: round(rng.uniform(-9, 9), rng.randrange(17)) * 10.0 ** rng.randrange(-9, 20),
    ),
    "cost": (pa.decimal128(15, 2), lambda rng: Decimal(rng.randrange(-(10**7), 10**7)) / 100),
    "rate": (pa.decimal128(15, 2), lambda rng: Decimal(rng.randrange(1, 11)) / 100),
    "vast": (
        pa.decimal128(38, 6),
        lambda rng: Decimal(rng.randrange(-(10**27), 10**27) >> rng.randrange(40)) / 10**6,
    ),
    "s": (pa.string(), lambda rng: rng.choice(WORDS) + rng.choice(WORDS)),
    "u": (pa.large_string(), lambda rng: rng.choice(WORDS) + rng.choice(OTHER_WORDS)),
    "coded": (pa.dictionary(pa.int8(), pa.string()), lambda rng: rng.choice(WORDS)),
    "bin": (pa.binary(), lambda rng: rng.randbytes(rng.randrange(3))),
    "d": (pa.date32(), lambda rng: date(1960, 1, 1) + timedelta(rng.randrange(30_000))),
    "ts": (pa.timestamp("us"), _moment),
    "tz": (pa.timestamp("ms", "America/Chicago"), _moment),
    "span": (pa.duration("ms"), lambda rng: rng.randrange(-(10**9), 10**9)),
    "a": (pa.list_(pa.int64()), lambda rng: _list(rng, lambda: rng.randrange(5))),
    "b": (pa.list_(pa.int64()), lambda rng: _list(rng, lambda: rng.randrange(5))),
    "tags": (pa.list_(pa.string()), lambda rng: _list(rng, lambda: rng.choice(WORDS))),
    "deep": (
        pa.list_(pa.list_(pa.int8())),
        lambda rng: [[1] * n for n in range(1, rng.randrange(4))],
    ),
    "v": (pa.list_(pa.float32(), 5), lambda rng: [rng.random() for _ in range(5)]),
    "w": (pa.list_(pa.float64()), lambda rng: [rng.choice([0, 1.5]) for _ in range(5)]),
    "big": (pa.large_list(pa.int64()), lambda rng: _list(rng, lambda: rng.randrange(5))),
    "m": (
        pa.map_(pa.string(), pa.int32()),
        lambda rng: [(k, len(k)) for k in rng.sample(WORDS, 3)],
    ),
}

CALLS = r"""
    CAST(far AS string); CAST(f32 AS string); CAST(CAST(far AS string) AS double); CAST(i64 AS string)
    CAST(CAST(i64 AS string) AS bigint); CAST(CAST(cost AS string) AS decimal(12, 3)); ln(abs(far) + 1)
    exp(f64); power(abs(f64), f32); power(f64, n); log2(n); s LIKE '%ne'; replace(s, 'he', 'she'); v < w
    strpos(s, 'ea'); n IN (1, 3, 7, 9, 11, 13, 15, 17, 19, 900000); array_min(b); array_max(v)
    date_trunc('day', ts); date_trunc('week', ts); date_part('month', to_date(n)); array_sort(v)
    date_trunc('year', to_date(n * 40)); regexp_like(u, '[0-9][a-z]'); regexp_like(s, '\b[A-Z]{2}')
    i8 / 2 + 1; (i8 + 1) * 2; i8 * 100 > 5; i64 % 7; i64 / 7; i64 % n; i64 / -3; f64 % 0.3; f64 % f32; -f32
    abs(i8); cost * (1 - rate); cost * (1 - rate) * (1 + rate); 1 - rate; cost * 2; cost / rate; cost % rate
    cost + n; round(cost); floor(cost); trunc(cost, 1); cost > rate * 1000; CAST(cost AS double)
    CAST(cost AS string); CAST(f64 AS decimal(9, 2)); CAST(i64 AS decimal(20, 3))
    CAST(cost AS decimal(12, 1)); abs(cost); -cost; round(f64, 2); round(f32, 1); round(f64, n)
    trunc(f64, 1); ceil(f32); signum(f32); signum(i8); iszero(i8); gcd(i64, 360); lcm(n, i8); factorial(n)
    log(n); log(2, n); sinh(f32); acosh(n); cot(f64); nanvl(f32, f32); atan2(f32, f32); power(f64, 2)
    least(f64, i8, 3); greatest(s, 'b', coded); nullif(n, i8); coalesce(s, coded, '?'); i8 < n; f32 >= f64
    d < ts; s < u; s = coded; a = b; i8 IS DISTINCT FROM n; coalesce(cost, rate); coalesce(cost, 0)
    nullif(n, 2); coalesce(n, 0); upper(s); lower(s); upper(u); lower(u); upper(coded); initcap(s)
    initcap(u); length(u); bit_length(s); ascii(u); chr(n + 20000); translate(u, 'aeé列', 'E中'); to_hex(i8)
    levenshtein(s, 'the fox'); reverse(u); overlay(s, 'XY', n, 2); substr_index(s, 'e', n)
    substr_index(s, ' ', -2); find_in_set(s, 'a,12,the'); reverse(s); substr(u, n, 4); substr(s, n)
    left(u, i8); right(u, i8); right(s, i8); lpad(u, n * 5, 'é-'); rpad(s, 9); repeat(s, n)
    split_part(s, ',', n); split_part(s, 'e', -2); replace(s, 'e', 'E'); replace(u, 'the', '')
    btrim(s, ' ta'); strpos(u, '中'); concat(s, '-', u); concat_ws(', ', s, coded, s); ends_with(s, coded)
    contains_tokens(s, 'the of'); sha224(s); sha512(bin); digest(s, 'sha384'); encode(bin, 'hex')
    encode(s, 'base64'); decode(encode(bin, 'hex'), 'hex'); string_to_array(s, ',')
    string_to_array(s, ' ', 'the'); string_to_array(u, ''); bin = 0x0a; bin < 0xf; regexp_count(s, '[0-9]+')
    regexp_count(s, 'e', n); regexp_instr(s, 'e', 1, 2); regexp_instr(u, '[中é]')
    regexp_replace(s, '([a-z])([0-9]+)', '${2}\1', 'g'); regexp_replace(u, 'the|列', '_')
    regexp_match(s, '([a-z]+) ([a-z]+)'); regexp_like(s, '^the.*E$', 'i'); regexp_like(s, coded)
    s LIKE '%e_t%'; u ILIKE '%THE%'; u ILIKE '%é'; s LIKE coded; date_part('year', d)
    date_part('quarter', ts); date_part('doy', tz); date_part('week', d); date_part('minute', tz)
    date_part('hour', span); date_part('millisecond', ts); date_trunc('month', tz); date_trunc('quarter', d)
    date_trunc('hour', ts); date_bin('15 minutes', ts); date_bin('2 months', ts); date_bin('1 day', tz)
    ts + span; d - d; to_date(ts); to_date(i8); make_date(2024, n, n); make_time(n, n, n); to_local_time(tz)
    from_unixtime(i64, 'Asia/Tokyo'); to_char(tz, '%d %b %Y %k:%M %p %U %W %C %y')
    to_char(d, '%A %-d.%-m.'); CAST(ts AS string); CAST(tz AS date)
    to_date(to_char(d, '%d/%m/%Y'), '%d/%m/%Y'); to_timestamp(CAST(ts AS string)); to_timestamp_millis(i64)
    CAST(d AS string); date_part('year', d) = 1995; date_part('year', ts) > 1969
    date_part('year', tz) <= 2000; ts > TIMESTAMP "2000-01-01 00:00:00"; array_append(a, n)
    array_prepend(9, a); array_concat(a, b, a); array_distinct(tags); array_reverse(a); array_compact(a)
    array_sort(a); array_sort(tags, 'DESC'); array_sort(a, 'ASC', 'NULLS LAST')
    array_sort(a, 'DESC', 'NULLS LAST'); array_slice(a, 2, n); array_slice(tags, -3, -1)
    array_slice(a, 4, 1, -2); array_pop_front(a); array_pop_back(tags); array_position(a, n)
    array_positions(a, 3); array_remove(a, n); array_remove_all(tags, 'a'); array_remove_n(a, 1, 2)
    array_replace(a, 3, n); array_replace_all(tags, 'a', 'b'); array_to_string(tags, '|')
    array_to_string(a, ',', '*'); array_min(a); array_max(tags); array_any_value(a); array_sum(a)
    array_avg(v); array_repeat(s, n); range(n); array_union(a, b); array_sort(array_intersect(a, b))
    array_except(a, b); flatten(deep); cardinality(deep); array_ndims(deep); array_has(a, n)
    array_has(tags, 'the'); array_has([1, 2], n); array_has_any(a, b); array_has_all(a, b); empty(a)
    array_has_any(tags, ['a', '12']); array_has_all(a, [1, 2]); generate_series(n, 1, -2)
    array_length(a, 1); struct(n, s); map_keys(m); map_values(m); map_entries(m); map_extract(m, 'the')
    cardinality(m); array_distance(v, w); array_distance(v, [1, 2, 3, 4, 5]); cosine_distance(w, v)
    inner_product(v, v); CAST(CAST(f16 AS double) * 1e9 AS bigint); CAST(f16 AS double) > 0.00001
    encode(s, 'hex'); CAST(CAST(s AS binary) AS string); substr_index(u, coded, CAST(i8 AS bigint))
    substr_index(s, '22', -1); to_timestamp(i64); regexp_replace(u, '^the ?([^ ]+) .*$', '\1')
    regexp_replace(u, '(.+)(目|Σ)(.*)', '\3\1'); s ILIKE '%FOX'; levenshtein(s, coded)
    levenshtein(repeat(s, 3), s); array_sort(range(i8, 0, -7)); nanvl(f64 / 0 * 0, 1)
    array_sort(make_array(i64, n, i8), 'DESC'); array_concat(make_array(n, i64), make_array(i64))
    s >= 'the end of'; s < 'the'; array_max(array_compact(a)); array_min(array_compact(a))
    array_sort(array_compact(a)); to_hex(i64); lower(concat(s, 'É')); upper(concat(s, 'é'))
    greatest(coalesce(i64, 0), 5); least(coalesce(cost, 1), coalesce(rate, 2))
    u BETWEEN 'a' AND 'a1b22c333列'
    CAST(i64 * i64 AS string); CAST(cost * cost * cost AS string); asinh(f64); tanh(f32)
    CAST(CAST(i64 * i64 AS string) AS double); CAST(CAST(cost AS string) AS float); CAST(cost AS bigint)
    CAST(n AS string); CAST(f64 AS bigint); CAST(far AS float); acos(f32 / 10); atan2(f64, far); tan(f64)
    to_char(to_date(n), '%F'); regexp_replace(u, '\w+', '<>', 'g'); regexp_replace(u, '\W', '', 'g')
    regexp_match(CAST(u AS string), '(\w)\b\s*(\S)'); regexp_count(u, '\b\w'); regexp_like(u, '^\w+$')
    regexp_like(u, '\w$'); regexp_replace(u, '[^\W\d]+', ''); regexp_match(s, '\d+')
    regexp_replace(s, '[aeiou]', coded, 'g'); regexp_replace(s, 'e*', '-', 'g'); regexp_replace(u, '\s+', '')
    regexp_like(u, '\d{2}\w'); rtrim(s, coded); replace(s, coded, 'x'); replace(u, 'e', s)
    replace('the end', s, coded); replace(s, '', 'x'); ltrim(u, 'İt'); strpos(s, coded)
    strpos('at the end', s); strpos(u, ''); split_part(u, coded, n); split_part(s, '', 1)
    split_part(s, ' ', nullif(i8, 0)); split_part('a,b', ',', n); left(s, i8)
    substr(s, CAST(i8 AS bigint), CAST(n AS bigint)); substr(u, CAST(i8 AS bigint), 3); lpad(s, n * 4, '*')
    repeat(u, 2); concat_ws(coded, s, u, 'x'); concat(n, s); string_to_array(u, nullif(s, s))
    string_to_array(s, coded, 'a'); CAST(CAST(far AS float) AS string); degrees(f64); radians(f32)
    encode(u, 'hex'); encode(decode(encode(u, 'hex'), 'hex'), 'base64')
    replace(s, 'e', u); find_in_set(u, 'a,İé'); CAST(coded AS string); array_concat(a, big)
    s LIKE concat('%', coded, '_', CAST(n AS string), '%'); u ILIKE concat(left(s, n), '%')
    regexp_like(u, concat('\w', left(s, 3), '?'))
    vast * 2; vast * cost; vast + cost; rate - vast; vast / rate; vast / n
    vast % rate; CAST(vast AS decimal(38, 9)); range(i8, 9, 3)
    array_union(a, big); array_except(a, big); flatten(make_array(big))
"""


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    rng = random.Random(0)
    columns = {
        name: pa.array([None if rng.random() < 0.1 else make(rng) for _ in range(ROWS)], kind)
        for name, (kind, make) in COLUMNS.items()
    }
    uri = tmp_path_factory.mktemp("functions")
    theirs = lance.write_dataset(pa.table(columns), uri, data_storage_version="2.2")
    return lance_go.dataset(uri), theirs


def same(ours, theirs):
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-6, abs_tol=1e-12) or repr(ours) == repr(theirs)
    return ours == theirs


@pytest.mark.parametrize(
    "sql", [sql.strip() for sql in CALLS.strip().replace("\n", ";").split(";")]
)
def test_a_call_gives_what_pylance_does(both, sql):
    ours, theirs = (ds.to_table({"x": sql})["x"] for ds in both)
    ours.validate(full=True)
    # Some of pylance's text comes as views or dictionaries, where ours is always plain.
    if theirs.type == pa.string_view() or pa.types.is_dictionary(theirs.type):
        assert ours.type in (pa.string(), pa.large_string())
    else:
        assert ours.type == theirs.type
    pairs = zip(ours.to_pylist(), theirs.to_pylist(), strict=True)
    assert [pair for pair in pairs if not same(*pair)][:3] == []


@pytest.mark.parametrize(
    "where",
    [
        "regexp_match(s, 'the')",
        "NOT regexp_match(s, '^a') AND n > 2",
        "date_part('year', d) IN (1969, 1970, 2000) OR date_part('year', ts) < 1967",
        "d >= DATE \"2001-02-03\" AND s IN ('the', 'a12', 'thethe end of the line')",
    ],
)
def test_a_filter_keeps_what_pylance_does(both, where):
    ours, theirs = (ds.to_table(["i64"], filter=where) for ds in both)
    assert ours == theirs
    assert len(ours) > 0


def test_classes_are_ascii_in_an_expression_and_after_a_flag(both):
    ours, _ = both
    word = pc.match_substring_regex(pc.field("u"), r"\w文", ignore_case=True)
    assert ours.count_rows(word) == len(ours.to_table(["u"]).filter(word)) == 0
    assert ours.count_rows(r"regexp_like(u, '(?-u)\w文', 'i')") == 0
    assert ours.count_rows(r"regexp_like(u, '\w文', 'i')") == ours.count_rows("u LIKE '%文%'") > 0


@pytest.mark.parametrize("writer", [lance, lance_go], ids=lambda module: module.__name__)
def test_conditions_and_values_on_compressed_and_coded_pages(tmp_path, writer):
    rng = random.Random(1)
    rare = ["\x7f§", "the", "the\x01", "中", "", None]
    words = [word for text in WORDS for word in text.split()]
    texts = [
        rng.choice(rare) if rng.random() < 0.01 else " ".join(rng.choices(words, k=6))
        for _ in range(30_000)
    ]
    rates = [
        None if i % 97 == 0 else Decimal(rng.randrange(-3, 9)) / 100 for i in range(len(texts))
    ]
    table = {"s": texts, "rate": pa.array(rates, pa.decimal128(15, 2))}
    writer.write_dataset(pa.table(table), tmp_path, data_storage_version="2.2")
    ours, theirs = lance_go.dataset(tmp_path), lance.dataset(tmp_path)
    some = next(text for text in texts if text and text.startswith("line") and "'" not in text)
    for where in (
        f"s = '{some}'",
        f"s IN ('{some}', 'the', 'the\x01', '\x7f§', '中')",
        "s IN ('', 'the')",
        "s LIKE 'li%' OR s LIKE 'Quick fox a%'",
        "s > 'the end' AND s <= 'the of'",
        "rate > 0.05",
        "rate IS NULL OR rate * rate > 0.005",
    ):
        wanted = theirs.to_table(filter=where.replace("0.05", "decimal(15, 2) '0.05'"))
        assert ours.to_table(filter=where) == wanted, where
        assert len(wanted) > 0, where
    guarded = ours.count_rows("length(s) / length(s) = 1 AND s LIKE 'fox%'")
    assert guarded == theirs.count_rows("s LIKE 'fox%'")
    for columns in ({"x": "rate * rate", "y": "abs(rate)"}, {"x": "rate + rate", "rate": "rate"}):
        assert ours.to_table(columns) == theirs.to_table(columns)
