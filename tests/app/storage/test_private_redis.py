from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import redis

from app.settings import Settings
from app.storage.private_redis import redis_url


@pytest.mark.parametrize("name", ["a #1?", "long" * 30])
def test_commands_share_one_durable_server_and_the_last_stops_it(tmp_path_factory, name):
    settings = Settings(store=tmp_path_factory.mktemp("r") / name)
    settings.store.mkdir()

    with ExitStack() as last:
        with ExitStack() as others, ThreadPoolExecutor(4) as pool:
            stacks = [last, others, others, others]
            urls = pool.map(lambda stack: stack.enter_context(redis_url(settings)), stacks)
            clients = [redis.Redis.from_url(url, decode_responses=True) for url in urls]
            assert len({client.info()["run_id"] for client in clients}) == 1
        client = clients[0]
        client.set("kept", "yes")
        config = client.config_get()

    assert (config["appendonly"], config["appendfsync"], config["port"]) == ("yes", "always", "0")
    assert (config["maxmemory"], config["maxmemory-policy"]) == (str(2**30), "noeviction")
    with pytest.raises(redis.ConnectionError):
        client.ping()
    with redis_url(settings):
        assert client.get("kept") == "yes"


def test_a_cap_that_is_given_reaches_a_server_that_already_runs(tmp_path):
    with redis_url(Settings(store=tmp_path)) as url, redis.Redis.from_url(url) as client:
        with redis_url(Settings(store=tmp_path, redis_memory_mb=64)):
            pass
        with redis_url(Settings(store=tmp_path)):
            assert client.info()["maxmemory"] == 64 * 2**20
