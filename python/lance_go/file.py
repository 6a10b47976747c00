"""Reading and writing single data files, outside any table."""

from __future__ import annotations

import array
import base64
import builtins
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ._core.checks import check_metadata, sizes
from ._core.link import Link
from ._core.snapshot import Place, Uri
from ._ffi import native
from ._ops import objects
from ._ops.blob_writers import DedicatedBlobWriter, ManagedBlobWriter, PackedBlobWriter

if TYPE_CHECKING:
    from ._core.session import Session

__all__ = [
    "LanceBufferDescriptor",
    "LanceColumnMetadata",
    "LanceFileMetadata",
    "LanceFileReader",
    "LanceFileSession",
    "LanceFileStatistics",
    "LanceFileWriter",
    "LancePageMetadata",
    "ListResult",
    "stable_version",
]


def stable_version() -> str:
    """The file format that new tables and files get."""
    return str(native.call("file.stable_version"))


@dataclass(frozen=True)
class LanceBufferDescriptor:
    """A range of a file."""

    position: int
    size: int


@dataclass(frozen=True)
class LancePageMetadata:
    """One page. Its `encoding` is for people to read."""

    buffers: list[LanceBufferDescriptor]
    encoding: str


@dataclass(frozen=True)
class LanceColumnMetadata:
    """One physical column."""

    column_buffers: list[LanceBufferDescriptor]
    pages: list[LancePageMetadata]


@dataclass(frozen=True)
class LanceFileMetadata:
    """A file's schema, and where its parts lie."""

    schema: pa.Schema
    num_rows: int
    num_data_bytes: int
    num_column_metadata_bytes: int
    num_global_buffer_bytes: int
    global_buffers: list[LanceBufferDescriptor]
    columns: list[LanceColumnMetadata]
    major_version: int
    minor_version: int


@dataclass(frozen=True)
class LanceColumnStatistics:
    """The size of one physical column."""

    num_pages: int
    size_bytes: int


@dataclass(frozen=True)
class LanceFileStatistics:
    """The sizes of a file's physical columns."""

    columns: list[LanceColumnStatistics]


class ReaderResults:
    """Rows that are read as they are asked for, once."""

    def __init__(self, reader: pa.RecordBatchReader) -> None:
        self.reader = reader

    def to_batches(self) -> pa.RecordBatchReader:
        """Stream the rows."""
        return self.reader

    def to_table(self) -> pa.Table:
        """Read all the rows."""
        return self.reader.read_all()


def _buffers(described: list[dict[str, int]] | None) -> list[LanceBufferDescriptor]:
    return [LanceBufferDescriptor(each["Offset"], each["Size"]) for each in described or ()]


class LanceFileReader:
    """Reads one data file, or some of its top-level `columns`. `batch_readahead` is a hint."""

    def __init__(
        self,
        path: Uri,
        storage_options: dict[str, str] | None = None,
        columns: list[str] | None = None,
        *,
        namespace_client: object = None,
        table_id: list[str] | None = None,
        session: Session | None = None,
    ) -> None:
        link = Link.beside(path, namespace_client, table_id, storage_options)
        place = Place(path, storage_options, session, link=link)
        opened = native.call("file.open", None, {"place": place, "columns": columns})
        self._handle = native.Handle(opened["handle"])
        self._handle.needs = place.link
        self._rows: int = opened["rows"]
        self._schema = native.schema_of(opened["schema"])

    def num_rows(self) -> int:
        """The file's length."""
        return self._rows

    def read_all(self, *, batch_size: int = 1024, batch_readahead: int = 16) -> ReaderResults:
        """Read every row."""
        return self.read_range(0, self._rows, batch_size=batch_size)

    def read_range(
        self, start: int, num_rows: int, *, batch_size: int = 1024, batch_readahead: int = 16
    ) -> ReaderResults:
        """Read consecutive rows."""
        return self._read({"start": start, "rows": num_rows, "batch_size": batch_size})

    def take_rows(
        self, indices: Iterable[int], *, batch_size: int = 1024, batch_readahead: int = 16
    ) -> ReaderResults:
        """Read the rows at some positions, which must ascend but may repeat."""
        positions = array.array("Q", list(indices)).tobytes()
        return self._read({"picked": True, "batch_size": batch_size}, positions)

    def _read(self, options: dict[str, Any], positions: bytes | None = None) -> ReaderResults:
        stream = native.reader("file.read", self._handle, options, binary=positions)
        # The generator keeps this reader, and so the file, open for as long as rows may be read.
        batches = (batch for batch in stream if self._handle)
        return ReaderResults(pa.RecordBatchReader.from_batches(stream.schema, batches))

    def read_global_buffer(self, index: int) -> bytes:
        """Return what `LanceFileWriter.add_global_buffer` stored."""
        return base64.b64decode(native.call("file.global_buffer", self._handle, index) or "")

    def metadata(self) -> LanceFileMetadata:
        """Describe the file down to its pages."""
        layout = native.call("file.layout", self._handle)
        global_buffers = _buffers(layout["global_buffers"])
        columns = [
            [LancePageMetadata(_buffers(page["buffers"]), page["encoding"]) for page in pages or ()]
            for pages in layout["columns"]
        ]
        global_bytes = sum(buffer.size for buffer in global_buffers)
        end = max(buffer.position + buffer.size for buffer in global_buffers)
        major, minor = (2, layout["minor"]) if layout["minor"] else (0, 3)
        return LanceFileMetadata(
            schema=self._schema,
            num_rows=self._rows,
            num_data_bytes=end - global_bytes,
            num_column_metadata_bytes=layout["size"] - end,
            num_global_buffer_bytes=global_bytes,
            global_buffers=global_buffers,
            columns=[LanceColumnMetadata([], pages) for pages in columns],
            major_version=major,
            minor_version=minor,
        )

    def file_statistics(self) -> LanceFileStatistics:
        """Count the pages and bytes of each physical column."""
        return LanceFileStatistics(
            [
                LanceColumnStatistics(
                    len(column.pages), sum(b.size for page in column.pages for b in page.buffers)
                )
                for column in self.metadata().columns
            ]
        )


class LanceFileWriter:
    """Writes one data file, in the place of any file of that name. Use it in `with`, or `close` it.

    Without a `schema` the first batch gives it. A file that is not closed, or whose `with` block
    raises, is removed. `keep_original_array=True` spares a copy of each batch, whose memory must
    then stay unchanged until the file is closed.
    """

    def __init__(
        self,
        path: Uri,
        schema: pa.Schema | None = None,
        *,
        data_cache_bytes: int | None = None,
        version: str | None = None,
        storage_options: dict[str, str] | None = None,
        namespace_client: object = None,
        table_id: list[str] | None = None,
        max_page_bytes: int | None = None,
        **kwargs: Any,
    ) -> None:
        self._borrows = bool(kwargs.pop("keep_original_array", None))
        for name in kwargs:
            raise TypeError(f"LanceFileWriter got an unexpected keyword argument {name!r}")
        link = Link.beside(path, namespace_client, table_id, storage_options)
        self.closed = False
        self.size_bytes: int | None = None
        self._handle: native.Handle | None = None
        self._options = {
            "place": Place(path, storage_options, link=link),
            "file_version": version or "",
            **sizes(data_cache_bytes=data_cache_bytes, max_page_bytes=max_page_bytes),
        }
        if schema is not None:
            self._create(schema)

    def _create(self, schema: pa.Schema) -> None:
        check_metadata(schema)
        empty = pa.Table.from_batches([], schema)
        self._handle = native.Handle(native.call("file.create", None, self._options, source=empty))

    def _call(self, name: str, options: object = None, **extras: Any) -> Any:
        if self._handle is None:
            raise ValueError("Schema is unknown: give the writer one, or write a batch first")
        return native.call(name, self._handle, options, **extras)

    def write_batch(self, batch: pa.RecordBatch | pa.Table) -> None:
        """Add rows."""
        if not isinstance(batch, (pa.RecordBatch, pa.Table)):
            raise TypeError(f"Expected a RecordBatch or a Table, got {type(batch)}")
        if self._handle is None and not self.closed:
            self._create(batch.schema)
        rows = batch if isinstance(batch, pa.Table) else pa.Table.from_batches([batch])
        # A stream is copied as it is read.
        self._call("file.write", source=rows if self._borrows else rows.to_reader())

    def add_schema_metadata(self, key: str, value: str) -> None:
        """Add an entry to the metadata of the file's schema."""
        self._call("file.set_metadata", [key, value])

    def add_global_buffer(self, data: bytes) -> int:
        """Store bytes that belong to no column, and return their index."""
        return int(self._call("file.add_global_buffer", binary=bytes(data)))

    def close(self) -> int | None:
        """Complete the file and return its rows, or None if it was closed before."""
        if self.closed:
            return None
        self.closed = True
        rows, self.size_bytes = self._call("file.finish")
        return int(rows)

    def __enter__(self) -> LanceFileWriter:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        elif self._handle is not None:
            self.closed = True
            self._call("file.abandon")


@dataclass
class ListResult:
    """The folders and the files directly inside a folder."""

    common_prefixes: list[str]
    objects: list[str]


class LanceFileSession:
    """Reads and writes the files below one path or URI, by their paths inside it."""

    def __init__(
        self,
        base_path: Uri,
        storage_options: dict[str, str] | None = None,
        namespace_client: object = None,
        table_id: builtins.list[str] | None = None,
        *,
        session: Session | None = None,
    ) -> None:
        link = Link.beside(base_path, namespace_client, table_id, storage_options)
        self._place = Place(base_path, storage_options, session, link=link)

    def _uri(self, path: str) -> str:
        return f"{self._place.location.rstrip('/')}/{path}"

    def open_reader(self, path: str, columns: builtins.list[str] | None = None) -> LanceFileReader:
        """Open a data file."""
        place = self._place
        return LanceFileReader(
            self._uri(path),
            place.storage_options,
            columns,
            namespace_client=place.link,
            session=place.session,
        )

    def open_writer(
        self,
        path: str,
        *,
        schema: pa.Schema | None = None,
        data_cache_bytes: int | None = None,
        version: str | None = None,
        keep_original_array: bool | None = None,
        max_page_bytes: int | None = None,
    ) -> LanceFileWriter:
        """Start a data file. The options are those of `LanceFileWriter`."""
        return LanceFileWriter(
            self._uri(path),
            schema,
            data_cache_bytes=data_cache_bytes,
            version=version,
            storage_options=self._place.storage_options,
            namespace_client=self._place.link,
            max_page_bytes=max_page_bytes,
            keep_original_array=keep_original_array,
        )

    def open_packed_blob_writer(self, path: str, blob_id: int) -> PackedBlobWriter:
        """Start a file of many blobs for the data file at `path`, which is written afterwards."""
        return PackedBlobWriter(self._place, path, blob_id)

    def open_dedicated_blob_writer(self, path: str, blob_id: int) -> DedicatedBlobWriter:
        """Start a file of one blob for the data file at `path`, which is written afterwards."""
        return DedicatedBlobWriter(self._place, path, blob_id)

    def open_managed_blob_writer(self, *, base_id: int | None = None) -> ManagedBlobWriter:
        """Start a file of managed blobs. The session is at a table's folder, or at that base's."""
        return ManagedBlobWriter(self._place, base_id)

    def size(self, path: str) -> int:
        """A file's length in bytes."""
        return int(objects.call("size", self._place, path))

    def contains(self, path: str) -> bool:
        """Whether a file exists."""
        try:
            self.size(path)
        except FileNotFoundError:
            return False
        return True

    def list(self, path: str | None = None) -> builtins.list[str]:
        """List the files at any depth below a folder, or all."""
        return [*objects.call("list", self._place, (path or "").strip("/"))]

    def list_with_delimiter(self, path: str | None = None) -> ListResult:
        """List the folders and files directly inside a folder. It costs as much as `list`."""
        depth = len(PurePosixPath((path or "").strip("/")).parts) + 1
        found = [each.split("/") for each in self.list(path)]
        folders = {"/".join(parts[:depth]) for parts in found if len(parts) > depth}
        return ListResult(sorted(folders), ["/".join(p) for p in found if len(p) == depth])

    def read_range(self, path: str, offset: int, length: int) -> bytes:
        """Read some bytes of a file."""
        data = objects.call("read", self._place, path, offset=offset, length=length)
        return base64.b64decode(data or "")

    def delete_file(self, path: str) -> None:
        """Remove a file, which must exist."""
        self.size(path)
        objects.call("delete", self._place, path)

    def upload_file(self, local_path: Uri, remote_path: str) -> None:
        """Copy a local file here, in the place of any file of that name."""
        with open(local_path, "rb") as source:
            copy = objects.ObjectWriter(self._place, remote_path)
            shutil.copyfileobj(source, copy)
            copy.finish()

    def download_file(self, remote_path: str, local_path: Uri) -> None:
        """Copy a file from here to local disk, where it appears whole or not at all."""
        size, part, target = self.size(remote_path), objects.PART_BYTES, Path(local_path)
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            with open(Path(folder, target.name), "wb") as copy:
                for start in range(0, size, part):
                    copy.write(self.read_range(remote_path, start, min(part, size - start)))
            Path(copy.name).replace(target)
