"""Stand-ins for what pylance has and lance_go has not. They can be imported, but raise when used."""

from __future__ import annotations

import sys
from typing import Any, NoReturn


class Unbuilt(type):
    """The type of a stand-in. Being a class, one also serves in annotations and `isinstance`."""

    def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"lance_go does not implement {cls.__qualname__}")

    def __getattr__(cls, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        cls()


def unbuilt(owner: type | str, names: str) -> None:
    """Give a class, or the module of that name, a stand-in for each of the names."""
    target = sys.modules[owner] if isinstance(owner, str) else owner
    prefix = "" if isinstance(owner, str) else f"{owner.__name__}."
    built = dir(target)
    for name in names.split():
        assert name not in built, f"{name} is built"
        body = {"__qualname__": prefix + name, "__doc__": "Not implemented."}
        setattr(target, name, Unbuilt(name, (), body))
