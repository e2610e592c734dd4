import asyncio

import pytest

from app.settings import Settings
from app.storage.database import Database
from app.storage.sessions import SessionStore
from tests.app.servers import PATIENT, RedisServer


class Storage:
    """The service's storage on a real Redis, callable from plain tests."""

    def __init__(self, redis, runner):
        self.redis = redis.client
        self.run = runner.run
        self.url = redis.url
        self.database = Database(redis.url, 5)
        self.run(self.database.connect())
        self.configure()

    def configure(self, **settings):
        self.settings = Settings(redis_url=self.url, **PATIENT, **settings)
        self.sessions = SessionStore(self.database, self.settings)

    def append(self, session_id, *events):
        return self.run(self.sessions.append(session_id, events))[0]

    def items(self, session_id):
        return [item for _, item, _ in self.run(self.sessions.history(session_id))]

    def fill(self):
        self.redis.config_set("maxmemory", 1)


@pytest.fixture
def storage(tmp_path):
    with RedisServer(tmp_path) as redis, asyncio.Runner() as runner:
        storage = Storage(redis, runner)
        yield storage
        runner.run(storage.database.close())
