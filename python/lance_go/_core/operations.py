"""The operations that `LanceDataset.commit` takes and `read_transaction` gives."""

from __future__ import annotations

import base64
import uuid
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from .._ffi.errors import refuse
from .base_paths import DatasetBasePath, bases_from_engine, checked_bases
from .index_types import Index as Index
from .metadata import DataFile, FragmentMetadata, fragments_from_engine
from .schema import LanceSchema

# The property of a transaction that holds its message.
MESSAGE_KEY = "__lance_commit_message"


def _checked(fragments: Iterable[FragmentMetadata]) -> list[FragmentMetadata]:
    fragments = fragments if isinstance(fragments, list) else list(fragments)
    for fragment in fragments:
        if not isinstance(fragment, FragmentMetadata):
            raise TypeError(f"fragments must be list[FragmentMetadata], not of {type(fragment)}")
    return fragments


def _schema_option(schema: LanceSchema | pa.Schema) -> dict[str, Any]:
    if not isinstance(schema, (LanceSchema, pa.Schema)):
        raise TypeError(f"a schema is a LanceSchema or a pyarrow.Schema, not {type(schema)}")
    return {"schema" if isinstance(schema, LanceSchema) else "arrow_schema": schema}


class LanceOperation:
    """The kinds of change that one commit can make."""

    class BaseOperation:
        """Any operation. One that has no class of its own is read as this."""

        # `_wire` is the encoded transaction that this was read from, if it was. A commit takes from
        # it whatever the attributes do not show. As a slot it is not among them.
        __slots__ = ("__dict__", "__weakref__", "_wire")
        _wire: str | None

        def _encoded(self) -> str | None:
            return getattr(self, "_wire", None)

        def __getstate__(self) -> object:
            return vars(self), {"_wire": self._encoded()}

        def _as_option(self) -> dict[str, Any]:
            raise NotImplementedError(f"lance_go cannot commit the operation {type(self).__name__}")

    @dataclass
    class Overwrite(BaseOperation):
        """Replace the schema and every row, or create the table."""

        new_schema: LanceSchema | pa.Schema
        fragments: Iterable[FragmentMetadata]
        initial_bases: list[DatasetBasePath] | None = None

        def __post_init__(self) -> None:
            self.fragments = _checked(self.fragments)

        def _as_option(self) -> dict[str, Any]:
            return {
                "kind": "Overwrite",
                "bases": checked_bases(self.initial_bases),
                "fragments": self.fragments,
                **_schema_option(self.new_schema),
            }

    @dataclass
    class Append(BaseOperation):
        """Add fragments that were written with the table's schema."""

        fragments: Iterable[FragmentMetadata]

        def __post_init__(self) -> None:
            self.fragments = _checked(self.fragments)

        def _as_option(self) -> dict[str, Any]:
            return {"kind": "Append", "fragments": self.fragments}

    @dataclass
    class Delete(BaseOperation):
        """Give some fragments new deletion files, and remove others. `predicate` is only recorded."""

        updated_fragments: Iterable[FragmentMetadata]
        deleted_fragment_ids: Iterable[int]
        predicate: str

        def __post_init__(self) -> None:
            self.updated_fragments = _checked(self.updated_fragments)

        def _as_option(self) -> dict[str, Any]:
            return {
                "kind": "Delete",
                "updated": self.updated_fragments,
                "removed": list(self.deleted_fragment_ids),
                "predicate": self.predicate,
            }

    @dataclass
    class Update(BaseOperation):
        """Move changed rows to new fragments, or replace columns inside existing ones.

        `inserted_rows_filter` encodes the keys that an upsert inserts, so that no other doubles them.
        """

        removed_fragment_ids: list[int] = field(default_factory=list)
        updated_fragments: list[FragmentMetadata] = field(default_factory=list)
        new_fragments: list[FragmentMetadata] = field(default_factory=list)
        fields_modified: list[int] = field(default_factory=list)
        fields_for_preserving_frag_bitmap: list[int] = field(default_factory=list)
        update_mode: str = ""
        updated_fragment_offsets: dict[int, bytes] | None = None
        compacted_sstables: list[Any] = field(default_factory=list)
        mem_wal_dir_id: str | None = None
        inserted_rows_filter: bytes | None = None

        def __post_init__(self) -> None:
            self.updated_fragments = _checked(self.updated_fragments)
            self.new_fragments = _checked(self.new_fragments)

        def _as_option(self) -> dict[str, Any]:
            refuse(
                compacted_sstables=self.compacted_sstables or None,
                mem_wal_dir_id=self.mem_wal_dir_id,
            )
            if not isinstance(self.inserted_rows_filter, (bytes, type(None))):
                raise TypeError("inserted_rows_filter must come from another lance_go Update")
            if self.update_mode not in ("", "rewrite_rows", "rewrite_columns"):
                raise ValueError(
                    f"update_mode is 'rewrite_rows' or 'rewrite_columns', not {self.update_mode!r}"
                )
            return {
                "kind": "Update",
                "removed": list(self.removed_fragment_ids),
                "updated": self.updated_fragments,
                "fragments": self.new_fragments,
                "replaced_fields": self.fields_modified,
                "changed_fields": self.fields_for_preserving_frag_bitmap,
                "in_place": self.update_mode == "rewrite_columns",
                "inserted_keys": self.inserted_rows_filter,
                "updated_rows": self.updated_fragment_offsets,
            }

    @dataclass
    class DataReplacementGroup:
        """A fragment, and a file with a value of some of its columns for each physical row."""

        fragment_id: int
        new_file: DataFile

        def _as_option(self) -> dict[str, Any]:
            return {"fragment_id": self.fragment_id, "file": self.new_file}

    @dataclass
    class DataReplacement(BaseOperation):
        """Give whole columns of some fragments new files. Indices on them lose those fragments.

        Without `data_change` the values are the same, so no row counts as updated.
        """

        replacements: list[LanceOperation.DataReplacementGroup]
        data_change: bool = True

        def _as_option(self) -> dict[str, Any]:
            return {
                "kind": "DataReplacement",
                "replacements": list(self.replacements),
                "same_values": not self.data_change,
            }

    @dataclass
    class Clone(BaseOperation):
        """The start of a clone or a branch. It can be read, but not committed."""

        is_shallow: bool
        ref_name: str | None
        ref_version: int
        ref_path: str
        branch_name: str | None

    @dataclass
    class Merge(BaseOperation):
        """Add columns: a new schema, and every fragment with the files that go with it."""

        fragments: Iterable[FragmentMetadata]
        schema: LanceSchema | pa.Schema
        preserves_nullability: bool = False

        def __post_init__(self) -> None:
            self.fragments = _checked(self.fragments)
            if isinstance(self.schema, pa.Schema):
                message = "a pyarrow.Schema in a Merge is deprecated: use a LanceSchema"
                warnings.warn(message, DeprecationWarning, stacklevel=3)

        def _as_option(self) -> dict[str, Any]:
            return {
                "kind": "Merge",
                "fragments": self.fragments,
                "preserves_nullability": self.preserves_nullability,
                **_schema_option(self.schema),
            }

    @dataclass
    class Project(BaseOperation):
        """Drop, reorder or rename columns. Fields are matched by their ids.

        They are matched by name in a pyarrow schema, and where its numbering has shifted the ids.
        """

        schema: LanceSchema | pa.Schema
        preserves_nullability: bool = False

        def _as_option(self) -> dict[str, Any]:
            return {
                "kind": "Project",
                "preserves_nullability": self.preserves_nullability,
                **_schema_option(self.schema),
            }

    @dataclass
    class Restore(BaseOperation):
        """Make a new version that holds what an earlier one holds."""

        version: int

        def _as_option(self) -> dict[str, Any]:
            return {"kind": "Restore", "version": self.version}

    @dataclass
    class RewriteGroup:
        """Some fragments, and others that hold the same live rows."""

        old_fragments: Iterable[FragmentMetadata]
        new_fragments: Iterable[FragmentMetadata]

        def _as_option(self) -> dict[str, Any]:
            return {"old": _checked(self.old_fragments), "new": _checked(self.new_fragments)}

    @dataclass
    class RewrittenIndex:
        """An index segment that was rewritten to follow the rows of a Rewrite."""

        old_id: str
        new_id: str
        new_details_type_url: str
        new_details_value: bytes
        new_index_version: int

        def _as_option(self) -> dict[str, Any]:
            return vars(self)

    @dataclass
    class Rewrite(BaseOperation):
        """Put the same rows into other fragments."""

        groups: Iterable[LanceOperation.RewriteGroup]
        rewritten_indices: Iterable[LanceOperation.RewrittenIndex]
        frag_reuse_index: Index | None = None

        def _as_option(self) -> dict[str, Any]:
            refuse(frag_reuse_index=self.frag_reuse_index)
            return {
                "kind": "Rewrite",
                "groups": list(self.groups),
                "remapped": list(self.rewritten_indices),
            }

    @dataclass
    class CreateIndex(BaseOperation):
        """Add and remove index segments."""

        new_indices: list[Index]
        removed_indices: list[Index]

        def _as_option(self) -> dict[str, Any]:
            return {
                "kind": "CreateIndex",
                "added_indices": Index._checked(self.new_indices),
                "removed_indices": Index._checked(self.removed_indices),
            }

        @classmethod
        def _from_engine(cls, described: Mapping[str, Any]) -> LanceOperation.CreateIndex:
            added, removed = (described.get(f"{side}_indices", ()) for side in ("added", "removed"))
            return cls(list(map(Index._from_engine, added)), list(map(Index._from_engine, removed)))

    @dataclass
    class UpdateMap:
        """Set some keys, and remove those whose value is None. `replace` starts from nothing."""

        updates: dict[str, str | None]
        replace: bool = False

        def _as_option(self) -> dict[str, Any]:
            for key in self.updates:
                if not isinstance(key, str):
                    raise TypeError(f"a key must be a str, not {type(key).__name__}")
                if not isinstance(self.updates[key], (str, type(None))):
                    raise TypeError(f"the value of {key!r} must be a str or None")
            return vars(self)

    @dataclass
    class UpdateConfig(BaseOperation):
        """Change the config, or the metadata of the table, its schema, or fields by their ids."""

        config_updates: LanceOperation.UpdateMap | None = None
        table_metadata_updates: LanceOperation.UpdateMap | None = None
        schema_metadata_updates: LanceOperation.UpdateMap | None = None
        field_metadata_updates: dict[int, LanceOperation.UpdateMap] | None = None

        def _as_option(self) -> dict[str, Any]:
            changes = {
                "config": self.config_updates,
                "table": self.table_metadata_updates,
                "schema": self.schema_metadata_updates,
                "fields": self.field_metadata_updates,
            }
            return {"kind": "UpdateConfig", "changes": changes}


@dataclass
class Transaction:
    """An operation, and the version that it was built on."""

    read_version: int
    operation: LanceOperation.BaseOperation
    uuid: str = field(default_factory=lambda: str(uuid.uuid4()))
    transaction_properties: dict[str, str] | None = field(default_factory=dict)
    tag: str | None = None

    @classmethod
    def _from_engine(cls, described: Mapping[str, Any]) -> Transaction:
        return cls(
            described["read_version"],
            _operation(described["operation"]),
            described["uuid"],
            described["properties"] or {},
            described["tag"] or None,
        )


def _operation(described: Mapping[str, Any]) -> LanceOperation.BaseOperation:
    def listed(name: str) -> list[Any]:
        return list(described.get(name, ()))

    fragments = fragments_from_engine(listed("fragments"))
    updated = fragments_from_engine(listed("updated"))
    schema = LanceSchema._from_engine(described.get("schema"))
    preserves_nullability = described.get("preserves_nullability", False)
    operation = LanceOperation.BaseOperation()
    match described["kind"]:
        case "Append":
            operation = LanceOperation.Append(fragments)
        case "Overwrite":
            bases = bases_from_engine(listed("bases"))
            operation = LanceOperation.Overwrite(schema, fragments, bases)
        case "DataReplacement":
            replacements = list(map(_replacement, listed("replacements")))
            changes_values = not described.get("same_values")
            operation = LanceOperation.DataReplacement(replacements, changes_values)
        case "Clone":
            operation = LanceOperation.Clone(**described["clone"])
        case "Delete":
            predicate = described.get("predicate", "")
            operation = LanceOperation.Delete(updated, listed("removed"), predicate)
        case "Update":
            fields = listed("replaced_fields"), listed("changed_fields")
            mode = "rewrite_columns" if described.get("in_place") else "rewrite_rows"
            operation = LanceOperation.Update(listed("removed"), updated, fragments, *fields, mode)
            keys = described.get("inserted_keys")
            operation.inserted_rows_filter = base64.b64decode(keys) if keys else None
        case "Merge":
            operation = LanceOperation.Merge(fragments, schema, preserves_nullability)
        case "Project":
            operation = LanceOperation.Project(schema, preserves_nullability)
        case "Restore":
            operation = LanceOperation.Restore(described["version"])
        case "Rewrite":
            groups = list(map(_group, listed("groups")))
            operation = LanceOperation.Rewrite(groups, list(map(_remapped, listed("remapped"))))
        case "CreateIndex":
            operation = LanceOperation.CreateIndex._from_engine(described)
        case "UpdateConfig":
            changes = described.get("changes", {})
            config, table, of_schema = (
                LanceOperation.UpdateMap(**changes[name]) if name in changes else None
                for name in ("config", "table", "schema")
            )
            by_id = changes.get("fields", {}).items()
            of_fields = {int(key): LanceOperation.UpdateMap(**change) for key, change in by_id}
            operation = LanceOperation.UpdateConfig(config, table, of_schema, of_fields or None)
    operation._wire = described.get("wire")
    return operation


def _replacement(described: Mapping[str, Any]) -> LanceOperation.DataReplacementGroup:
    file = DataFile._from_engine(described["file"])
    return LanceOperation.DataReplacementGroup(described["fragment_id"], file)


def _group(described: Mapping[str, Any]) -> LanceOperation.RewriteGroup:
    old, new = fragments_from_engine(described["old"]), fragments_from_engine(described["new"])
    return LanceOperation.RewriteGroup(old, new)


def _remapped(described: dict[str, Any]) -> LanceOperation.RewrittenIndex:
    described["new_details_value"] = base64.b64decode(described["new_details_value"] or "")
    return LanceOperation.RewrittenIndex(**described)
