"""The one way by which a request reaches a handler.

The routes are declared in FastAPI's terms, from which it writes the OpenAPI document. It serves
none of them: its middleware, routing and dependency solving cost more than the model does.
"""

import asyncio
from collections.abc import Iterable, Sequence
from functools import partial
from time import perf_counter
from typing import Any

import orjson
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from app import metrics
from app.api.access import Access, Level, Routes
from app.api.endpoint import Endpoint
from app.api.paths import PathTable
from app.api.refusals import OUTAGES, REASONS, Header, Refusal, invalid, overloaded, refusal_for
from app.api.schemas import MAX_BODY_BYTES
from app.settings import Settings

JSON_HEADERS = [(b"content-type", b"application/json"), (b"cache-control", b"no-store")]
LARGE_REQUEST_BYTES = 8 * 1024
MAX_PENDING_BYTES = 32 * 1024 * 1024
TURNS_BETWEEN_LARGE_REQUESTS = 4


class Dispatcher:
    def __init__(self, routers: Iterable[Routes], settings: Settings, lifespan: ASGIApp) -> None:
        self._lifespan = lifespan
        self._access = Access(settings)
        self._max_pending = settings.max_pending
        self._pending = 0
        self._pending_bytes = 0
        self._large_requests = asyncio.Lock()
        self._paths: PathTable[Endpoint] = PathTable()
        for router in routers:
            for route in router.routes:
                endpoint = Endpoint(route, router.level)
                self._paths.add(endpoint.method, endpoint.path, endpoint)
        for reason in (*REASONS.values(), *OUTAGES):
            metrics.ERRORS.labels(reason)  # A series must start at 0 for its first rise to show.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._lifespan(scope, receive, send)
        by_method, ids = self._paths.find(scope["raw_path"])
        if not by_method:
            return await _respond(send, 404, {"detail": "Not Found"}, ())
        endpoint = by_method.get("GET" if scope["method"] == "HEAD" else scope["method"])
        if endpoint is None:
            allowed = [(b"allow", ", ".join(by_method).encode())]
            return await _respond(send, 405, {"detail": "Method Not Allowed"}, allowed)

        started = perf_counter()
        headers: Sequence[Header] = ()
        try:
            status, reply = endpoint.status, await self._answer(endpoint, ids, scope, receive)
        except Exception as error:
            refusal = refusal_for(error)
            metrics.ERRORS.labels(refusal.reason).inc()
            status, reply, headers = refusal.status, {"detail": refusal.detail}, refusal.headers
            # Its traceback holds the body, which would stay until the next garbage collection.
            del refusal
        if isinstance(reply, Response):
            status = reply.status_code
            await reply(scope, receive, send)
        else:
            await _respond(send, status, reply, headers)
        return endpoint.record(status, perf_counter() - started)

    async def _answer(
        self, endpoint: Endpoint, ids: list[bytes], scope: Scope, receive: Receive
    ) -> Any:
        query, body = scope["query_string"], b""
        self._access.check_key(endpoint.level, scope["headers"], query)
        if endpoint.takes_body:
            self._access.check_origin(scope["headers"])
            # Before it takes a place in the queue, which slow uploads could otherwise fill.
            body = await _read_body(receive)
        size = len(query) + len(body)
        is_large = size > LARGE_REQUEST_BYTES
        places = int(endpoint.level is not Level.OPEN)
        if places and not self._has_room(is_large):
            raise overloaded()
        self._pending += places
        self._pending_bytes += size
        try:
            if is_large:
                await self._let_others_pass()
            arguments = endpoint.read(ids, query, body)
            if endpoint.asks_if_admin:
                arguments["is_admin"] = partial(self._access.is_admin, scope["headers"])
            return await endpoint.handler(**arguments)
        finally:
            self._pending -= places
            self._pending_bytes -= size

    def _has_room(self, is_large: bool) -> bool:
        if not is_large:
            return self._pending < self._max_pending
        # Large requests leave half of the places to the others, however many of them wait.
        return self._pending < self._max_pending / 2 and self._pending_bytes < MAX_PENDING_BYTES

    async def _let_others_pass(self) -> None:
        """Admit large requests one at a time, a few turns of the event loop apart.

        A request needs several turns, and would otherwise wait at each for all the large ones that
        had arrived. Turns in which nothing else is waiting take microseconds.
        """
        async with self._large_requests:
            for _ in range(TURNS_BETWEEN_LARGE_REQUESTS):
                await asyncio.sleep(0)


async def _read_body(receive: Receive) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise invalid("The connection closed before the body was complete", "body")
        body += message.pop("body")  # Or it is held twice while we wait for more.
        if len(body) > MAX_BODY_BYTES:
            raise Refusal(413, f"The body must be at most {MAX_BODY_BYTES} bytes.")
        if not message.get("more_body"):
            return bytes(body)


async def _respond(send: Send, status: int, reply: Any, extra: Sequence[Header]) -> None:
    body, headers = b"", []
    if reply is not None:
        body = orjson.dumps(reply, option=orjson.OPT_UTC_Z)
        headers = [*JSON_HEADERS, (b"content-length", b"%d" % len(body)), *extra]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
