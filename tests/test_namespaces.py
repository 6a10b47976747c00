"""Namespaces: the directory and REST clients beside pylance's, lent credentials and managed versions."""

import os
import pickle
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import lance
import lance.namespace
import lance_namespace as api
import pyarrow as pa
import pytest
import urllib3

import lance_go
from lance_go.file import LanceFileWriter
from lance_go.fragment import write_fragments
from lance_go.namespace import (
    DirectoryNamespace,
    DynamicContextProvider,
    RestAdapter,
    RestNamespace,
)

ROW = pa.table({"id": [1]})


def stream(table):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write(table)
    return sink.getvalue().to_pybytes()


def tables(namespace, *parts, **options):
    return namespace.list_tables(api.ListTablesRequest(id=list(parts), **options)).tables


@pytest.fixture(params=["dir", "their server", "our server"])
def ours(request, tmp_path):
    """Our client of a namespace in tmp_path, with managed versions."""
    properties = {"root": str(tmp_path), "table_version_tracking_enabled": "true"}
    if request.param == "dir":
        yield DirectoryNamespace(**properties)
        return
    adapter = RestAdapter if request.param == "our server" else lance.namespace.RestAdapter
    with adapter("dir", properties, host="127.0.0.1", port=0) as server:
        yield RestNamespace(uri=f"http://127.0.0.1:{server.port}")


@pytest.fixture
def theirs(tmp_path):
    return lambda: lance.namespace.DirectoryNamespace(
        root=str(tmp_path), table_version_tracking_enabled="true"
    )


def test_namespaces_and_tables_come_and_go(ours, theirs):
    ours.create_namespace(api.CreateNamespaceRequest(id=["库"], properties={"a": "b"}))
    assert ours.create_table(api.CreateTableRequest(id=["库", "a b%"]), stream(ROW)).version == 1
    ours.declare_table(api.DeclareTableRequest(id=["库", "later"]))
    assert tables(theirs(), "库") == tables(ours, "库") == ["a b%", "later"]
    assert tables(ours, "库", limit=1, page_token="a b%") == ["later"]
    assert ours.list_namespaces(api.ListNamespacesRequest(id=[])).namespaces == ["库"]
    described = theirs().describe_namespace(api.DescribeNamespaceRequest(id=["库"]))
    assert described.properties == {"a": "b"}
    assert lance.dataset(namespace_client=theirs(), table_id=["库", "a b%"]).to_table() == ROW
    for call, request, error in (
        (ours.create_namespace, api.CreateNamespaceRequest(id=["库"]), "NamespaceAlreadyExists"),
        (ours.drop_namespace, api.DropNamespaceRequest(id=["库"]), "NamespaceNotEmpty"),
        (ours.declare_table, api.DeclareTableRequest(id=["库", "later"]), "TableAlreadyExists"),
        (ours.declare_table, api.DeclareTableRequest(id=["no", "t"]), "NamespaceNotFound"),
        (ours.table_exists, api.TableExistsRequest(id=["库", "no"]), "TableNotFound"),
    ):
        with pytest.raises(getattr(api, f"{error}Error")):
            call(request)
    for name in tables(ours, "库"):
        ours.drop_table(api.DropTableRequest(id=["库", name]))
    ours.drop_namespace(api.DropNamespaceRequest(id=["库"]))
    assert theirs().list_namespaces(api.ListNamespacesRequest(id=[])).namespaces == []


def test_both_libraries_commit_managed_versions(ours, theirs):
    where = {"namespace_client": ours, "table_id": ["t"]}
    ds = lance_go.write_dataset(ROW, **where)
    lance.write_dataset(ROW, mode="append", namespace_client=theirs(), table_id=["t"])
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: lance_go.write_dataset(ROW, mode="append", **where), range(3)))
    pickle.loads(pickle.dumps(ds.create_branch("dev"))).insert(ROW)
    ds.insert(ROW)
    other = lance.dataset(namespace_client=theirs(), table_id=["t"])
    assert (other.count_rows(), other.checkout_version(("dev", None)).count_rows()) == (6, 2)
    ranges = {"id": ["t"], "ranges": [{"start_version": 2, "end_version": 4}]}
    ours.batch_delete_table_versions(api.BatchDeleteTableVersionsRequest.from_dict(ranges))
    listed = ours.list_table_versions(api.ListTableVersionsRequest(id=["t"], descending=True))
    assert [version.version for version in listed.versions] == [6, 5, 4, 1]


def test_pylance_works_through_our_directory(tmp_path):
    namespace = DirectoryNamespace(root=tmp_path, table_version_tracking_enabled=True)
    where = {"namespace_client": namespace, "table_id": ["t$"]}
    kinds = [pa.decimal128(9, 2), pa.timestamp("us"), pa.list_(pa.float32(), 3), pa.binary(2)]
    kinds += [pa.map_(pa.string(), pa.bool_()), pa.dictionary(pa.int8(), pa.string()), pa.date32()]
    data = pa.table({f"c{i}": pa.nulls(1, kind) for i, kind in enumerate(kinds)})
    lance.write_dataset(data, **where).insert(data)
    request = api.DescribeTableRequest(id=["t$"], load_detailed_metadata=True)
    ours = namespace.describe_table(request)
    expected = lance.namespace.DirectoryNamespace(root=str(tmp_path)).describe_table(request)
    assert (ours.version, ours.var_schema) == (2, expected.var_schema)


@pytest.mark.parametrize("name", ["", "..", "../x", "a/b", "a\0"])
def test_a_name_cannot_leave_the_root(tmp_path, name):
    namespace = DirectoryNamespace(root=tmp_path / "root")
    with pytest.raises(api.InvalidInputError):
        namespace.declare_table(api.DeclareTableRequest(id=[name]))
    with pytest.raises(api.InvalidInputError):
        namespace.register_table(api.RegisterTableRequest(id=["t"], location=f"../{name}"))
    assert os.listdir(tmp_path) == []


def test_a_deregistered_table_keeps_its_files_and_can_get_another_name(tmp_path, theirs):
    namespace = DirectoryNamespace(root=tmp_path)
    lance_go.write_dataset(ROW, tmp_path / "old.lance")
    namespace.deregister_table(api.DeregisterTableRequest(id=["old"]))
    assert tables(namespace) == []
    namespace.create_namespace(api.CreateNamespaceRequest(id=["db"]))
    namespace.register_table(api.RegisterTableRequest(id=["db", "new"], location="old.lance"))
    assert (tables(namespace), tables(namespace, "db")) == ([], ["new"])
    assert lance.dataset(namespace_client=theirs(), table_id=["db", "new"]).to_table() == ROW


def test_racing_declarations_lose_nothing(tmp_path, theirs):
    def declare(number):
        namespace = theirs() if number % 3 == 2 else DirectoryNamespace(root=tmp_path)
        namespace.declare_table(api.DeclareTableRequest(id=["db", f"t{number}"]))

    DirectoryNamespace(root=tmp_path).create_namespace(api.CreateNamespaceRequest(id=["db"]))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(declare, range(9)))
    assert tables(theirs(), "db") == [f"t{number}" for number in range(9)]


class Ledger(api.LanceNamespace):
    """Manages versions by a record of its own, and moves no file."""

    def __init__(self, location):
        self.location, self.paths, self.failure = str(location), {}, None

    def namespace_id(self):
        return "ledger"

    def describe_table(self, request):
        return api.DescribeTableResponse(location=self.location, managed_versioning=True)

    declare_table = describe_table

    def list_table_versions(self, request):
        latest = sorted(self.paths.items())[-1:]
        return api.ListTableVersionsResponse(
            versions=[{"version": number, "manifest_path": path} for number, path in latest]
        )

    def create_table_version(self, request):
        if self.paths.setdefault(request.version, request.manifest_path) != request.manifest_path:
            raise api.ConcurrentModificationError("taken")
        if self.failure:
            raise self.failure


def test_a_version_that_the_namespace_accepted_outlives_its_writer(tmp_path):
    ledger = Ledger(tmp_path)
    where = {"namespace_client": ledger, "table_id": ["t"]}
    ds = lance_go.write_dataset(ROW, **where)
    ledger.failure = TimeoutError("the answer was lost")
    with pytest.raises(TimeoutError):
        ds.insert(ROW)
    ledger.failure = None
    append = lance_go.LanceOperation.Append(write_fragments(ROW, str(tmp_path), **where))
    ds = lance_go.LanceDataset.commit(str(tmp_path), append, 1, **where)
    ds.cleanup_old_versions(timedelta(0), delete_unverified=True)
    assert list(ledger.paths) == [1, 2, 3] and len(lance.dataset(tmp_path).to_table()) == 3


class Recorder(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length") or 0))
        self.server.seen.append(self.headers)
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_DELETE = do_PUT = do_POST = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.seen, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.heavy
def test_credentials_are_renewed_in_the_middle_of_a_file(server):
    class Lender(Ledger):
        lent = 0

        def describe_table(self, request):
            self.lent += 1
            if self.lent == 2:
                raise api.ServiceUnavailableError("once")
            options = {"access_key_id": f"KEY{self.lent}", "secret_access_key": "made-up"}
            lasts = 0.2 if self.lent == 1 else 3600
            options |= {"expires_at_millis": str(round((time.time() + lasts) * 1000))}
            options |= {"endpoint": server.url, "allow_http": "true", "region": "us-east-1"}
            return api.DescribeTableResponse(location=self.location, storage_options=options)

    lender = Lender("s3://bucket/t")
    try:
        writer = LanceFileWriter(
            "s3://bucket/t/data/a.lance", ROW.schema, namespace_client=lender, table_id=["t"]
        )
    except NotImplementedError:
        pytest.skip("the library was built without the clouds")
    with writer:
        writer.write_batch(ROW)
        deadline = time.monotonic() + 30
        while lender.lent < 3 and time.monotonic() < deadline:
            time.sleep(0.05)
        time.sleep(0.3)
    assert re.search(r"Credential=(\w+)", server.seen[-1]["Authorization"])[1] == "KEY3"


def test_a_rest_client_sends_its_headers_and_explains_a_refusal(server):
    class Tokens(DynamicContextProvider):
        def provide_context(self, info):
            return {"headers.Authorization": f"for {info['operation']} {info['object_id']}"}

    server.status = 401
    namespace = RestNamespace(Tokens(), uri=server.url, **{"header.Team": "search"})
    with pytest.raises(api.UnauthenticatedError, match="401"):
        lance_go.dataset(namespace_client=namespace, table_id=["db", "t"])
    [headers] = server.seen
    assert (headers["Team"], headers["Authorization"]) == ("search", "for describe_table db$t")


def test_a_table_is_named_in_one_way(tmp_path):
    ledger = Ledger(tmp_path)
    for arguments in ({}, {"uri": "t", "table_id": ["t"]}, {"namespace_client": ledger}):
        with pytest.raises(ValueError, match="table_id"):
            lance_go.dataset(**arguments)


def test_a_table_is_renamed(ours, theirs):
    for name in ("甲", "乙"):
        ours.create_namespace(api.CreateNamespaceRequest(id=[name]))
    for parts in (["甲", "old"], ["甲", "taken"], ["top"]):
        ours.create_table(api.CreateTableRequest(id=parts), stream(ROW))

    def rename(parts, name, into=None):
        request = api.RenameTableRequest(id=parts, new_table_name=name, new_namespace_id=into)
        ours.rename_table(request)

    for arguments, error in (
        ((["甲", "old"], "taken"), api.TableAlreadyExistsError),
        ((["甲", "none"], "new"), api.TableNotFoundError),
        ((["甲", "old"], "new", ["丙"]), api.NamespaceNotFoundError),
        ((["top"], "new"), api.UnsupportedOperationError),
    ):
        with pytest.raises(error):
            rename(*arguments)
    rename(["甲", "old"], "new")
    rename(["甲", "new"], "新", ["乙"])
    assert (tables(theirs(), "甲"), tables(ours, "乙")) == (["taken"], ["新"])
    assert lance.dataset(namespace_client=theirs(), table_id=["乙", "新"]).to_table() == ROW


def test_pylances_client_works_with_our_server(tmp_path):
    properties = {"root": str(tmp_path), "table_version_tracking_enabled": "true"}
    with RestAdapter("dir", properties, port=0) as server:
        uri = f"http://127.0.0.1:{server.port}"
        client = lance.namespace.RestNamespace(uri=uri)
        client.create_namespace(api.CreateNamespaceRequest(id=["库"]))
        where = {"namespace_client": client, "table_id": ["库", "a b"]}
        lance.write_dataset(ROW, **where).insert(ROW)
        client.create_table(api.CreateTableRequest(id=["库", "c"]), stream(ROW))
        assert (tables(client, "库", limit=5), len(lance.dataset(**where))) == (["a b", "c"], 2)
        with pytest.raises(api.TableNotFoundError):
            client.table_exists(api.TableExistsRequest(id=["none"]))
        for path, body, headers, status in (
            ("库$c/drop", b"", {"Origin": "null"}, 403),
            ("库$c/describe", b"[", {}, 400),
            ("库$c/query", b"{}", {}, 406),
            ("%2E%2E/declare", b"{}", {}, 400),
        ):
            target = f"{uri}/v1/table/{quote(path, safe='/%')}"
            assert urllib3.request("POST", target, body=body, headers=headers).status == status
        assert tables(client, "库") == ["a b", "c"]
    assert server.port == 0
