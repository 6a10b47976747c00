"""What crosses the boundary beside batches: handles, schemas, and options as JSON."""

from __future__ import annotations

import base64
import json
import marshal
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import pyarrow as pa

from . import loader

Options: TypeAlias = dict[str, Any]

_OPTIONS_KEPT, _LONGEST_ARGUMENTS_KEPT = 256, 2048
_SCHEMAS_KEPT = 512
_schemas: dict[int, pa.Schema] = {}


class Handle:
    """Keeps an object of the engine alive. In options it stands for its number."""

    __slots__ = ("library", "needs", "number")
    needs: object  # what must live as long as it does

    def __init__(self, number: int) -> None:
        assert loader.current is not None
        self.library, self.number = loader.current, number

    @property
    def inherited(self) -> bool:
        """Whether the object stayed behind in the process that this one was forked from."""
        return self.library is not loader.current

    def checked(self) -> int:
        if self.library is not loader.current:
            raise forked_error()
        return self.number

    def close(self) -> None:
        self.library.drop(self.number)

    __del__ = close

    def __reduce__(self) -> Any:
        raise TypeError("an open object of the engine cannot be pickled")


def forked_error() -> RuntimeError:
    return RuntimeError("this was opened before the process forked: open it again in the child")


def schema_of(number: int) -> pa.Schema:
    """Return a schema by the number that the engine has just given it."""
    schema = _schemas.get(number)
    if schema is None:
        block, library = loader.Block(loader.SCHEMA_SIZE), loader.current
        if library is None or library.schema(number, block.address) != loader.DONE:
            raise RuntimeError("the engine could not export a schema")
        schema = pa.Schema._import_from_c(block.address)
        if len(_schemas) >= _SCHEMAS_KEPT:
            _schemas.clear()
        # An extension type that is unknown now may be registered before the next call.
        if "ARROW:extension:name" not in schema.to_string(show_schema_metadata=False):
            _schemas[number] = schema
    return schema


def _plain(value: Any) -> Any:
    if isinstance(value, Handle):
        return value.checked()
    if hasattr(value, "_as_option"):
        return value._as_option()
    if isinstance(value, (bytes, bytearray, memoryview, pa.Buffer)):
        return base64.b64encode(memoryview(value)).decode()
    if isinstance(value, (pa.Schema, pa.RecordBatch, pa.Array)):
        return _as_ipc(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (range, set, frozenset)):
        return list(value)
    if hasattr(value, "tolist"):  # numpy's numbers and arrays
        return value.tolist()
    raise TypeError(f"an argument cannot be of type {type(value).__name__}")


def _as_ipc(value: Any) -> dict[str, Any]:
    if isinstance(value, pa.Array):
        value = pa.record_batch([value], ["value"])
    sink = pa.BufferOutputStream()
    schema = value if isinstance(value, pa.Schema) else value.schema
    with pa.ipc.new_stream(sink, schema) as writer:
        if isinstance(value, pa.RecordBatch):
            writer.write_batch(value)
    # The engine's reader forgets what a map calls its parts.
    maps = {
        at: {
            "names": [f.name for f in (t.field(0), t.key_field, t.item_field)],
            "sorted": t.keys_sorted,
        }
        for at, t in enumerate(storage_types(schema))
        if pa.types.is_map(t)
    }
    return {"stream": sink.getvalue(), "maps": maps}


def storage_types(fields: Iterable[pa.Field]) -> Iterator[pa.DataType]:
    """Yield the types of some fields and of all inside them, depth first."""
    for field in fields:
        kind = getattr(field.type, "storage_type", field.type)
        yield kind
        yield from storage_types(kind.field(i) for i in range(kind.num_fields))


def arrow_value(text: str) -> pa.Table:
    """Decode an arrowValue in a result. A schema alone gives a table without rows."""
    return pa.ipc.open_stream(base64.b64decode(text)).read_all()


_encoder = json.JSONEncoder(
    default=_plain, ensure_ascii=False, check_circular=False, allow_nan=False, separators=(",", ":")
)


class Encoded(bytes):
    """Options that are JSON already."""


def encode(value: object) -> bytes | None:
    if value is None or type(value) is Encoded:
        return value
    return _encoder.encode(value).encode()


def remembering(convert: Callable[[Any], Options]) -> Callable[[Any], tuple[Options, object]]:
    """Spare a run of like calls the work of `convert`, which makes options of plain arguments.

    The function returned gives the options, which must not be changed, and what to send for them.
    """
    known: dict[bytes, tuple[Options, object]] = {}

    def converted(arguments: Any) -> tuple[Options, object]:
        try:
            key = marshal.dumps(arguments, 2)  # Unlike a tuple, it tells 1 from 1.0 and from True.
        except ValueError:
            key = b""
        found = known.get(key)
        if found is not None:
            return found
        options = convert(arguments)
        if not 0 < len(key) <= _LONGEST_ARGUMENTS_KEPT:
            return options, options
        # A NumPy number is marshalled as its bare bytes, which one of another type may share.
        if repr(marshal.loads(key)) != repr(arguments):
            return options, options
        if len(known) >= _OPTIONS_KEPT:
            known.clear()
        found = known[key] = options, Encoded(_encoder.encode(options).encode())
        return found

    return converted
