"""Makes redis-py's clients from `--redis-url`. They never send a command twice."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from redis.asyncio import Redis, RedisCluster
from redis.asyncio.cluster import ClusterNode
from redis.asyncio.connection import DefaultParser, parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.cluster import PRIMARY
from redis.exceptions import RedisError

from app.storage.errors import RedisUnsuitable, TryAgainReply

# redis-py takes any option from a URL, even one that it cannot use or that overrides ours.
_OPTIONS = (
    *("db", "username", "password", "client_name", "max_connections"),
    *("health_check_interval", "socket_timeout", "socket_connect_timeout"),
)
_TLS_FILES = "ssl_ca_certs", "ssl_certfile", "ssl_keyfile"
_TLS_OPTIONS = *_TLS_FILES, "ssl_ca_data", "ssl_cert_reqs", "ssl_check_hostname", "ssl_ciphers"
URL_OPTIONS = {
    "unix": _OPTIONS,
    "redis": (*_OPTIONS, "socket_keepalive"),
    "rediss": (*_OPTIONS, "socket_keepalive", *_TLS_OPTIONS),
}


def server_client(url: str, timeout: float) -> Redis:
    _check_url(url)
    client = Redis.from_url(url, **_options(timeout))
    if urlsplit(url).scheme == "rediss":
        _check_tls(client)
    return client


def cluster_client(url: str, timeout: float) -> RedisCluster:
    # The given address is kept beside those of the nodes, which may all change at once.
    client = _Cluster.from_url(
        url, require_full_coverage=False, dynamic_startup_nodes=False, **_options(timeout)
    )
    client.nodes_manager.connection_kwargs["parser_class"] = _ClusterParser
    return client


class _Cluster(RedisCluster):
    def get_node(
        self, host: str | None = None, port: int | None = None, node_name: str | None = None
    ) -> ClusterNode | None:
        """redis-py knows only nodes that own slots, so it cannot follow ASK to a new shard."""
        node = super().get_node(host, port, node_name)
        if node is None and host and port:
            manager = self.nodes_manager
            node = ClusterNode(host, port, PRIMARY, **manager.connection_kwargs)
            manager.nodes_cache[node.name] = node
        return node


class _ClusterParser(DefaultParser):  # type: ignore[misc, valid-type]
    """redis-py would wait on TRYAGAIN, but a slot can migrate for longer than a request lasts."""

    EXCEPTION_CLASSES = DefaultParser.EXCEPTION_CLASSES | {"TRYAGAIN": TryAgainReply}


def _options(timeout: float) -> dict[str, Any]:
    return {
        "protocol": 2,
        "decode_responses": True,
        "socket_timeout": timeout,
        "socket_connect_timeout": timeout,
        # A write whose reply was lost would be applied twice.
        "retry": Retry(NoBackoff(), 0),
        # Calls are made by the batch and never by the request, so few are in use.
        "max_connections": 128,
    }


def _check_tls(client: Redis) -> None:
    """redis-py reads these options only when it connects, and then reports an outage."""
    pool: Any = client.connection_pool
    try:
        pool.make_connection().ssl_context.get()
    except (RedisError, OSError, ValueError, TypeError) as error:
        raise RedisUnsuitable(f"The TLS options of --redis-url cannot be used: {error}") from None


def _check_url(url: str) -> None:
    try:
        parse_url(url)
    except ValueError:
        raise RedisUnsuitable(
            "--redis-url is malformed. Write redis://[[user]:password@]host:port, "
            "with special characters percent-encoded."
        ) from None
    parts = urlsplit(url)
    # redis-py would take database 0 in place of a name that is no number.
    if parts.scheme != "unix" and not re.fullmatch(r"/?[0-9]*/?", parts.path):
        raise RedisUnsuitable("--redis-url must end in a database number, such as /0, or in none.")
    for name, value in parse_qsl(parts.query):
        if name not in URL_OPTIONS[parts.scheme]:
            raise RedisUnsuitable(
                f"--redis-url cannot take the option {name}. For TLS, begin it with rediss://. "
                f"The options of {parts.scheme}:// are {', '.join(URL_OPTIONS[parts.scheme])}."
            )
        if name in _TLS_FILES:
            try:
                Path(value).read_bytes()
            except OSError as error:
                raise RedisUnsuitable(
                    f"Cannot read {value}, the {name} of --redis-url: {error.strerror}."
                ) from None
