"""SQL functions, casts and conditions on many types: `python benchmarks/compare.py --suite expressions`."""

from __future__ import annotations

import hashlib
from typing import Any

import pyarrow as pa

import expression_tables as tables  # noqa: F401  (the suite's interface)
from expression_tables import prepare  # noqa: F401
from real import Build
from workloads import Bench, Job

# Each line has a name, a table and SQL. The SQL of a `where` job is a filter, and any other is a column.
JOBS = r"""
    text/lower           lineitem  lower(l_comment)
    text/length          lineitem  length(l_comment)
    text/trim            lineitem  btrim(l_comment)
    text/substr          lineitem  substr(l_comment, 1, 10)
    text/replace         lineitem  replace(l_comment, 'the', 'a')
    text/concat          lineitem  concat(l_shipmode, '-', l_comment)
    text/split_part      lineitem  split_part(l_comment, ' ', 2)
    text/split           lineitem  string_to_array(l_comment, ' ')
    text/strpos          gcide     strpos(text, 'bird')
    text/md5             gcide     md5(text)
    text/coded           typed     upper(mode)
    text/chinese_lower   chinese   lower(text)
    text/chinese_substr  chinese   substr(text, 1, 20)
    text/chinese_replace chinese   replace(text, '文件', '档案')
    regexp/spaces        lineitem  regexp_replace(l_comment, '\s+', ' ', 'g')
    regexp/brackets      gcide     regexp_replace(text, '\[[^\]]*\]', '', 'g')
    regexp/groups        gcide     regexp_replace(text, '(\d+) (\w+)', '\2 \1', 'g')
    regexp/match         gcide     regexp_match(text, '\d{4}')
    regexp/count         chinese   regexp_count(text, '\w+')
    number/integers      lineitem  l_partkey * 2 + l_suppkey
    number/quotient      lineitem  l_partkey / l_suppkey
    number/decimal_ratio lineitem  l_extendedprice / l_quantity
    number/decimal_round lineitem  round(l_extendedprice, 1)
    number/greatest      lineitem  greatest(l_discount, l_tax)
    number/round         typed     round(price * ratio, 2)
    number/sqrt          typed     sqrt(price)
    number/ln            typed     ln(price)
    number/power         typed     power(price, ratio)
    number/sin           typed     sin(ratio)
    number/coalesce      typed     coalesce(some_price, price)
    cast/integer_to_text lineitem  CAST(l_partkey AS string)
    cast/decimal_to_text lineitem  CAST(l_extendedprice AS string)
    cast/decimal_to_real lineitem  CAST(l_extendedprice AS double)
    cast/date_to_text    lineitem  CAST(l_shipdate AS string)
    cast/real_to_text    typed     CAST(ratio AS string)
    cast/text_to_integer typed     CAST(part_text AS bigint)
    cast/text_to_real    typed     CAST(price_text AS double)
    cast/text_to_date    typed     CAST(day_text AS date)
    cast/text_to_time    typed     CAST(moment_text AS timestamp)
    time/month           lineitem  date_trunc('month', l_shipdate)
    time/difference      lineitem  l_receiptdate - l_shipdate
    time/hour            typed     date_trunc('hour', moment)
    time/zoned_hour      typed     date_part('hour', zoned)
    time/format          typed     to_char(moment, '%Y-%m-%d %H:%M')
    nested/length        typed     array_length(words)
    nested/item          typed     array_element(words, 2)
    nested/sort          typed     array_sort(numbers)
    nested/member        typed     item.price * 2
    nested/json_get      json      json_get_int(json_get(doc, 'user'), 'id')
    nested/json_extract  json      json_extract(doc, '$.user.id')
    where/suffix         lineitem  l_comment LIKE '%ly'
    where/not_like       lineitem  l_comment NOT LIKE '%special%requests%'
    where/text_range     lineitem  l_comment BETWEEN 'a' AND 'c'
    where/labels         lineitem  l_shipmode IN ('MAIL', 'SHIP') AND l_commitdate < l_receiptdate
    where/either         lineitem  l_returnflag = 'R' OR l_quantity > 49 OR l_comment LIKE '%fox%'
    where/weekday        lineitem  date_part('dow', l_shipdate) = 0
    where/decimals       lineitem  l_discount + l_tax > 0.15
    where/lower          gcide     lower(text) LIKE '%bird%'
    where/classes        gcide     regexp_like(text, '[0-9]{5}')
    where/any_case       gcide     regexp_like(text, '(?i)king|queen')
    where/anchored       gcide     regexp_like(text, '^[A-Z][a-z]+ ')
    where/chinese        chinese   text LIKE '%文件%'
    where/nulls          typed     some_text IS NULL OR some_price > 90000
    where/like_by_row    typed     large LIKE concat('%', part_text, '%')
    where/has            typed     array_has(words, 'foxes')
    where/json           json      json_get_string(json_get(doc, 'user'), 'tier') = 'a'
"""


def answer(values: pa.ChunkedArray) -> dict[str, Any]:
    """Some rows from all over. pylance gives some text as views, and rounds some floats otherwise."""
    step = len(values) // 10_000 + 1
    sample = [values[row].as_py() for row in range(0, len(values), step)]
    if pa.types.is_floating(values.type):
        return {"rows": len(values), "scores": sample}
    return {"rows": len(values), "digest": hashlib.sha256(repr(sample).encode()).hexdigest()}


def job(name: str, table: str, sql: str) -> Build:
    options: dict[str, Any] = {"columns": {"value": sql}}
    if name.startswith("where/"):
        options = {"columns": ["l_orderkey" if table == "lineitem" else "id"], "filter": sql}

    def build(b: Bench) -> Job:
        ds = b.open(table)
        return Job(
            run=lambda: sum(batch.num_rows for batch in ds.to_batches(**options)),
            check=lambda: answer(ds.to_table(**options).column(0)),
        )

    return build


WORKLOADS = {line.split()[0]: job(*line.split(maxsplit=2)) for line in JOBS.strip().splitlines()}
