"""What is missing from a Redis, or wrong in its URL, is named at the start."""

import re
from importlib.resources import files
from pathlib import Path

import pytest

from app.storage import keys
from app.storage.errors import RedisUnavailable, RedisUnsuitable
from app.storage.sessions import NewEvent
from tests.app.servers import RedisServer

SOURCES = [file for file in files("app.storage").iterdir() if file.is_file()]
CALL = r"""(?:redis\.call\(|\.command\(\s*|_execute\(\w+, )["']([A-Z]+)"""
USED = {
    command
    for file in [*SOURCES, files("app") / "export.py"]
    for command in re.findall(CALL, file.read_text())
}


def user(redis, *rules):
    redis.client.execute_command("ACL", "SETUSER", "shop", "on", ">secret", "~nc:*", *rules)
    return redis.url.replace("//", "//shop:secret@")


def test_each_command_in_the_code_is_named_when_it_is_forbidden(redis, connect):
    assert {"INFO", "EVAL", "EVALSHA", "RPUSH", "HDEL", "ZRANGEBYSCORE"} <= USED
    for command in USED:
        with pytest.raises(RedisUnsuitable, match=f"run {command}\\."):
            connect(redis, user(redis, "+@all", f"-{command}"))


def test_the_documented_user_is_enough(redis, connect):
    page = (Path(__file__).parents[3] / "docs" / "redis.md").read_text()
    rules = re.findall(r"\+\w+", re.search(r"ACL SETUSER[^`]*", page)[0])
    storage = connect(redis, user(redis, *rules))

    assert storage.append("s", NewEvent("x", event_id="e")) == [True]


@pytest.mark.parametrize("command", ["INFO", "EVAL", "RPUSH"])
def test_a_command_that_the_server_has_removed_is_named(tmp_path, connect, command):
    with (
        RedisServer(tmp_path, "--rename-command", command, "") as redis,
        pytest.raises(RedisUnsuitable, match=command),
    ):
        connect(redis)


def test_a_wrong_url_is_explained(redis, connect):
    for ending, cause in {
        "/99": "no such database",
        "?db=99": "no such database",
        "/shop": "database number",
        "?ssl=true": "option ssl.*rediss://",
        "?retry_on_timeout=true": "option retry_on_timeout",
        "?socket_timeout=soon": "malformed",
    }.items():
        with pytest.raises(RedisUnsuitable, match=cause):
            connect(redis, redis.url + ending)
    with pytest.raises(RedisUnsuitable, match=r"Cannot read absent\.pem"):
        connect(redis, redis.url.replace("redis", "rediss") + "?ssl_ca_certs=absent.pem")
    with pytest.raises(RedisUnsuitable, match="SELECT"):
        connect(redis, user(redis, "+@all", "-select") + "/1")


@pytest.mark.parametrize("command", ["RPUSH", "XADD", "SET", "EXPIRE", "LTRIM", "XTRIM"])
def test_an_event_that_is_refused_leaves_no_trace(redis, connect, command):
    storage = connect(redis, user(redis, "+@all"))
    user(redis, f"-{command}")

    with pytest.raises(RedisUnavailable):
        storage.append("s", NewEvent("x", event_id="e"))
    with pytest.raises(RedisUnsuitable, match=command):
        storage.run(storage.database.connect())

    assert redis.client.keys() == [keys.FORMAT]
