"""The streams of events that have not been exported yet, one for each bucket."""

import asyncio
from collections.abc import AsyncIterator
from typing import NamedTuple

from app.settings import Settings
from app.storage import keys
from app.storage.database import Database

PAGE = 1000
START = "0-0"


class Entry(NamedTuple):
    id: str
    session_id: str
    record: str
    """As stored in the session; empty where the visitor asked to be forgotten."""

    @property
    def arrival(self) -> int:
        """When Redis logged it, in microseconds, rounded down to a millisecond."""
        return int(self.id.partition("-")[0]) * 1000


def bucket_cap(database: Database, settings: Settings) -> int:
    return settings.max_log_events // len(database.buckets)


async def lengths(database: Database) -> list[int]:
    buckets = database.buckets
    return list(await asyncio.gather(*(database.command("XLEN", keys.log(b)) for b in buckets)))


async def dropped(database: Database) -> int:
    """How many entries the cap has ever pushed out."""
    buckets = database.buckets
    counts = await asyncio.gather(*(database.command("GET", keys.dropped(b)) for b in buckets))
    return sum(int(count or 0) for count in counts)


async def add(database: Database, bucket: int, session_id: str, record: str) -> None:
    await database.command("XADD", keys.log(bucket), "*", "s", session_id, "e", record)


async def trim(database: Database, bucket: int, cap: int) -> None:
    if lost := await database.command("XTRIM", keys.log(bucket), "MAXLEN", cap):
        await database.command("INCRBY", keys.dropped(bucket), lost)


async def newest_id(database: Database, bucket: int) -> str | None:
    newest = await database.command("XREVRANGE", keys.log(bucket), "+", "-", "COUNT", 1)
    return newest[0][0] if newest else None


async def entries(database: Database, bucket: int, after: str, upto: str) -> AsyncIterator[Entry]:
    log = keys.log(bucket)
    while page := await database.command("XRANGE", log, f"({after}", upto, "COUNT", PAGE):
        for entry_id, fields in page:
            yield Entry(entry_id, fields["s"], fields["e"])
        after = page[-1][0]


async def discard(database: Database, bucket: int, upto: str) -> None:
    milliseconds, sequence = upto.split("-")
    first_kept = f"{milliseconds}-{int(sequence) + 1}"
    await database.command("XTRIM", keys.log(bucket), "MINID", first_kept)
