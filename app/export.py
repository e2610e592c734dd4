"""Moves the events that Redis has logged into a file that `train` reads, each exactly once.

A run writes a hidden file, commits in Redis (the new cursors and the file's name, in one step),
gives the file its real name, and only then trims the log. After a crash the next run finishes a
hidden file that was committed, and deletes one that was not.
"""

import asyncio
import gzip
import os
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import orjson

from app.settings import Settings
from app.storage import event_log, keys
from app.storage.change_log import ChangeLog
from app.storage.database import Database, Script
from app.storage.private_redis import FOLDER, redis_url
from app.storage.records import details_of, event_of
from app.storage.times import from_microseconds
from model_store import ModelStore, disk
from model_store.errors import NextclickError

FORMAT_VERSION = 2
TIMEOUT_SECONDS = 30
CLOCK_SLACK_MICROSECONDS = 1_000_000
SCRIPT = Script("export.lua")


@dataclass(frozen=True)
class ExportResult:
    path: Path | None
    """None if there was nothing new."""
    events: int
    forgotten: int
    """Events left out because their session was deleted."""
    dropped: int
    """Events that the log's cap pushed out since the last export."""


def export_events(directory: Path, settings: Settings) -> ExportResult:
    store = ModelStore(settings.store)
    if not settings.redis_url:
        _require_private_redis(settings.store)
    try:
        if directory.is_file():
            raise NextclickError(f"{directory} is a file. Name a folder for the exports.")
        directory.mkdir(parents=True, exist_ok=True)
        with disk.exclusive_lock(directory / ".lock"), redis_url(settings) as url:
            return asyncio.run(
                _connect_and_export(Database(url, TIMEOUT_SECONDS), directory, store)
            )
    except OSError as error:
        raise NextclickError(
            f"Cannot write to {directory}: {error.strerror}. No event is lost; "
            "mend that and export to the same folder again."
        ) from error


def _require_private_redis(store: Path) -> None:
    try:
        (store / FOLDER).stat()  # Unlike `is_dir`, it tells a missing folder from a forbidden one.
    except FileNotFoundError, NotADirectoryError:
        raise NextclickError(
            f"{store} has no private Redis. Pass the --store or the --redis-url "
            "that `nextclick serve` uses."
        ) from None
    except OSError as error:
        raise NextclickError(
            f"Cannot read {store}: {error.strerror}. Export as the user who runs `nextclick serve`."
        ) from error


async def _connect_and_export(
    database: Database, directory: Path, store: ModelStore
) -> ExportResult:
    try:
        await database.connect()
        # Replicas mount the store read-only, so this is when it learns of their live changes.
        if store.live() and os.access(store.root, os.W_OK):
            await ChangeLog(database).copy_to(store.feeds.changes)
        return await _export(database, directory)
    finally:
        await database.close()


async def _export(database: Database, directory: Path) -> ExportResult:
    run = secrets.token_hex(8)
    flat = await database.run(SCRIPT, [keys.EXPORT], "begin", run)
    state = dict(zip(flat[::2], flat[1::2], strict=True))
    for left_over in directory.glob(".events-*.part"):
        if left_over.name in state:
            await _reveal(database, left_over)
        else:
            left_over.unlink()

    hidden = directory / f".events-{datetime.now(UTC):%Y%m%dT%H%M%S%f}Z.jsonl.gz.part"
    cursors: dict[int, str] = {}
    events = forgotten = 0
    with gzip.open(hidden, "wb", compresslevel=5) as file:
        for bucket in database.buckets:
            after = state.get(f"cursor:{bucket}", event_log.START)
            cursors[bucket] = await event_log.newest_id(database, bucket) or after
            written, left_out = await _copy(database, bucket, after, cursors[bucket], file.write)
            events, forgotten = events + written, forgotten + left_out
    disk.sync(hidden)
    disk.sync(directory)

    dropped = await event_log.dropped(database)
    changes = {f"cursor:{bucket}": cursor for bucket, cursor in cursors.items()}
    changes["dropped"] = str(dropped)
    if events:
        changes[hidden.name] = "committed"
    else:
        hidden.unlink()
    fields = [part for pair in changes.items() for part in pair]
    if not await database.run(SCRIPT, [keys.EXPORT], "commit", run, *fields):
        hidden.unlink(missing_ok=True)
        raise NextclickError("Another export began meanwhile, and takes these events instead.")

    path = await _reveal(database, hidden) if events else None
    for bucket, cursor in cursors.items():
        await event_log.discard(database, bucket, cursor)
    return ExportResult(path, events, forgotten, max(dropped - int(state.get("dropped", 0)), 0))


async def _copy(
    database: Database, bucket: int, after: str, upto: str, write: Callable[[bytes], int]
) -> tuple[int, int]:
    """Write a stretch of one log in order of arrival; count the events written and left out."""
    last_deletion = {
        entry.session_id: entry.id
        async for entry in event_log.entries(database, bucket, after, upto)
        if not entry.record
    }
    written = left_out = 0
    async for entry in event_log.entries(database, bucket, after, upto):
        if not entry.record:
            if last_deletion[entry.session_id] == entry.id:
                del last_deletion[entry.session_id]
        elif entry.session_id in last_deletion:
            left_out += 1
        else:
            write(_line(entry))
            written += 1
    return written, left_out


def _line(entry: event_log.Entry) -> bytes:
    event = event_of(orjson.loads(entry.record))
    microseconds = event.microseconds or entry.arrival
    # Release 0.1.0 logged whatever time the caller gave. The slack spares sound times, which are
    # finer than the log's own.
    if microseconds > entry.arrival + CLOCK_SLACK_MICROSECONDS:
        microseconds = entry.arrival
    row = {
        "session_id": entry.session_id,
        "item_id": event.item_id,
        "timestamp": f"{from_microseconds(microseconds):%Y-%m-%dT%H:%M:%S.%f}Z",
        "event_type": event.type,
        **details_of(event),
        "nextclick_export": FORMAT_VERSION,
    }
    return orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)


async def _reveal(database: Database, hidden: Path) -> Path:
    path = hidden.rename(hidden.with_name(hidden.stem.removeprefix(".")))
    disk.sync(path.parent)
    await database.command("HDEL", keys.EXPORT, hidden.name)
    return path
