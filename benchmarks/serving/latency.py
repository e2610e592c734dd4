"""Latency against offered load."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice, takewhile
from pathlib import Path
from statistics import median

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from benchmarks.load import open_loop
from benchmarks.markdown import table
from benchmarks.serving.cases import Case

P90_LIMIT_MS = 7
PERCENTILES = (50, 90, 99)
SHARES_OF_CAPACITY = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)


@dataclass(frozen=True)
class Point:
    rate: int
    milliseconds: dict[int, float]
    """By percentile. A failed request counts as infinitely slow."""
    failed: int
    fallbacks: int


def sweep(case: Case, seconds: float) -> list[Point]:
    """From a tenth of the case's measured throughput up to all of it."""
    capacity, requests, points = median(run.rate for run in case.runs), cycle(case.requests), []
    for share in SHARES_OF_CAPACITY:
        rate = max(int(round(share * capacity, -1)), 10)
        arrivals = list(islice(requests, int(rate * seconds)))
        outcomes = open_loop.offer(case.port, arrivals, rate, grace=5)
        latencies = [outcome.seconds * 1000 for outcome in outcomes]
        values = np.percentile(latencies, PERCENTILES, method="higher").tolist()
        failed = sum(not outcome.succeeded for outcome in outcomes)
        fallbacks = sum(outcome.fallback for outcome in outcomes)
        points.append(Point(rate, dict(zip(PERCENTILES, values, strict=True)), failed, fallbacks))
    return points


def highest_rate(points: Sequence[Point]) -> int | None:
    """The last rate before p90 first passes the limit."""
    within = list(takewhile(lambda point: point.milliseconds[90] < P90_LIMIT_MS, points))
    return within[-1].rate if within else None


def sweep_table(points: Sequence[Point]) -> str:
    header = ["offered requests/s", *(f"p{p} ms" for p in PERCENTILES), "failed", "fallbacks"]
    rows = [
        [
            f"{point.rate:,}",
            *(f"{value:.2f}" for value in point.milliseconds.values()),
            f"{point.failed:,}",
            f"{point.fallbacks:,}",
        ]
        for point in points
    ]
    rate = highest_rate(points)
    verdict = f"up to {rate:,} requests/s" if rate else "at none of these rates"
    results = table("Latency against offered load", header, rows)
    return f"{results}\np90 stays under {P90_LIMIT_MS} ms {verdict}.\n"


def plot(points: Sequence[Point], title: str, path: Path) -> None:
    figure = Figure(figsize=(7, 3.8), dpi=110, layout="constrained")
    axes = figure.subplots()
    rates = [point.rate for point in points]
    for percentile, colour in zip(PERCENTILES, ("#0b7a55", "#4f46e5", "#c2410c"), strict=True):
        values = [point.milliseconds[percentile] for point in points]
        axes.plot(rates, values, marker="o", markersize=4, color=colour, label=f"p{percentile}")
    axes.axhline(P90_LIMIT_MS, color="grey", linestyle=":", label=f"{P90_LIMIT_MS} ms")
    axes.set(title=title, xlabel="offered requests/s", ylabel="latency, ms", yscale="log")
    axes.set_xlim(left=0)
    axes.yaxis.get_major_locator().set_params(subs=(1, 2, 5))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    figure.legend(frameon=False, loc="outside lower center", ncols=4)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
