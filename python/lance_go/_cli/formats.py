"""What importing and exporting share: the formats of files, and DuckDB, which knows the text ones."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

FORMATS = ["csv", "jsonl", "parquet"]
_BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
}


def format_of(path: Path) -> str:
    name = path.with_suffix("") if path.suffix in (".gz", ".zst") else path
    if name.suffix.lower() not in _BY_SUFFIX:
        raise ValueError(f"the name {path.name!r} does not tell the format: give --format")
    return _BY_SUFFIX[name.suffix.lower()]


def identifier(name: str) -> str:
    """Write a column's name in DuckDB's SQL."""
    return '"' + name.replace('"', '""') + '"'


@contextlib.contextmanager
def duckdb_session() -> Iterator[Any]:
    """A connection that downloads nothing, leaves no file, and fails with ValueError."""
    remedy = "pip install 'lance_go[cli]', on Python 3.11 or later"
    try:
        import duckdb
    except ImportError:
        raise ImportError(f"CSV and JSON need DuckDB: {remedy}") from None
    if int(duckdb.__version__.partition(".")[0]) < 2:
        raise ImportError(f"CSV and JSON need DuckDB 2, not {duckdb.__version__}: {remedy}")
    with tempfile.TemporaryDirectory() as spill:
        config: Any = {"autoinstall_known_extensions": False, "temp_directory": spill}
        try:
            with duckdb.connect(config=config) as session:
                session.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
                yield session
        except duckdb.Error as error:
            raise ValueError(_cause(str(error))) from None


def _cause(message: str) -> str:
    """DuckDB goes on to advise its own options, and to list them all."""
    if "Error when sniffing file" in message:
        return (
            "the lines do not form one table: look for a title (--skip), a line with more or fewer "
            "values, an open quote, or mixed line ends (--encoding utf-8 evens them)"
        )
    for advice in ("Possible ", "The search space", "\nLINE ", "\n\n", " Try "):
        message = message.partition(advice)[0]
    if "unicode" in message.lower() or "utf-8" in message.lower():
        return "the file is not UTF-8: give its --encoding, such as gb18030, cp1252 or utf-16"
    return message
