"""Visitors' histories. `sessions.lua` is the other half."""

from collections.abc import Awaitable, Sequence
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import orjson

from app import metrics
from app.settings import Settings
from app.storage import keys
from app.storage.database import Database, RedisFull, RedisUnavailable, Script
from app.storage.event_log import bucket_cap
from app.storage.lane import Lane

SCRIPT = Script("sessions.lua")

Record = tuple[int, str, str | None]
"""A stored event: microseconds since the epoch, item id, type."""


class NewEvent(NamedTuple):
    item_id: str
    type: str | None = None
    microseconds: int | None = None
    event_id: str | None = None


class _Operation(NamedTuple):
    session_id: str
    weight: int = 0
    events: Sequence[NewEvent] = ()
    read: bool = False
    forget: bool = False


class SessionStore:
    """Every method raises `RedisUnavailable` if Redis does not confirm it in time."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings
        timeouts = settings.redis_read_timeout, settings.redis_write_timeout
        self._lanes: list[Lane[_Operation]] = [
            Lane(partial(self._send, bucket), *timeouts) for bucket in range(keys.CLUSTER_BUCKETS)
        ]

    async def history(self, session_id: str) -> list[Record]:
        return (await self._submit(_Operation(session_id, read=True)))[1]

    async def append(
        self, session_id: str, events: Sequence[NewEvent], *, read: bool = False
    ) -> tuple[list[bool], list[Record]]:
        """Gives whether each event was new and, with `read`, the history that results."""
        return await self._submit(_Operation(session_id, len(events), events, read))

    async def forget(self, session_id: str) -> None:
        await self._submit(_Operation(session_id, weight=1, forget=True))

    def _submit(self, operation: _Operation) -> Awaitable[tuple[list[bool], list[Record]]]:
        bucket = keys.bucket_of(operation.session_id, self._database.buckets)
        return self._lanes[bucket].submit(operation)

    async def _send(self, bucket: int, operations: list[_Operation]) -> list[Any]:
        started, settings = perf_counter(), self._settings
        names = [keys.log(bucket), keys.dropped(bucket)]
        described = [_describe(operation, bucket, names) for operation in operations]
        reply = await self._database.run(
            SCRIPT,
            names,
            orjson.dumps(described),
            settings.session_ttl,
            settings.max_session_events,
            settings.event_id_ttl,
            bucket_cap(self._database, settings),
        )
        metrics.REDIS_SECONDS.observe(perf_counter() - started)
        metrics.REDIS_BATCH.observe(len(operations))
        return [_fault(result) if type(result) is str else result for result in orjson.loads(reply)]


def _describe(operation: _Operation, bucket: int, names: list[str]) -> dict[str, Any]:
    """The operation as the script reads it. Adds its keys to `names`; Lua counts from 1."""
    session_id = operation.session_id
    names.append(keys.session(bucket, session_id))
    described: dict[str, Any] = {"key": len(names), "read": operation.read}
    if not operation.weight:
        return described
    events = []
    for event in operation.events:
        entry: dict[str, Any] = {"rest": orjson.dumps((event.item_id, event.type))[1:].decode()}
        if event.microseconds is not None:
            entry["time"] = event.microseconds
        if event.event_id is not None:
            names.append(keys.event_mark(bucket, session_id, event.event_id))
            entry["mark"] = len(names)
        events.append(entry)
    described.update(id=session_id, events=events, forget=operation.forget)
    return described


def _fault(message: str) -> RedisUnavailable:
    if "OOM" in message:
        return RedisFull()
    return RedisUnavailable(f"Redis refused the command ({message.partition(' ')[0]}).")
