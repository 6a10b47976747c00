"""bfloat16: the upper half of a float32."""

from __future__ import annotations

import functools
import importlib
import struct
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from ._extension import Extension, register


def _round(values: Any) -> Any:
    """Return the bits of the nearest bfloat16s. A tie goes to the even one."""
    with np.errstate(over="ignore"):
        floats = np.asarray(values, np.float32)
    bits = floats.view(np.uint32)
    rounded = (bits + (0x7FFF + (bits >> 16 & 1))) >> 16
    return np.where(np.isnan(floats), bits >> 16 | 0x40, rounded).astype("<u2")


@functools.total_ordering
class BFloat16:
    """One bfloat16."""

    def __init__(self, value: float) -> None:
        self._bytes: bytes = _round([value]).tobytes()

    @classmethod
    def from_bytes(cls, bytes: bytes) -> BFloat16:
        """Read two bytes, the less significant first."""
        if len(bytes) != 2:
            raise ValueError(f"a bfloat16 has 2 bytes, not {len(bytes)}")
        number = cls.__new__(cls)
        number._bytes = bytes
        return number

    def as_float(self) -> float:
        """The same number, as Python's."""
        return float(struct.unpack("<f", b"\0\0" + self._bytes)[0])

    __float__ = as_float

    def __eq__(self, other: Any) -> bool:
        return hasattr(other, "__float__") and float(self) == float(other)

    def __lt__(self, other: Any) -> bool:
        return float(self) < float(other)

    def __hash__(self) -> int:
        return hash(float(self))

    def __repr__(self) -> str:
        return str(np.float32(float(self))).removesuffix(".0")


class BFloat16Scalar(pa.ExtensionScalar):  # type: ignore[misc]
    def as_py(self, **kwargs: Any) -> BFloat16 | None:
        return None if self.value is None else BFloat16.from_bytes(self.value.as_py())


class BFloat16Array(pa.ExtensionArray):  # type: ignore[misc]
    """An Arrow array of bfloat16s. Its NumPy form needs the package `ml_dtypes`."""

    def to_numpy(self, zero_copy_only: bool = False) -> Any:
        """View the values as `ml_dtypes.bfloat16`. There may be no null."""
        from ml_dtypes import bfloat16

        if self.null_count:
            raise ValueError("Cannot convert null values to numpy")
        return self.storage.view(pa.uint16()).to_numpy().view(bfloat16)

    @classmethod
    def from_numpy(cls, array: Any) -> BFloat16Array:
        """Take a one-dimensional array of `ml_dtypes.bfloat16`."""
        if array.dtype.name != "bfloat16" or array.ndim != 1:
            raise ValueError(
                f"expected one dimension of bfloat16, not {array.ndim} of {array.dtype}"
            )
        return _from_bits(array.view(np.uint16))

    def __repr__(self) -> str:
        shown = ", ".join(map(str, self[:20].to_pylist()))
        return f"<BFloat16Array [{shown}{', ...' * (len(self) > 20)}]>"


class BFloat16Type(Extension):
    """The Arrow type of bfloat16s."""

    def __init__(self) -> None:
        super().__init__(pa.binary(2), "lance.bfloat16")

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type: pa.DataType, serialized: bytes) -> Any:
        return cls()

    def __arrow_ext_class__(self) -> type:
        return BFloat16Array

    def __arrow_ext_scalar_class__(self) -> type:
        return BFloat16Scalar

    def to_pandas_dtype(self) -> Any:
        """The type of such a column in pandas."""
        return importlib.import_module("lance_go.arrow._pandas").PandasBFloat16Type()


def _from_bits(bits: Any, nulls: Any = None) -> BFloat16Array:
    storage = pa.array(bits, pa.uint16(), mask=nulls).view(pa.binary(2))
    array: BFloat16Array = pa.ExtensionArray.from_storage(BFloat16Type(), storage)
    return array


def bfloat16_array(values: Iterable[Any]) -> BFloat16Array:
    """Round numbers to bfloat16s. None is null."""
    floats = pa.array([None if value is None else float(value) for value in values], pa.float64())
    array: BFloat16Array = cast(floats, BFloat16Type())
    return array


def is_bfloat16(kind: object) -> bool:
    return getattr(kind, "extension_name", None) == "lance.bfloat16"


def cast(arr: pa.Array, target_type: pa.DataType | str, *args: Any, **kwargs: Any) -> pa.Array:
    """Cast as pyarrow does, and also between floats and bfloat16s, alone or in vectors."""
    if isinstance(target_type, str):
        named = target_type in ("bfloat16", "bf16")
        target_type = BFloat16Type() if named else pa.type_for_alias(target_type)
    if arr.type == target_type:
        return arr
    if isinstance(arr, pa.ChunkedArray):
        chunks = [cast(chunk, target_type, *args, **kwargs) for chunk in arr.chunks]
        return pa.chunked_array(chunks, target_type)
    nulls = arr.is_null().to_numpy(zero_copy_only=False) if arr.null_count else None
    if is_bfloat16(arr.type) and pa.types.is_floating(target_type):
        bits = arr.storage.view(pa.uint16()).fill_null(0).to_numpy().astype(np.uint32)
        return pa.array((bits << 16).view(np.float32), mask=nulls).cast(target_type)
    if is_bfloat16(target_type) and pa.types.is_floating(arr.type):
        return _from_bits(_round(arr.to_numpy(zero_copy_only=False)), nulls)
    if is_bfloat16(arr.type) or is_bfloat16(target_type):
        raise ValueError(f"bfloat16 casts to and from floats only, not {arr.type} to {target_type}")
    if pa.types.is_fixed_size_list(arr.type) and pa.types.is_fixed_size_list(target_type):
        size = arr.type.list_size
        if size != target_type.list_size:
            raise ValueError(f"cannot cast {arr.type} to {target_type}, which has another size")
        items = arr.values.slice(arr.offset * size, len(arr) * size)
        items = cast(items, target_type.value_type, *args, **kwargs)
        mask = None if nulls is None else pa.array(nulls)
        return pa.FixedSizeListArray.from_arrays(items, size, mask=mask)
    return arr.cast(target_type, *args, **kwargs)


register("lance._arrow.bf16", BFloat16Type())
