"""Makes a pure-Python class a pyarrow dataset that no pyarrow function can crash on.

DuckDB and others ask `isinstance(x, pyarrow.dataset.Dataset)`. A subclass that skipped the base's
`__init__` would hold a null pointer, and an empty in-memory dataset would silently give no rows. So
the C++ side is a dataset of one file that cannot exist, whose name says what to do instead.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

import pyarrow.dataset
import pyarrow.fs

from .._core.base import DatasetBase
from .._core.checks import given
from .._core.snapshot import Snapshot
from .._ops.scanner import LanceScanner

if TYPE_CHECKING:
    from typing_extensions import Self

    _FileSystemDataset = object  # The overrides have pylance's signatures, not pyarrow's.
else:
    _FileSystemDataset = pyarrow.dataset.FileSystemDataset

_FORMAT = pyarrow.dataset.IpcFileFormat()
_FILES = pyarrow.fs.LocalFileSystem()
_ADVICE = _FORMAT.make_fragment(
    "/dev/null/pyarrow cannot scan a Lance dataset by itself: pass it dataset.scanner().to_reader()",
    _FILES,
)


class _Absent:
    """Hides an inherited member."""

    def __get__(self, instance: object, owner: type) -> NoReturn:
        raise AttributeError("a Lance dataset is not a pyarrow dataset of files")


class ArrowDataset(DatasetBase, _FileSystemDataset):
    """The members of pyarrow's dataset, which LanceDataset inherits."""

    def _attach(self, snapshot: Snapshot, default_scan_options: dict[str, Any] | None) -> None:
        self._snapshot = snapshot
        self._default_scan_options = dict(default_scan_options) if default_scan_options else None
        pyarrow.dataset.FileSystemDataset.__init__(
            self, [_ADVICE], snapshot.schema, _FORMAT, _FILES
        )

    def _at(self, snapshot: Snapshot) -> Self:
        """Return another handle with the same settings."""
        other = type(self).__new__(type(self))
        vars(other).update(vars(self))  # A subclass may have attributes of its own.
        other._attach(snapshot, self._default_scan_options)
        return other

    def _scan(self, arguments: dict[str, Any]) -> LanceScanner:
        if self._default_scan_options:
            arguments = {**given(self._default_scan_options), **arguments}
        return LanceScanner(self._snapshot, arguments)

    # Left to pyarrow, the members below would look at the file that does not exist.

    def _in_memory(self, **scan: Any) -> pyarrow.dataset.InMemoryDataset:
        return pyarrow.dataset.InMemoryDataset(self._scan(given(scan)).to_table())

    def filter(self, expression: pyarrow.dataset.Expression) -> pyarrow.dataset.InMemoryDataset:
        """Read the rows that pass into memory. To stream them, give `scanner` the filter."""
        return self._in_memory(filter=expression)

    def sort_by(self, sorting: Any, **kwargs: Any) -> pyarrow.dataset.InMemoryDataset:
        """Sort in memory, by pyarrow. To sort past memory, give `scanner` an `order_by`."""
        return self._in_memory().sort_by(sorting, **kwargs)

    def join(
        self,
        right_dataset: Any,
        keys: Any,
        right_keys: Any = None,
        join_type: str = "left outer",
        left_suffix: str | None = None,
        right_suffix: str | None = None,
        coalesce_keys: bool = True,
        use_threads: bool = True,
    ) -> pyarrow.dataset.InMemoryDataset:
        """Join in memory, by pyarrow. To add another table's columns to this one, use `merge`."""
        how = right_keys, join_type, left_suffix, right_suffix, coalesce_keys, use_threads
        return self._in_memory().join(_scannable(right_dataset), keys, *how)

    def join_asof(
        self, right_dataset: Any, *args: Any, **kwargs: Any
    ) -> pyarrow.dataset.InMemoryDataset:
        """Join by nearest key in memory, by pyarrow."""
        return self._in_memory().join_asof(_scannable(right_dataset), *args, **kwargs)

    def replace_schema(self, schema: pyarrow.Schema) -> NoReturn:
        """Not implemented: `alter_columns` changes a schema."""
        raise NotImplementedError("lance_go does not implement replace_schema: see alter_columns")

    @property
    def partition_expression(self) -> pyarrow.dataset.Expression:
        """Always true: a Lance table has no partitions."""
        return pyarrow.dataset.scalar(True)

    files = filesystem = format = from_paths = partitioning = _Absent()


def _scannable(other: Any) -> Any:
    return other._in_memory() if isinstance(other, ArrowDataset) else other
