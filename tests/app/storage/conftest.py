import asyncio
from contextlib import ExitStack

import pytest

from app.settings import Settings
from app.storage.database import Database
from app.storage.sessions import SessionStore
from tests.app.servers import PATIENT, RedisServer


class Storage:
    """The service's storage on a real Redis, callable from plain tests."""

    def __init__(self, redis, runner, url=None):
        self.redis = redis.client
        self.run = runner.run
        self.url = url or redis.url
        self.database = Database(self.url, 5)
        self.run(self.database.connect())
        self.configure()

    def configure(self, **settings):
        self.settings = Settings(redis_url=self.url, **PATIENT, **settings)
        self.sessions = SessionStore(self.database, self.settings)

    def append(self, session_id, *events):
        return self.run(self.sessions.append(session_id, events))[0]

    def items(self, session_id):
        return [event.item_id for event in self.run(self.sessions.history(session_id))]

    def forget(self, *session_ids):
        async def together():
            await asyncio.gather(*map(self.sessions.forget, session_ids))

        self.run(together())

    def fill(self):
        self.redis.config_set("maxmemory", 1)


@pytest.fixture
def connect():
    """Gives the storage on a server, reached by its own URL or by another."""
    with asyncio.Runner() as runner, ExitStack() as stack:

        def connect(redis, url=None):
            storage = Storage(redis, runner, url)
            stack.callback(lambda: runner.run(storage.database.close()))
            return storage

        yield connect


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path) as redis:
        yield redis


@pytest.fixture
def storage(redis, connect):
    return connect(redis)
