"""Turns whatever users give as data into a table, a batch or a reader."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import pyarrow as pa

from .._ffi.job import Source
from . import models
from .blob_file import BlobFile, is_blob
from .fitting import UnfitValueError, fit

ReaderLike: TypeAlias = Any
"""Rows in any form that `write_dataset` takes."""

_HUGGING_FACE_ROWS = 1000


def _is(data: object, module: str, name: str) -> bool:
    """isinstance, without importing a library that the caller has not."""
    kind = getattr(sys.modules.get(module), name, None)
    return isinstance(kind, type) and isinstance(data, kind)


def as_source(data: ReaderLike, schema: pa.Schema | None = None) -> Source:
    """Return the data in Arrow form, with `schema` if there is one. Streams stay streams."""
    source = _in_arrow(data, schema)
    if schema is None or source.schema.equals(schema, check_metadata=True):
        return source
    _check_names(source.schema, schema)
    if isinstance(source, pa.RecordBatchReader):
        return pa.RecordBatchReader.from_batches(schema, _conforming(source, schema))
    return _cast(source, schema)


def as_rows_of(table: pa.Schema, data: ReaderLike, schema: pa.Schema | None = None) -> Source:
    """Like `as_source`, for rows that go into a table which exists."""
    if schema is None and not isinstance(data, pa.Table):
        columns = _python_columns(data, table)
        if columns is not None:
            data = pa.table({name: _column(name, columns[name], table) for name in columns})
    return fit(as_source(data, schema), table)


def _python_columns(data: object, table: pa.Schema) -> Mapping[str, Any] | None:
    """The columns of data that is made of Python's objects, by name."""
    if _is(data, "pandas", "DataFrame"):
        frame: Any = data
        if frame.columns.has_duplicates:
            raise ValueError(f"the data has a column twice: {list(frame.columns)}")
        columns = {str(name): values for name, values in frame.items()}
        # An index without a name only numbers the rows, unless the table has kept one.
        for level, name in enumerate(frame.index.names):
            stored = f"__index_level_{level}__" if name is None else str(name)
            if stored not in columns and (name is not None or stored in table.names):
                columns[stored] = frame.index.get_level_values(level)
        return columns
    if isinstance(data, list) and data and _is(data[0], "pydantic", "BaseModel"):
        data = list(map(models.model_to_dict, data))
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        return _transposed(data)
    is_splits = _is(data, "datasets", "DatasetDict") or _is(data, "datasets", "IterableDatasetDict")
    return data if isinstance(data, Mapping) and not is_splits else None


def _transposed(rows: list[Mapping[str, Any]]) -> dict[str, list[Any]]:
    # pyarrow would take the names from the first row alone, and drop the others unseen.
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def _column(name: str, values: Any, table: pa.Schema) -> pa.Array | pa.ChunkedArray:
    """Convert by the values' own types where possible: given a type, pyarrow cuts them to fit."""
    if isinstance(values, (pa.Array, pa.ChunkedArray)):
        return values
    values = _column_values(name, values)
    if isinstance(values, pa.Array):
        return values
    at = table.get_field_index(name)
    if at < 0:
        return pa.array(values)
    field = table.field(at)
    if is_blob(field):
        values = [_whole(value) if isinstance(value, BlobFile) else value for value in values]
    try:
        if "map<" not in str(field.type):  # A dict would pass for a struct.
            with contextlib.suppress(pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
                return pa.array(values)
        return pa.array(values, field.type)
    except (pa.ArrowException, OverflowError) as error:
        raise UnfitValueError(
            f'the column "{name}" has the type {field.type} in the table: {error}'
        ) from error


def _column_values(name: str, values: Any) -> Any:
    """Check one value of a dict of columns. A matrix becomes a column of vectors."""
    if _is(values, "numpy", "ndarray") and values.ndim == 2:
        return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
    # pyarrow would make a row of each character or byte.
    if values is None or isinstance(values, (str, bytes, int, float)):
        raise TypeError(
            f"the column {name!r} is a single {type(values).__name__}: "
            "give a dict of lists, or a list with a dict for each row"
        )
    return values


def _whole(blob: BlobFile) -> bytes:
    return blob.read_range(0, blob.size())


def as_batch(result: object, schema: pa.Schema | None) -> pa.RecordBatch:
    """Return what a user's function returned as one batch, with `schema` if there is one."""
    if _is(result, "pandas", "DataFrame"):
        result = pa.RecordBatch.from_pandas(result, preserve_index=False)
    if not isinstance(result, (pa.RecordBatch, pa.Table, dict)):
        raise TypeError(
            f"the function must return a RecordBatch or a DataFrame, not {type(result)}"
        )
    data = as_source(result)
    if schema is not None and set(data.schema.names) != set(schema.names):
        raise ValueError(
            f"the function returned the columns {data.schema.names}, not {schema.names}"
        )
    data = as_source(data, schema)
    if isinstance(data, pa.RecordBatch):
        return data
    return pa.record_batch([column.combine_chunks() for column in data.columns], data.schema)


def _in_arrow(data: ReaderLike, schema: pa.Schema | None) -> Source:
    if isinstance(data, (pa.Table, pa.RecordBatch, pa.RecordBatchReader)):
        return data
    if _is(data, "pandas", "DataFrame"):
        return pa.Table.from_pandas(data, schema=schema)
    if _is(data, "polars", "DataFrame"):
        return data.to_arrow()
    if _is(data, "datasets", "DatasetDict") or _is(data, "datasets", "IterableDatasetDict"):
        raise ValueError("a DatasetDict holds several datasets: write them one by one")
    if _is(data, "datasets", "Dataset") or _is(data, "datasets", "IterableDataset"):
        return _from_hugging_face(data, schema)
    if _is(data, "pyarrow.dataset", "Dataset"):
        return _from_lance(data) if hasattr(data, "take_blobs") else data.scanner().to_reader()
    if _is(data, "pyarrow.dataset", "Scanner"):
        return data.to_reader()
    if hasattr(data, "__arrow_c_stream__"):
        return pa.RecordBatchReader.from_stream(data)
    if hasattr(data, "__arrow_c_array__"):
        return pa.record_batch(data)
    return _from_python(data, schema)


def _from_python(data: object, schema: pa.Schema | None) -> Source:
    if isinstance(data, Mapping):
        columns = {name: _column_values(name, values) for name, values in data.items()}
        return pa.Table.from_pydict(columns, schema=schema)
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        if schema is not None:
            return pa.Table.from_pylist(data, schema=schema)
        return pa.table(_transposed(data))
    if isinstance(data, list) and data and _is(data[0], "pydantic", "BaseModel"):
        return models.as_table(type(data[0]), data, schema)
    if isinstance(data, (str, bytes)) or not isinstance(data, Iterable):
        raise TypeError(
            f"Unknown data type {type(data)}: give Arrow data, a data frame, a dict of columns, "
            "a list of dicts, or batches with their schema"
        )
    if schema is None:
        raise ValueError("Must provide schema to write an iterable of batches")
    return pa.RecordBatchReader.from_batches(schema, _conforming(data, schema))


def _from_hugging_face(data: Any, schema: pa.Schema | None) -> Source:
    if schema is None and data.features is None:
        raise ValueError("Must provide schema to write a Hugging Face dataset without features")
    schema = data.features.arrow_schema if schema is None else schema
    tables = data.with_format("arrow").iter(batch_size=_HUGGING_FACE_ROWS)
    return pa.RecordBatchReader.from_batches(schema, _conforming(tables, schema))


def _from_lance(dataset: Any) -> pa.RecordBatchReader:
    """Scan with the values of blobs: their descriptors mean nothing in another table."""
    reader = dataset.scanner(blob_handling="all_binary").to_reader()
    schema, stored = reader.schema, dataset.schema
    for at, field in enumerate(schema):
        kind = stored.field(field.name).type if field.name in stored.names else None
        if getattr(kind, "extension_name", None) == "lance.blob.v2":
            schema = schema.set(at, field.with_metadata({"lance-encoding:blob": "true"}))
    return pa.RecordBatchReader.from_batches(schema, _conforming(reader, schema))


def _conforming(batches: Iterable[object], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    for given in batches:
        if not isinstance(given, (pa.RecordBatch, pa.Table)):
            raise TypeError(f"Expected RecordBatch, got {type(given)}")
        if not given.schema.equals(schema):
            _check_names(given.schema, schema)
            given = _cast(given, schema)
        yield from given.to_batches() if isinstance(given, pa.Table) else [given]


def _check_names(given: pa.Schema, wanted: pa.Schema) -> None:
    for name in set(given.names) - set(wanted.names):
        raise ValueError(f"the data has the column {name!r}, which does not match the schema")
    for name in set(wanted.names) - set(given.names):
        if not wanted.field(name).nullable:
            raise ValueError(f"the data lacks the column {name!r}, which the schema requires")


def _cast(data: pa.Table | pa.RecordBatch, schema: pa.Schema) -> pa.Table | pa.RecordBatch:
    columns, present = [], set(data.schema.names)
    for field in schema:
        values = data[field.name] if field.name in present else pa.nulls(len(data), field.type)
        try:
            columns.append(values if values.type == field.type else values.cast(field.type))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
            raise ValueError(
                f"the column {field.name!r} of type {values.type} does not match the schema, "
                f"which says {field.type}: {error}"
            ) from error
    return type(data).from_arrays(columns, schema=schema)
