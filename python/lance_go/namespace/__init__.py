"""Clients of namespaces, on the interface of the package `lance-namespace`."""

from __future__ import annotations

from ._adapter import RestAdapter
from ._directory import DirectoryNamespace
from ._rest import DynamicContextProvider, RestNamespace

__all__ = ["DirectoryNamespace", "DynamicContextProvider", "RestAdapter", "RestNamespace"]
