"""Places the processes under test: servers on one core, Redis and the load on another."""

import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil

from tests.app.servers import NEXTCLICK, PATIENT, RedisServer, Server

HOST = "127.0.0.1"
MB = 1e6


class Rig(ExitStack):
    """Owns every process and folder of a run, and removes them however the run ends."""

    def __init__(self) -> None:
        super().__init__()
        cores = sorted(os.sched_getaffinity(0))
        self.load_core, self.server_core = cores[0], cores[-1]
        self.on_server_core = ["taskset", "-c", str(self.server_core)]
        os.sched_setaffinity(0, {self.load_core})  # Redis and wrk inherit it.

    def folder(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="nextclick-")))

    def redis(self) -> RedisServer:
        """As durable as the one that `serve` or the compose file starts."""
        durable = "--appendonly", "yes", "--appendfsync", "always"
        return self.enter_context(RedisServer(self.folder(), *durable))

    def service(
        self, store: Path, redis: RedisServer, workers: int = 1, **changes: float
    ) -> Server:
        """`nextclick serve` with its default settings, timeouts included, but for `changes`."""
        command = [*self.on_server_core, *NEXTCLICK, "serve"]
        settings = {"redis_url": redis.url, "workers": workers, **dict.fromkeys(PATIENT)} | changes
        return self.enter_context(Server(store, self.folder(), command=command, **settings))


def port_of(server: Server) -> int:
    return server.http.base_url.port


def private_mb(process: psutil.Process) -> float:
    """Resident memory that no file backs, and that no other process can therefore share."""
    memory = process.memory_info()
    return (memory.rss - memory.shared) / MB


def note(text: str) -> None:
    print(text, file=sys.stderr)
