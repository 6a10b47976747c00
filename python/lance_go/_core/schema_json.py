"""Arrow schemas in Lance's JSON form, which namespaces exchange."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

_is = pa.types


def schema_to_json(schema: pa.Schema) -> dict[str, Any]:
    """Describe a schema in types that JSON has."""
    return _with_metadata({"fields": list(map(_field_to_json, schema))}, schema.metadata)


def json_to_schema(schema_json: dict[str, Any]) -> pa.Schema:
    """Return the schema that `schema_to_json` described."""
    try:
        return pa.schema(map(_field_from, schema_json["fields"]), schema_json.get("metadata"))
    except (KeyError, IndexError) as error:
        raise ValueError(f"the JSON is not a whole schema: {error!r}") from None


def _with_metadata(
    described: dict[str, Any], metadata: Mapping[bytes, bytes] | None
) -> dict[str, Any]:
    if metadata:
        described["metadata"] = {key.decode(): value.decode() for key, value in metadata.items()}
    return described


def _field_to_json(field: pa.Field) -> Any:
    kind, metadata = field.type, dict(field.metadata or {})
    if isinstance(kind, pa.BaseExtensionType):
        metadata[b"ARROW:extension:name"] = kind.extension_name.encode()
        metadata[b"ARROW:extension:metadata"] = _extension_metadata(kind)
        kind = kind.storage_type
    described = {"name": field.name, "type": _type_to_json(kind), "nullable": field.nullable}
    return _with_metadata(described, metadata)


def _extension_metadata(kind: pa.BaseExtensionType) -> bytes:
    if isinstance(kind, pa.FixedShapeTensorType):
        parts = {"shape": kind.shape, "permutation": kind.permutation, "dim_names": kind.dim_names}
        return json.dumps({k: v for k, v in parts.items() if v}, separators=(",", ":")).encode()
    return bytes(getattr(kind, "__arrow_ext_serialize__", bytes)())


def _type_to_json(kind: pa.DataType) -> dict[str, Any]:
    if _is.is_fixed_size_binary(kind):
        return {"type": "fixed_size_binary", "length": kind.byte_width}
    if not _is.is_nested(kind):
        return {"type": _name(kind)}
    name = str(kind).partition("<")[0]
    if name not in ("list", "large_list", "fixed_size_list", "struct", "map"):
        raise ValueError(f"the type {kind} has no JSON form")
    fields = [_field_to_json(kind.field(at)) for at in range(kind.num_fields)]
    length = {"length": kind.list_size} if name == "fixed_size_list" else {}
    return {"type": name, "fields": fields, **length}


def _name(kind: pa.DataType) -> str:
    if _is.is_timestamp(kind):
        return f"timestamp:{kind.unit}:{kind.tz or '-'}"
    if _is.is_decimal(kind):
        return f"decimal:{kind.bit_width}:{kind.precision}:{kind.scale}"
    if _is.is_dictionary(kind):
        return f"dict:{_name(kind.value_type)}:{kind.index_type}:{str(kind.ordered).lower()}"
    return str(kind).replace("[", ":").removesuffix("]")


def _field_from(described: Mapping[str, Any]) -> pa.Field:
    kind = _type_from(described["type"])
    field = pa.field(described["name"], kind, described["nullable"], described.get("metadata"))
    if b"ARROW:extension:name" not in (field.metadata or ()):
        return field
    # Reading a schema turns the metadata of a registered extension into its type.
    return pa.ipc.read_schema(pa.schema([field]).serialize()).field(0)


def _type_from(described: Mapping[str, Any]) -> pa.DataType:
    name, fields = described["type"], list(map(_field_from, described.get("fields") or ()))
    match name:
        case "struct":
            return pa.struct(fields)
        case "list" | "fixed_size_list":
            return pa.list_(fields[0], -1 if name == "list" else described["length"])
        case "large_list":
            return pa.large_list(fields[0])
        case "map":
            return pa.map_(*fields[0].type)
        case "fixed_size_binary":
            return pa.binary(described["length"])
    return _named(name)


def _named(name: str) -> pa.DataType:
    match name.split(":"):
        case ["timestamp", unit, *zone]:
            return pa.timestamp(unit, None if zone == ["-"] else ":".join(zone))
        case ["decimal", "32" | "64" | "128" | "256" as bits, precision, scale]:
            return getattr(pa, f"decimal{bits}")(int(precision), int(scale))
        case ["dict", *values, keys, ordered]:
            return pa.dictionary(_named(keys), _named(":".join(values)), ordered == "true")
        case [family, unit]:
            return pa.type_for_alias(f"{family}[{unit}]")
    return pa.type_for_alias(name)
