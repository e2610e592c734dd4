"""Limits the time, the memory and the sockets that callers can hold.

uvicorn waits for ever for a request, and buffers whatever it is sent.
"""

import asyncio
import resource
import socket
from contextlib import suppress
from time import monotonic
from typing import Any, override

import orjson
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from app import metrics
from app.api.refusals import Refusal, overloaded

KEEP_ALIVE_SECONDS = 75  # Longer than load balancers', so that they close first.
SWEEP_SECONDS = 1
MAX_CONNECTIONS = 10_000
MAX_BUFFERED_BYTES = 32 * 1024 * 1024
MAX_HEAD_BYTES = 96 * 1024
MAX_HEADERS = 100
MAX_PIPELINED = 100
SLICE_BYTES = 16 * 1024
# Roughly what the objects that describe a header and a request take, besides their text.
HEADER_OVERHEAD_BYTES = 128
REQUEST_OVERHEAD_BYTES = 4096

HEAD_TOO_LARGE = Refusal(
    400, f"Send at most {MAX_HEADERS} headers, and {MAX_HEAD_BYTES} bytes besides the body."
)


def raise_file_limit() -> None:
    """Many systems start a process with room for only 1,024 open files, but let it ask for more."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * MAX_CONNECTIONS
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (_at_most(hard, wanted), hard))


def _at_most(limit: int, wanted: int) -> int:
    return wanted if limit == resource.RLIM_INFINITY else min(limit, wanted)


class Connections:
    """One worker's connections. When there is no room, those that hold the most make way.

    Turning newcomers away instead would hand the service to whoever filled it first.
    """

    def __init__(self, request_timeout: float) -> None:
        self.request_timeout = request_timeout
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        # A quarter of the open files are left for Redis and the models.
        self._capacity = min(_at_most(files, 2 * MAX_CONNECTIONS) * 3 // 4, MAX_CONNECTIONS)
        self._open: set[Connection] = set()
        self._uncounted_bytes = 0
        self._is_sweeping = False

    def add(self, connection: Connection) -> None:
        if not self._is_sweeping:
            self._is_sweeping = True
            self._sweep()
        if len(self._open) >= self._capacity:
            waiting = [each for each in self._open if not each.is_being_served]
            waiting.sort(key=lambda each: each.since)
            # Several go at once, so that the sorting is not repeated for every newcomer.
            for each in waiting[: self._capacity // 20 + 1]:
                each.drop(overloaded())
        self._open.add(connection)

    def discard(self, connection: Connection) -> None:
        self._open.discard(connection)

    def note_buffered(self, size: int) -> None:
        """The buffers are added up only when they may have grown by much."""
        self._uncounted_bytes += size
        if self._uncounted_bytes > MAX_BUFFERED_BYTES // 4:
            self._free_memory()

    def _free_memory(self) -> None:
        self._uncounted_bytes = 0
        sizes = {each: size for each in self._open if (size := each.buffered_bytes)}
        excess = sum(sizes.values()) - MAX_BUFFERED_BYTES
        for each in sorted(sizes, key=sizes.__getitem__, reverse=True):
            if excess <= 0:
                return
            excess -= sizes[each]
            each.drop(overloaded())

    def _sweep(self) -> None:
        asyncio.get_running_loop().call_later(SWEEP_SECONDS, self._sweep)
        now = monotonic()
        late = Refusal(408, f"The request must arrive within {self.request_timeout:g} seconds.")
        for each in [each for each in self._open if now - each.since > each.patience]:
            each.drop(late)
        self._free_memory()


class Connection(HttpToolsProtocol):
    """uvicorn's protocol, which also keeps track of what its caller is costing."""

    def __init__(self, peers: Connections, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._peers = peers
        self.since = monotonic()
        """When the connection opened, or its latest request began or finished arriving."""
        self.patience = peers.request_timeout
        """How long after `since` it is closed. A caller cannot gain time by trickling bytes."""
        self._is_receiving = False
        self._head_bytes = 0  # All that is not body: trailers and the framing of chunks count too.
        self._body_bytes = 0
        self._unanswered: list[tuple[RequestResponseCycle, int]] = []
        self.headers = []

    @property
    def is_being_served(self) -> bool:
        return bool(self._unanswered) and not self.flow.write_paused

    @property
    def buffered_bytes(self) -> int:
        """Leaves out a whole request that the dispatcher has taken, which has limits of its own."""
        size = self.transport.get_write_buffer_size()
        if self._is_receiving:
            size += self._request_bytes()
        for _, request_bytes in self._unanswered[1:]:
            size += request_bytes + REQUEST_OVERHEAD_BYTES
        return size

    def drop(self, refusal: Refusal) -> None:
        """Close at once. A caller who is partway through a request is told why."""
        has_reply = self.cycle and self.cycle.scope is self.scope and self.cycle.response_started
        is_owed_a_reply = self._is_receiving and not (has_reply or self._unanswered)
        # The transport's own `close` waits for the caller to read, and `abort` does not end that.
        with suppress(OSError), self.transport.get_extra_info("socket").dup() as raw:
            if is_owed_a_reply and not self.transport.get_write_buffer_size():
                metrics.ERRORS.labels(refusal.reason).inc()
                raw.send(_as_reply(refusal), socket.MSG_DONTWAIT)
            raw.shutdown(socket.SHUT_RDWR)
        self.transport.abort()
        self._abandon()

    @override
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._peers.add(self)

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._abandon()

    @override
    def data_received(self, data: bytes | memoryview) -> None:
        # In slices, because one read can hold tens of thousands of headers or requests.
        for start in range(0, len(data), SLICE_BYTES):
            piece = data[start : start + SLICE_BYTES]
            self._start_clock()
            self._head_bytes += len(piece)
            super().data_received(piece)
            if self.transport.is_closing():
                return
            if self._is_receiving and self._is_head_too_large():
                self.drop(HEAD_TOO_LARGE)
                return
        self._peers.note_buffered(len(data) + len(self.pipeline) * REQUEST_OVERHEAD_BYTES)

    @override
    def on_message_begin(self) -> None:
        self._start_clock()
        super().on_message_begin()

    @override
    def on_headers_complete(self) -> None:
        if self._is_head_too_large() or len(self.pipeline) >= MAX_PIPELINED:
            self.drop(HEAD_TOO_LARGE)
            raise ConnectionAbortedError  # This stops the parser.
        super().on_headers_complete()

    @override
    def on_body(self, body: bytes) -> None:
        self._head_bytes -= len(body)
        if not self.cycle.response_complete:  # The rest of a refused body is thrown away.
            self._body_bytes += len(body)
            super().on_body(body)

    @override
    def on_message_complete(self) -> None:
        super().on_message_complete()
        self.since, self.patience, self._is_receiving = monotonic(), KEEP_ALIVE_SECONDS, False
        if self.cycle.response_complete:
            self._forget_request()
        else:
            self._unanswered.append((self.cycle, self._request_bytes()))
        self._head_bytes = self._body_bytes = 0

    @override
    def on_response_complete(self) -> None:
        super().on_response_complete()
        del self._unanswered[:1]
        if not (self._unanswered or self._is_receiving):
            self._forget_request()

    @override
    def send_400_response(self, msg: str) -> None:
        if not self.transport.is_closing():
            self.drop(Refusal(400, "The request is not valid HTTP, or its URL is over 64 KB."))

    def _start_clock(self) -> None:
        if not self._is_receiving:
            self.since, self.patience = monotonic(), self._peers.request_timeout
            self._is_receiving = True

    def _request_bytes(self) -> int:
        return self._head_bytes + self._body_bytes + len(self.headers) * HEADER_OVERHEAD_BYTES

    def _is_head_too_large(self) -> bool:
        # The slice in hand is counted whole, though some of it may turn out to be body.
        return self._head_bytes > MAX_HEAD_BYTES + SLICE_BYTES or len(self.headers) > MAX_HEADERS

    def _forget_request(self) -> None:
        """uvicorn would keep it for as long as the connection is idle."""
        self.url, self.headers = b"", []
        self.cycle = self.scope = None  # type: ignore[assignment]

    def _abandon(self) -> None:
        """Free the buffers now: hundreds of connections can fill theirs in one turn of the loop."""
        self._peers.discard(self)
        # Of several pipelined requests, uvicorn would tell only the last that the caller has gone.
        for cycle in [self.cycle, *(cycle for cycle, _ in self._unanswered)]:
            if cycle:
                cycle.disconnected, cycle.body = True, bytearray()
                cycle.message_event.set()
        self.pipeline.clear()
        self._unanswered.clear()
        self._forget_request()
        self._unset_keepalive_if_required()
        self.parser = None  # type: ignore[assignment]


def _as_reply(refusal: Refusal) -> bytes:
    body = orjson.dumps({"detail": refusal.detail})
    headers = [
        (b"content-type", b"application/json"),
        (b"content-length", b"%d" % len(body)),
        (b"connection", b"close"),
        *refusal.headers,
    ]
    lines = b"".join(b"%s: %s\r\n" % header for header in headers)
    return STATUS_LINE[refusal.status] + lines + b"\r\n" + body
