"""A namespace that keeps its tables in the folders of one directory."""

from __future__ import annotations

import contextlib
import functools
import os
import secrets
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import lance_namespace as api
import pyarrow as pa

from .._core.folder import DECLARED, DEREGISTERED, Folder, Missing
from .._core.session import Session
from .._core.snapshot import Place
from .._ffi.errors import refuse
from .._ops import maintenance, versions
from ..dataset import write_dataset
from ._json_schema import json_schema
from ._register import Entries, Entry, Id, Register, object_id
from ._requests import as_model

_SUFFIX = ".lance"
_REGISTER = "__manifest"


def _checked(parts: Iterable[str] | None, least: int = 1) -> Id:
    checked = tuple(parts or ())
    if len(checked) < least:
        raise api.InvalidInputError("the request needs an id")
    for name in checked:
        if name in ("", ".", "..") or any(c in "/\\" or c < " " for c in name):
            raise api.InvalidInputError(f"the name {name!r} is empty, dots or a path")
    return checked


def _mode(given: str | None, *known: str) -> str:
    """Clients write "exist_ok" as "ExistOk" too. The first known mode is the default."""
    mode = (given or known[0]).lower().replace("_", "")
    if mode not in known:
        raise api.InvalidInputError(f"the mode {given!r} is not one of {known}")
    return mode


def _page(names: Iterable[str], request: Any) -> tuple[list[str], str | None]:
    """The names after the request's token, up to its limit, and the token for the rest."""
    rest = sorted(name for name in names if name > (request.page_token or ""))
    page = rest[: request.limit]
    return page, page[-1] if page and len(page) < len(rest) else None


def _check_namespace(entries: Entries, parts: Id) -> None:
    if parts and (parts not in entries or entries[parts].kind != "namespace"):
        raise api.NamespaceNotFoundError(f"Namespace not found: {list(parts)}")


def _children(entries: Entries, parent: Id, kind: str) -> set[str]:
    return {parts[-1] for parts, e in entries.items() if parts[:-1] == parent and e.kind == kind}


class DirectoryNamespace(api.LanceNamespace):  # type: ignore[misc]
    """The namespace in the folder or at the URI `root`.

    Further properties: `storage.NAME` for storage options; `manifest_enabled` (true), without which
    there are no nested namespaces; `dir_listing_enabled` (true), with which any folder `NAME.lance`
    is a table; and `table_version_tracking_enabled` (false), for managed versions.
    """

    def __init__(
        self, session: Session | None = None, context_provider: Any = None, **properties: Any
    ) -> None:
        self._properties = {key: str(value) for key, value in properties.items()}
        if "root" not in properties:
            raise ValueError("a directory namespace needs the property 'root'")
        refuse(**{"credential_vendor.enabled": self._flag("credential_vendor.enabled", False)})
        if "://" not in self._properties["root"]:
            self._properties["root"] = os.path.abspath(os.path.expanduser(self._properties["root"]))
        options = {
            key.removeprefix("storage."): value
            for key, value in self._properties.items()
            if key.startswith("storage.")
        }
        self._root = Folder(Place(self._properties["root"], options, session))
        self._register = Register(self._root.child(_REGISTER))
        self._registers = self._flag("manifest_enabled", True)
        self._lists = self._flag("dir_listing_enabled", True)
        self._managed = self._flag("table_version_tracking_enabled", False) or None

    def _flag(self, name: str, default: bool) -> bool:
        value = self._properties.get(name, str(default)).lower()
        if value not in ("true", "false"):
            raise ValueError(f"the property {name} must be true or false")
        return value == "true"

    def __reduce__(self) -> Any:
        return functools.partial(type(self), None, None, **self._properties), ()

    def namespace_id(self) -> str:
        """Say which namespace this is."""
        return f'DirectoryNamespace {{ root: "{self._properties["root"]}" }}'

    def __repr__(self) -> str:
        return self.namespace_id()

    def _entries(self) -> Entries:
        return self._register.read() if self._registers else {}

    def _need_register(self) -> Register:
        if not self._registers:
            raise api.UnsupportedOperationError("this needs the property manifest_enabled")
        return self._register

    # Namespaces

    def create_namespace(self, request: Any) -> Any:
        """Create a namespace inside one that exists. `mode` is "create" or "exist_ok"."""
        parts, mode = _checked(request.id), _mode(request.mode, "create", "existok")

        def create(entries: Entries) -> Entry:
            _check_namespace(entries, parts[:-1])
            if parts in entries and (mode == "create" or entries[parts].kind != "namespace"):
                raise api.NamespaceAlreadyExistsError(f"Namespace already exists: {list(parts)}")
            return entries.setdefault(parts, Entry("namespace", None, request.properties))

        created = self._need_register().change(create)
        return api.CreateNamespaceResponse(properties=created.properties)

    def list_namespaces(self, request: Any) -> Any:
        """List the namespaces directly inside one."""
        parts, entries = _checked(request.id, 0), self._entries()
        _check_namespace(entries, parts)
        names, token = _page(_children(entries, parts, "namespace"), request)
        return api.ListNamespacesResponse(namespaces=names, page_token=token)

    def describe_namespace(self, request: Any) -> Any:
        """Give the properties of a namespace."""
        parts, entries = _checked(request.id, 0), self._entries()
        _check_namespace(entries, parts)
        return api.DescribeNamespaceResponse(properties=entries[parts].properties if parts else {})

    def namespace_exists(self, request: Any) -> None:
        """Raise NamespaceNotFoundError unless it does."""
        _check_namespace(self._entries(), _checked(request.id, 0))

    def drop_namespace(self, request: Any) -> Any:
        """Remove an empty namespace. `mode` is "fail" or "skip", for one that does not exist."""
        parts, mode = _checked(request.id), _mode(request.mode, "fail", "skip")
        _mode(request.behavior, "restrict")

        def drop(entries: Entries) -> None:
            if mode == "skip" and parts not in entries:
                return
            _check_namespace(entries, parts)
            if any(other[:-1] == parts for other in entries):
                raise api.NamespaceNotEmptyError(f"Namespace not empty: {list(parts)}")
            del entries[parts]

        self._need_register().change(drop)
        return api.DropNamespaceResponse()

    # Tables

    def _inside(self, location: str) -> Folder:
        if "://" in location or {"", ".", ".."} & set(location.split("/")) or location == _REGISTER:
            raise api.InvalidInputError(f"{location!r} is not a path inside the namespace's root")
        return self._root.child(location)

    def _unlisted(self, entries: Entries, parts: Id) -> Folder | None:
        """The folder of a top-level table that is not in the register, if there is one."""
        location = parts[0] + _SUFFIX
        if (
            len(parts) > 1
            or not self._lists
            or any(e.location == location for e in entries.values())
        ):
            return None
        folder = self._inside(location)
        markers = folder.markers()
        exists = DEREGISTERED not in markers and (DECLARED in markers or folder.manifests())
        return folder if exists else None

    def _find(self, given: list[str] | None) -> tuple[Folder, Entry | None]:
        parts, entries = _checked(given), self._entries()
        entry = entries.get(parts)
        if entry and entry.kind == "table":
            return self._inside(entry.location or ""), entry
        folder = self._unlisted(entries, parts)
        if folder is None:
            raise api.TableNotFoundError(f"Table not found: {list(parts)}")
        return folder, None

    def _reach(self, folder: Folder) -> dict[str, Any]:
        """What a client needs to open a table."""
        location, options = folder.place.location, None
        if self._flag("vend_input_storage_options", False):
            options = dict(folder.place.storage_options or {})
            if lasts := self._properties.get("vend_input_storage_options_refresh_interval_millis"):
                options["expires_at_millis"] = str(round(time.time() * 1000) + int(lasts))
        uri = location if "://" in location else Path(location).as_uri().replace("%24", "$")
        return {"location": uri, "storage_options": options}

    def _add(self, parts: Id, entry: Entry, check_folder: bool) -> None:
        def add(entries: Entries) -> None:
            _check_namespace(entries, parts[:-1])
            taken = any(other.location == entry.location for other in entries.values())
            if parts in entries or taken or (check_folder and self._unlisted(entries, parts)):
                raise api.TableAlreadyExistsError(f"Table already exists: {list(parts)}")
            entries[parts] = entry

        self._need_register().change(add)

    def list_tables(self, request: Any) -> Any:
        """List the tables directly inside a namespace."""
        parts, entries = _checked(request.id, 0), self._entries()
        _check_namespace(entries, parts)
        names = _children(entries, parts, "table")
        if not parts and self._lists:
            folders = [name for name in self._root.subfolders() if name.endswith(_SUFFIX)]
            others = {name.removesuffix(_SUFFIX) for name in folders} - names
            names |= {name for name in others if name and self._unlisted(entries, (name,))}
        if request.include_declared is False:
            names = {name for name in names if self._find([*parts, name])[0].manifests()}
        page, token = _page(names, request)
        return api.ListTablesResponse(tables=page, page_token=token)

    def _declare(self, parts: Id, properties: dict[str, str] | None) -> Folder:
        location = parts[0] + _SUFFIX
        if self._registers and (len(parts) > 1 or not self._lists):
            location = f"{secrets.token_hex(4)}_{object_id(parts)}"
        folder = self._inside(location)
        taken = api.TableAlreadyExistsError(f"Table already exists: {list(parts)}, in {location}")
        if folder.manifests():
            raise taken
        if self._registers or len(parts) > 1:
            self._add(parts, Entry("table", location, properties), check_folder=True)
        try:
            folder.mark(DECLARED)
        except FileExistsError:
            if not self._registers:
                raise taken from None
        return folder

    def declare_table(self, request: Any) -> Any:
        """Take a name for a table, and say where to write it."""
        if request.location is not None:
            raise api.InvalidInputError("a directory namespace chooses the location of a new table")
        folder = self._declare(_checked(request.id), request.properties)
        return api.DeclareTableResponse(
            **self._reach(folder), properties=request.properties, managed_versioning=self._managed
        )

    def create_table(self, request: Any, request_data: bytes) -> Any:
        """Write an Arrow IPC stream as a table. `mode` is "create", "exist_ok" or "overwrite"."""
        mode = _mode(request.mode, "create", "existok", "overwrite")
        rows = pa.ipc.open_stream(request_data)
        try:
            folder = self._declare(_checked(request.id), request.properties)
        except api.TableAlreadyExistsError:
            if mode == "create":
                raise
            folder, _ = self._find(request.id)
        existing, place = folder.latest() if mode == "existok" else None, folder.place
        written = existing or write_dataset(
            rows,
            place.location,
            mode="overwrite" if mode == "overwrite" else "create",
            storage_options=(place.storage_options or {}) | (request.storage_options or {}),
            session=place.session,
        )
        return api.CreateTableResponse(**self._reach(folder), version=written.version)

    def register_table(self, request: Any) -> Any:
        """Give a name to the table at a path inside the root."""
        _mode(request.mode, "create")
        folder = self._inside(request.location)
        entry = Entry("table", request.location, request.properties)
        self._add(_checked(request.id), entry, check_folder=False)
        folder.mark(DEREGISTERED, present=False)
        return api.RegisterTableResponse(location=request.location, properties=request.properties)

    def describe_table(self, request: Any) -> Any:
        """Say where a table is, and with `load_detailed_metadata` its version and schema."""
        request = as_model("describe_table", request)
        folder, entry = self._find(request.id)
        described = self._reach(folder) | {"table": request.id[-1], "namespace": request.id[:-1]}
        if request.load_detailed_metadata or request.check_declared:
            described["is_only_declared"] = not folder.manifests()
        if request.load_detailed_metadata and not described["is_only_declared"]:
            which = {"version": request.version, "tag": request.tag, "branch": request.branch}
            try:
                snapshot = folder.open(**which)
            except Missing as error:
                raise api.TableVersionNotFoundError(str(error)) from None
            described |= {"version": snapshot.version, "schema": json_schema(snapshot.schema)}
        return api.DescribeTableResponse(
            **described,
            table_uri=described["location"],
            properties=entry and entry.properties,
            managed_versioning=self._managed,
        )

    def table_exists(self, request: Any) -> None:
        """Raise TableNotFoundError unless it does."""
        self._find(request.id)

    def rename_table(self, request: Any) -> Any:
        """Give a table another name, perhaps in another namespace. Its files stay where they are."""
        old = _checked(request.id)
        parent = old[:-1] if request.new_namespace_id is None else request.new_namespace_id
        new = _checked([*parent, request.new_table_name])

        def rename(entries: Entries) -> None:
            entry = entries.get(old)
            if entry is None or entry.kind != "table":
                raise api.TableNotFoundError(f"Table not found: {list(old)}")
            _check_namespace(entries, new[:-1])
            if new in entries or self._unlisted(entries, new):
                raise api.TableAlreadyExistsError(f"Table already exists: {list(new)}")
            del entries[old]
            entries[new] = Entry("table", entry.location, entry.properties)

        _, found = self._find(request.id)
        if found is None or self._lists and found.location == old[0] + _SUFFIX:
            raise api.UnsupportedOperationError(
                f"the table {list(old)} is known by the name of its folder, and cannot be renamed"
            )
        self._register.change(rename)
        return api.RenameTableResponse()

    def _forget(self, parts: list[str], entry: Entry | None) -> None:
        def remove(entries: Entries) -> None:
            found = entries.get(tuple(parts))
            if entry and found and found.location == entry.location:
                del entries[tuple(parts)]

        if entry:
            self._register.change(remove)

    def deregister_table(self, request: Any) -> Any:
        """Take a table's name away, and leave its files."""
        folder, entry = self._find(request.id)
        with contextlib.suppress(FileExistsError):
            folder.mark(DEREGISTERED)
        self._forget(request.id, entry)
        return api.DeregisterTableResponse(id=request.id, location=self._reach(folder)["location"])

    def drop_table(self, request: Any) -> Any:
        """Remove a table with all its files."""
        folder, entry = self._find(request.id)
        versions.drop(folder.place, ignore_not_found=True)
        self._forget(request.id, entry)
        return api.DropTableResponse(id=request.id, location=self._reach(folder)["location"])

    # Versions

    def list_table_versions(self, request: Any) -> Any:
        """List the manifests of a table or a branch."""
        request = as_model("list_table_versions", request)
        found = self._find(request.id)[0].manifests(request.branch)
        sign = -1 if request.descending else 1
        if request.page_token:
            found = [m for m in found if sign * m["version"] > sign * int(request.page_token)]
        page = found[::sign][: request.limit]
        token = str(page[-1]["version"]) if page and len(page) < len(found) else None
        return api.ListTableVersionsResponse(versions=page, page_token=token)

    def describe_table_version(self, request: Any) -> Any:
        """Describe the manifest of a version, by default the latest."""
        request = as_model("describe_table_version", request)
        found = self._find(request.id)[0].manifests(request.branch)
        found = [manifest for manifest in found if request.version in (None, manifest["version"])]
        if not found:
            raise api.TableVersionNotFoundError(f"{request.id} has no version {request.version}")
        return api.DescribeTableVersionResponse(version=found[-1])

    def create_table_version(self, request: Any) -> Any:
        """Make a manifest that is staged among a table's versions the next of them."""
        request = as_model("create_table_version", request)
        folder, _ = self._find(request.id)
        try:
            path = folder.publish(request.branch, request.version, request.manifest_path)
        except FileExistsError as error:
            raise api.ConcurrentModificationError(str(error)) from None
        except ValueError as error:
            raise api.InvalidInputError(str(error)) from None
        created = {"manifest_path": path, "manifest_size": request.manifest_size}
        return api.CreateTableVersionResponse(version={"version": request.version, **created})

    def batch_delete_table_versions(self, request: Any) -> Any:
        """Remove the manifests in some ranges, as `expire_versions` does. An end of -1 is open."""
        request = as_model("batch_delete_table_versions", request)
        folder, _ = self._find(request.id)
        chosen = [
            number
            for number in (manifest["version"] for manifest in folder.manifests(request.branch))
            for span in request.ranges
            if span.start_version <= number and (span.end_version < 0 or number < span.end_version)
        ]
        if not chosen:
            return api.BatchDeleteTableVersionsResponse(deleted_count=0)
        done = maintenance.expire(folder.open(branch=request.branch), versions=chosen)
        return api.BatchDeleteTableVersionsResponse(deleted_count=done.stats.versions_removed)
