"""The results as Markdown."""

from collections.abc import Sequence
from statistics import median

from benchmarks.markdown import table
from benchmarks.serving.cases import Case


def ratio(case: Case, other: Case) -> str:
    """The median of the rounds' ratios: of latency on one connection, else of throughput."""
    rounds = list(zip(case.runs, other.runs, strict=True))
    if case.connections == 1:
        times = median(mine.median_ms / theirs.median_ms for mine, theirs in rounds)
        return f"{times:.2f}x the latency of {other.name}"
    return f"{median(mine.rate / theirs.rate for mine, theirs in rounds):.2f}x {other.name}"


def case_table(title: str, cases: Sequence[Case]) -> str:
    header = ["", "requests/s (range)", "median ms", "ratio", "top-20 agreement"]
    rows = []
    for case in cases:
        rates = [run.rate for run in case.runs]
        rows.append(
            [
                case.name,
                f"{median(rates):,.0f} ({min(rates):,.0f}-{max(rates):,.0f})",
                f"{median(run.median_ms for run in case.runs):.2f}",
                "; ".join(ratio(case, other) for other in case.versus),
                "" if case.agreement is None else f"{case.agreement:.3f}",
                f"{sum(run.failed for run in case.runs):,}",
                f"{sum(run.fallbacks for run in case.runs):,}",
            ]
        )
    return table(title, [*header, "failed", "fallbacks"], rows)
