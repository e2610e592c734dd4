"""Callers that dawdle, hoard or flood lose their connection, and nobody else is harmed."""

import json
import re
import socket
from contextlib import ExitStack, closing, suppress

import psutil
import pytest

from app.connections import raise_file_limit
from tests.app.servers import NEXTCLICK, Server, wait_until

MB = 2**20
GET = b"GET /healthz HTTP/1.1\r\nHost: a\r\n"
POST = b"POST /sessions/dawdler/events HTTP/1.1\r\nHost: a\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"


def upload(length):
    return POST + b"Content-Length: %d\r\n\r\n" % length


@pytest.fixture(scope="module")
def impatient(trained_store, redis, tmp_path_factory):
    """It waits a second for a request, and can open only 1,024 files."""
    command = ["sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh", *NEXTCLICK, "serve"]
    settings = {"command": command, "redis_url": redis.url, "request_timeout": 1}
    with Server(trained_store, tmp_path_factory.mktemp("impatient"), **settings) as server:
        yield server
        assert "Traceback" not in server.log


@pytest.fixture
def send():
    """Opens a connection that stays open, and sends as much of the data as the server takes."""
    raise_file_limit()
    with ExitStack() as stack:

        def connect_and_send(server, data):
            address = "127.0.0.1", server.http.base_url.port
            caller = stack.enter_context(socket.create_connection(address, timeout=30))
            with suppress(ConnectionError):
                caller.sendall(data)
            return caller

        yield connect_and_send


def read_until_closed(caller):
    received = b""
    with suppress(ConnectionError):
        while piece := caller.recv(MB):
            received += piece
    return received


def statuses(caller):
    return [int(status) for status in re.findall(rb"HTTP/1.1 (\d+)", read_until_closed(caller))]


def resident(server):
    return psutil.Process(server.process.pid).memory_info().rss


def test_unfinished_requests_are_closed_but_a_connection_between_requests_is_kept(impatient, send):
    expected = {
        b"": [],
        GET: [408],
        upload(100) + b"{": [408],
        CHUNKED + b"1\r\n{\r\n": [408],
        GET + b"\r\n" + GET: [200, 408],
        GET + b"Content-Length: 100\r\n\r\n": [200],
    }
    with closing(impatient.connect()) as resting:
        callers = {data: send(impatient, data) for data in expected}

        assert {data: statuses(caller) for data, caller in callers.items()} == expected
        resting.request("GET", "/healthz")
        assert resting.getresponse().status == 200
    assert impatient.metric("nextclick_errors_total", reason="timeout") >= 4


def test_trickling_gains_no_time(impatient, send):
    starts = GET + b"Name: ", upload(MB), GET + b"\r\n"
    callers = {send(impatient, start): byte for start, byte in zip(starts, b"a \n", strict=True)}

    def trickle():
        for caller, byte in list(callers.items()):
            try:
                caller.send(bytes([byte]))
            except ConnectionError:
                del callers[caller]
        return not callers

    assert wait_until(trickle)


def test_more_idle_connections_than_there_are_files_do_not_shut_out_a_newcomer(impatient, send):
    # Each has had a reply, so it is not closed for being late.
    idle = []
    for _ in range(1100):
        idle.append(send(impatient, GET + b"\r\n"))
        assert b"200 OK" in idle[-1].recv(1000)

    assert statuses(send(impatient, GET + b"Connection: close\r\n\r\n")) == [200]
    assert statuses(idle[0]) in ([], [200])


@pytest.mark.parametrize(
    "data",
    [
        GET + b"Name: " + b"a" * MB,
        GET + b"a" * MB,
        GET + b"a:\r\n" * 101 + b"\r\n",
        b"GET /" + b"a" * MB,
        b"\r\n" * MB,
        CHUNKED + b"0\r\nTrailer: " + b"a" * MB,
        CHUNKED + b"1\r\n \r\n" * 100_000,
    ],
    ids=["value", "name", "many headers", "url", "blank lines", "trailer", "tiny chunks"],
)
def test_all_that_is_not_body_is_limited(server, send, data):
    reply = read_until_closed(send(server, data))

    assert reply.startswith(b"HTTP/1.1 400")
    assert b"100 headers, and 98304 bytes" in reply


def test_a_long_url_with_large_cookies_and_a_full_body_is_served(server, session_id):
    body = json.dumps({"item_id": "a"}).ljust(MB)
    path = f"/sessions/{session_id}/events?k=1" + f"&exclude={'a' * 200}" * 300

    reply = server.http.post(path, content=body, headers={"Cookie": "a" * 30_000})

    assert reply.json()["stored"] == 1


@pytest.mark.parametrize(
    "data", [upload(MB) + b" " * (MB - 1), GET + b"Name: " + b"a" * 90_000], ids=["body", "head"]
)
def test_unfinished_requests_share_one_allowance_and_the_largest_make_way(server, send, data):
    body = b'{"item_id": "a"}'
    slow = send(server, POST + b"Connection: close\r\nContent-Length: %d\r\n\r\n" % len(body))
    before, refused = resident(server), server.metric("nextclick_errors_total", reason="overloaded")

    for _ in range(600):
        send(server, data)

    wait_until(lambda: server.metric("nextclick_errors_total", reason="overloaded") > refused + 200)
    assert resident(server) - before < 100 * MB
    slow.sendall(body)
    assert statuses(slow) == [200]


def test_pipelined_requests_are_answered_in_order_up_to_a_limit(server, send):
    three = GET + b"\r\n" + upload(2) + b"[]" + b"GET /none HTTP/1.1\r\nHost: a\r\n\r\n"
    last = GET + b"Connection: close\r\n\r\n"

    assert statuses(send(server, three * 30 + last)) == [200, 422, 404] * 30 + [200]
    assert len(statuses(send(server, three * 10_000 + last))) < 30_000
    assert server.http.get("/healthz").is_success
    assert "Traceback" not in server.log
