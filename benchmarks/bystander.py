"""How a visitor's lists fare while four other clients send the costliest requests that they can.

    python -m benchmarks.bystander STORE

It fails if any list is degraded or refused, or if a median is over 150 ms.
"""

import argparse
import json
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event

from benchmarks.load.rig import Rig
from benchmarks.markdown import table
from tests.app.servers import Server, ids

CLIENTS = 4
MAX_MEDIAN_MS = 150


def floods(item_id: str) -> dict[str, tuple[object, int]]:
    """Each kind of body, with the status that it should get."""
    now = time.time()
    backdated = [{"item_id": item_id, "timestamp": now - age} for age in range(1, 501)]
    return {
        "500 backdated events": (backdated, 200),
        "80,000 unknown fields": (dict.fromkeys(map(str, range(80_000)), 0), 422),
        "20,000 unknown fields": (dict.fromkeys(map(str, range(20_000)), 0), 422),
        "500 events of 20 unknown fields": ([dict.fromkeys(map(str, range(20)), 0)] * 500, 422),
    }


def flood(server: Server, session_id: str, body: bytes, status: int, stop: Event) -> int:
    """Send the body over and over, and count the replies that have the status."""
    answered = 0
    with closing(server.connect()) as connection:
        while not stop.is_set():
            connection.request("POST", f"/sessions/{session_id}/events", body)
            with connection.getresponse() as reply:
                reply.read()
                answered += reply.status == status
    return answered


def browse(server: Server, seconds: float) -> tuple[list[float], int]:
    """Each list's time in milliseconds, and how many were degraded or refused."""
    times, spoilt, end = [], 0, time.monotonic() + seconds
    while (started := time.monotonic()) < end:
        reply = server.http.get("/sessions/bystander/recommendations")
        times.append((time.monotonic() - started) * 1000)
        spoilt += reply.json().get("source") != "model"
        time.sleep(0.01)
    return times, spoilt


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bystander", description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("--seconds", type=float, default=10)
    arguments = parser.parse_args()
    rows, has_failed = [], False
    with Rig() as rig, ThreadPoolExecutor(CLIENTS) as pool:
        server = rig.service(arguments.store, rig.redis())
        items = ids(server.recommend("nobody", k=3))
        server.click("bystander", *items)
        for name, (payload, status) in floods(items[0]).items():
            stop, body = Event(), json.dumps(payload).encode()
            clients = [
                pool.submit(flood, server, str(n), body, status, stop) for n in range(CLIENTS)
            ]
            try:
                times, spoilt = browse(server, arguments.seconds)
            finally:
                stop.set()
            rate = sum(client.result() for client in clients) / arguments.seconds
            median = statistics.median(times)
            has_failed |= spoilt > 0 or median > MAX_MEDIAN_MS or not rate
            figures = (
                f"{rate:.0f}",
                f"{median:.1f}",
                f"{max(times):.1f}",
                f"{spoilt} of {len(times)}",
            )
            rows.append([name, *figures])
    columns = ["they send", "their requests/s", "median ms", "slowest ms", "lists degraded"]
    print(table(f"A visitor beside {CLIENTS} heavy clients", columns, rows))
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
