import asyncio

from app.settings import Settings
from app.storage.database import Database
from app.worker import Worker
from tests.app.servers import RedisServer


def test_a_worker_stops_while_a_redis_call_hangs(trained_store, tmp_path):
    async def start_and_stop(worker):
        calling = asyncio.Event()

        async def hang():
            calling.set()
            await asyncio.Future()

        async with asyncio.timeout(30), worker.running():
            worker.catalogue.follow_redis = hang
            await calling.wait()
        return asyncio.all_tasks() - {asyncio.current_task()}

    with RedisServer(tmp_path) as redis:
        worker = Worker(Settings(store=trained_store), Database(redis.url, timeout=5))
        assert asyncio.run(start_and_stop(worker)) == set()
