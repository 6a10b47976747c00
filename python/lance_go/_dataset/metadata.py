"""The methods of LanceDataset for the table's config and metadata."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .._core.base import DatasetBase
from .._core.metadata import (
    deprecated,
)
from .._core.schema import LanceSchema
from .._ops import (
    versions,
)

if TYPE_CHECKING:
    pass


class MetadataMethods(DatasetBase):
    """The table's config and metadata."""

    @property
    def lance_schema(self) -> LanceSchema:
        """The schema with its field ids."""
        return versions.lance_schema(self._snapshot)

    @property
    def max_field_id(self) -> int:
        """The highest field id in the schema or in any data file."""
        return int(self._snapshot.call("metadata.max_field_id"))

    def config(self) -> dict[str, str]:
        """The table's settings."""
        return versions.read_map(self._snapshot, "config")

    @property
    def metadata(self) -> dict[str, str]:
        """The table's own metadata, which is not its schema's."""
        return versions.read_map(self._snapshot, "table")

    @property
    def schema_metadata(self) -> dict[str, str]:
        """The metadata of the schema."""
        return versions.read_map(self._snapshot, "schema")

    def update_config(
        self, values: dict[str, str | None], *, replace: bool = False
    ) -> dict[str, str]:
        """Set keys of the config, and return all of it.

        A value of None removes its key. With `replace`, the keys that are not given go too.
        """
        return self._update_map("config", values, replace)

    def update_metadata(
        self, values: dict[str, str | None], *, replace: bool = False
    ) -> dict[str, str]:
        """Change the table's metadata, in the way of `update_config`."""
        return self._update_map("table", values, replace)

    def update_schema_metadata(
        self, values: dict[str, str | None], *, replace: bool = False
    ) -> dict[str, str]:
        """Change the schema's metadata, in the way of `update_config`."""
        return self._update_map("schema", values, replace)

    def update_field_metadata(
        self, field_updates: dict[str, dict[str, str | None]], *, replace: bool = False
    ) -> None:
        """Change the metadata of fields, by their dotted paths, in the way of `update_config`."""
        self._advance(versions.update_fields(self._snapshot, field_updates, replace))

    def delete_config_keys(self, keys: list[str]) -> None:
        """Remove keys of the config."""
        if isinstance(keys, str):
            raise TypeError("keys must be a list of str, not one str")
        self.update_config(dict.fromkeys(keys))

    def replace_schema_metadata(self, new_metadata: dict[str, str]) -> None:
        """Deprecated: use `update_schema_metadata` with `replace`."""
        deprecated("replace_schema_metadata", "update_schema_metadata(..., replace=True)")
        self.update_schema_metadata({**new_metadata}, replace=True)

    def replace_field_metadata(self, field_name: str, new_metadata: dict[str, str]) -> None:
        """Deprecated: use `update_field_metadata` with `replace`."""
        deprecated("replace_field_metadata", "update_field_metadata(..., replace=True)")
        self.update_field_metadata({field_name: {**new_metadata}}, replace=True)

    def _update_map(self, name: str, values: Mapping[str, Any], replace: bool) -> dict[str, str]:
        self._advance(versions.update_map(self._snapshot, name, values, replace))
        return versions.read_map(self._snapshot, name)
