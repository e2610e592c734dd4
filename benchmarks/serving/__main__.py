"""Measures the service on one core, with Redis and the load on another.

    python -m benchmarks.serving STORE LOG [--model STORE]... [--shop STORE LOG]...

Every case is run once a round, in turn, so that a machine's drift reaches both sides of a ratio.
"""

import argparse
import time
from pathlib import Path

import psutil

from benchmarks.load import traffic, wrk
from benchmarks.load.rig import MB, Rig, note, port_of, private_mb
from benchmarks.markdown import table
from benchmarks.serving import cases, latency
from benchmarks.serving.cases import Case, Shop
from benchmarks.serving.tables import case_table

PARTS = ("filters", "lengths", "memory", "latency")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.serving", description=__doc__)
    add = parser.add_argument
    add("store", type=Path, help="a store whose live version is the default model")
    add("log", type=Path, help="the sessions to ask about")
    add("--model", type=Path, action="append", default=[], help="another model's store, same log")
    add("--shop", type=Path, action="append", default=[], nargs=2, metavar=("STORE", "LOG"))
    add("--seconds", type=int, default=2, help="for each measurement (default 2)")
    add("--rounds", type=int, default=5, help="measurements of each case (default 5)")
    add("--sessions", type=int, default=5000, help="how many of a log's latest (default 5000)")
    add("--skip", choices=PARTS, nargs="+", default=[], help="parts to leave out")
    add("--plot", type=Path, default=Path("build/latency.png"), help="default build/latency.png")
    return parser.parse_args()


def prepare(
    rig: Rig, shop: Shop, get: Case, arguments: argparse.Namespace
) -> dict[str, list[Case]]:
    tables: dict[str, list[Case]] = {}
    if "filters" not in arguments.skip:
        tables["Filters"] = cases.filtered(rig, shop, get)
    if "lengths" not in arguments.skip:
        tables["Short sessions beside long ones"] = cases.mixed_lengths(shop)
    for store in arguments.model:
        other = Shop(rig, store, shop.sessions)
        tables.setdefault("Other models", []).append(other.reads(other.name, get))
    return tables


def memory_row(rig: Rig, shop: Shop, seconds: int) -> list[str]:
    """Fresh servers, with one worker and with two, each after the same load."""
    reads = [traffic.read_list(f"s{number}") for number in range(len(shop.sessions))]
    ready, private, mapped = [], [], []
    for workers in (1, 2):
        started = time.monotonic()
        server = rig.service(shop.store, shop.redis, workers)
        ready.append(time.monotonic() - started)
        wrk.run(port_of(server), reads, seconds)
        parent = psutil.Process(server.process.pid)
        private.append(sum(map(private_mb, [parent, *parent.children()])))
        mapped.append(parent.memory_info().shared / MB)
        server.stop()
    megabytes = (private[0], private[1] - private[0], mapped[0])
    return [shop.name, f"{ready[0]:.1f}", *(f"{each:,.0f}" for each in megabytes)]


def measure(all_cases: list[Case], seconds: int, rounds: int) -> None:
    for number in range(1, rounds + 1):
        for case in all_cases:
            run = wrk.run(case.port, case.requests, seconds, case.connections)
            case.runs.append(run)
            note(f"round {number}: {case.name}: {run.rate:,.0f}/s")


def main() -> None:
    arguments = parse_arguments()
    with Rig() as rig:
        shop = Shop(
            rig, arguments.store, traffic.latest_sessions(arguments.log, arguments.sessions)
        )
        get, headline = cases.headline(rig, shop)
        tables = {shop.name: headline, **prepare(rig, shop, get, arguments)}
        sizes = [shop]
        for store, log in arguments.shop:
            other = Shop(rig, store, traffic.latest_sessions(log, arguments.sessions))
            rows = [other.reads(other.name, get), *cases.narrowed(other, get, f"{other.name}, ")]
            tables.setdefault("Other shops", []).extend(rows)
            sizes.append(other)

        every_case = [case for rows in tables.values() for case in rows]
        measure(every_case, arguments.seconds, arguments.rounds)
        print(
            f"Server on core {rig.server_core}, Redis and load on core {rig.load_core}. "
            f"{len(shop.sessions):,} sessions; 32 connections unless stated; "
            f"medians of {arguments.rounds} x {arguments.seconds} s.\n"
        )
        for title, rows in tables.items():
            print(case_table(title, rows), flush=True)

        if "latency" not in arguments.skip:
            points = latency.sweep(get, 2 * arguments.seconds)
            print(latency.sweep_table(points), flush=True)
            latency.plot(points, f"GET recommendations: {shop.name}, one core", arguments.plot)
        if "memory" not in arguments.skip:
            header = ["", "ready, s", "one worker, private MB", "a second adds", "mapped, shared"]
            memory = [memory_row(rig, each, arguments.seconds) for each in sizes]
            print(table("Start-up and memory", header, memory))


if __name__ == "__main__":
    main()
