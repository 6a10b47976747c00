"""Writing rows: whole tables, appends, and fragments for a later commit."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pyarrow as pa

from .._core.base_paths import DatasetBasePath, bases_from_engine, checked_bases
from .._core.checks import check_metadata
from .._core.metadata import FragmentMetadata, fragments_from_engine
from .._core.operations import LanceOperation, Transaction
from .._core.progress import FragmentWriteProgress
from .._core.schema import LanceSchema
from .._core.sources import ReaderLike, as_rows_of, as_source
from .._ffi import native
from .._ffi.loader import FRAME_BATCHES

DEFAULT_MAX_BYTES_PER_FILE = 90 * 1024**3
"""The size at which a write starts another data file, unless it is told otherwise."""

_FEW_ROWS = 4096


def file_version(name: str | None, use_legacy_format: bool | None) -> str:
    if use_legacy_format is None:
        return name or ""
    message = "use_legacy_format is deprecated: give data_storage_version"
    warnings.warn(message, DeprecationWarning, stacklevel=3)
    return "legacy" if use_legacy_format else "stable"


def blob_options(mode: str, allowed: bool) -> dict[str, bool]:
    if mode not in ("reference", "ingest"):
        raise ValueError(f"Invalid external_blob_mode {mode!r}")
    if mode == "ingest" and allowed:
        raise OSError("allow_external_blob_outside_bases applies only to the mode 'reference'")
    return {"external_blobs": bool(allowed), "ingest_blobs": mode == "ingest"}


def base_options(
    initial_bases: Iterable[DatasetBasePath] | None,
    target_bases: Iterable[str] | None,
    target_all_bases: bool | None,
) -> dict[str, Any]:
    if isinstance(target_bases, str):
        raise TypeError("target_bases must be a list of names or paths, not one str")
    options = {
        "initial_bases": checked_bases(initial_bases) or None,
        "target_bases": list(target_bases or ()) or None,
        "target_all_bases": target_all_bases,
    }
    return {name: value for name, value in options.items() if value is not None}


def _telling(listen: Callable[[FragmentMetadata], object]) -> Callable[[Any, object], None]:
    def tell(described: Any, _: object) -> None:
        listen(FragmentMetadata._from_engine(described))

    return tell


def _is_small(source: native.Source) -> bool:
    """Whether handing the write to another thread would cost more than a progress bar is worth."""
    if isinstance(source, pa.RecordBatchReader) or source.num_rows > _FEW_ROWS:
        return False
    return isinstance(source, pa.RecordBatch) or len(source.to_batches()) <= FRAME_BATCHES


def write(
    handler: str,
    data: ReaderLike,
    schema: pa.Schema | None,
    progress: FragmentWriteProgress | None,
    **options: Any,
) -> Any:
    """Stream the data into a handler that writes, and return its reply."""
    mode = options["mode"] = str(options["mode"]).lower()
    if mode not in ("create", "append", "overwrite"):
        raise ValueError(f"Invalid mode {mode}: use create, append or overwrite")
    table = options["place"].table_schema() if mode == "append" else None
    source = as_source(data, schema) if table is None else as_rows_of(table, data, schema)
    check_metadata(source.schema)
    options["resident"] = not isinstance(source, pa.RecordBatchReader)
    serve = None
    if progress is not None:
        options["watched"] = True
        serve = {"begin": _telling(progress.begin), "complete": _telling(progress.complete)}
    elif handler == "write.dataset" and _is_small(source):
        handler = "write.few_rows"
    return native.call(
        handler, None, options, source=source, serve=serve, errors={"invalid": OSError}
    )


def as_transaction(written: Mapping[str, Any]) -> Transaction:
    """Return the transaction that commits what "write.fragments" wrote."""
    fragments = fragments_from_engine(written["fragments"])
    if not written["schema"]:
        return Transaction(written["read_version"], LanceOperation.Append(fragments))
    schema, bases = LanceSchema._from_engine(written["schema"]), bases_from_engine(written["bases"])
    return Transaction(written["read_version"], LanceOperation.Overwrite(schema, fragments, bases))
