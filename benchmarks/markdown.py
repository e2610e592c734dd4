"""Benchmarks print their results as the docs hold them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    lines = [f"| {' | '.join(cells)} |" for cells in (header, rule, *rows)]
    return "\n".join([f"### {title}", "", *lines, ""])


def hr_and_mrr(scores: Mapping[str, Any]) -> str:
    return f"{100 * scores['hr@20']:.2f} / {100 * scores['mrr@20']:.2f}"
