"""Benchmarks print their results as the docs hold them."""

from collections.abc import Iterable, Sequence

from model_store.manifest import Figures


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    lines = [f"| {' | '.join(cells)} |" for cells in (header, rule, *rows)]
    return "\n".join([f"### {title}", "", *lines, ""])


def hr_and_mrr(scores: Figures) -> str:
    return f"{100 * scores.of('hr'):.2f} / {100 * scores.of('mrr'):.2f}"
