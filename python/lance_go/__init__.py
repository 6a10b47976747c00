"""Lance tables on a Go engine, under pylance's names: `import lance_go as lance`."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING

from . import _stored_pickles
from ._unbuilt import unbuilt

if TYPE_CHECKING:
    from ._alias import install_alias
    from ._open import dataset
    from ._ops.process import bytes_read_counter, iops_counter, simd_info
    from .blob import (
        BlobColumn,
        BlobDescriptor,
        BlobDescriptorArrayBuilder,
        DedicatedBlobWriter,
        ManagedBlobWriter,
        PackedBlobWriter,
        read_blob_file_ranges,
        read_blob_files,
    )
    from .dataset import (
        AutoCleanupConfig,
        Blob,
        BlobArray,
        BlobFile,
        CleanupCandidateFile,
        CleanupExplanation,
        CleanupPolicy,
        CleanupReferencedBranch,
        CleanupRule,
        CleanupStats,
        DatasetBasePath,
        DataStatistics,
        FieldStatistics,
        FragmentMetadata,
        FtsToken,
        Index,
        IndexFile,
        KeepOne,
        LanceDataset,
        LanceOperation,
        LanceScanner,
        MergeInsertBuilder,
        RemoveAll,
        ScanStatistics,
        Session,
        Transaction,
        batch_udf,
        blob_array,
        blob_field,
        tokenize,
        write_dataset,
    )
    from .fragment import LanceFragment
    from .log import set_logger
    from .progress import IndexProgress
    from .schema import json_to_schema, schema_to_json

__version__ = "0.2.0"
__all__ = [
    "AutoCleanupConfig",
    "Blob",
    "BlobArray",
    "BlobColumn",
    "BlobDescriptor",
    "BlobDescriptorArrayBuilder",
    "BlobFile",
    "CleanupCandidateFile",
    "CleanupExplanation",
    "CleanupPolicy",
    "CleanupReferencedBranch",
    "CleanupRule",
    "CleanupStats",
    "DataStatistics",
    "DatasetBasePath",
    "DedicatedBlobWriter",
    "FieldStatistics",
    "FragmentMetadata",
    "FtsToken",
    "Index",
    "IndexFile",
    "IndexProgress",
    "KeepOne",
    "LanceDataset",
    "LanceFragment",
    "LanceOperation",
    "LanceScanner",
    "MergeInsertBuilder",
    "ManagedBlobWriter",
    "PackedBlobWriter",
    "RemoveAll",
    "ScanStatistics",
    "Session",
    "Transaction",
    "batch_udf",
    "blob_array",
    "blob_field",
    "bytes_read_counter",
    "dataset",
    "install_alias",
    "iops_counter",
    "json_to_schema",
    "read_blob_file_ranges",
    "read_blob_files",
    "schema_to_json",
    "set_logger",
    "simd_info",
    "tokenize",
    "write_dataset",
]

# Nothing is imported before it is used: pyarrow.dataset alone takes longer than pyarrow.
# The names that are not here are in the submodule `dataset`.
_HOMES = {
    "BlobColumn": "blob",
    "BlobDescriptor": "blob",
    "BlobDescriptorArrayBuilder": "blob",
    "DedicatedBlobWriter": "blob",
    "IndexProgress": "progress",
    "LanceFragment": "fragment",
    "ManagedBlobWriter": "blob",
    "PackedBlobWriter": "blob",
    "bytes_read_counter": "_ops.process",
    "dataset": "_open",
    "install_alias": "_alias",
    "iops_counter": "_ops.process",
    "json_to_schema": "schema",
    "read_blob_file_ranges": "blob",
    "read_blob_files": "blob",
    "schema_to_json": "schema",
    "set_logger": "log",
    "simd_info": "_ops.process",
}


class _Package(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name in __all__:
            value = getattr(
                importlib.import_module(f"lance_go.{_HOMES.get(name, 'dataset')}"), name
            )
            setattr(self, name, value)
            return value
        try:
            if name.isidentifier() and not name.startswith("_"):
                return importlib.import_module(f"lance_go.{name}")
        except ModuleNotFoundError as error:
            if error.name != f"lance_go.{name}":
                raise
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")

    def __setattr__(self, name: str, value: object) -> None:
        # `dataset` is a function and a submodule. Importing the one must not hide the other.
        if name != "dataset" or not isinstance(value, ModuleType):
            super().__setattr__(name, value)

    def __reduce__(self) -> tuple[object, ...]:
        # cloudpickle knows plain modules only, and meets this one in every function that uses it.
        return importlib.import_module, (self.__name__,)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *__all__})


sys.modules[__name__].__class__ = _Package
_stored_pickles.register()

unbuilt(
    __name__,
    """
    CompactedSsTable ExecutionPlan FFILanceTableProvider FragmentAddColumnsCleanup
    InsertedRowsFilter LsmPointLookupPlanner LsmScanner LsmVectorSearchPlanner
    ShardSnapshot ShardWriter ShardingField ShardingSpec evaluate_sharding_spec io
    """,
)
