"""A server that offers a namespace through Lance's REST protocol."""

from __future__ import annotations

import json
import logging
import re
import threading
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote_plus, urlsplit

import lance_namespace as api

from .._core.session import Session
from ._directory import DirectoryNamespace
from ._requests import as_model
from ._rest import RestNamespace

_log = logging.getLogger("lance_go.namespace")

_PATH = re.compile(r"/v1/(namespace|table)/([^/]+)/(.+)")
_CALLS = {
    "POST namespace/create": "create_namespace",
    "POST namespace/describe": "describe_namespace",
    "POST namespace/drop": "drop_namespace",
    "POST namespace/exists": "namespace_exists",
    "GET namespace/list": "list_namespaces",
    "GET namespace/table/list": "list_tables",
    "POST table/create": "create_table",
    "POST table/declare": "declare_table",
    "POST table/deregister": "deregister_table",
    "POST table/describe": "describe_table",
    "POST table/drop": "drop_table",
    "POST table/exists": "table_exists",
    "POST table/register": "register_table",
    "POST table/rename": "rename_table",
    "POST table/version/create": "create_table_version",
    "POST table/version/delete": "batch_delete_table_versions",
    "POST table/version/describe": "describe_table_version",
    "POST table/version/list": "list_table_versions",
}
_TEXT_PARAMETERS = {"branch", "delimiter", "mode", "page_token", "tag"}  # Others are JSON.
# By the ending of an error code's name.
_STATUSES = {
    "INVALID_INPUT": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "UNSUPPORTED": 406,
    "ALREADY_EXISTS": 409,
    "NOT_EMPTY": 409,
    "CONCURRENT_MODIFICATION": 409,
    "THROTTLING": 429,
    "SERVICE_UNAVAILABLE": 503,
}


def _run(backend: Any, method: str, target: str, body: bytes) -> Any:
    url = urlsplit(target)
    path = _PATH.fullmatch(url.path)
    call = path and _CALLS.get(f"{method} {path[1]}/{path[3]}")
    if not path or not call:
        raise api.UnsupportedOperationError(f"this server has no call {method} {url.path}")
    has_rows = call == "create_table"
    try:
        fields = {k: v if k in _TEXT_PARAMETERS else json.loads(v) for k, v in parse_qsl(url.query)}
        if body and not has_rows:
            fields = {**fields, **json.loads(body)}
        # pylance's client writes a space as "+", and every client escapes a plus.
        name, delimiter = unquote_plus(path[2]), fields.pop("delimiter", "$")
        fields["id"] = [] if name == delimiter else name.split(delimiter)
        request = as_model(call, fields)
    except (ValueError, TypeError) as error:
        raise api.InvalidInputError(f"the request cannot be read: {error}") from None
    return getattr(backend, call)(*((request, body) if has_rows else (request,)))


def _failure(error: Exception) -> tuple[int, dict[str, Any]]:
    if isinstance(error, api.LanceNamespaceError):
        code = api.ErrorCode(error.code)
    elif isinstance(error, ValueError):
        code = api.ErrorCode.INVALID_INPUT
    else:
        _log.error("a call of the namespace failed", exc_info=error)
        code = api.ErrorCode.INTERNAL
    status = next((s for ending, s in _STATUSES.items() if code.name.endswith(ending)), 500)
    return status, {"code": int(code), "error": str(error)}


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    backend: Any


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 120

    def _serve(self) -> None:
        try:
            body = self.rfile.read(max(0, int(self.headers.get("Content-Length", 0))))
            if "Origin" in self.headers:  # Any web page could otherwise drop a table.
                raise api.PermissionDeniedError("this server takes no requests from a browser")
            if "Transfer-Encoding" in self.headers:
                raise api.InvalidInputError("a request needs a Content-Length")
            reply = _run(self.server.backend, self.command, self.path, body)
            status, content = 200, {} if reply is None else reply.to_dict()
        except Exception as error:
            status, content = _failure(error)
        text = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = _serve

    def log_message(self, format: str, *args: Any) -> None:
        _log.debug("%r", format % args)


class RestAdapter:
    """Serves the namespace that `namespace_client_impl`, such as "dir", makes of some properties.

    It asks for no credentials, and listens on 127.0.0.1:2333 by default. The port 0 takes a free one.
    """

    def __init__(
        self,
        namespace_client_impl: str,
        namespace_client_properties: Mapping[str, str] | None = None,
        session: Session | None = None,
        host: str | None = None,
        port: int | None = None,
    ) -> None:
        properties = {key: str(value) for key, value in (namespace_client_properties or {}).items()}
        if namespace_client_impl == "dir":
            self._backend = DirectoryNamespace(session, **properties)
        elif namespace_client_impl == "rest":
            self._backend = RestNamespace(**properties)
        else:
            self._backend = api.connect(namespace_client_impl, properties)
        self.namespace_client_impl, self.host = namespace_client_impl, host or "127.0.0.1"
        self._wanted_port = 2333 if port is None else port
        self._server: _Server | None = None

    @property
    def port(self) -> int:
        """The port that it listens on, or 0 unless it is running."""
        return self._server.server_port if self._server else 0

    def start(self) -> None:
        """Serve from background threads."""
        if self._server is None:
            self._server = _Server((self.host, self._wanted_port), _Handler)
            self._server.backend = self._backend
            threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self) -> None:
        """Take no more requests, and free the port."""
        server, self._server = self._server, None
        if server:
            server.shutdown()
            server.server_close()

    def __enter__(self) -> RestAdapter:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"RestAdapter(host={self.host!r}, port={self.port})"
