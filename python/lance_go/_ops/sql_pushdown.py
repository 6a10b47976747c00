"""Reads from a DataFusion plan which rows of the table a query can need.

DataFusion would hand a dataset only its simplest filters, as pyarrow Expressions, which treat nulls
and NaN differently from SQL. So its filters stay with it, and ours repeat those we can translate.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from .._core.filters import quote_name
from .sql_functions import FUNCTIONS

_OPERATORS = {"=", "!=", "<", "<=", ">", ">=", "AND", "OR"}
_FUNCTIONS = {"array_has", "array_has_all", "array_has_any", *FUNCTIONS}
_POSTFIXES = {
    "IsNull": "IS NULL",
    "IsNotNull": "IS NOT NULL",
    "IsTrue": "IS TRUE",
    "IsFalse": "IS FALSE",
}
_UNITS = {"s": "Second", "ms": "Millisecond", "us": "Microsecond", "ns": "Nanosecond"}
_WIDER = re.compile(r"(?:TRY_)?CAST\(.* AS (Int64|Float64)\)", re.DOTALL)
_LIMIT = re.compile(r"Limit: skip=(\d+), fetch=(\d+)")


class _Untranslatable(Exception):
    pass


@dataclass(frozen=True)
class _Need:
    """What the steps above a scan keep of it: the first `limit` rows that meet the conditions."""

    conditions: tuple[Any, ...] = ()
    limit: int | None = None


def scan_arguments(plan: Any, table: str, binds: Callable[[str], bool]) -> dict[str, Any]:
    """Return a filter and a limit that leave out no row which an optimised plan needs.

    `binds` says whether the engine takes a condition.
    """
    scans = list(_scans(plan, _Need()))
    needs = [need for name, need in scans if name == table]
    if not needs or len(scans) != plan.display_indent().count("TableScan: "):
        return {}  # Some scan is inside an expression, where it cannot be seen.
    filters = [[sql for sql in map(_or_none, n.conditions) if sql and binds(sql)] for n in needs]
    arguments: dict[str, Any] = {}
    if all(filters):
        arguments["filter"] = " OR ".join(" AND ".join(parts) for parts in filters)
    if len(needs) == 1 and len(filters[0]) == len(needs[0].conditions):
        arguments["limit"] = needs[0].limit
    return arguments


def _scans(plan: Any, need: _Need) -> Iterator[tuple[str, _Need]]:
    step = plan.display()
    if step.startswith("TableScan: "):
        yield plan.to_variant().table_name(), need
        return
    limit = _LIMIT.fullmatch(step)
    if limit:
        need = _Need(limit=int(limit[1]) + int(limit[2]))
    elif step.startswith("Filter: "):
        conditions = tuple(_conjuncts(plan.to_variant().predicate()))
        need = replace(need, conditions=need.conditions + conditions)
    elif need.conditions or not step.startswith(("Projection: ", "SubqueryAlias: ")):
        need = _Need()
    for child in plan.inputs():
        yield from _scans(child, need)


def _conjuncts(condition: Any) -> Iterator[Any]:
    if condition.variant_name() == "BinaryExpr" and condition.to_variant().op() == "AND":
        yield from _conjuncts(condition.to_variant().left())
        yield from _conjuncts(condition.to_variant().right())
    else:
        yield condition


def _or_none(condition: Any) -> str | None:
    try:
        return _sql(condition)
    except (_Untranslatable, RecursionError):
        return None


def _sql(expression: Any, is_document: bool = False) -> str:
    kind = expression.variant_name()
    if kind == "Literal":
        return _literal(expression.python_value())
    if kind == "Column":
        return quote_name(expression.to_variant().name())
    if kind == "ScalarFunction":
        name, operands = expression.rex_call_operator(), expression.rex_call_operands()
        if name == "get_field":
            members = [quote_name(str(member.python_value())) for member in operands[1:]]
            return ".".join([_sql(operands[0]), *members])
        # The engine's json_get gives binary JSON, which only other JSON functions take for text.
        if name in _FUNCTIONS and (name != "json_get" or is_document):
            first = _sql(operands[0], is_document=name.startswith("json_"))
            return f"{name}({', '.join([first, *map(_sql, operands[1:])])})"
    if kind in _POSTFIXES:
        return f"({_sql(expression.to_variant().expr())} {_POSTFIXES[kind]})"
    if kind == "Not":
        return f"(NOT {_sql(expression.to_variant().expr())})"
    if kind == "BinaryExpr" and expression.to_variant().op() in _OPERATORS:
        node = expression.to_variant()
        return f"({_sql(node.left())} {node.op()} {_sql(node.right())})"
    if kind == "InList":
        node = expression.to_variant()
        word = "NOT IN" if node.negated() else "IN"
        return f"({_sql(node.expr())} {word} ({', '.join(map(_sql, node.list()))}))"
    if kind == "Like" and "ILIKE" not in str(expression):
        node = expression.to_variant()
        if node.escape_char() is None and "\\" not in str(node.pattern()):
            word = "NOT LIKE" if node.negated() else "LIKE"
            return f"({_sql(node.expr())} {word} {_sql(node.pattern())})"
    wider = _WIDER.fullmatch(expression.canonical_name()) if kind == "Cast" else None
    if wider:
        return f"arrow_cast({_sql(expression.to_variant().expr())}, '{wider[1]}')"
    raise _Untranslatable


def _literal(value: Any) -> str:
    if not isinstance(value, pa.Scalar) or not value.is_valid:
        raise _Untranslatable
    kind = value.type
    if pa.types.is_timestamp(kind):
        zone = '"UTC"' if kind.tz else ""
        name = f"Timestamp({_UNITS[kind.unit]}, {f'Some({zone})' if zone else None})"
        return f"arrow_cast({value.value}, '{name}')"
    if pa.types.is_date32(kind):
        return f"arrow_cast({value.value}, 'Date32')"
    if pa.types.is_list(kind):
        return f"[{', '.join(map(_literal, value.values))}]"
    if pa.types.is_temporal(kind):
        raise _Untranslatable
    plain = value.as_py()
    if isinstance(plain, str):
        return "'" + plain.replace("'", "''") + "'"
    if isinstance(plain, bytes):
        return f"X'{plain.hex()}'"
    if isinstance(plain, int) or isinstance(plain, float) and math.isfinite(plain):
        return repr(plain)
    raise _Untranslatable
