"""What our extension types share."""

from __future__ import annotations

import contextlib
import sys
from importlib.machinery import PathFinder
from typing import Any

import pyarrow as pa


class Extension(pa.ExtensionType):  # type: ignore[misc]
    """A type that its storage describes fully, unless a subclass says more."""

    def __arrow_ext_serialize__(self) -> bytes:
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type: pa.DataType, serialized: bytes) -> Any:
        return cls(storage_type)

    def __hash__(self) -> int:
        return hash((self.extension_name, self.storage_type))


class _Handover:
    """Frees the names of our types just before pylance's module claims them, which it must."""

    def __init__(self, module: str, names: list[str]) -> None:
        self._module, self._names = module, names

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        while name == self._module and self._names:
            with contextlib.suppress(KeyError):
                pa.unregister_extension_type(self._names.pop())


def register(pylance_module: str, *kinds: Extension) -> None:
    """Register types, unless or until pylance's module of the same types is imported."""
    for kind in kinds:
        with contextlib.suppress(pa.ArrowKeyError):  # pylance may have been first.
            pa.register_extension_type(kind)
    # The alias comes earlier in the list, so this hears only of the real pylance.
    handover = _Handover(pylance_module, [kind.extension_name for kind in kinds])
    sys.meta_path.insert(sys.meta_path.index(PathFinder), handover)
