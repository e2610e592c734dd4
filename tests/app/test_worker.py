import asyncio
from contextlib import suppress

from app.settings import Settings
from app.storage.database import Database
from app.worker import Worker
from tests.app.servers import RedisServer


def test_a_worker_stops_even_if_a_redis_call_swallows_its_cancellation(trained_store, tmp_path):
    """As `asyncio.wait_for` does on Python 3.11, if the call completes at that very moment."""

    async def start_and_stop(worker):
        calling = asyncio.Event()

        async def swallow_once():
            del worker.stock.catch_up
            calling.set()
            with suppress(asyncio.CancelledError):
                await asyncio.Future()

        async with asyncio.timeout(30), worker.running():
            worker.stock.catch_up = swallow_once
            await calling.wait()
        return asyncio.all_tasks() - {asyncio.current_task()}

    with RedisServer(tmp_path) as redis:
        worker = Worker(Settings(store=trained_store), Database(redis.url, timeout=5))
        assert asyncio.run(start_and_stop(worker)) == set()
