"""The text encoder's files, from folders and from a small hub on loopback."""

import hashlib
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import onnx
import pytest

from model_store.disk import checksum
from model_store.errors import NextclickError
from tests.text_encoder import write_text_encoder
from training.tables.text.cache import TextReader
from training.tables.text.encoder import TextEncoder

QUANTISED, PLAIN = "onnx/model_quantized.onnx", "onnx/model.onnx"
FIRST, SECOND = "1" * 40, "2" * 40
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 22972370\n"
# The hub's client reads its settings on import, so each attempt is a process. It retries at once.
OPEN_ENCODER = """
import sys, time
from model_store.errors import NextclickError
from training.tables.text.encoder import EncoderRecord, TextEncoder
time.sleep = lambda seconds: None
earlier = EncoderRecord.model_validate_json(sys.argv[1]) if sys.argv[1] != "null" else None
try:
    print(TextEncoder("shop/encoder", earlier).record.model_dump_json())
except NextclickError as error:
    print(error)
"""


class HubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub = self.server
        revision, file = self.path.split("/resolve/")[-1].partition("/")[::2]
        revision = hub.main if revision == "main" else revision
        content, fault = hub.revisions.get(revision, {}).get(file), hub.faults.get(file)
        self.send_response(fault if isinstance(fault, int) else 200 if content else 404)
        self.send_header("X-Repo-Commit", revision)
        if content is None:
            self.send_header("X-Error-Code", "EntryNotFound")
        body = content if content and not isinstance(fault, int) else b""
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET" and fault != "interrupted":
            self.wfile.write(body)

    def do_GET(self):
        self.do_HEAD()

    def do_CONNECT(self):
        self.send_error(407)


class Hub(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.folder, self.main, self.faults = folder, FIRST, {}
        self.address = f"127.0.0.1:{self.server_port}"
        self.revisions = {FIRST: self._files(0), SECOND: self._files(2)}

    def _files(self, seed):
        files = {}
        for number, file in enumerate([QUANTISED, PLAIN], seed):
            folder = Path(write_text_encoder(self.folder / str(number), ["a b"], number))
            files[file] = (folder / "model.onnx").read_bytes()
        return files | {"tokenizer.json": (folder / "tokenizer.json").read_bytes()}

    def open(self, earlier=None, cache="cache", **settings):
        """The encoder's record, or the error's message."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("HF_") and not name.upper().endswith("_PROXY")
        }
        own = {"HF_ENDPOINT": f"http://{self.address}", "HF_HOME": str(self.folder / cache)}
        command = [sys.executable, "-c", OPEN_ENCODER, json.dumps(earlier)]
        printed = subprocess.check_output(command, env=inherited | own | settings, text=True)
        return json.loads(printed) if printed.startswith("{") else printed.strip()


@pytest.fixture
def hub(tmp_path):
    with Hub(tmp_path) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("fault", [403, 503, "interrupted"])
def test_a_failed_download_is_an_error_and_picks_no_other_file(hub, fault):
    hub.faults[QUANTISED] = fault
    message = hub.open()
    assert f"{QUANTISED} could not be downloaded" in message
    assert "\n" not in message
    hub.faults.clear()
    assert hub.open()["file"] == QUANTISED


def test_a_proxys_refusal_is_named(hub):
    through_proxy = {
        "HF_ENDPOINT": f"https://{hub.address}",
        "HTTPS_PROXY": f"http://{hub.address}",
    }
    assert "407" in hub.open(**through_proxy)


def test_an_encoder_with_no_quantised_file_is_used_and_then_needs_no_hub(hub):
    del hub.revisions[FIRST][QUANTISED]
    record = hub.open()
    assert (record["file"], record["revision"]) == (PLAIN, FIRST)
    assert hub.open(HF_HUB_OFFLINE="1") == record


def test_the_recorded_revision_is_fetched_after_the_hub_has_moved_on(hub):
    record = hub.open()
    hub.main = SECOND
    assert hub.open(cache="another machine")["revision"] == SECOND
    assert hub.open(record, cache="another machine") == record


def test_a_record_of_name_and_checksum_alone_finds_its_file(hub):
    earlier = {"name": "shop/encoder", "checksum": checksum(hub.folder / "1" / "model.onnx")}
    assert hub.open(earlier) == earlier | {"file": PLAIN, "revision": FIRST}
    hub.faults[QUANTISED] = 403
    next((hub.folder / "cache").rglob("model_quantized.onnx")).unlink()
    assert hub.open(earlier)["file"] == PLAIN


@pytest.fixture
def folder(tmp_path):
    return Path(write_text_encoder(tmp_path / "encoder", ["a b c"]))


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("model.onnx", POINTER, "model.onnx is only a Git LFS pointer"),
        ("tokenizer.json", POINTER, "tokenizer.json is only a Git LFS pointer"),
        ("model.onnx", b"", "model.onnx is damaged"),
        ("model.onnx", b"<html>Sign in</html>", "model.onnx is damaged"),
        ("tokenizer.json", b'{"version": "1.', "tokenizer.json is damaged"),
        ("tokenizer.json", b"{}", "tokenizer.json is damaged"),
    ],
)
def test_a_damaged_file_is_named(folder, file, content, words):
    (folder / file).write_bytes(content)
    with pytest.raises(NextclickError, match=words):
        TextEncoder(str(folder))


def test_a_folder_that_cannot_be_read_is_not_passed_over(folder):
    with pytest.raises(NextclickError, match="No such file"):
        TextEncoder(str(folder / "missing"))
    (folder / "onnx").symlink_to("onnx")  # Unlike permissions, a loop stops the superuser too.
    with pytest.raises(NextclickError, match="symbolic links"):
        TextEncoder(str(folder))


def test_a_vector_does_not_depend_on_the_texts_read_with_it(folder):
    model = onnx.load(folder / "model.onnx")
    model.graph.node[0].output[0] = "exact"
    model.graph.node.extend(
        [
            onnx.helper.make_node("DynamicQuantizeLinear", ["exact"], ["bytes", "scale", "zero"]),
            onnx.helper.make_node("DequantizeLinear", ["bytes", "scale", "zero"], ["states"]),
        ]
    )
    onnx.save(model, folder / "model.onnx")
    encoder, texts = TextEncoder(str(folder)), ["a", "b", "c a b"]
    for text, reading in zip(texts, encoder.read(texts, 4), strict=True):
        assert np.array_equal(reading.vectors, encoder.read([text], 4)[0].vectors)


def test_vectors_that_were_cached_from_batches_are_not_reused(folder, tmp_path):
    encoder = TextEncoder(str(folder))
    (tmp_path / "text-cache").mkdir()
    old = tmp_path / "text-cache" / f"v1-{encoder.record.checksum}-0.sqlite"
    with closing(sqlite3.connect(old)) as cache, cache:
        cache.execute("CREATE TABLE readings (text TEXT PRIMARY KEY, vectors, words)")
        cache.execute("INSERT INTO readings VALUES ('a', ?, '[]')", [bytes(256)])
    [reading] = TextReader(encoder, tmp_path, 0).read(["a"])
    assert np.array_equal(reading.vectors, encoder.read(["a"], 0)[0].vectors)
