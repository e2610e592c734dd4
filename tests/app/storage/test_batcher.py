import asyncio
import time
from types import SimpleNamespace

import pytest

from app.storage.batcher import MAX_BATCH_WEIGHT, RedisBatcher
from app.storage.database import RedisUnavailable

READ, WRITE = SimpleNamespace(weight=0), SimpleNamespace(weight=1)


class HeldCalls:
    def __init__(self):
        self.sizes, self.may_answer = [], asyncio.Event()

    async def __call__(self, operations):
        self.sizes.append(len(operations))
        await self.may_answer.wait()
        return ["done"] * len(operations)


def test_a_lone_request_leaves_at_once_and_later_ones_share_bounded_calls():
    async def scenario():
        calls = HeldCalls()
        lane = RedisBatcher(calls, 60, 60)
        replies = [lane.submit(READ)]
        await asyncio.sleep(0)
        assert calls.sizes == [1]
        replies += [lane.submit(WRITE) for _ in range(MAX_BATCH_WEIGHT + 3)]
        replies += [lane.submit(SimpleNamespace(weight=500)) for _ in range(3)]
        calls.may_answer.set()
        await asyncio.gather(*replies)
        assert calls.sizes == [1, MAX_BATCH_WEIGHT, 4, 1, 1]

    asyncio.run(scenario())


def test_a_blocked_event_loop_is_not_taken_for_a_slow_redis():
    async def scenario():
        calls = HeldCalls()
        reply = RedisBatcher(calls, 0.01, 60).submit(READ)
        time.sleep(0.05)
        for _ in range(3):
            await asyncio.sleep(0)
        calls.may_answer.set()
        assert await reply == "done"

    asyncio.run(scenario())


def test_a_write_that_was_refused_while_it_waited_is_never_sent():
    async def scenario():
        calls = HeldCalls()
        lane = RedisBatcher(calls, 0.01, 0.02)
        in_flight = lane.submit(WRITE)
        await asyncio.sleep(0)
        for reply in (in_flight, lane.submit(WRITE)):
            with pytest.raises(RedisUnavailable):
                await reply
        calls.may_answer.set()
        assert await lane.submit(WRITE) == "done"
        assert calls.sizes == [1, 1]

    asyncio.run(scenario())
