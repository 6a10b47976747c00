"""Reads CSV and JSON with DuckDB, and refuses a file of which it could only make a wrong table."""

from __future__ import annotations

import contextlib
import glob
import io
import re
import shutil
import tempfile
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from .formats import duckdb_session, identifier

# HUGEINT keeps the digits of long ids, which DOUBLE would round.
_CSV_TYPES = ["BOOLEAN", "BIGINT", "HUGEINT", "DOUBLE", "TIME", "DATE", "TIMESTAMP", "TIMESTAMPTZ"]
_SERIAL = "serial"  # The --date-format of a spreadsheet's days since 1899-12-30.
_SAMPLE_ROWS = 10_000
_LONGEST_LINE = 64 << 20
# A number or a date as people write it. Any digits count, full-width ones too.
_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\d+([,.\s']\d{3})*([.,．]\d+)?\s?[-)%€]?")
_DATE = re.compile(r"\d{1,2}([-/. ])(\d{1,2}|[A-Z][a-z]{2})\1\d{4}.*|\d{4}([-/.])\d\d?\3\d\d?")


@contextlib.contextmanager
def read(path: Path, form: str, arguments: Namespace, table: pa.Schema | None) -> Iterator[Any]:
    """Give a relation of the file's rows. `table` is the schema that they will be appended to."""
    if not path.is_file():
        raise ValueError(f"{path} is not a plain file, which can be read twice")
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is empty")
    with duckdb_session() as session, _in_utf8(path, arguments.encoding) as readable:
        # DuckDB would take the name for a pattern.
        name = glob.escape(str(readable.absolute()))
        columns = pa.schema(table or [])
        rows = (_csv if form == "csv" else _json)(session, name, arguments, columns)
        # An export writes bytes so, in CSV perhaps after a quote that keeps them from being a formula.
        coded = [identifier(f.name) for f in columns if _holds_bytes(f) and f.name in rows.columns]
        decoded = [f"from_base64(ltrim({column}::VARCHAR, '''')) AS {column}" for column in coded]
        yield rows.project(f"* REPLACE ({', '.join(decoded)})") if decoded else rows


def _holds_bytes(field: pa.Field) -> bool:
    checks = pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary
    is_blob = getattr(field.type, "extension_name", None) == "lance.blob.v2"
    return is_blob or any(check(field.type) for check in checks)


@contextlib.contextmanager
def _in_utf8(path: Path, encoding: str | None) -> Iterator[Path]:
    if encoding is None:
        yield path
        return
    with (
        io.TextIOWrapper(pa.input_stream(str(path)), encoding) as source,
        tempfile.NamedTemporaryFile("w", encoding="utf-8") as copy,
    ):
        shutil.copyfileobj(source, copy)
        copy.flush()
        yield Path(copy.name)


def _call(session: Any, function: str, name: str, **options: Any) -> Any:
    given = [f"{key} = {_constant(value)}" for key, value in options.items() if value is not None]
    return session.sql(
        f"FROM {function}({_constant(name)}, hive_partitioning = false, {', '.join(given)})"
    )


def _constant(value: Any) -> str:
    """With parameters instead, DuckDB would read the whole result into memory."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_constant(k)}: {_constant(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_constant, value)) + "]"
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


def _time_formats(arguments: Namespace) -> dict[str, str]:
    given = None if arguments.date_format == _SERIAL else arguments.date_format
    if given and re.search("%-?[HI]", given):
        return {"dateformat": "%Y-%m-%d", "timestampformat": given}
    return {"dateformat": given or "%Y-%m-%d"}


def _types_of(table: pa.Schema, names: Iterable[str]) -> dict[str, str]:
    """The types that are not to be guessed: text may look like a number, and a vector like text."""
    types = {}
    for field in (field for field in table if field.name in names):
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if hasattr(kind, "value_field") and pa.types.is_floating(kind.value_type):
            types[field.name] = "DOUBLE[]"
        elif pa.types.is_string(kind) or pa.types.is_large_string(kind) or _holds_bytes(field):
            types[field.name] = "VARCHAR"
    return types


def _csv(session: Any, name: str, arguments: Namespace, table: pa.Schema) -> Any:
    # Left to guess which lines are titles or comments, DuckDB may drop rows.
    dialect = {"header": True, "skip": arguments.skip, "comment": "", "delim": arguments.delimiter}
    dialect |= {"nullstr": sorted({"", *arguments.null}), "max_line_size": _LONGEST_LINE}
    dialect |= {"buffer_size": _LONGEST_LINE}
    texts = _call(session, "read_csv", name, all_varchar=True, allow_quoted_nulls=False, **dialect)
    sample = texts.limit(_SAMPLE_ROWS).to_arrow_table()
    dialect["allow_quoted_nulls"] = bool(arguments.null) or any(map(_quotes_nulls, sample.columns))
    spare = _check_layout(sample, arguments)
    types = {**_types_of(table, texts.columns), **dict(arguments.type)}
    serials = _serial_dates(types, table, texts.columns) if arguments.date_format == _SERIAL else {}
    types |= dict.fromkeys(serials, "DOUBLE")
    rows = _call(
        session,
        "read_csv",
        name,
        sample_size=-1,
        types=types or None,
        auto_type_candidates=_CSV_TYPES,
        decimal_separator=arguments.decimal,
        thousands=arguments.thousands,
        **_time_formats(arguments),
        **dialect,
    )
    for column, kind in zip(rows.columns, rows.types, strict=True):
        if column not in types:
            _check_column(rows, column, str(kind), sample[column], arguments)
    guessed = zip(rows.columns, map(str, rows.types), strict=True)
    changes = {n: _mended(texts, n, kind, sample[n]) for n, kind in guessed if n not in types}
    changed = [f"{sql} AS {identifier(n)}" for n, sql in (changes | serials).items() if sql]
    if changed:
        rows = rows.project(f"* REPLACE ({', '.join(changed)})")
    if spare and rows.filter(f"{identifier(spare)} IS NOT NULL").limit(1).fetchall() == []:
        rows = rows.project(f"* EXCLUDE ({identifier(spare)})")
    # A spreadsheet saves an empty row as a line of delimiters.
    return rows.filter(" OR ".join(f"{identifier(name)} IS NOT NULL" for name in rows.columns))


def _serial_dates(types: dict[str, str], table: pa.Schema, names: list[str]) -> dict[str, str]:
    """The SQL that turns numbers into dates, for the columns that are to hold dates."""
    kinds = {f.name: "DATE" for f in table if pa.types.is_date(f.type)}
    kinds |= {f.name: "TIMESTAMP" for f in table if pa.types.is_timestamp(f.type)}
    kinds |= {n: kind for n, kind in types.items() if kind.upper().startswith(("DATE", "TIMES"))}
    if not kinds.keys() & names:
        raise ValueError("say which columns hold the serial dates, as in --type day=DATE")
    since = "TIMESTAMP '1899-12-30' + to_milliseconds(round({} * 86400000)::BIGINT)"
    return {n: f"CAST({since.format(identifier(n))} AS {kinds[n]})" for n in names if n in kinds}


def _mended(texts: Any, name: str, kind: str, sample: pa.ChunkedArray) -> str | None:
    """DuckDB takes 2024/01/02 for a time, and numbers for text if an infinity is among them."""
    column = identifier(name)

    def any_row(condition: str) -> bool:
        return bool(texts.filter(condition).limit(1).fetchall())

    if kind == "TIMESTAMP" and not any_row(rf"NOT regexp_full_match({column}, '\d+/\d+/\d+')"):
        return f"CAST({column} AS DATE)"
    some = sample.drop_null()[:100].to_pylist()
    if kind == "VARCHAR" and any(map(_NUMBER.fullmatch, some)):
        number = f"TRY_CAST({column} AS DOUBLE)"
        infinite = rf"regexp_full_match({column}, '(?i)[-+]?inf(inity)?')"
        if not any_row(f"{column} IS NOT NULL AND {number} IS NULL") and any_row(infinite):
            return number
    return None


def _quotes_nulls(column: pa.ChunkedArray) -> bool:
    """Two quotes are empty text, but a writer that quotes everything also puts them among numbers."""
    texts = set(column.drop_null().to_pylist())
    typed = (_NUMBER.fullmatch(text) or _DATE.fullmatch(text) for text in texts if text)
    return "" in texts and len(texts) > 1 and all(typed)


def _check_layout(sample: pa.Table, arguments: Namespace) -> str | None:
    """Refuse a header that is none. Return the column that a delimiter at each line's end makes."""
    names = sample.column_names
    if len(names) == 1 and arguments.delimiter is None:
        lines = [names[0], *sample[0].drop_null()[:100].to_pylist()]
        if any(sum(mark in line for line in lines) > len(lines) / 2 for mark in ",;\t|"):
            raise ValueError(
                "the lines do not all have as many values as the first: remove the odd ones, "
                "--skip a title, or give the --delimiter"
            )
    unnamed = [name for name in names[1:] if re.fullmatch(r"column\d+", name)]
    unnamed = [name for name in unnamed if int(name.removeprefix("column")) == names.index(name)]
    if unnamed and unnamed != names[-1:] and arguments.skip == 0:
        raise ValueError(
            f"column {names.index(unnamed[0]) + 1} has no name in the first line, which starts "
            f"{names[0]!r}: name it, or --skip the lines above the header"
        )
    firsts = [column.drop_null()[:100].to_pylist() for column in sample.columns[1:]]
    spaced = [text.startswith(" ") for texts in firsts for text in texts]
    if arguments.delimiter is None and sum(spaced) > len(spaced) * 0.8:
        raise ValueError("a space follows each delimiter: say so, as in --delimiter ', '")
    return names[-1] if unnamed[-1:] == names[-1:] else None


def _check_column(rows: Any, name: str, kind: str, sample: pa.Array, arguments: Namespace) -> None:
    """Refuse numbers or dates that would be stored as text, and dates that were read by a guess."""
    texts = [
        text.strip()
        for text in sample.drop_null().to_pylist()
        if text and text not in arguments.null
    ]
    keep = f"or keep the text with --type '{name}=VARCHAR'"
    if kind.startswith(("DATE", "TIMESTAMP")) and arguments.date_format is None:
        for text in (text for text in texts if not re.match(r"\d{4}", text)):
            raise ValueError(f"the column {name!r} has {text!r}: give its --date-format, {keep}")
    if kind != "VARCHAR":
        return
    for pattern, target, what, advice in (
        (_DATE, "DATE", "dates", "--date-format or --null"),
        (_NUMBER, "DOUBLE", "numbers", "--decimal, --thousands or --null"),
    ):
        if sum(bool(pattern.fullmatch(text)) for text in texts) <= len(texts) * 2 / 3:
            continue
        column = identifier(name)
        odd = rows.filter(f"{column} IS NOT NULL AND TRY_CAST({column} AS {target}) IS NULL")
        found = odd.project(column).limit(1).fetchall()
        if found:
            raise ValueError(
                f"the column {name!r} holds {what}, but {found[0][0][:80]!r} cannot be read as one: "
                f"mend it, give {advice}, {keep}"
            )


def _json(session: Any, name: str, arguments: Namespace, table: pa.Schema) -> Any:
    if arguments.date_format == _SERIAL:
        raise ValueError("--date-format serial is for CSV")
    layout = {"records": "true", "maximum_object_size": _LONGEST_LINE}
    found = _call(session, "read_json", name, sample_size=-1, **layout, **_time_formats(arguments))
    guessed = dict(zip(found.columns, map(str, found.types), strict=True))
    chosen = {**_types_of(table, guessed), **dict(arguments.type)}
    for field in table:  # Times stay text unless they all have the same number of digits.
        if pa.types.is_timestamp(field.type) and guessed.get(field.name) == "VARCHAR":
            chosen.setdefault(field.name, "TIMESTAMPTZ" if field.type.tz else "TIMESTAMP_NS")
    for unknown in chosen.keys() - guessed.keys():
        raise ValueError(f"the file has no column {unknown!r}")
    # A UUID would come back in lower case, and text among other values in quotes.
    types = {
        name: "VARCHAR" if kind in ("UUID", "JSON") else kind for name, kind in guessed.items()
    }
    formats = _time_formats(arguments)
    rows = _call(session, "read_json", name, columns=types | chosen, **layout, **formats)
    doubtful = [
        n for n in guessed if n not in chosen and guessed[n].startswith(("JSON", "DATE", "TIME"))
    ]
    if doubtful:
        texts = _call(
            session, "read_json", name, columns=dict.fromkeys(doubtful, "VARCHAR"), **layout
        )
        sample = texts.limit(_SAMPLE_ROWS).to_arrow_table()
        for column in doubtful:
            _check_column(rows, column, types[column], sample[column], arguments)
    return rows
