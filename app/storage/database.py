"""The connection to Redis, single or Cluster. It never sends a command twice."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from typing import Any

from redis import exceptions
from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from app.storage import keys
from model_store.errors import NextclickError

MIN_REDIS_VERSION = 7

logger = logging.getLogger(__name__)


class RedisUnavailable(NextclickError):
    """Redis did not confirm a command, which it may have applied all the same."""


class RedisFull(RedisUnavailable):
    def __init__(self) -> None:
        super().__init__("Redis is full. Run `nextclick events export`, or give it more memory.")


class RedisUnsuitable(NextclickError):
    """This Redis cannot be used, and waiting will not help."""


class Script:
    """A Lua file of this package."""

    def __init__(self, name: str) -> None:
        self.source = files(__package__).joinpath(name).read_bytes()
        self.sha = hashlib.sha1(self.source, usedforsecurity=False).hexdigest()


class Database:
    def __init__(self, source: str | Redis, timeout: float) -> None:
        """`source` is a URL, or a ready client."""
        self._source = source
        self._timeout = timeout
        self._client: Redis | RedisCluster | None = None
        self.buckets = 1

    async def connect(self) -> None:
        """Find out what kind of Redis this is, and check the format of its data."""
        if self._client is None:
            try:
                self._client = await self._open()
            except _FAULTS as error:
                raise _explain(error) from None
        stored = await self.command("GET", keys.FORMAT)
        if stored is None:
            with suppress(RedisFull):
                await self.command("SET", keys.FORMAT, keys.FORMAT_VERSION, "NX")
        elif int(stored) > keys.FORMAT_VERSION:
            await self.close()
            raise RedisUnsuitable(
                f"The data in Redis has format {stored}, and this nextclick reads format "
                f"{keys.FORMAT_VERSION}. Upgrade nextclick."
            )

    async def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            await client.aclose()

    async def command(self, *words: str | bytes | int) -> Any:
        client: Any = self._client
        if client is None:
            raise RedisUnavailable("Redis has not been reached yet.")
        try:
            return await client.execute_command(*words)
        except exceptions.NoScriptError:
            raise
        except _FAULTS as error:
            raise _explain(error) from None

    async def run(self, script: Script, names: Sequence[str], *arguments: str | bytes | int) -> Any:
        try:
            return await self.command("EVALSHA", script.sha, len(names), *names, *arguments)
        except exceptions.NoScriptError:
            # Unlike SCRIPT LOAD, EVAL needs only the node that owns the keys to be up.
            return await self.command("EVAL", script.source, len(names), *names, *arguments)

    async def _open(self) -> Redis | RedisCluster:
        if not isinstance(self._source, str):
            return self._source
        options: dict[str, Any] = {
            "protocol": 2,
            "decode_responses": True,
            "socket_timeout": self._timeout,
            "socket_connect_timeout": self._timeout,
            # A write whose reply was lost would be applied twice.
            "retry": Retry(NoBackoff(), 0),
            # Calls are made by the batch and never by the request, so few are in use.
            "max_connections": 64,
        }
        try:
            probe = Redis.from_url(self._source, **options)
        except ValueError:
            raise RedisUnsuitable(
                "--redis-url is malformed. Write redis://[[user]:password@]host:port, "
                "with special characters percent-encoded."
            ) from None
        async with probe:
            server = await probe.info()
        _check(server)
        if server.get("cluster_enabled"):
            self.buckets = keys.CLUSTER_BUCKETS
            return RedisCluster.from_url(self._source, require_full_coverage=False, **options)
        return Redis.from_url(self._source, **options)


_FAULTS = (exceptions.RedisError, exceptions.RedisClusterException, OSError)


def _check(server: dict[str, Any]) -> None:
    version = str(server["redis_version"])
    if int(version.partition(".")[0]) < MIN_REDIS_VERSION:
        raise RedisUnsuitable(
            f"Redis {version} is too old. Use Redis {MIN_REDIS_VERSION} or later, or Valkey."
        )
    if server.get("maxmemory") and server.get("maxmemory_policy") != "noeviction":
        logger.warning("This Redis evicts data when full. Set its maxmemory-policy to noeviction.")


def _explain(error: Exception) -> NextclickError:
    if isinstance(error, exceptions.AuthenticationError):
        return RedisUnsuitable("Redis refused the user or password. Check --redis-url.")
    if isinstance(error, exceptions.OutOfMemoryError):
        return RedisFull()
    # The client's own message can quote the command, and so a session id.
    return RedisUnavailable(f"Redis is not answering ({type(error).__name__}).")
