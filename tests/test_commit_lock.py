"""`commit_lock`, and servers that need one."""

import contextlib
import http.client
import json
import os
import pickle
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import lance_go
from lance_go.commit import CommitConflictError

ROW = {"id": [1]}


class Recorder:
    def __init__(self):
        self.log = []

    @contextlib.contextmanager
    def __call__(self, version):
        self.log.append(version)
        yield
        self.log.append(-version)


def test_every_commit_holds_the_lock(tmp_path):
    lock = Recorder()
    ds = lance_go.write_dataset(ROW, tmp_path, commit_lock=lock)
    ds.insert({"id": [2]})
    ds = lance_go.dataset(tmp_path, commit_lock=lock)
    ds.delete("id = 1")
    ds.merge_insert("id").when_not_matched_insert_all().execute({"id": [3]})
    ds.create_scalar_index("id", "BTREE")
    ds.update_config({"a": "b"})
    restore = lance_go.LanceOperation.Restore(1)
    lance_go.LanceDataset.commit(tmp_path, restore, commit_lock=lock)
    assert lock.log == [sign * version for version in range(1, 8) for sign in (1, -1)]

    lock.log.clear()
    ds.create_branch("side").insert(ROW)
    assert lock.log == [6, -6, 7, -7]

    copy = pickle.loads(pickle.dumps(lance_go.dataset(tmp_path, commit_lock=lock)))
    copy.insert(ROW)
    assert copy._snapshot.place.commit_lock.function.log[-2:] == [8, -8]


def test_a_lock_that_fails(tmp_path, caplog):
    lance_go.write_dataset(ROW, tmp_path)
    troubles = [CommitConflictError("taken"), TimeoutError("no lock")]

    @contextlib.contextmanager
    def lock(version):
        if troubles:
            raise troubles.pop()
        yield
        raise ConnectionError("no release")

    ds = lance_go.dataset(tmp_path, commit_lock=lock)
    with pytest.raises(TimeoutError, match="no lock"):
        ds.insert(ROW)
    assert ds.latest_version == 1
    ds.insert(ROW)  # It tries again after the conflict, and has landed before the release fails.
    assert (ds.version, ds.count_rows()) == (2, 2)
    assert "no release" in caplog.text
    with pytest.raises(TypeError, match="commit_lock"):
        lance_go.dataset(tmp_path, commit_lock=threading.Lock())


@pytest.fixture
def careless():
    """MinIO, behind a proxy that overwrites when it is told not to."""
    server = json.loads(os.environ.get("LANCE_GO_TEST_STORES", "{}")).get("s3")
    if not server:
        pytest.skip("needs servers: `make test-heavy` starts them")

    class Proxy(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if "If-None-Match" in self.headers:  # It is signed, so it cannot just be taken out.
                self.send_response(200)
                self.end_headers()
                return
            host = server["options"]["endpoint"].removeprefix("http://")
            with contextlib.closing(http.client.HTTPConnection(host)) as upstream:
                upstream.request(self.command, self.path, body, dict(self.headers))
                reply = upstream.getresponse()
                self.send_response_only(reply.status)
                for name, value in reply.getheaders():
                    if name != "Transfer-Encoding":
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply.read())

        def __getattr__(self, name):
            return self.forward if name.startswith("do_") else object.__getattribute__(self, name)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{proxy.server_port}"
        yield f"{server['uri']}/{uuid.uuid4()}", server["options"] | {"endpoint": endpoint}
        proxy.shutdown()


@pytest.mark.heavy
def test_a_server_that_overwrites_needs_a_lock(careless):
    uri, options = careless
    with pytest.raises(OSError, match=r"conditional writes.*commit_lock"):
        lance_go.write_dataset(ROW, uri, storage_options=options)
    shared = threading.Lock()

    def append(key):
        how = {"mode": "append", "storage_options": options, "commit_lock": lambda _: shared}
        lance_go.write_dataset({"id": [key]}, uri, **how)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(append, range(6)))
    ids = lance_go.dataset(uri, storage_options=options).to_table()["id"]
    assert sorted(ids.to_pylist()) == list(range(6))
