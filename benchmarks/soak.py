"""Mixed traffic through model swaps, a killed worker and a Redis restart.

    python -m benchmarks.soak STORE LOG

The client behaves as docs/api.md asks: after a 503 or a lost connection it sends the same event
again, under the same event_id. Exits with status 1 if an acknowledged event is lost or doubled,
a request fails for good, or the surviving worker's memory grows. STORE is only read.
"""

import argparse
import gc
import random
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import count, cycle, islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.load import open_loop, traffic, wrk
from benchmarks.load.open_loop import Outcome
from benchmarks.load.rig import Rig, note, port_of, private_mb
from benchmarks.load.traffic import Request
from benchmarks.markdown import table
from model_store import ModelStore
from tests.app.servers import NEXTCLICK, copy_store, exported_rows, republish, wait_until

LOAD = 0.7
REPEATED_SHARE = 0.02
MAX_GROWTH = 0.1
SESSIONS_READ_BACK = 1000
WARM_UPS = 4
"""Bursts and swaps before memory is first read: the heap settles about 10 MB higher on them."""


class Event(NamedTuple):
    """Unique, because every click of a session is given a second of its own."""

    session_id: str
    timestamp: float
    item_id: str


def mixed_traffic(sessions: Sequence[Sequence[str]], laps: Iterator[str]) -> Iterator[Request]:
    """Half of the clicks ask for a list in the POST, half in a GET. Some are sent twice."""
    chance, started = random.Random(0), int(time.time()) - 3600
    for lap in laps:
        for session, position, item_id in traffic.interleave(sessions):
            session_id, in_one = f"{lap}-{session}", chance.random() < 0.5
            event = {"item_id": item_id, "timestamp": started + position, "event_id": str(position)}
            post = traffic.post_events(session_id, event, wants_list=in_one)
            yield from [post, post] if chance.random() < REPEATED_SHARE else [post]
            if not in_one:
                yield traffic.read_list(session_id)


class Soak:
    def __init__(self, rig: Rig, source: Path) -> None:
        self.store, self.exports = ModelStore(copy_store(source, rig.folder())), rig.folder()
        self.versions = cycle([republish(self.store.root), self.store.open().name])
        self.redis = rig.redis()
        self.server = rig.service(self.store.root, self.redis, workers=2)
        self.survivor, self.victim = self.server.workers()
        self.memory: list[float] = []
        self.swaps: list[tuple[float, float]] = []

    def swap_model(self) -> None:
        started = time.perf_counter()
        self.store.promote(name := next(self.versions), force=True)
        wait_until(lambda: self.server.metric("nextclick_model_info", version=name) == 2, 120)
        self.swaps.append((started, time.perf_counter()))

    def memory_at_rest(self) -> float:
        """After a swap with no traffic: under load, buffers follow the largest batch."""
        self.swap_model()
        self.swaps.pop()
        time.sleep(1)
        return private_mb(self.survivor)

    def kill_worker(self) -> None:
        self.victim.kill()

    def restart_redis(self) -> None:
        self.redis.kill()
        time.sleep(1)
        self.redis.start()

    def export(self) -> None:
        command = ["events", "export", self.exports, "--redis-url", self.redis.url]
        subprocess.run([*NEXTCLICK, *command], check=True, stdout=subprocess.DEVNULL)

    def disturb(self, seconds: float) -> None:
        """The faults, evenly spaced. Memory is read in the calm before each, and at the end."""
        faults: list[Callable[[], None]] = [
            *(self.swap_model, self.export, self.swap_model, self.kill_worker),
            *(self.swap_model, self.restart_redis, self.swap_model, self.swap_model),
        ]
        started = time.monotonic()
        for step, fault in enumerate([*faults, None], 1):
            time.sleep(max(started + step * seconds / (len(faults) + 1) - time.monotonic(), 0))
            self.memory.append(private_mb(self.survivor))
            if fault:
                note(f"{time.monotonic() - started:.0f} s: {fault.__name__}")
                fault()

    def swap_latencies(self, outcomes: Sequence[Outcome]) -> list[float]:
        """In milliseconds, of the requests that fell due while a version was being swapped in."""
        return [
            1000 * outcome.seconds
            for outcome in outcomes
            if any(
                start <= outcome.answered_at - outcome.seconds <= end for start, end in self.swaps
            )
        ]

    def exported(self) -> Counter[Event]:
        self.export()
        return Counter(
            Event(
                row["session_id"],
                datetime.fromisoformat(row["timestamp"]).timestamp(),
                row["item_id"],
            )
            for row in exported_rows(self.exports)
        )

    def wrong_histories(self, acknowledged: set[Event]) -> int:
        histories = defaultdict(list)
        for event in sorted(acknowledged):
            histories[event.session_id].append(event.item_id)
        sample = random.Random(0).sample(sorted(histories), min(SESSIONS_READ_BACK, len(histories)))
        return sum(self.server.history(each) != histories[each] for each in sample)


def acknowledged_events(outcomes: Sequence[Outcome]) -> set[Event]:
    return {
        Event(outcome.request.path.split("/")[2], event["timestamp"], event["item_id"])
        for outcome in outcomes
        if outcome.succeeded and (event := outcome.request.body)
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("log", type=Path, help="the sessions to replay")
    parser.add_argument("--seconds", type=int, default=120, help="of traffic (default 120)")
    arguments = parser.parse_args()
    sessions = traffic.latest_sessions(arguments.log, 20_000)

    with Rig() as rig, ThreadPoolExecutor(1) as thread:
        soak = Soak(rig, arguments.store)
        probe = list(mixed_traffic(sessions, iter([f"probe{traffic.LAP}"])))
        rate = LOAD * wrk.run(port_of(soak.server), probe, max(arguments.seconds // 30, 1)).rate
        for _ in range(WARM_UPS):
            wrk.run(port_of(soak.server), probe, 2, connections=2 * open_loop.MAX_CONNECTIONS)
            before = soak.memory_at_rest()
        laps = map(str, count())
        requests = list(islice(mixed_traffic(sessions, laps), int(rate * arguments.seconds)))

        gc.disable()  # Collecting among so many requests would pause the client.
        faults = thread.submit(soak.disturb, arguments.seconds)
        outcomes = open_loop.offer(port_of(soak.server), requests, rate, grace=60, retry=True)
        faults.result()

        acknowledged, exported = acknowledged_events(outcomes), soak.exported()
        after = soak.memory_at_rest()
        faults_found = {
            "acknowledged events lost": sum(exported[event] == 0 for event in acknowledged),
            "acknowledged events doubled": sum(exported[event] > 1 for event in acknowledged),
            "sampled sessions with a wrong history": soak.wrong_histories(acknowledged),
            "requests that failed for good": sum(not outcome.succeeded for outcome in outcomes),
        }
        swapping = soak.swap_latencies(outcomes)
        rows = {
            f"offered requests/s ({LOAD:.0%} of capacity)": f"{rate:,.0f}",
            "requests": f"{len(outcomes):,}",
            "requests retried": f"{sum(outcome.attempts > 1 for outcome in outcomes):,}",
            "median latency, ms": f"{1000 * median(outcome.seconds for outcome in outcomes):.1f}",
            "during swaps, median / worst ms": f"{median(swapping):.1f} / {max(swapping):.0f}",
            "longest model swap, s": f"{max(end - start for start, end in soak.swaps):.1f}",
            "acknowledged events": f"{len(acknowledged):,}",
            **faults_found,
            "surviving worker, private MB under load": ", ".join(f"{mb:.0f}" for mb in soak.memory),
            "the same at rest, before and after": f"{before:.0f}, {after:.0f}",
        }
    cells = [(name, str(value)) for name, value in rows.items()]
    print(table(f"Soak, {arguments.seconds} s", ["", ""], cells))
    return int(any(faults_found.values()) or after > before * (1 + MAX_GROWTH))


if __name__ == "__main__":
    sys.exit(main())
