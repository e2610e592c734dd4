"""Deletes sessions, and keeps their logged events out of exports. See `deletions.lua`.

A deletion takes room in the log, so it is logged only for a session that has events there. An
index says which sessions those are. It follows the log from behind, so storing an event costs
nothing more, and it covers events that were logged by a release that kept no index.
"""

import asyncio
from collections.abc import Collection

from app.storage import event_log, keys
from app.storage.database import Database, Script
from app.storage.errors import SlotMoving

SCRIPT = Script("deletions.lua")


async def update_indexes(database: Database) -> None:
    """Done between requests, so that a deletion finds little left to index."""
    calls = (_run(database, bucket, ()) for bucket in database.buckets)
    for result in await asyncio.gather(*calls, return_exceptions=True):
        if result is not None and not isinstance(result, SlotMoving):
            raise result


async def delete(database: Database, bucket: int, session_ids: Collection[str]) -> None:
    try:
        await _run(database, bucket, session_ids)
    except SlotMoving:
        await _delete_key_by_key(database, bucket, session_ids)


async def _run(database: Database, bucket: int, session_ids: Collection[str]) -> None:
    names = [keys.log(bucket), keys.index(bucket), keys.index_cursor(bucket)]
    names += [keys.session(bucket, session_id) for session_id in session_ids]
    while await database.run(SCRIPT, names, *session_ids):
        pass


async def _delete_key_by_key(database: Database, bucket: int, session_ids: Collection[str]) -> None:
    cursor = await database.command("GET", keys.index_cursor(bucket)) or event_log.START
    latest_records = {
        entry.session_id: entry.record
        async for entry in event_log.entries(database, bucket, cursor, "+")
        if entry.session_id in session_ids
    }
    for session_id in session_ids:
        await database.command("DEL", keys.session(bucket, session_id))
        is_indexed = await database.command("ZSCORE", keys.index(bucket), session_id)
        if latest_records.get(session_id, is_indexed):
            await event_log.add(database, bucket, session_id, "")
