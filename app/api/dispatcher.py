"""Serves the API's routes straight from ASGI, and hands everything else to FastAPI.

The routes are declared to FastAPI, which documents them. But its middleware, routing and
dependency solving cost more per request than the model does, so requests take this shorter way.
It also matches on the undecoded path, which lets an id hold a slash.
"""

from collections.abc import Iterable, Sequence
from time import perf_counter
from typing import Any

import orjson
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from app import metrics
from app.api.access import Access
from app.api.endpoint import Endpoint
from app.api.refusals import OUTAGES, REASONS, Header, Refusal, invalid, refusal_for
from app.api.schemas import MAX_BODY_BYTES

JSON_HEADERS = [(b"content-type", b"application/json"), (b"cache-control", b"no-store")]


class Dispatcher:
    def __init__(
        self, routes: Iterable[APIRoute], others: ASGIApp, access: Access, max_pending: int
    ) -> None:
        self._others = others
        self._access = access
        self._max_pending = max_pending
        self._pending = 0
        self._endpoints: dict[tuple[bytes, ...], dict[str, Endpoint]] = {}
        for route in routes:
            endpoint = Endpoint(route)
            shape, _ = _split(route.path.encode())
            self._endpoints.setdefault(shape, {})[endpoint.method] = endpoint
        for reason in (*REASONS.values(), *OUTAGES):
            metrics.ERRORS.labels(reason)  # A series must start at 0 for its first rise to show.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        shape, raw_id = _split(scope.get("raw_path", b""))
        by_method = self._endpoints.get(shape)
        if by_method is None:
            return await self._others(scope, receive, send)
        endpoint = by_method.get(scope["method"])
        if endpoint is None:
            allowed = [(b"allow", ", ".join(by_method).encode())]
            return await _respond(send, 405, {"detail": "Method Not Allowed"}, allowed)

        started = perf_counter()
        headers: Sequence[Header] = ()
        try:
            status, reply = endpoint.status, await self._answer(endpoint, raw_id, scope, receive)
        except Exception as error:
            refusal = refusal_for(error)
            metrics.ERRORS.labels(refusal.reason).inc()
            status, reply, headers = refusal.status, {"detail": refusal.detail}, refusal.headers
        await _respond(send, status, reply, headers)
        return endpoint.record(status, perf_counter() - started)

    async def _answer(
        self, endpoint: Endpoint, raw_id: bytes, scope: Scope, receive: Receive
    ) -> Any:
        arguments, key_in_url = endpoint.read_url(raw_id, scope["query_string"])
        if endpoint.is_admin:
            self._access.check_admin(scope["headers"])
        else:
            self._access.check_visitor(scope["headers"], key_in_url)
        body = None
        if endpoint.takes_body:
            self._access.check_origin(scope["headers"])
            # Before it takes a place in the queue, which slow uploads could otherwise fill.
            body = await _read_body(receive)
        if self._pending >= self._max_pending:
            raise Refusal(503, "The service is overloaded. Try again.", "overloaded")
        if body is not None:
            arguments["body"] = endpoint.read_body(body)
        self._pending += 1
        try:
            return await endpoint.handler(**arguments)
        finally:
            self._pending -= 1


def _split(path: bytes) -> tuple[tuple[bytes, ...], bytes]:
    """The path's shape and its id, which is always the second segment: /sessions/{id}/events."""
    segments = path.split(b"/")
    if len(segments) < 3:
        return tuple(segments), b""
    raw_id, segments[2] = segments[2], b"{id}"
    return tuple(segments), raw_id


async def _read_body(receive: Receive) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise invalid("The connection closed before the body was complete", "body")
        body += message["body"]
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
