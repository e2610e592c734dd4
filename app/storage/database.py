"""The connection to Redis, single or Cluster."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from typing import Any

from redis.asyncio import Redis, RedisCluster
from redis.exceptions import NoScriptError

from app.storage import clients, errors, keys
from app.storage.errors import RedisFull as RedisFull
from app.storage.errors import RedisUnavailable as RedisUnavailable
from app.storage.errors import RedisUnsuitable as RedisUnsuitable

MIN_REDIS_VERSION = 7
CLUSTER_COMMANDS = "CLUSTER SLOTS", "COMMAND", "ASKING"

logger = logging.getLogger(__name__)


class Script:
    """A Lua file of this package."""

    def __init__(self, name: str) -> None:
        self.source = files(__package__).joinpath(name).read_bytes()
        self.sha = hashlib.sha1(self.source, usedforsecurity=False).hexdigest()


PERMISSIONS = Script("permissions.lua")


class Database:
    def __init__(self, source: str | Redis, timeout: float) -> None:
        """`source` is a URL, or a ready client, which is not checked."""
        self._source = source
        self._timeout = timeout
        self._client: Redis | RedisCluster | None = None
        self._format: int | None = None
        self.buckets = keys.SERVER_BUCKETS[2]

    async def connect(self) -> None:
        """Check that this Redis allows all that is needed, and read the format of its data."""
        if self._client is not None:
            return
        client = await self._open()
        try:
            await self._read_format(client)
        except BaseException:
            await client.aclose()
            raise
        # Requests get the client only here, so that none writes before the buckets are known.
        self._client = client

    async def check_again(self) -> None:
        """Permissions can be withdrawn, and data lost or upgraded, under a running worker."""
        if isinstance(self._source, str):
            _require(await self.run(PERMISSIONS, [keys.FORMAT]))
        if self._client is not None:
            await self._read_format(self._client)

    async def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            await client.aclose()

    async def leave_replica(self) -> None:
        """Connect afresh: after a failover, open connections still lead to the old primary."""
        if isinstance(self._client, Redis):
            await _reconnect(self._client)

    async def command(self, *words: str | bytes | int) -> Any:
        if self._client is None:
            raise RedisUnavailable("Redis has not been reached yet.")
        return await _execute(self._client, *words)

    async def run(self, script: Script, names: Sequence[str], *arguments: str | bytes | int) -> Any:
        try:
            return await self.command("EVALSHA", script.sha, len(names), *names, *arguments)
        except NoScriptError:
            # Unlike SCRIPT LOAD, EVAL needs only the node that owns the keys to be up.
            return await self.command("EVAL", script.source, len(names), *names, *arguments)

    async def _open(self) -> Redis | RedisCluster:
        if not isinstance(self._source, str):
            return self._source
        probe = clients.server_client(self._source, self._timeout)
        try:
            server = await _execute(probe, "INFO")
            _check(server)
            is_cluster = server.get("cluster_enabled")
            more = CLUSTER_COMMANDS if is_cluster else ()
            _require(await _execute(probe, "EVAL", PERMISSIONS.source, 0, *more))
        finally:
            await probe.aclose()
        make = clients.cluster_client if is_cluster else clients.server_client
        return make(self._source, self._timeout)

    async def _read_format(self, client: Redis | RedisCluster) -> None:
        known = keys.CLUSTER_BUCKETS if isinstance(client, RedisCluster) else keys.SERVER_BUCKETS
        stored = await _execute(client, "GET", keys.FORMAT)
        if stored is None:
            # Redis is new, or has lost its data. Workers that run on must agree with new ones.
            stored = self._format or await _format_in_use(client, known)
            with suppress(RedisFull):
                await _execute(client, "SET", keys.FORMAT, stored, "NX")
                stored = await _execute(client, "GET", keys.FORMAT)
        if int(stored) == 1:  # Release 0.1.0 cannot read an event's details, or live changes.
            stored = 2
            with suppress(RedisFull):
                await _execute(client, "SET", keys.FORMAT, stored)
        if int(stored) not in known:
            await self.close()
            raise RedisUnsuitable(
                f"The data in Redis has format {stored}, and this nextclick reads up to format "
                f"{max(known)}. Upgrade nextclick."
            )
        self._format = int(stored)
        self.buckets = known[self._format]


async def _format_in_use(client: Redis | RedisCluster, known: dict[int, Sequence[int]]) -> int:
    """The format under which events have been logged, or else the newest."""
    for number, buckets in known.items():
        for bucket in buckets:
            if await _execute(client, "EXISTS", keys.log(bucket)):
                return number
    return max(known)


async def _execute(client: Any, *words: str | bytes | int) -> Any:
    try:
        return await client.execute_command(*words)
    except NoScriptError:
        raise
    except errors.CLIENT_ERRORS as error:
        explained = errors.explain(error, str(words[0]))
    if isinstance(explained, errors.RedisReadOnly) and isinstance(client, Redis):
        await _reconnect(client)
    raise explained


async def _reconnect(client: Redis) -> None:
    pool: Any = client.connection_pool
    await pool.update_active_connections_for_reconnect()
    await pool.disconnect(inuse_connections=False)


def _require(missing: list[str]) -> None:
    if missing:
        raise errors.not_allowed(*dict.fromkeys(missing))


def _check(server: dict[str, Any]) -> None:
    version = str(server["redis_version"])
    if int(version.partition(".")[0]) < MIN_REDIS_VERSION:
        raise RedisUnsuitable(
            f"Redis {version} is too old. Use Redis {MIN_REDIS_VERSION} or later, or Valkey."
        )
    if server.get("maxmemory") and server.get("maxmemory_policy") != "noeviction":
        logger.warning("This Redis evicts data when full. Set its maxmemory-policy to noeviction.")
