import uuid

import pytest

from nextclick import Recommender
from tests.app.servers import RedisServer, Server


@pytest.fixture(scope="package")
def redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as redis:
        yield redis


@pytest.fixture(scope="package")
def server(trained_store, redis, tmp_path_factory):
    with Server(trained_store, tmp_path_factory.mktemp("serve"), redis_url=redis.url) as server:
        yield server


@pytest.fixture(scope="package")
def engine(trained_store):
    return Recommender.load(trained_store)


@pytest.fixture(scope="package")
def items(engine):
    return engine.recommend([], k=50).item_ids


@pytest.fixture
def session_id():
    return uuid.uuid4().hex
