"""Starting, stopping and dying, with the private Redis."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest

from app.export import export_events
from app.settings import Settings
from nextclick import Recommender
from tests.app.servers import (
    NEXTCLICK,
    RedisServer,
    Server,
    copy_store,
    environment,
    exported_rows,
    ids,
    wait_until,
)


@pytest.fixture
def store(trained_store, tmp_path):
    return copy_store(trained_store, tmp_path)


def redis_of(server):
    children = psutil.Process(server.process.pid).children()
    (redis,) = (child for child in children if child.name().endswith("-server"))
    return redis


def has_ended(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_kill_9_loses_nothing_and_the_orphaned_redis_is_adopted_then_stopped(store, tmp_path):
    with Server(store, tmp_path, workers=2) as first:
        sold_out = ids(first.recommend("nobody"))[0]
        first.set_available(False, sold_out)
        first.click("s", "a", "b")
        redis_of(first).kill()
        wait_until(lambda: first.post_events("s", {"item_id": "c", "event_id": 1}).is_success)
        orphan, workers = redis_of(first), first.workers()
        first.process.kill()
        wait_until(lambda: all(map(has_ended, workers)))
    assert not has_ended(orphan)

    with Server(store, tmp_path) as second:
        assert second.history("s") == ["a", "b", "c"]
        assert sold_out not in ids(second.recommend("nobody"))
        assert export_events(tmp_path / "out", Settings(store=store)).events == 3
        second.click("s", "d")
        assert not has_ended(orphan)
    wait_until(lambda: has_ended(orphan))

    export_events(tmp_path / "out", Settings(store=store))
    assert [row["item_id"] for row in exported_rows(tmp_path / "out")] == ["a", "b", "c", "d"]


def test_sigterm_finishes_the_request_in_hand_then_stops_redis(store, tmp_path):
    with Server(store, tmp_path) as server, closing(server.connect()) as connection:
        redis, body = redis_of(server), json.dumps({"item_id": "a"}).encode()
        connection.request("POST", "/sessions/s/events", headers={"Content-Length": len(body)})
        with closing(server.connect()) as idle:
            server.process.terminate()
            assert idle.sock.recv(1) == b""

        connection.send(body)

        assert json.load(connection.getresponse())["stored"] == 1
        assert server.process.wait(30) == 0
        assert has_ended(redis)
        assert "Traceback" not in server.log


def refusal(store, path=os.environ["PATH"], **settings):
    variables = environment(store=store, **{"port": 0} | settings) | {"PATH": path}
    run = subprocess.run([*NEXTCLICK, "serve"], env=variables, capture_output=True, timeout=60)
    assert run.returncode != 0
    assert b"Traceback" not in run.stderr, run.stderr.decode()
    return " ".join(run.stderr.decode().split())


def test_faults_at_start_up_say_what_to_do(store, tmp_path):
    assert "nextclick train" in refusal(tmp_path / "empty")
    assert "apt install redis-server" in refusal(store, path="")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refusal(store, port=taken.getsockname()[1])
    with RedisServer(tmp_path, "--requirepass", "right") as redis:
        message = refusal(store, redis_url=redis.url.replace("//", "//:guessed@"))
    assert "password" in message
    assert "guessed" not in message


def test_a_worker_that_cannot_load_the_model_stops_the_server(store):
    assert "has no version 'gone'" in refusal(store, workers=2, canary_version="gone")


def test_cuda_without_a_card_is_an_error(store):
    if Recommender.load(store).device == "cuda":
        pytest.skip("this machine has a card")
    assert "CUDA cannot be used" in refusal(store, device="cuda")


def test_the_demo_alone_runs_without_a_redis_server(store, tmp_path):
    demo = (
        "import os; os.environ['PATH'] = ''; from app.server import Settings, serve_demo; "
        "serve_demo(Settings())"
    )
    with (
        RedisServer(tmp_path) as real,
        Server(store, tmp_path, command=[sys.executable, "-c", demo], redis_url=real.url) as server,
    ):
        sold_out, clicked = ids(server.recommend("nobody", k=2))
        server.click("s", "a", clicked)
        server.post_events("s", {"item_id": "early", "timestamp": time.time() - 60, "event_id": 1})
        server.set_available(False, sold_out)

        assert server.history("s") == ["early", "a", clicked]
        assert server.recommend("s")["source"] == "model"
        assert sold_out not in ids(server.recommend("nobody"))
        assert server.metric("nextclick_log_events") == 3
        assert "fakeredis" in server.log
        assert real.client.dbsize() == 0
