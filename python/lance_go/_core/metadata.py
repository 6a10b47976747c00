"""Descriptions of fragments and their files, which travel between processes."""

from __future__ import annotations

import base64
import json
import reprlib
import warnings
from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

import pyarrow as pa

from .._ffi import native
from .._ffi.errors import MISSING_FILE, refuse
from .base import DatasetBase
from .checks import RowNumbers, packed

_Sequence = TypeVar("_Sequence", bound="_EncodedSequence")


def deprecated(old: str, new: str) -> None:
    """Warn the caller of the function that calls this."""
    warnings.warn(f"{old} is deprecated: use {new}", DeprecationWarning, stacklevel=3)


class _Path(str):
    """A path that may also be called, as pylance still allows."""

    def __call__(self) -> str:
        deprecated("DataFile.path()", "DataFile.path")
        return str(self)

    def __reduce__(self) -> Any:
        return str, (str(self),)


@dataclass(init=False, repr=False)
class DataFile:
    """A file that holds some columns of a fragment. `fields` pairs up with `column_indices`."""

    _path: str
    fields: list[int]
    column_indices: list[int]
    file_major_version: int
    file_minor_version: int
    file_size_bytes: int | None
    base_id: int | None
    file_metadata_size_bytes: int | None

    def __init__(
        self,
        path: str,
        fields: list[int],
        column_indices: list[int] | None = None,
        file_major_version: int = 0,
        file_minor_version: int = 0,
        file_size_bytes: int | None = None,
        base_id: int | None = None,
        file_metadata_size_bytes: int | None = None,
    ) -> None:
        self._path, self.fields, self.column_indices = str(path), fields, column_indices or []
        self.file_major_version, self.file_minor_version = file_major_version, file_minor_version
        self.file_size_bytes, self.base_id = file_size_bytes, base_id
        self.file_metadata_size_bytes = file_metadata_size_bytes

    @property
    def path(self) -> str:
        """Where the file lies inside the table's `data` folder."""
        return _Path(self._path)

    def field_ids(self) -> list[int]:
        """Deprecated: use `fields`."""
        deprecated("DataFile.field_ids()", "DataFile.fields")
        return self.fields

    def _as_dict(self) -> dict[str, Any]:
        return {name.lstrip("_"): value for name, value in vars(self).items()}

    def _as_option(self) -> dict[str, Any]:
        return self._as_dict()

    @classmethod
    def _from_engine(cls, described: Mapping[str, Any]) -> DataFile:
        return cls(**{**described, "fields": described["fields"] or []})

    @classmethod
    def create(cls, dataset: DatasetBase, path: str, *, base_id: int | None = None) -> DataFile:
        """Describe a Lance file in a table's `data` folder, or in a base, by its own metadata.

        Its columns are matched to the table's by name.
        """
        return describe_file(dataset, path, base_id).files[0]

    def __repr__(self) -> str:
        shown = list(self._as_dict().items())[:6]
        return f"DataFile({', '.join(f'{name}={value!r}' for name, value in shown)})"


class DeletionFile:
    """The dead rows of a fragment. `file_type` is "array" or "bitmap"."""

    id: int
    read_version: int
    num_deleted_rows: int

    def __init__(
        self,
        read_version: int,
        id: int,
        file_type: str,
        num_deleted_rows: int,
        base_id: int | None = None,
        inline: Iterable[int] | None = None,
        path: str | None = None,
    ) -> None:
        refuse(path=path)
        if file_type not in ("array", "bitmap"):
            raise ValueError(f"file_type must be 'array' or 'bitmap', not {file_type!r}")
        self.read_version, self.id, self.file_type = read_version, id, file_type
        self.num_deleted_rows, self.base_id = num_deleted_rows, base_id
        self.inline = None if inline is None else bytes(inline)

    def path(self, fragment_id: int, base_uri: str | None = None) -> str:
        """Where the file lies, inside the table or below `base_uri`."""
        suffix = "arrow" if self.file_type == "array" else "bin"
        inside = f"_deletions/{fragment_id}-{self.read_version}-{self.id}.{suffix}"
        return inside if base_uri is None else f"{str(base_uri).rstrip('/')}/{inside}"

    def asdict(self) -> dict[str, Any]:
        """The arguments that make an equal object, in types that JSON has."""
        inline = None if self.inline is None else list(self.inline)
        return {**vars(self), "path": None, "inline": inline}

    def json(self) -> str:
        """Return the JSON text that `from_json` reads."""
        return json.dumps(self.asdict())

    @staticmethod
    def from_json(json: str) -> DeletionFile:
        """Read the text that `json` gave."""
        return DeletionFile(**_loads(json))

    @classmethod
    def _from_engine(cls, described: Mapping[str, Any]) -> DeletionFile:
        return cls(
            described["read_version"],
            described["id"],
            "bitmap" if described["bitmap"] else "array",
            described["num_deleted_rows"],
            described.get("base_id"),
            inline=base64.b64decode(described.get("inline", "")) or None,
        )

    def _as_option(self) -> dict[str, Any]:
        names = "read_version", "id", "num_deleted_rows", "inline", "base_id"
        return {name: getattr(self, name) for name in names} | {"bitmap": self.file_type != "array"}

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if isinstance(other, DeletionFile) else NotImplemented

    def __repr__(self) -> str:
        return f"DeletionFile(type={self.file_type!r}, num_deleted_rows={self.num_deleted_rows})"


_loads = json.loads  # for the methods whose argument hides the module


@dataclass(repr=False)
class _EncodedSequence:
    _KEY: ClassVar[str]
    _encoded: bytes

    def asdict(self) -> dict[str, Any]:
        """The content, in types that JSON has."""
        return {self._KEY: list(self._encoded)}

    def json(self) -> str:
        """Return the JSON text that `from_json` reads."""
        return json.dumps(self.asdict(), separators=(",", ":"))

    @classmethod
    def from_dict(cls: type[_Sequence], dict: Mapping[str, Any]) -> _Sequence:
        """Read the dict that `asdict` gave."""
        if cls._KEY not in dict:
            raise ValueError(f"{cls.__name__} needs the key {cls._KEY!r}")
        return cls(bytes(dict[cls._KEY]))

    @classmethod
    def from_json(cls: type[_Sequence], json: str) -> _Sequence:
        """Read the text that `json` gave."""
        return cls.from_dict(_loads(json))

    @classmethod
    def _from_engine(cls: type[_Sequence], encoded: str | None) -> _Sequence | None:
        return cls(base64.b64decode(encoded)) if encoded else None

    def _as_option(self) -> bytes:
        return self._encoded


class RowIdMeta(_EncodedSequence):
    """The stable id of each row of a fragment, encoded."""

    _KEY = "Inline"


class RowIdSequence:
    """The stable ids of a new fragment's first rows, which they keep from the rows that they replace."""

    def __init__(self, row_ids: RowNumbers) -> None:
        self._ids = array("Q", packed(row_ids))
        if len(set(self._ids)) < len(self._ids):
            raise ValueError("row ids must be unique")

    @staticmethod
    def from_inline_metadata(metadata: RowIdMeta) -> RowIdSequence:
        """Decode a fragment's `row_id_meta`."""
        return RowIdSequence(native.call("row_ids.decode", binary=metadata._encoded))

    def to_inline_metadata(self) -> RowIdMeta:
        """Encode the ids as a fragment's `row_id_meta`."""
        encoded = native.call("row_ids.encode", binary=self._ids.tobytes())
        return RowIdMeta(base64.b64decode(encoded or ""))

    def to_pyarrow(self) -> pa.UInt64Array:
        """The ids as an array."""
        return pa.Array.from_buffers(pa.uint64(), len(self), [None, pa.py_buffer(self._ids)])

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[int]:
        return iter(self._ids)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RowIdSequence) and self._ids == other._ids

    def __repr__(self) -> str:
        return f"RowIdSequence({reprlib.repr(self._ids[:7].tolist())})"


class RowDatasetVersionMeta(_EncodedSequence):
    """A version of the table for each row of a fragment, encoded."""

    _KEY = "inline"


@dataclass
class FragmentMetadata:
    """Describes a fragment. A new one has the id 0 until a commit gives it its own."""

    id: int
    files: list[DataFile]
    physical_rows: int
    deletion_file: DeletionFile | None = None
    row_id_meta: RowIdMeta | None = None
    created_at_version_meta: RowDatasetVersionMeta | None = None
    last_updated_at_version_meta: RowDatasetVersionMeta | None = None
    overlays: list[Any] = field(default_factory=list)
    clustering_id: int | None = None
    metadata: dict[str, str] = field(default_factory=dict)

    @property
    def num_deletions(self) -> int:
        """The number of dead rows."""
        return self.deletion_file.num_deleted_rows if self.deletion_file else 0

    @property
    def num_rows(self) -> int:
        """The number of live rows."""
        return self.physical_rows - self.num_deletions

    def data_files(self) -> list[DataFile]:
        """Deprecated: use `files`."""
        deprecated("FragmentMetadata.data_files()", "FragmentMetadata.files")
        return self.files

    def to_json(self) -> dict[str, Any]:
        """Return a dict. `from_json` takes what `json.dumps` makes of it."""
        plain = {name: value and value.asdict() for name, value in self._parts().items()}
        return {**vars(self), **plain, "files": [file._as_dict() for file in self.files]}

    @staticmethod
    def from_json(json_data: str) -> FragmentMetadata:
        """Read the JSON text of what `to_json` gave, here or in pylance."""
        values = json.loads(json_data)
        values["files"] = [DataFile(**file) for file in values["files"]]
        for name, read in _PARTS.items():
            values[name] = values.get(name) and read(values[name])
        return FragmentMetadata(**values)

    def _parts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PARTS}

    @classmethod
    def _from_engine(cls, described: Mapping[str, Any]) -> FragmentMetadata:
        deletions = described.get("deletion_file")
        return cls(
            described["id"],
            list(map(DataFile._from_engine, described["files"])),
            described["physical_rows"],
            deletions and DeletionFile._from_engine(deletions),
            RowIdMeta._from_engine(described.get("row_ids")),
            RowDatasetVersionMeta._from_engine(described.get("created_at")),
            RowDatasetVersionMeta._from_engine(described.get("updated_at")),
        )

    def _as_option(self) -> dict[str, Any]:
        refuse(
            overlays=self.overlays or None,
            clustering_id=self.clustering_id,
            metadata=self.metadata or None,
        )
        return {
            "id": self.id,
            "files": self.files,
            "physical_rows": self.physical_rows,
            "deletion_file": self.deletion_file,
            "row_ids": self.row_id_meta,
            "created_at": self.created_at_version_meta,
            "updated_at": self.last_updated_at_version_meta,
        }


_PARTS: dict[str, Any] = {
    "deletion_file": lambda values: DeletionFile(**values),
    "row_id_meta": RowIdMeta.from_dict,
    "created_at_version_meta": RowDatasetVersionMeta.from_dict,
    "last_updated_at_version_meta": RowDatasetVersionMeta.from_dict,
}


def describe_file(dataset: DatasetBase, path: str, base_id: int | None = None) -> FragmentMetadata:
    file = {"path": path, "base_id": base_id}
    described = dataset._snapshot.call("columns.describe_file", file, errors=MISSING_FILE)
    return FragmentMetadata._from_engine(described)


def fragments_from_engine(described: Iterable[Mapping[str, Any]] | None) -> list[FragmentMetadata]:
    return [FragmentMetadata._from_engine(fragment) for fragment in described or ()]
