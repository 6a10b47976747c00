"""Writes blobs ahead of their rows, beside a data file or in a table, and describes them."""

from __future__ import annotations

import abc
import operator
import posixpath
import uuid
from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from .._core.snapshot import Place
from .objects import ObjectWriter

_INLINE, _PACKED, _DEDICATED, _, _MANAGED, _MANAGED_IN_BASE = range(6)
_DESCRIPTOR = pa.struct(
    [
        ("kind", pa.uint8()),
        ("data", pa.large_binary()),
        ("uri", pa.string()),
        ("blob_id", pa.uint32()),
        ("blob_size", pa.uint64()),
        ("position", pa.uint64()),
    ]
)


@dataclass(frozen=True)
class BlobDescriptor:
    """Where one blob's bytes are. A blob writer's `finish` gives it."""

    kind: int
    blob_id: int | None = None
    blob_size: int | None = None
    position: int | None = None
    data: bytes | None = None
    uri: str | None = None


def _managed(uri: str, offset: int, size: int, base_id: int | None) -> BlobDescriptor:
    kind = _MANAGED if base_id is None else _MANAGED_IN_BASE
    return BlobDescriptor(kind, base_id, size, offset, uri=uri)


def _checked_id(blob_id: int) -> int:
    if not 0 < operator.index(blob_id) < 2**32:
        raise ValueError(f"a blob_id is from 1 to 2**32 - 1, not {blob_id}")
    return blob_id


class BlobDescriptorArrayBuilder:
    """Gathers the rows of a blob column, for one data file or, if they are managed, for a table."""

    def __init__(self, column: str) -> None:
        self._column = column
        self._rows: list[BlobDescriptor | None] = []

    @property
    def field(self) -> pa.Field:
        """The column's field, for the file's schema."""
        return pa.field(
            self._column, _DESCRIPTOR, metadata={"ARROW:extension:name": "lance.blob.v2"}
        )

    def append(self, value: BlobDescriptor | None) -> None:
        """Add a blob that a writer described."""
        if value is not None and not isinstance(value, BlobDescriptor):
            raise TypeError(f"expected a BlobDescriptor, not {type(value).__name__}")
        self._rows.append(value)

    def extend(self, values: Iterable[BlobDescriptor | None]) -> None:
        """Add several blobs that a writer described."""
        for value in values:
            self.append(value)

    def extend_packed(self, blob_id: int, offsets: list[int], sizes: list[int]) -> None:
        """Add ranges of a file that blobs share."""
        ranges = list(zip(sizes, offsets, strict=True))
        self.extend(BlobDescriptor(_PACKED, _checked_id(blob_id), *each) for each in ranges)

    def append_dedicated(self, blob_id: int, size: int) -> None:
        """Add a blob that has a file of its own."""
        self.append(BlobDescriptor(_DEDICATED, _checked_id(blob_id), size))

    def append_managed(
        self, uri: str, offset: int, size: int, *, base_id: int | None = None
    ) -> None:
        """Add a range of an object, by its path in the table's folder or in a base."""
        self.append(_managed(uri, offset, size, base_id))

    def append_inline(self, data: bytes) -> None:
        """Add bytes that go into the data file itself."""
        self.append(BlobDescriptor(_INLINE, data=bytes(memoryview(data))))

    def append_null(self) -> None:
        """Add a null."""
        self._rows.append(None)

    def finish(self) -> pa.Array:
        """Return the column."""
        return pa.array([row and vars(row) for row in self._rows], _DESCRIPTOR)


class _BlobWriter:
    def __init__(self, place: Place, data_file: str, blob_id: int) -> None:
        # The name is the id in binary, lowest digit first.
        name = f"{posixpath.splitext(data_file)[0]}/{f'{_checked_id(blob_id):032b}'[::-1]}.blob"
        self._file = ObjectWriter(place, name)
        self._id, self._path = blob_id, posixpath.join(place.uri, name)

    @property
    def blob_id(self) -> int:
        """The blob file's number among those of its data file."""
        return self._id

    @property
    def path(self) -> str:
        """Where the blob file is."""
        return self._path


class DedicatedBlobWriter(_BlobWriter):
    """Streams one blob into a file of its own. Get one from a `LanceFileSession`."""

    def write(self, data: bytes) -> None:
        """Append bytes."""
        self._file.write(data)

    def finish(self) -> BlobDescriptor:
        """Complete the file."""
        self._file.finish()
        return BlobDescriptor(_DEDICATED, self._id, self._file.size)


class _ManyBlobs(abc.ABC):
    """Puts blobs one after another into a file."""

    _file: ObjectWriter
    _rows: list[BlobDescriptor | None]

    @abc.abstractmethod
    def _describe(self, offset: int, size: int) -> BlobDescriptor: ...

    def write_blob(self, data: bytes) -> None:
        """Add a blob."""
        start = self._file.size
        self._file.write(data)
        self._rows.append(self._describe(start, self._file.size - start))

    def write_blobs(self, payloads: pa.Array | pa.ChunkedArray) -> None:
        """Add a blob or a null for each value of a binary array."""
        for payload in payloads:
            if payload.is_valid:
                self.write_blob(payload.as_buffer())
            else:
                self._rows.append(None)

    def _finish_column(self, name: str) -> tuple[pa.Field, pa.StructArray]:
        self._file.finish()
        column = BlobDescriptorArrayBuilder(name)
        column.extend(self._rows)
        return column.field, column.finish()


class ManagedBlobWriter(_ManyBlobs):
    """Writes blobs that any rows of a table may share. Get one from a `LanceFileSession`."""

    def __init__(self, place: Place, base_id: int | None) -> None:
        self._name, self._base, self._rows = f"_blobs/{uuid.uuid4()}.blob", base_id, []
        self._file = ObjectWriter(place, self._name)
        self._path = posixpath.join(place.uri, self._name)

    @property
    def path(self) -> str:
        """Where the blob file is."""
        return self._path

    def _describe(self, offset: int, size: int) -> BlobDescriptor:
        return _managed(self._name, offset, size, self._base)

    def finish(self) -> list[BlobDescriptor | None]:
        """Complete the file, and describe its blobs for a `BlobDescriptorArrayBuilder`."""
        self._file.finish()
        return self._rows

    def finish_column(self, field_name: str) -> tuple[pa.Field, pa.StructArray]:
        """Complete the file, and return its blobs as a field and a column."""
        return self._finish_column(field_name)


class PackedBlobWriter(_BlobWriter, _ManyBlobs):
    """Writes many blobs into one file. Get one from a `LanceFileSession`."""

    def __init__(self, place: Place, data_file: str, blob_id: int) -> None:
        super().__init__(place, data_file, blob_id)
        self._rows = []
        self._field: pa.Field | None = None

    @property
    def field(self) -> pa.Field:
        """The field of the column that `finish_array` made."""
        if self._field is None:
            raise ValueError("the field is known after finish_array")
        return self._field

    def _describe(self, offset: int, size: int) -> BlobDescriptor:
        return BlobDescriptor(_PACKED, self._id, size, offset)

    def finish(self) -> list[BlobDescriptor]:
        """Complete the file, and describe its blobs. With nulls among them, use `finish_array`."""
        if None in self._rows:
            raise ValueError("a null has no descriptor: use finish_array")
        self._file.finish()
        return [row for row in self._rows if row]

    def finish_array(self, field_name: str) -> pa.StructArray:
        """Complete the file, and return its blobs as a column."""
        self._field, column = self._finish_column(field_name)
        return column
