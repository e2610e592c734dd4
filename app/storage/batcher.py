"""Lets waiting requests share one Redis call, and keeps them from waiting long."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from app.storage.errors import RedisUnavailable

MAX_BATCH_WEIGHT = 512
# A reader's wait is counted in several short ticks. However long the event loop was busy, that
# costs one tick, so a busy worker does not mistake its own delay for Redis's.
READ_TICKS = 6
TOO_SLOW = "Redis did not answer in time."


class Operation(Protocol):
    @property
    def weight(self) -> int:
        """How many writes it makes: 0 for a read."""


class _Batch[Op: Operation]:
    """Operations that travel together, under one timer."""

    def __init__(self, read_timeout: float, write_timeout: float) -> None:
        self._waiting: list[tuple[Op, asyncio.Future[Any]]] = []
        self._weight = 0
        self._is_open = True
        self._is_too_late_to_read = False
        self._loop = asyncio.get_running_loop()
        self._tick_seconds = read_timeout / READ_TICKS
        self._write_deadline = self._loop.time() + write_timeout
        self._timer = self._loop.call_later(self._tick_seconds, self._tick, READ_TICKS - 1)

    def takes(self, operation: Op) -> bool:
        """Redis does nothing else while it runs a batch, so the weight bounds others' wait."""
        return self._is_open and self._weight + (operation.weight or 1) <= MAX_BATCH_WEIGHT

    def add(self, operation: Op) -> asyncio.Future[Any]:
        reply = self._loop.create_future()
        if self._is_too_late_to_read and not operation.weight:
            reply.set_exception(RedisUnavailable(TOO_SLOW))
            return reply
        self._waiting.append((operation, reply))
        self._weight += operation.weight or 1
        return reply

    async def deliver(self, send: Callable[[list[Op]], Awaitable[list[Any]]]) -> None:
        live = [(operation, reply) for operation, reply in self._waiting if not reply.done()]
        try:
            results = await send([operation for operation, _ in live]) if live else []
        except Exception as error:
            results = [error] * len(live)
        self._timer.cancel()
        for (_, reply), result in zip(live, results, strict=True):
            if reply.done():
                continue
            if isinstance(result, Exception):
                reply.set_exception(result)
            else:
                reply.set_result(result)

    def _tick(self, ticks_left: int) -> None:
        if ticks_left:
            self._timer = self._loop.call_later(self._tick_seconds, self._tick, ticks_left - 1)
        else:
            self._is_too_late_to_read = True
            self._give_up(writes_too=False)
            self._timer = self._loop.call_at(self._write_deadline, self._give_up, True)

    def _give_up(self, writes_too: bool) -> None:
        if writes_too:
            self._is_open = False
        for operation, reply in self._waiting:
            if (writes_too or not operation.weight) and not reply.done():
                reply.set_exception(RedisUnavailable(TOO_SLOW))


class RedisBatcher[Op: Operation]:
    """One call is in flight at a time, and whatever arrives meanwhile goes in the next.

    So a lone request is sent at once, and batches grow with the load by themselves. `send`
    returns a result, or an exception, for each operation.
    """

    def __init__(
        self,
        send: Callable[[list[Op]], Awaitable[list[Any]]],
        read_timeout: float,
        write_timeout: float,
    ) -> None:
        self._send = send
        self._timeouts = read_timeout, write_timeout
        self._batches: deque[_Batch[Op]] = deque()
        self._sender: asyncio.Task[None] | None = None

    def submit(self, operation: Op) -> asyncio.Future[Any]:
        batches = self._batches
        if not batches or not batches[-1].takes(operation):
            batches.append(_Batch(*self._timeouts))
        if self._sender is None:
            self._sender = asyncio.create_task(self._send_all())
        return batches[-1].add(operation)

    async def _send_all(self) -> None:
        try:
            while self._batches:
                await self._batches.popleft().deliver(self._send)
                if self._batches:
                    await asyncio.sleep(0)  # Requests that have been read can still join the next.
        finally:
            self._sender = None
