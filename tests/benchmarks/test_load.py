"""The load generator must report a slow or failing server as just that."""

import shutil
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from benchmarks.load import open_loop, wrk
from benchmarks.load.traffic import LAP, Request
from benchmarks.serving.latency import Point, highest_rate
from tests.app.servers import free_port

POPULAR = b'{"source":"popular"}'


@contextmanager
def serving(answer):
    """One request at a time. `answer(path)` gives a status, or None to drop the connection."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if status := answer(self.path):
                self.send_response(status)
                self.send_header("Content-Length", str(len(POPULAR)))
                self.send_header("Connection", "close")
                self.end_headers()
                self.wfile.write(POPULAR)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def test_a_stall_delays_every_request_that_fell_due_during_it(monkeypatch):
    monkeypatch.setattr(open_loop, "MAX_CONNECTIONS", 1)
    requests = [Request("GET", f"/{number}") for number in range(5)]
    with serving(lambda path: time.sleep(0.3 * (path == "/0")) or 200) as port:
        outcomes = open_loop.offer(port, requests, rate=1000, grace=10)
    assert all(outcome.succeeded and outcome.seconds > 0.25 for outcome in outcomes)


def test_retries_follow_a_503_and_a_lost_connection_but_not_a_refusal(monkeypatch):
    monkeypatch.setattr(open_loop, "RETRY_SECONDS", 0.01)
    statuses = iter([503, None, 422, 200])
    with serving(lambda _: next(statuses)) as port:
        [outcome] = open_loop.offer(port, [Request("GET", "/")], rate=1000, grace=10, retry=True)
    assert (outcome.attempts, outcome.status, outcome.seconds) == (3, 422, float("inf"))


def test_retrying_a_dead_server_ends():
    [outcome] = open_loop.offer(free_port(), [Request("GET", "/")], 1000, grace=0.2, retry=True)
    assert not outcome.succeeded


@pytest.mark.skipif(not shutil.which("wrk"), reason="needs wrk on PATH")
def test_wrk_counts_failures_and_fallbacks_and_never_repeats_a_write():
    paths = []
    requests = [Request("GET", f"/{LAP}/200"), Request("GET", f"/{LAP}/503")]
    with serving(lambda path: paths.append(path) or int(path[-3:])) as port:
        run = wrk.run(port, requests, seconds=1, connections=1)
    assert len(set(paths)) == len(paths) > 2
    assert run.fallbacks == run.requests
    assert run.failed >= run.requests // 2


def test_the_highest_rate_ends_at_the_first_one_over_the_limit():
    points = [Point(rate, {90: p90}, 0, 0) for rate, p90 in [(1, 2), (2, 6), (3, 8), (4, 5)]]
    assert highest_rate(points) == 2
    assert highest_rate(points[2:]) is None
