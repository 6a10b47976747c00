"""One blob as a file."""

from __future__ import annotations

import io
import operator
from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa

DEFAULT_BLOB_BUFFER_SIZE = 512 * 1024


class BlobFile(io.BufferedIOBase):
    """A seekable, read-only file over one blob. Get one from `LanceDataset.take_blobs`.

    It reads only what is asked for. Once small reads follow one another, it reads ahead by doubling
    amounts, up to `buffer_size`.
    """

    def __init__(
        self,
        read_ranges: Callable[[list[tuple[int, int]]], list[bytes]],
        size: int,
        buffer_size: int = DEFAULT_BLOB_BUFFER_SIZE,
    ) -> None:
        self._fetch, self._size, self._buffer_size = read_ranges, size, buffer_size
        self._position = 0
        self._buffer, self._buffer_start = b"", 0

    def _check_open(self) -> None:
        if self.closed:
            raise ValueError("the blob file is closed")

    def size(self) -> int:
        """The blob's length in bytes."""
        return self._size

    def readable(self) -> bool:
        """Always true."""
        return True

    def seekable(self) -> bool:
        """Always true."""
        return True

    def close(self) -> None:
        """Free what was read ahead. Further reads raise ValueError."""
        self._buffer = b""
        super().close()

    def tell(self) -> int:
        """The position, in bytes from the blob's start."""
        self._check_open()
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Move the position, and return it."""
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self.tell(), io.SEEK_END: self._size}
        if whence not in origins:
            raise ValueError(f"whence is 0, 1 or 2, not {whence}")
        position = origins[whence] + operator.index(offset)
        if position < 0:
            raise ValueError(f"cannot seek to the negative position {position}")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        """Read up to `size` bytes from the position, by default to the end."""
        start = self.tell()
        end = self._size if size is None or size < 0 else min(self._size, start + size)
        if start >= end:
            return b""
        skip = start - self._buffer_start
        follows = 0 <= skip <= len(self._buffer)
        data = self._buffer[skip : skip + end - start] if follows else b""
        if (missing := end - start - len(data)) > 0:
            ahead = min(2 * len(self._buffer), self._buffer_size) if follows else 0
            first = end - missing
            (fetched,) = self._fetch([(first, min(max(missing, ahead), self._size - first))])
            if len(fetched) <= self._buffer_size:
                self._buffer, self._buffer_start = fetched, first
            data += fetched[:missing]
        self._position = end
        return data

    def read1(self, size: int = -1) -> bytes:
        """The same as `read`."""
        return self.read(size)

    def readall(self) -> bytes:
        """Read from the position to the end."""
        return self.read()

    def readinto(self, b: Any) -> int:
        """Fill a buffer from the position on, and return how many bytes that took."""
        into = memoryview(b).cast("B")
        data = self.read(len(into))
        into[: len(data)] = data
        return len(data)

    def read_range(self, offset: int, length: int) -> bytes:
        """Read a range, and leave the position as it is."""
        return self.read_ranges([(offset, length)])[0]

    def read_ranges(self, ranges: Iterable[tuple[int, int]]) -> list[bytes]:
        """Read (offset, length) ranges, and leave the position as it is."""
        self._check_open()
        return self._fetch(list(ranges))

    def __repr__(self) -> str:
        return f"<BlobFile size={self._size}>"


def is_blob(field: pa.Field) -> bool:
    metadata = field.metadata or {}
    extension = getattr(field.type, "extension_name", None)
    return b"lance-encoding:blob" in metadata or "lance.blob.v2" in (
        extension,
        metadata.get(b"ARROW:extension:name", b"").decode(),
    )
