"""Queries for the `full_text_query` argument of a scan."""

from __future__ import annotations

import abc
from enum import Enum
from typing import Any

from ._core.text_options import EngineQuery, checked, count
from ._unbuilt import unbuilt

__all__ = [
    "BooleanQuery",
    "BoostQuery",
    "CombinedFieldsQuery",
    "DocumentGranularity",
    "FullTextOperator",
    "FullTextQuery",
    "FullTextQueryType",
    "MatchQuery",
    "MultiMatchQuery",
    "Occur",
    "PhraseQuery",
]


class FullTextQueryType(Enum):
    """What `FullTextQuery.query_type` answers."""

    MATCH = "match"
    MATCH_PHRASE = "match_phrase"
    BOOST = "boost"
    MULTI_MATCH = "multi_match"
    COMBINED_FIELDS = "combined_fields"
    BOOLEAN = "boolean"


class FullTextOperator(Enum):
    """Whether a row needs every word of a query, or any."""

    AND = "AND"
    OR = "OR"


_AND, _OR = FullTextOperator


class DocumentGranularity(str, Enum):
    """What counts as one document: a row, or each element of its list."""

    ROW = "row"
    LIST_ELEMENT = "list_element"


class Occur(Enum):
    """The role of one part of a BooleanQuery."""

    SHOULD = "SHOULD"
    MUST = "MUST"
    MUST_NOT = "MUST_NOT"


class FullTextQuery(EngineQuery, abc.ABC):
    """The base of all queries. `a & b` needs both to match, and `a | b` either."""

    @property
    def inner(self) -> dict[str, Any]:
        """The query as the engine takes it. Its form may change."""
        return self._inner

    @abc.abstractmethod
    def query_type(self) -> FullTextQueryType:
        """Say which kind of query this is."""

    def __and__(self, other: FullTextQuery) -> FullTextQuery:
        return BooleanQuery([(Occur.MUST, self), (Occur.MUST, other)])

    def __or__(self, other: FullTextQuery) -> FullTextQuery:
        return BooleanQuery([(Occur.SHOULD, self), (Occur.SHOULD, other)])


class MatchQuery(FullTextQuery):
    """The rows that have any word of `query`, or with `operator=AND` all, scored by BM25 times `boost`.

    With a `fuzziness`, a word also stands for the tokens within that many edits of it that share its
    first `prefix_length` characters: at most `max_expansions` for the whole query.
    """

    def __init__(
        self,
        query: str,
        column: str,
        *,
        boost: float = 1.0,
        fuzziness: int | None = 0,
        max_expansions: int = 50,
        operator: FullTextOperator = FullTextOperator.OR,
        prefix_length: int = 0,
        document_granularity: DocumentGranularity | None = None,
    ) -> None:
        # What has its default is left out, which spares most queries the checks.
        self._inner = inner = _leaf("match", query, column, document_granularity)
        if boost != 1:
            inner["boost"] = _factor("boost", boost)
        if operator is _AND or (operator is not _OR and FullTextOperator(operator) is _AND):
            inner["all_words"] = True
        if fuzziness or max_expansions != 50 or prefix_length != 0:
            inner["fuzziness"] = count("fuzziness", fuzziness or 0)
            inner["max_expansions"] = count("max_expansions", max_expansions)
            inner["prefix_length"] = count("prefix_length", prefix_length)

    def query_type(self) -> FullTextQueryType:
        """Say which kind of query this is."""
        return FullTextQueryType.MATCH


class PhraseQuery(FullTextQuery):
    """The rows that have the words of `query` in order, with up to `slop` others between any two.

    An index on the column must have been created with `with_position=True`.
    """

    def __init__(
        self,
        query: str,
        column: str,
        *,
        slop: int = 0,
        document_granularity: DocumentGranularity | None = None,
    ) -> None:
        leaf = _leaf("match_phrase", query, column, document_granularity)
        self._inner = {**leaf, "slop": count("slop", slop)}

    def query_type(self) -> FullTextQueryType:
        """Say which kind of query this is."""
        return FullTextQueryType.MATCH_PHRASE


class BoostQuery(FullTextQuery):
    """The rows that match `positive`, less `negative_boost` times their score for `negative`."""

    def __init__(
        self, positive: FullTextQuery, negative: FullTextQuery, *, negative_boost: float = 0.5
    ) -> None:
        self._inner = {
            "kind": "boost",
            "must": [_part(positive)],
            "should": [_part(negative)],
            "boost": _factor("negative_boost", negative_boost),
        }

    def query_type(self) -> FullTextQueryType:
        """Say which kind of query this is."""
        return FullTextQueryType.BOOST


class MultiMatchQuery(FullTextQuery):
    """The rows that match `query` in any of the columns, each with its best column's score."""

    def __init__(
        self,
        query: str,
        columns: list[str],
        *,
        boosts: list[float] | None = None,
        operator: FullTextOperator = FullTextOperator.OR,
    ) -> None:
        self._inner = {"kind": "multi_match", "should": _matches(query, columns, boosts, operator)}

    def query_type(self) -> FullTextQueryType:
        """Say which kind of query this is."""
        return FullTextQueryType.MULTI_MATCH


class CombinedFieldsQuery(FullTextQuery):
    """The rows that match `query` in the columns taken as one text, scored by BM25F.

    With `operator=AND` each word may be in any of them. `boosts`, of 1 or more, weigh the columns,
    whose indices must have the same options.
    """

    def __init__(
        self,
        query: str,
        columns: list[str],
        *,
        boosts: list[float] | None = None,
        operator: FullTextOperator = FullTextOperator.OR,
    ) -> None:
        parts = _matches(query, columns, boosts, operator)
        if any(part.get("boost", 1) < 1 for part in parts):
            raise ValueError(f"the boosts of a CombinedFieldsQuery must be 1 or more, not {boosts}")
        self._inner = {"kind": "combined_fields", "should": parts}

    def query_type(self) -> FullTextQueryType:
        """Say which kind of query this is."""
        return FullTextQueryType.COMBINED_FIELDS


class BooleanQuery(FullTextQuery):
    """The rows that match every MUST (if there is none, any SHOULD) and no MUST_NOT.

    The scores of the MUST and SHOULD parts add up.
    """

    def __init__(self, queries: list[tuple[Occur, FullTextQuery]]) -> None:
        self._inner = {"kind": "boolean"}
        for occur, query in queries:
            self._inner.setdefault(Occur(occur).value.lower(), []).append(_part(query))

    def query_type(self) -> FullTextQueryType:
        """Say which kind of query this is."""
        return FullTextQueryType.BOOLEAN


def _leaf(
    kind: str, query: str, column: str, granularity: DocumentGranularity | None
) -> dict[str, Any]:
    if type(column) is not str or type(query) is not str:
        checked("column", column, str)
        checked("query", query, str)
    if not column:
        raise ValueError("the name of the column to search is empty")
    leaf: dict[str, Any] = {"kind": kind, "text": query, "column": column}
    if granularity is not None:
        leaf["document_granularity"] = DocumentGranularity(granularity).value
    return leaf


def _matches(
    query: str, columns: list[str], boosts: list[float] | None, operator: FullTextOperator
) -> list[dict[str, Any]]:
    if isinstance(columns, str):
        raise TypeError("columns must be a list of names, not one name")
    factors = [1.0] * len(columns) if boosts is None else boosts
    if not columns:
        raise ValueError("the query needs at least one column")
    if len(factors) != len(columns):
        raise ValueError(f"there are {len(factors)} boosts for {len(columns)} columns")
    return [
        MatchQuery(query, column, boost=boost, operator=operator).inner
        for column, boost in zip(columns, factors, strict=True)
    ]


def _part(query: FullTextQuery) -> dict[str, Any]:
    if not isinstance(query, FullTextQuery):
        raise TypeError(f"the parts of a query must be queries, not {type(query).__name__}")
    return query.inner


_LARGEST_FLOAT32 = 3.4e38


def _factor(name: str, value: float) -> float:
    if not 0 <= value <= _LARGEST_FLOAT32:
        raise ValueError(f"{name} must be finite and non-negative, not {value}")
    return float(value)


unbuilt(__name__, "MinHashQuery")
