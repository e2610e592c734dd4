"""Availability as set by `PATCH /items`, and this worker's copy of it."""

import asyncio
from collections.abc import Mapping
from itertools import batched
from typing import Protocol

from app.storage import keys
from app.storage.database import Database, Script
from model_store.errors import NextclickError

MAX_OVERRIDES = 5_000_000
PAGE = 1000
SCRIPT = Script("stock.lua")


class TooManyOverrides(NextclickError):
    pass


class Follower(Protocol):
    def set_availability(self, overrides: Mapping[str, bool]) -> None: ...


class Stock:
    """Redis keeps the items in order of change, so a poll costs only as much as has changed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._overrides: dict[str, bool] = {}
        self._followers: list[Follower] = []
        self._newest_score = 0
        self._one_at_a_time = asyncio.Lock()

    def __len__(self) -> int:
        return len(self._overrides)

    async def change(self, changes: Mapping[str, bool]) -> None:
        pairs = [part for item_id, is_in in changes.items() for part in (item_id, str(int(is_in)))]
        async with self._one_at_a_time:
            if not await self._database.run(SCRIPT, [keys.STOCK], MAX_OVERRIDES, *pairs):
                raise TooManyOverrides(
                    f"Availability can be set for at most {MAX_OVERRIDES:,} different items."
                )
        await self.catch_up()

    async def catch_up(self) -> None:
        async with self._one_at_a_time:
            while await self._read_page() == PAGE:
                pass

    async def attach(self, follower: Follower) -> None:
        """Give it what is known, a page at a time so that requests go on, and all later changes."""
        self._followers.append(follower)
        for page in batched(list(self._overrides), PAGE, strict=False):
            follower.set_availability({item_id: self._overrides[item_id] for item_id in page})
            await asyncio.sleep(0)

    def detach(self, follower: Follower) -> None:
        self._followers.remove(follower)

    async def _read_page(self) -> int:
        newer = f"({self._newest_score}", "+inf"
        flat = await self._database.command(
            "ZRANGEBYSCORE", keys.STOCK, *newer, "WITHSCORES", "LIMIT", 0, PAGE
        )
        if flat:
            scores = [int(float(score)) for score in flat[1::2]]
            changes = {item: score % 2 == 1 for item, score in zip(flat[::2], scores, strict=True)}
            self._overrides.update(changes)
            for follower in self._followers:
                follower.set_availability(changes)
            self._newest_score = scores[-1]
        return len(flat) // 2
