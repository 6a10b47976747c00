"""Checks the options of text indices, of `tokenize` and of queries."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

_SWITCHES = (
    "lower_case",
    "stem",
    "remove_stop_words",
    "ascii_folding",
    "prefix_only",
    "with_position",
    "split_identifiers",
    "split_on_numerics",
    "preserve_original",
    "index_operators",
)
_COUNTS = ("min_ngram_length", "max_ngram_length", "max_token_length")
# For each choice of layout: what is written, and what else pylance offers.
_LAYOUTS: dict[str, tuple[tuple[Any, ...], tuple[Any, ...]]] = {
    "analyzer": (("text", "code"), ()),
    "block_size": ((128,), (256,)),
    "format_version": ((2, "2", "v2", 3, "3", "v3"), (1, "1", "v1")),
    "document_granularity": (("row", "list_element"), ()),
}
_MEBIBYTE = 1 << 20


def checked(name: str, value: object, kind: type[T]) -> T:
    """Return a value that has the right type."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")
    return value


def count(name: str, value: int) -> int:
    """Return a value that fits an unsigned 32-bit integer."""
    number = operator.index(value)
    if not 0 <= number < 1 << 32:
        raise OverflowError(f"{name} must be from 0 to 2**32 - 1, not {number}")
    return number


def _check_layout(name: str, value: Any) -> None:
    written, lacking = _LAYOUTS[name]
    if value in lacking:
        raise NotImplementedError(f"lance_go does not implement {name}={value!r}")
    if value not in written:
        raise ValueError(f"{name} must be {written[0]!r}, not {value!r}")


def _words(name: str, value: Any) -> list[str]:
    if isinstance(value, str):
        raise TypeError(f"{name} must be a list of words, not one string")
    return [checked(f"each of {name}", word, str) for word in value]


# Each gives the engine's value, or None if the engine need not know.
_CONVERTERS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(_SWITCHES, partial(checked, kind=bool)),
    **dict.fromkeys(_COUNTS, count),
    **dict.fromkeys(_LAYOUTS, _check_layout),
    **dict.fromkeys(("base_tokenizer", "language"), partial(checked, kind=str)),
    "custom_stop_words": _words,
    "memory_limit": lambda name, value: max(count(name, value) * _MEBIBYTE, 1),
    "num_workers": lambda name, value: max(count(name, value), 1),
}


def engine_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Turn pylance's options for a text index into the engine's. None stands for the default."""
    options: dict[str, Any] = {}
    for name, value in given.items():
        if name not in _CONVERTERS:
            raise ValueError(f"unknown FTS index parameter {name!r}")
        converted = None if value is None else _CONVERTERS[name](name, value)
        if converted is not None or name == "max_token_length":  # There None is no limit.
            options[name] = converted
    if given.get("document_granularity") == "list_element":
        options["elements"] = True
    if given.get("analyzer") == "code":
        options.setdefault("base_tokenizer", "code")
    analyzer, tokenizer = given.get("analyzer"), options.get("base_tokenizer")
    if analyzer and (analyzer == "code") != (tokenizer == "code"):
        raise ValueError(f"analyzer={analyzer!r} conflicts with base_tokenizer={tokenizer!r}")
    return options


class EngineQuery:
    """What a scan needs of a FullTextQuery."""

    _inner: dict[str, Any]


def query_options(query: Any) -> dict[str, Any]:
    """Turn a scan's `full_text_query` into the engine's textOptions."""
    if isinstance(query, EngineQuery):
        return query._inner
    if type(query) is not str and isinstance(query, Mapping):
        return _with_snippets(**query)
    return _search(query)


def _with_snippets(snippet_length: int | None = None, **search: Any) -> dict[str, Any]:
    if snippet_length is None:
        return _search(**search)
    if not count("snippet_length", snippet_length):
        raise ValueError("snippet_length must be at least 1")
    return {**_search(**search), "snippet_length": operator.index(snippet_length)}


def _search(query: str | EngineQuery, columns: list[str] | None = None) -> dict[str, Any]:
    if isinstance(query, EngineQuery):
        return query._inner
    if not isinstance(query, str):
        raise TypeError(f"full_text_query must be a string or a query, not {type(query).__name__}")
    leaf = {"kind": "match", "text": query}
    if len(query) > 1 and query[0] == query[-1] == '"':
        leaf = {"kind": "match_phrase", "text": query[1:-1]}
    if not columns:
        return leaf
    names = [columns] if isinstance(columns, str) else columns
    parts = [{**leaf, "column": checked("each column", name, str)} for name in names]
    return parts[0] if len(parts) == 1 else {"kind": "multi_match", "should": parts}
