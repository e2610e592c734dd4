"""Open-loop load: requests arrive at random, at a set rate, however slow the replies are.

Latency counts from the moment that a request was due, so a stalled server cannot hide the
queue that it causes. Plain `select` keeps time to the microsecond; event loops round to 1 ms.
"""

import heapq
import random
import select
import socket
import time
from collections.abc import Sequence
from dataclasses import dataclass

import httptools

from benchmarks.load.rig import HOST
from benchmarks.load.traffic import Request

MAX_CONNECTIONS = 256
RETRY_SECONDS = 1.0
NO_REPLY = 0


@dataclass(slots=True)
class Outcome:
    request: Request
    due: float
    attempts: int = 0
    status: int = NO_REPLY
    seconds: float = float("inf")
    fallback: bool = False
    answered_at: float = float("nan")
    """By `time.perf_counter`."""

    @property
    def succeeded(self) -> bool:
        return 200 <= self.status < 300


class Connection(socket.socket):
    def __init__(self) -> None:
        super().__init__()
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.parser = httptools.HttpResponseParser(self)
        self.body = b""
        self.status: int | None = None
        self.reusable = False

    def on_body(self, body: bytes) -> None:
        self.body += body

    def on_message_complete(self) -> None:
        self.status = self.parser.get_status_code()
        self.reusable = self.parser.should_keep_alive()

    def receive(self) -> None:
        """Sets `status` once the reply is whole, or the connection is lost."""
        try:
            data = self.recv(65536)
        except OSError:
            data = b""
        if data:
            self.parser.feed_data(data)
        else:
            self.status, self.reusable = NO_REPLY, False


class Pool:
    def __init__(self, port: int) -> None:
        self.port = port
        self.idle: list[Connection] = []
        self.busy: dict[Connection, int] = {}

    def send(self, number: int, message: bytes) -> None:
        reused = bool(self.idle)
        connection = self.idle.pop() if reused else Connection()
        connection.body, connection.status = b"", None
        self.busy[connection] = number
        try:
            if not reused:
                connection.connect((HOST, self.port))
            connection.sendall(message)
        except ConnectionError:
            pass  # The socket is now readable, and reading it reports the loss.

    def replies(self, timeout: float) -> list[tuple[int, int, bytes]]:
        """The (request number, status, body) of whatever completes within the timeout."""
        replies = []
        for connection in select.select([*self.busy, *self.idle], [], [], timeout)[0]:
            if connection not in self.busy:  # The server has closed an idle connection.
                self.idle.remove(connection)
                connection.close()
                continue
            connection.receive()
            if connection.status is None:
                continue
            replies.append((self.busy.pop(connection), connection.status, connection.body))
            if connection.reusable:
                self.idle.append(connection)
            else:
                connection.close()
        return replies

    def close(self) -> None:
        for connection in [*self.idle, *self.busy]:
            connection.close()


def offer(
    port: int, requests: Sequence[Request], rate: float, *, grace: float, retry: bool = False
) -> list[Outcome]:
    """Send each request once; with `retry`, again after a 503 or a lost connection.

    Whatever is unanswered `grace` seconds after the last arrival keeps an infinite latency.
    """
    messages = [bytes(request) for request in requests]
    arrivals, due, outcomes = random.Random(0), 0.0, []
    for request in requests:
        due += arrivals.expovariate(rate)
        outcomes.append(Outcome(request, due))
    waiting = [(outcome.due, number) for number, outcome in enumerate(outcomes)]

    pool, started = Pool(port), time.perf_counter()
    while (waiting or pool.busy) and (now := time.perf_counter() - started) < due + grace:
        pause = 0.1
        if waiting and len(pool.busy) < MAX_CONNECTIONS:
            pause = min(max(waiting[0][0] - now, 0), pause)
            if pause == 0:
                number = heapq.heappop(waiting)[1]
                pool.send(number, messages[number])
        for number, status, body in pool.replies(pause):
            outcome, now = outcomes[number], time.perf_counter() - started
            outcome.attempts += 1
            outcome.status, outcome.fallback = status, b'"source":"popular"' in body
            if outcome.succeeded:
                outcome.seconds, outcome.answered_at = now - outcome.due, started + now
            elif retry and status in (NO_REPLY, 503):
                heapq.heappush(waiting, (now + RETRY_SECONDS, number))
    pool.close()
    return outcomes
