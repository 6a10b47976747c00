"""What each command does. Its docstring is its help."""

from __future__ import annotations

import contextlib
from argparse import Namespace
from pathlib import Path
from typing import Any

import pyarrow as pa

import lance_go

from ..dataset import LanceDataset
from . import exporting, importing, show


def _open(arguments: Namespace) -> LanceDataset:
    at = getattr(arguments, "at", None)
    version = int(at) if at and at.isdecimal() else at
    return lance_go.dataset(arguments.uri, version, storage_options=dict(arguments.storage_option))


def _print_listing(headings: list[str], rows: list[dict[str, Any]]) -> None:
    def cell(value: object) -> object:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, list):
            return ", ".join(value)
        return f"{value:,}" if isinstance(value, int) else value

    show.table([headings, *([cell(value) for value in row.values()] for row in rows)])


def info(arguments: Namespace) -> None:
    """Show a table's size, columns and indices."""
    dataset = _open(arguments)
    fragments = dataset.get_fragments()
    facts = {
        "uri": dataset.uri,
        "version": dataset.version,
        "format": dataset.data_storage_version,
        "rows": len(dataset),
        "deleted_rows": sum(f.num_deletions for f in fragments),
        "fragments": len(fragments),
        "data_bytes": sum(file.file_size_bytes or 0 for f in fragments for file in f.data_files()),
    }
    columns = [{"name": f.name, "type": f.type, "nullable": f.nullable} for f in dataset.schema]
    indices = [
        {"name": i.name, "type": i.index_type, "columns": i.field_names, "rows": i.num_rows_indexed}
        for i in dataset.describe_indices()
    ]
    if arguments.json:
        show.as_json({**facts, "columns": columns, "indices": indices})
        return
    show.facts(facts, in_json=False)
    print()
    _print_listing(["column", "type", "nullable"], columns)
    if indices:
        print()
        _print_listing(["index", "type", "columns", "rows"], indices)


def versions(arguments: Namespace) -> None:
    """List the versions and their tags."""
    dataset = _open(arguments)
    tags = dataset.tags.list()
    rows = []
    for version in dataset.versions():
        number, count = version["version"], version["metadata"].get("total_rows")
        rows.append(
            {
                "version": number,
                "time": f"{version['timestamp']:%Y-%m-%d %H:%M:%S}",
                "rows": count and int(count),
                "tags": [name for name, tag in tags.items() if tag["version"] == number],
            }
        )
    if arguments.json:
        for row in rows:
            show.as_json(row)
    else:
        _print_listing(["version", "time", "rows", "tags"], rows)


def advise(arguments: Namespace) -> None:
    """Apply the tuning rules to a table and this machine."""
    show.report(_open(arguments).advise(), arguments.json)


def head(arguments: Namespace) -> None:
    """Show the first rows."""
    scan = _open(arguments).scanner(arguments.column, arguments.filter, arguments.rows)
    show.rows(scan.to_reader(), arguments.json)


def _is_vector(kind: pa.DataType) -> bool:
    return bool(pa.types.is_fixed_size_list(kind))


def _only_vector_column(dataset: LanceDataset) -> str:
    names = [field.name for field in dataset.schema if _is_vector(field.type)]
    if len(names) != 1:
        raise ValueError(f"the table has {len(names)} columns of vectors: give --vector-column")
    return str(names[0])


def search(arguments: Namespace) -> None:
    """Find the rows that best match some text, a vector, or both."""
    if arguments.text is None and arguments.vector is None:
        raise ValueError("give the text to search for, or --vector")
    dataset = _open(arguments)
    query: dict[str, Any] = {}
    if arguments.text is not None:
        query["full_text_query"] = {"query": arguments.text, "columns": arguments.text_column}
    if arguments.vector is not None:
        column = arguments.vector_column or _only_vector_column(dataset)
        query["nearest"] = {"column": column, "q": arguments.vector, "k": arguments.rows}
    shown = arguments.column or [f.name for f in dataset.schema if not _is_vector(f.type)]
    scan = dataset.scanner(shown, arguments.filter, arguments.rows, **query)
    show.rows(scan.to_reader(), arguments.json)


def _write_file(reader: pa.RecordBatchReader, total: int | None, arguments: Namespace) -> None:
    reader, path = show.with_bar(reader, "Exporting rows", total), Path(arguments.output)
    rows = exporting.export(reader, path, arguments.format, arguments.raw, arguments.overwrite)
    show.facts({"file": arguments.output, "rows": rows}, arguments.json)


def sql(arguments: Namespace) -> None:
    """Run a SELECT, in which the table is called `dataset`."""
    query = _open(arguments).sql(arguments.query, parameters=dict(arguments.parameter))
    if arguments.output:
        _write_file(query.blob_handling("all_binary").build().to_stream_reader(), None, arguments)
    else:
        show.rows(query.build().to_stream_reader(), arguments.json)


def export(arguments: Namespace) -> None:
    """Write rows to a CSV, JSON Lines or Parquet file."""
    dataset = _open(arguments)
    scan = dataset.scanner(arguments.column, arguments.filter, blob_handling="all_binary")
    _write_file(scan.to_reader(), None if arguments.filter else len(dataset), arguments)


def import_(arguments: Namespace) -> None:
    """Write a CSV, JSON Lines or Parquet file, or a folder of files as blobs, into a table."""
    table = None
    if arguments.mode == "append":
        with contextlib.suppress(ValueError):  # The write creates it, or meets the same fault.
            table = _open(arguments)
    with importing.rows_of(arguments, None if table is None else table.schema) as rows:
        written = lance_go.write_dataset(
            rows, arguments.uri, mode=arguments.mode, storage_options=dict(arguments.storage_option)
        )
    facts = {"uri": written.uri, "version": written.version, "rows": len(written)}
    # No file says whether 45292 is a number or a spreadsheet's date, so the types are shown.
    columns = [{"name": field.name, "type": field.type} for field in written.schema]
    if arguments.json:
        show.as_json({**facts, "columns": columns})
        return
    show.facts(facts, in_json=False)
    print()
    _print_listing(["column", "type"], columns)


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def index(arguments: Namespace) -> None:
    """Build an index on a column."""
    dataset = _open(arguments)
    holds = dataset.head(0, columns=[arguments.on]).schema[0].type
    kind, name = arguments.type and arguments.type.upper(), arguments.name or f"{arguments.on}_idx"
    options = {"name": name, "replace": arguments.replace, **dict(arguments.option)}
    if _is_vector(holds) or _is_list(holds) and _is_vector(holds.value_type):
        dataset.create_index(arguments.on, kind, **options)
    else:
        usual = "LABEL_LIST" if _is_list(holds) else "BTREE"
        dataset.create_scalar_index(arguments.on, kind or usual, **options)
    (built,) = (index for index in dataset.describe_indices() if index.name == name)
    facts = {"index": name, "type": built.index_type, "rows": built.num_rows_indexed}
    show.facts({**facts, "version": dataset.version}, arguments.json)


def maintain(arguments: Namespace) -> None:
    """Do the upkeep that is due: indexing, compaction, and removing versions past the retention."""
    report = _open(arguments).maintain(dry_run=arguments.dry_run, time_budget=arguments.time_budget)
    show.report(report, arguments.json)


def verify(arguments: Namespace) -> None:
    """Check a version's files against their checksums, read every value, and load every index."""
    dataset = _open(arguments)
    unchecked = len(dataset.validate(deep=True) or ())
    scan, rows = dataset.scanner(blob_handling="all_binary"), 0
    for batch in show.with_bar(scan.to_reader(), "Reading rows", len(dataset)):
        batch.validate(full=True)
        rows += len(batch)
    if rows != len(dataset):
        raise OSError(f"the table should have {len(dataset)} rows, but has {rows}")
    loaded, skipped = 0, 0
    for described in dataset.describe_indices():
        try:
            dataset.prewarm_index(described.name)
            loaded += 1
        except NotImplementedError:
            skipped += 1
    facts = {"version": dataset.version, "rows_read": rows, "indices_loaded": loaded}
    facts |= {"indices_skipped": skipped, "files_without_checksums": unchecked}
    show.facts(facts, arguments.json)
