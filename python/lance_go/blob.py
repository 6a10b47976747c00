"""Blob columns: large values that lie outside a table's pages, and are read as files."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ._core.blob_file import BlobFile
from ._ops.blob_writers import (
    BlobDescriptor,
    BlobDescriptorArrayBuilder,
    DedicatedBlobWriter,
    ManagedBlobWriter,
    PackedBlobWriter,
)
from ._ops.blobs import read_file_ranges

__all__ = [
    "Blob",
    "BlobArray",
    "BlobColumn",
    "BlobDescriptor",
    "BlobDescriptorArrayBuilder",
    "BlobFile",
    "BlobIterator",
    "BlobType",
    "DedicatedBlobWriter",
    "ManagedBlobWriter",
    "PackedBlobWriter",
    "blob_array",
    "blob_field",
    "read_blob_file_ranges",
    "read_blob_files",
]

_MEMBERS = [
    pa.field("data", pa.large_binary()),
    pa.field("uri", pa.string()),
    pa.field("position", pa.uint64()),
    pa.field("size", pa.uint64()),
]


@dataclass(frozen=True)
class Blob:
    """A value for `blob_array`: bytes, or the URI of an object or of a range of one."""

    data: bytes | None = None
    uri: str | None = None
    position: int | None = None
    size: int | None = None

    def __post_init__(self) -> None:
        if (self.data is None) == (self.uri is None) or self.uri == "":
            raise ValueError("a Blob has either data or a uri; a null is None")
        if self.position is None and self.size is None:
            return
        if self.uri is None or self.position is None or self.size is None:
            raise ValueError("a Blob's range needs a uri, a position and a size")
        if self.position < 0 or self.size <= 0:
            raise ValueError("a Blob's position cannot be negative, and its size must be positive")

    @staticmethod
    def from_bytes(data: bytes | bytearray | memoryview) -> Blob:
        """A blob that the table stores."""
        return Blob(bytes(data))

    @staticmethod
    def from_uri(uri: str, position: int | None = None, size: int | None = None) -> Blob:
        """A blob that stays where it is."""
        return Blob(None, uri, position, size)

    @staticmethod
    def empty() -> Blob:
        """A blob of no bytes, which is not a null."""
        return Blob(b"")


class BlobType(pa.ExtensionType):  # type: ignore[misc]
    """The Arrow type of a blob column in file format 2.2."""

    def __init__(self) -> None:
        super().__init__(pa.struct(_MEMBERS), "lance.blob.v2")

    def __arrow_ext_serialize__(self) -> bytes:
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type: pa.DataType, serialized: bytes) -> BlobType:
        # A column that began as a first-generation blob has only the first two members.
        kind: BlobType = cls.__new__(cls)
        pa.ExtensionType.__init__(kind, storage_type, "lance.blob.v2")
        return kind

    def __arrow_ext_class__(self) -> type[BlobArray]:
        return BlobArray

    def __reduce__(self) -> Any:
        return self.__arrow_ext_deserialize__, (self.storage_type, b"")


class BlobArray(pa.ExtensionArray):  # type: ignore[misc]
    """The values of a blob column, on their way into a table."""

    @classmethod
    def from_pylist(cls, values: Iterable[Any]) -> BlobArray:
        """See `blob_array`."""
        rows = [None if value is None else vars(_as_blob(value)) for value in values]
        blobs: BlobArray = cls.from_storage(BlobType(), pa.array(rows, pa.struct(_MEMBERS)))
        return blobs


def _as_blob(value: object) -> Blob:
    if isinstance(value, Blob):
        return value
    if isinstance(value, str):
        return Blob.from_uri(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return Blob.from_bytes(value)
    raise TypeError(f"a blob is bytes, a URI, a Blob or None, not {type(value)}")


def blob_array(values: Iterable[Any]) -> BlobArray:
    """Make a blob column of bytes, URIs, `Blob`s and Nones."""
    return BlobArray.from_pylist(values)


def blob_field(
    name: str,
    *,
    nullable: bool = True,
    inline_size_threshold: int | None = None,
    dedicated_size_threshold: int | None = None,
    pack_file_size_threshold: int | None = None,
) -> pa.Field:
    """Make the field of a blob column.

    A blob above `dedicated_size_threshold` (4 MiB) gets a file of its own. Any other above
    `inline_size_threshold` (64 KiB) shares a file of up to `pack_file_size_threshold` (1 GiB).
    """
    metadata = {}
    for kind, size, least in (
        ("inline", inline_size_threshold, 0),
        ("dedicated", dedicated_size_threshold, 1),
        ("pack-file", pack_file_size_threshold, 1),
    ):
        if size is None:
            continue
        argument = f"{kind.replace('-', '_')}_size_threshold"
        if type(size) is not int:
            raise TypeError(f"{argument} must be an int, not {type(size).__name__}")
        if not least <= size < 2**64:
            raise ValueError(f"{argument} must be {'positive' if least else 'non-negative'}")
        metadata[f"lance-encoding:blob-{kind}-size-threshold"] = str(size)
    return pa.field(name, BlobType(), nullable, metadata or None)


class BlobIterator:
    """Gives each binary value as a file in memory, and None for a null."""

    def __init__(self, binary_iter: Iterator[pa.BinaryScalar]) -> None:
        self.binary_iter = binary_iter

    def __iter__(self) -> BlobIterator:
        return self

    def __next__(self) -> io.BytesIO | None:
        value = next(self.binary_iter).as_py()
        return None if value is None else io.BytesIO(value)


class BlobColumn:
    """Iterates over a column of bytes as files."""

    def __init__(self, blob_column: pa.Array | pa.ChunkedArray) -> None:
        kind = getattr(blob_column, "type", type(blob_column))
        if str(kind) not in ("binary", "large_binary"):
            raise ValueError(f"Expected a binary array, got {kind}")
        self.blob_column = blob_column

    def __iter__(self) -> BlobIterator:
        return BlobIterator(iter(self.blob_column))


def read_blob_files(
    blob_files: Sequence[BlobFile | None],
    *,
    io_buffer_size: int | None = None,
    io_parallelism: int | None = None,
    preserve_order: bool | None = None,
) -> list[tuple[int, bytes | None]]:
    """Read blobs from `take_blobs` whole, as (request number, bytes). The keywords are hints."""
    return read_blob_file_ranges([(file, 0, file.size() if file else 0) for file in blob_files])


def read_blob_file_ranges(
    requests: Sequence[tuple[BlobFile | None, int, int]],
    *,
    io_buffer_size: int | None = None,
    io_parallelism: int | None = None,
    preserve_order: bool | None = None,
) -> list[tuple[int, bytes | None]]:
    """Read (file, offset, length) ranges, as (request number, bytes). The keywords are hints."""
    return list(enumerate(read_file_ranges(requests)))


with contextlib.suppress(pa.ArrowKeyError):  # pylance may have been first.
    pa.register_extension_type(BlobType())
