"""LanceDataset, `write_dataset`, and the types that they use."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import timedelta
from types import FunctionType
from typing import Any, Literal, TypedDict

import pyarrow as pa

from ._core import display, models
from ._core.base import Destination
from ._core.base_paths import DatasetBasePath
from ._core.blob_file import BlobFile
from ._core.checks import sizes
from ._core.cleanup import (
    AutoCleanupConfig,
    CleanupCandidateFile,
    CleanupExplanation,
    CleanupPolicy,
    CleanupReferencedBranch,
    CleanupRule,
    CleanupStats,
    ExpireVersionsPlan,
    ExpireVersionsStats,
    KeepOne,
    RemoveAll,
    auto_cleanup_keys,
)
from ._core.index_types import IndexConfig, IndexFile
from ._core.link import Link
from ._core.metadata import (
    DataFile,
    DeletionFile,
    FragmentMetadata,
    RowDatasetVersionMeta,
    RowIdMeta,
)
from ._core.operations import MESSAGE_KEY, Index, LanceOperation, Transaction
from ._core.progress import FragmentWriteProgress
from ._core.scan_options import ColumnOrdering
from ._core.schema import LanceSchema
from ._core.session import IOStats, Session
from ._core.snapshot import Place, Snapshot, Uri, version_option
from ._core.sources import ReaderLike
from ._core.udf import BatchUDF, batch_udf
from ._dataset.changes import ChangeMethods
from ._dataset.indices import IndexMethods
from ._dataset.maintenance import MaintenanceMethods
from ._dataset.metadata import MetadataMethods
from ._dataset.reading import ReadMethods
from ._dataset.versions import VersionMethods
from ._ffi.errors import refuse
from ._ffi.locks import CommitLock
from ._ops import (
    branching,
    versions,
    writing,
)
from ._ops.advice import Advice
from ._ops.branching import Branch, Branches
from ._ops.changes import DeleteResult, UpdateResult
from ._ops.chores import Maintenance
from ._ops.columns import AlterColumn
from ._ops.history import DatasetDelta
from ._ops.maintenance import DatasetStats, DataStatistics, FieldStatistics, LanceStats
from ._ops.merge_insert import MergeInsertBuilder
from ._ops.scanner import LanceScanner, ScanStatistics
from ._ops.scanner_builder import ScannerBuilder
from ._ops.sql import SqlQueryBuilder
from ._ops.tags import Reference, Tag, Tags
from ._ops.text import FtsToken, tokenize
from ._ops.versions import Version, VersionRef
from ._ops.writing import DEFAULT_MAX_BYTES_PER_FILE
from ._unbuilt import unbuilt
from .bitmap import Bitmap
from .blob import Blob, BlobArray, blob_array, blob_field
from .fragment import LanceFragment, write_fragments
from .optimize import DatasetOptimizer
from .query import DocumentGranularity, FullTextQuery

LANCE_COMMIT_MESSAGE_KEY = MESSAGE_KEY

__all__ = [
    "Advice",
    "AlterColumn",
    "AutoCleanupConfig",
    "BatchUDF",
    "Bitmap",
    "Blob",
    "BlobArray",
    "BlobFile",
    "Branch",
    "Branches",
    "BulkCommitResult",
    "CleanupCandidateFile",
    "CleanupExplanation",
    "CleanupPolicy",
    "CleanupReferencedBranch",
    "CleanupRule",
    "CleanupStats",
    "ColumnOrdering",
    "DEFAULT_MAX_BYTES_PER_FILE",
    "DataFile",
    "DataStatistics",
    "DatasetBasePath",
    "DatasetDelta",
    "DatasetOptimizer",
    "DatasetStats",
    "DeleteResult",
    "DeletionFile",
    "DocumentGranularity",
    "ExpireVersionsPlan",
    "ExpireVersionsStats",
    "FieldStatistics",
    "FragmentMetadata",
    "FtsToken",
    "FullTextQuery",
    "Index",
    "IndexConfig",
    "IndexFile",
    "KeepOne",
    "LanceDataset",
    "LanceFragment",
    "LanceOperation",
    "LanceScanner",
    "LanceSchema",
    "LanceStats",
    "Maintenance",
    "MergeInsertBuilder",
    "RemoveAll",
    "RowDatasetVersionMeta",
    "RowIdMeta",
    "ScanStatistics",
    "ScannerBuilder",
    "Session",
    "SqlQueryBuilder",
    "Tag",
    "Tags",
    "Transaction",
    "UpdateResult",
    "Version",
    "VersionRef",
    "batch_udf",
    "blob_array",
    "blob_field",
    "tokenize",
    "write_dataset",
    "write_fragments",
]


# Here are the calls that open, make and drop a table. The other methods are in `_dataset`.
class LanceDataset(
    ReadMethods, ChangeMethods, VersionMethods, IndexMethods, MetadataMethods, MaintenanceMethods
):
    """A handle on one version of a Lance table. `lance_go.dataset` describes the arguments.

    A write through the handle moves it to the new version. Others' writes do not: call
    `checkout_latest` to see them. It is safe from many threads, and it pickles.
    """

    def __init__(
        self,
        uri: Uri,
        version: int | str | None = None,
        block_size: int | None = None,
        index_cache_size: int | None = None,
        metadata_cache_size: int | None = None,
        commit_lock: CommitLock | None = None,
        storage_options: dict[str, str] | None = None,
        serialized_manifest: bytes | None = None,
        default_scan_options: dict[str, Any] | None = None,
        metadata_cache_size_bytes: int | None = None,
        index_cache_size_bytes: int | None = None,
        read_params: dict[str, Any] | None = None,
        session: Session | None = None,
        namespace_client: object = None,
        table_id: list[str] | None = None,
        namespace_client_managed_versioning: bool = False,
        base_store_params: dict[str, dict[str, str]] | None = None,
        *,
        storage_options_provider: None = None,
    ) -> None:
        refuse(
            serialized_manifest=serialized_manifest,
            storage_options_provider=storage_options_provider,
        )
        for unknown in (read_params or {}).keys() - {
            "cache_repetition_index",
            "validate_on_decode",
        }:
            raise ValueError(f"read_params has no key {unknown!r}")  # The two are hints.
        managed = namespace_client_managed_versioning
        link = Link.beside(uri, namespace_client, table_id, storage_options, managed)
        bounds = {
            "index_cache_size": index_cache_size,
            "index_cache_size_bytes": index_cache_size_bytes,
            "metadata_cache_size": metadata_cache_size,
            "metadata_cache_size_bytes": metadata_cache_size_bytes,
        }
        if session is None:
            session = Session._bounded(**bounds)
        elif named := [name for name, bound in bounds.items() if bound is not None]:
            raise ValueError(f"{named[0]} cannot be set beside a session, which has its own caches")
        place = Place(uri, storage_options, session, base_store_params, link, commit_lock)
        self._attach(Snapshot.open(place, **version_option(version)), default_scan_options)

    def __reduce__(self) -> Any:
        return dataset_at, (self._snapshot, self._default_scan_options)

    def __len__(self) -> int:
        return self._snapshot.rows

    def session(self) -> Session:
        """The session whose caches this dataset uses."""
        return self._snapshot.place.session

    def io_stats_snapshot(self) -> IOStats:
        """What the datasets of this one's session have read and written since the last reset."""
        return self.session()._io_stats(reset=False)

    def io_stats_incremental(self) -> IOStats:
        """Return what `io_stats_snapshot` would, and reset the counters."""
        return self.session()._io_stats(reset=True)

    @property
    def initial_storage_options(self) -> dict[str, str] | None:
        """The `storage_options` that the dataset was opened with."""
        options = self._snapshot.place.storage_options
        return dict(options) if options else None

    def latest_storage_options(self) -> dict[str, str] | None:
        """The storage options, with the credentials that a namespace has renewed."""
        return self._snapshot.place.latest_options()

    @property
    def storage_options_accessor(self) -> None:
        """Always None: see `latest_storage_options`."""

    @property
    def _ds(self) -> LanceDataset:
        """In pylance the native handle, which lance-ray hands to `lance.lance.indices`."""
        return self

    def __repr__(self) -> str:
        return display.as_text(self._snapshot)

    def _repr_html_(self) -> str:
        return display.as_html(self._snapshot)

    @classmethod
    def from_pydantic_model(
        cls,
        model_class: Any,
        data: list[Any],
        uri: Uri | None = None,
        mode: str = "create",
        **kwargs: Any,
    ) -> LanceDataset:
        """Write instances of a model, by default to its name in snake case. See `write_dataset`."""
        rows = models.as_table(model_class, data)
        name = re.sub("(?<=.)([A-Z])", r"_\1", model_class.__name__).lower()
        return write_dataset(rows, name if uri is None else uri, mode=mode, **kwargs)

    def insert(self, data: ReaderLike, *, mode: str = "append", **kwargs: Any) -> None:
        """Write rows as `write_dataset` does, and move this handle to the new version."""
        self._advance(write_dataset(data, self, mode=mode, **kwargs)._snapshot)

    def shallow_clone(
        self,
        target_path: Uri,
        reference: Reference,
        storage_options: dict[str, str] | None = None,
        **kwargs: Any,
    ) -> LanceDataset:
        """Start a table that shares the files of a version. Keywords are those of LanceDataset.

        A tag `clone-...` keeps those files from this table's cleanups until the clone is dropped.
        It warns if this table cannot be written, and so gets no tag.
        """
        clone = branching.clone(self._snapshot, target_path, reference, storage_options, deep=False)
        return _reopened(clone, kwargs)

    def deep_clone(
        self,
        target_path: Uri,
        reference: Reference,
        storage_options: dict[str, str] | None = None,
        **kwargs: Any,
    ) -> LanceDataset:
        """Start a table with a copy of a version's files. Keywords are those of LanceDataset."""
        clone = branching.clone(self._snapshot, target_path, reference, storage_options, deep=True)
        return _reopened(clone, kwargs)

    @staticmethod
    def drop(
        base_uri: Uri,
        storage_options: dict[str, str] | None = None,
        ignore_not_found: bool | None = None,
    ) -> None:
        """Remove a table with all its versions. A folder that holds no table is left alone."""
        versions.drop(Place(base_uri, storage_options), ignore_not_found)

    @staticmethod
    def commit(
        base_uri: Uri | LanceDataset,
        operation: LanceOperation.BaseOperation | Transaction,
        read_version: int | None = None,
        commit_lock: CommitLock | None = None,
        storage_options: dict[str, str] | None = None,
        enable_v2_manifest_paths: bool | None = None,
        detached: bool | None = False,
        max_retries: int = 20,
        *,
        commit_message: str | None = None,
        enable_stable_row_ids: bool | None = None,
        namespace_client: object = None,
        table_id: list[str] | None = None,
        namespace_client_managed_versioning: bool = False,
        base_store_params: dict[str, dict[str, str]] | None = None,
        commit_timeout: timedelta | None = timedelta(seconds=1800),
        storage_options_provider: None = None,
    ) -> LanceDataset:
        """Commit an operation whose files are written, and return a handle on the new version.

        `read_version` is the version that the operation was built on; only an Overwrite and a
        Restore may lack it. Commits since then that do not conflict are followed, up to
        `max_retries` lost races or `commit_timeout`. Others raise CommitConflictError. The files
        stay if the commit fails. The two `enable_` arguments matter only to a new table. A
        `detached` version is never the latest, and only its random number opens it.
        """
        refuse(storage_options_provider=storage_options_provider)
        managed = namespace_client_managed_versioning or None  # Unless told, it asks.
        link = Link.beside(base_uri, namespace_client, table_id, storage_options, managed)
        landed = versions.commit(
            Destination(base_uri, storage_options, None, base_store_params, link, commit_lock),
            versions.as_transaction(operation, read_version, commit_message),
            stable_row_ids=bool(enable_stable_row_ids),
            **versions.commit_options(
                max_retries, commit_timeout, enable_v2_manifest_paths, detached
            ),
        )
        return dataset_at(landed)

    @staticmethod
    def commit_batch(
        dest: Uri | LanceDataset,
        transactions: Iterable[Transaction],
        commit_lock: CommitLock | None = None,
        storage_options: dict[str, str] | None = None,
        enable_v2_manifest_paths: bool | None = None,
        detached: bool | None = False,
        max_retries: int = 20,
        base_store_params: dict[str, dict[str, str]] | None = None,
        commit_timeout: timedelta | None = timedelta(seconds=1800),
    ) -> BulkCommitResult:
        """Commit several Appends as one version. See `commit`."""
        landed, merged = versions.commit_batch(
            Destination(dest, storage_options, None, base_store_params, None, commit_lock),
            transactions,
            **versions.commit_options(
                max_retries, commit_timeout, enable_v2_manifest_paths, detached
            ),
        )
        return BulkCommitResult(dataset=dataset_at(landed), merged=merged)


def _name_methods() -> None:
    """Python's errors about arguments name a method's class, which should be the public one."""
    for base in LanceDataset.__bases__:
        for name, method in vars(base).items():
            if isinstance(method, FunctionType):
                method.__module__, method.__qualname__ = __name__, f"LanceDataset.{name}"


_name_methods()


class BulkCommitResult(TypedDict):
    """The version that `commit_batch` made, and the one transaction that made it."""

    dataset: LanceDataset
    merged: Transaction


def _reopened(snapshot: Snapshot, arguments: dict[str, Any]) -> LanceDataset:
    if not arguments:
        return dataset_at(snapshot)
    place = snapshot.place
    of_bases = {**(place.base_store_params or {}), **(arguments.pop("base_store_params", 0) or {})}
    return LanceDataset(
        place.uri, storage_options=place.storage_options, base_store_params=of_bases, **arguments
    )


def dataset_at(
    snapshot: Snapshot, default_scan_options: dict[str, Any] | None = None
) -> LanceDataset:
    dataset = LanceDataset.__new__(LanceDataset)
    dataset._attach(snapshot, default_scan_options)
    return dataset


def write_dataset(
    data_obj: ReaderLike,
    uri: Uri | LanceDataset | None = None,
    schema: pa.Schema | None = None,
    mode: str = "create",
    *,
    max_rows_per_file: int = 1024 * 1024,
    max_rows_per_group: int = 1024,
    max_bytes_per_file: int = DEFAULT_MAX_BYTES_PER_FILE,
    data_cache_bytes: int | None = None,
    max_page_bytes: int | None = None,
    commit_lock: CommitLock | None = None,
    progress: FragmentWriteProgress | None = None,
    storage_options: dict[str, str] | None = None,
    data_storage_version: str | None = None,
    use_legacy_format: bool | None = None,
    enable_v2_manifest_paths: bool = True,
    enable_stable_row_ids: bool = False,
    auto_cleanup_options: AutoCleanupConfig | None = None,
    commit_message: str | None = None,
    transaction_properties: dict[str, str] | None = None,
    initial_bases: list[DatasetBasePath] | None = None,
    target_bases: list[str] | None = None,
    target_all_bases: bool | None = None,
    base_store_params: dict[str, dict[str, str]] | None = None,
    external_blob_mode: Literal["reference", "ingest"] = "reference",
    allow_external_blob_outside_bases: bool = False,
    blob_pack_file_size_threshold: int | None = None,
    namespace_client: object = None,
    table_id: list[str] | None = None,
    session: Session | None = None,
) -> LanceDataset:
    """Create a table, append to it or overwrite it, and return the new version.

    The data is streamed. It may be Arrow data, a data frame, a dict of columns, a list of dicts,
    another dataset, or an iterable of batches together with `schema`. `enable_v2_manifest_paths`,
    `enable_stable_row_ids` and `auto_cleanup_options` apply where the table is created.
    `max_rows_per_group` is a hint that only the legacy format had a use for.

    A new table gets the `initial_bases`. `target_bases`, by name or path, take the new files in
    turn. So do all bases if `target_all_bases` is False, and if True the table's folder too.
    `base_store_params` has storage options by a base's URI. A blob that is given as a URI must lie
    in a base, unless `allow_external_blob_outside_bases`; the mode "ingest" copies its bytes.
    """
    creates = str(mode).lower() == "create"
    target, link = Link.locate(uri, namespace_client, table_id, storage_options, creates)
    properties = dict(transaction_properties or {})
    if commit_message is not None:
        properties[MESSAGE_KEY] = commit_message
    destination = Destination(
        target, storage_options, session, base_store_params, link, commit_lock
    )
    version = writing.write(
        "write.dataset",
        data_obj,
        schema,
        progress,
        place=destination,
        mode=mode,
        file_version=writing.file_version(data_storage_version, use_legacy_format),
        **writing.blob_options(external_blob_mode, allow_external_blob_outside_bases),
        **writing.base_options(initial_bases, target_bases, target_all_bases),
        properties=properties,
        stable_row_ids=bool(enable_stable_row_ids),
        old_manifest_names=not enable_v2_manifest_paths,
        config=auto_cleanup_keys(auto_cleanup_options) if auto_cleanup_options else None,
        **sizes(
            max_rows_per_file=max_rows_per_file,
            max_bytes_per_file=max_bytes_per_file,
            data_cache_bytes=data_cache_bytes,
            max_page_bytes=max_page_bytes,
            blob_pack_bytes=blob_pack_file_size_threshold,
        ),
    )
    return dataset_at(Snapshot(destination.place, version))


unbuilt(
    __name__,
    """
    MergeInsertAnalysis VectorSearchQuery
    """,
)
unbuilt(
    LanceDataset,
    """
    initialize_mem_wal mem_wal_index_details mem_wal_writer remap_row_addrs
    """,
)
unbuilt(LanceScanner, "from_batches from_dataset from_fragment")
unbuilt(
    LanceOperation,
    """
    DataOverlay DataOverlayFile DataOverlayGroup UpdateMemWalState
    """,
)
unbuilt(ScannerBuilder, "minhash_search substrait_aggregate")
unbuilt(DatasetOptimizer, "inline_deletions")
unbuilt(LanceStats, "column_layout_stats zone_statistics")
