"""Visitors' histories. `sessions.lua` is the other half."""

from collections.abc import Awaitable, Sequence
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any, Literal, NamedTuple

import orjson

from app import metrics
from app.settings import Settings
from app.storage import deletions, errors, event_log, keys
from app.storage.batcher import RedisBatcher
from app.storage.database import Database, Script
from app.storage.records import event_of, untimed_record
from nextclick import Event

SCRIPT = Script("sessions.lua")
MAX_LIGHT_EVENTS = 16

_Traffic = Literal["light", "bulk", "deletions"]
"""A bucket has a batcher for each, so that a visitor never queues behind another caller's bulk."""


class _Operation(NamedTuple):
    session_id: str
    weight: int = 0
    events: Sequence[Event] = ()
    read: bool = False


class SessionStore:
    """Every method raises `RedisUnavailable` if Redis does not confirm it in time."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings
        self._batchers: dict[tuple[int, _Traffic], RedisBatcher[_Operation]] = {}

    async def history(self, session_id: str) -> list[Event]:
        _, records = await self._submit("light", _Operation(session_id, read=True))
        return list(map(event_of, records))

    async def append(
        self, session_id: str, events: Sequence[Event], *, read: bool = False
    ) -> tuple[list[bool], list[Event]]:
        """Gives whether each event was new and, with `read`, the history that results.

        An event with no time, or a later one than Redis's clock, gets the time of its arrival.
        """
        traffic: _Traffic = "light" if len(events) <= MAX_LIGHT_EVENTS else "bulk"
        operation = _Operation(session_id, len(events), events, read)
        are_new, records = await self._submit(traffic, operation)
        return are_new, list(map(event_of, records))

    async def forget(self, session_id: str) -> None:
        await self._submit("deletions", _Operation(session_id, weight=1))

    def _submit(
        self, traffic: _Traffic, operation: _Operation
    ) -> Awaitable[tuple[list[bool], list[Any]]]:
        bucket = keys.bucket_of(operation.session_id, self._database.buckets)
        batcher = self._batchers.get((bucket, traffic))
        if batcher is None:
            send = partial(self._delete if traffic == "deletions" else self._send, bucket)
            timeouts = self._settings.redis_read_timeout, self._settings.redis_write_timeout
            batcher = self._batchers[bucket, traffic] = RedisBatcher(send, *timeouts)
        return batcher.submit(operation)

    async def _delete(self, bucket: int, operations: list[_Operation]) -> list[Any]:
        await deletions.delete(self._database, bucket, {each.session_id for each in operations})
        return [None] * len(operations)

    async def _send(self, bucket: int, operations: list[_Operation]) -> list[Any]:
        started = perf_counter()
        try:
            results = await self._run(bucket, operations, [keys.log(bucket), keys.dropped(bucket)])
        except errors.SlotMoving:
            results = [await self._send_key_by_key(bucket, each) for each in operations]
        metrics.REDIS_SECONDS.observe(perf_counter() - started)
        metrics.REDIS_BATCH.observe(len(operations))
        return results

    async def _run(self, bucket: int, operations: list[_Operation], names: list[str]) -> list[Any]:
        settings = self._settings
        described = [_describe(operation, bucket, names) for operation in operations]
        reply = await self._database.run(
            SCRIPT,
            names,
            orjson.dumps(described),
            settings.session_ttl,
            settings.max_session_events,
            settings.event_id_ttl,
            event_log.bucket_cap(self._database, settings),
        )
        results = [
            errors.refusal(each) if type(each) is str else each for each in orjson.loads(reply)
        ]
        if errors.RedisReadOnly in map(type, results):
            await self._database.leave_replica()
        return results

    async def _send_key_by_key(self, bucket: int, operation: _Operation) -> Any:
        """The script's steps one at a time, since a migrating slot takes only single keys.

        Event ids are marked last, so a failure midway can repeat an event but cannot lose one.
        """
        database, session_id = self._database, operation.session_id
        are_new, marks, fresh = [], set(), []
        for event in operation.events:
            is_new = True
            if event.event_id is not None:
                mark = keys.event_mark(bucket, session_id, event.event_id)
                is_new = mark not in marks and not await database.command("EXISTS", mark)
                if is_new:
                    marks.add(mark)
            are_new.append(is_new)
            if is_new:
                fresh.append(replace(event, event_id=None))
        [result] = await self._run(bucket, [operation._replace(events=fresh)], [])
        if isinstance(result, Exception):
            return result
        records, history = result
        for record in records:
            await event_log.add(database, bucket, session_id, orjson.dumps(record).decode())
        for mark in marks:
            await database.command("SET", mark, 1, "EX", self._settings.event_id_ttl)
        if records:
            await event_log.trim(database, bucket, event_log.bucket_cap(database, self._settings))
        return are_new, history


def _describe(operation: _Operation, bucket: int, names: list[str]) -> dict[str, Any]:
    """The operation as the script reads it. Adds its keys to `names`; Lua counts from 1."""
    session_id = operation.session_id
    names.append(keys.session(bucket, session_id))
    described: dict[str, Any] = {"key": len(names), "read": operation.read}
    if not operation.weight:
        return described
    events = []
    for event in operation.events:
        entry: dict[str, Any] = {"rest": untimed_record(event)}
        if event.microseconds is not None:
            entry["time"] = event.microseconds
        if event.event_id is not None:
            names.append(keys.event_mark(bucket, session_id, event.event_id))
            entry["mark"] = len(names)
        events.append(entry)
    described.update(id=session_id, events=events)
    return described
