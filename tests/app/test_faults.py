"""One server, and a Redis that fails it in every way."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from app.storage import keys
from tests.app.relay import Relay
from tests.app.servers import RedisServer, Server, frozen, ids, wait_until

MAX_PENDING = 8


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    durable = "--appendonly", "yes", "--appendfsync", "always"
    with RedisServer(tmp_path_factory.mktemp("redis"), *durable) as redis:
        yield redis


@pytest.fixture(scope="module")
def server(trained_store, redis, tmp_path_factory):
    """It starts while Redis is down."""
    redis.kill()
    # Far apart, as the defaults are, but longer than a busy machine's pauses.
    timeouts = {"redis_read_timeout": 0.5, "redis_write_timeout": 3}
    settings = {"redis_url": redis.url, "max_pending": MAX_PENDING, **timeouts}
    with Server(trained_store, tmp_path_factory.mktemp("serve"), ready=False, **settings) as server:
        server.first_readiness = server.http.get("/readyz")
        redis.start()
        wait_until(lambda: server.http.get("/readyz").is_success)
        yield server


def test_a_server_waits_unready_for_its_first_redis(server):
    assert server.first_readiness.status_code == 503
    assert server.first_readiness.json()["status"] == "starting"


@contextmanager
def down(redis):
    redis.kill()
    try:
        yield
    finally:
        redis.start()


def hung(redis):
    return frozen(redis.process)


@pytest.mark.parametrize("fault", [down, hung])
def test_without_redis_lists_fall_back_and_events_are_refused_until_it_returns(
    server, redis, fault
):
    session_id = f"visitor {fault.__name__}"
    sold_out, *popular = ids(server.recommend("nobody", k=21))
    server.click(session_id, popular[0])
    server.set_available(False, sold_out)
    event = {"item_id": popular[1], "event_id": "retried"}

    with fault(redis), ThreadPoolExecutor(1) as pool:
        posting = pool.submit(server.post_events, session_id, event)
        fallback = server.recommend(session_id, exclude=popular[0], k=19)
        assert fault is down or not posting.done(), "a list must not wait as long as a write"
        refused = posting.result()
        stateless = server.http.post("/recommendations", json={"items": popular[:1]}).json()
        wait_until(lambda: server.metric("nextclick_redis_up") == 0)
        ready = server.http.get("/readyz")

    assert (ids(fallback), fallback["source"], fallback["degraded"]) == (
        popular[1:],
        "popular",
        True,
    )
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert stateless["source"] == "model"
    assert (ready.status_code, ready.json()["status"]) == (200, "degraded")
    wait_until(lambda: server.post_events(session_id, event).is_success)
    assert server.history(session_id) == popular[:2]
    wait_until(lambda: server.recommend(session_id)["source"] == "model")
    wait_until(lambda: server.metric("nextclick_redis_up") == 1)
    assert session_id not in server.log
    assert "Traceback" not in server.log


def test_a_full_redis_still_serves_lists_and_deletions(server, redis):
    server.click("full", ids(server.recommend("nobody"))[0])

    redis.client.config_set("maxmemory", 1)
    try:
        refused = server.post_events("full", {"item_id": "a"})
        wait_until(lambda: server.recommend("full")["source"] == "model")
        wait_until(lambda: server.http.get("/readyz").json()["status"] == "degraded")
        assert server.metric("nextclick_log_events") > 0, "the way out is to export these"
        deleted = server.http.delete("/sessions/full")
    finally:
        redis.client.config_set("maxmemory", 0)

    assert (refused.status_code, "full" in refused.text) == (503, True)
    assert deleted.status_code == 204
    assert server.history("full") == []


def test_a_demoted_primary_is_left_for_the_new_one(trained_store, tmp_path):
    def status():
        return server.http.get("/readyz").json()["status"]

    with (
        RedisServer(tmp_path, "--repl-diskless-sync-delay", "0") as old,
        RedisServer(tmp_path, "--replicaof", "127.0.0.1", str(old.port)) as new,
        Relay(old.port) as name,
        Server(trained_store, tmp_path, redis_url=name.url) as server,
    ):
        server.click("s", "a")
        wait_until(lambda: new.client.exists(keys.session(0, "s")))
        new.client.replicaof("NO", "ONE")
        old.client.replicaof("127.0.0.1", new.port)

        wait_until(lambda: status() == "degraded")
        refused = server.post_events("s", {"item_id": "refused"})
        name.target = new.port
        wait_until(lambda: status() == "ready")
        wait_until(lambda: server.post_events("s", {"item_id": "b"}).is_success)

        assert (refused.status_code, "replica" in refused.text) == (503, True)
        assert server.history("s") == ["a", "b"]


def test_a_primary_that_lacks_its_replicas_is_not_ready(server, redis):
    redis.client.config_set("min-replicas-to-write", 1)
    try:
        wait_until(lambda: server.http.get("/readyz").json()["status"] == "degraded")
    finally:
        redis.client.config_set("min-replicas-to-write", 0)

    wait_until(lambda: server.http.get("/readyz").json()["status"] == "ready")


def test_a_worker_sheds_what_it_cannot_hold_and_recovers(server):
    server.click("crowd", ids(server.recommend("nobody"))[0])

    replies = server.get_at_once(["/sessions/crowd/recommendations"] * 40)

    statuses = [status for status, _ in replies]
    assert set(statuses) == {200, 503}
    assert statuses.count(200) >= MAX_PENDING
    assert server.metric("nextclick_errors_total", reason="overloaded") == statuses.count(503)
    assert server.get_at_once(["/sessions/crowd/recommendations"])[0][0] == 200
