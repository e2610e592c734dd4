"""The `report.html` that every version carries: one file, with no script and nothing to fetch."""

from training.evaluation.report.page import write_report

__all__ = ["write_report"]
