"""From ranks to the figures that are reported."""

import numpy as np
from numpy.typing import NDArray

from model_store.manifest import Evaluation, Figures
from nextclick.rank_metrics import METRICS
from training.evaluation.replay import DEPTH, Ranks

CUTOFFS = (5, 10, DEPTH)
LENGTHS = {"1": (1, 1), "2-3": (2, 3), "4-7": (4, 7), "8+": (8, np.inf)}
RESAMPLES = 1000


def summarise(ranks: Ranks) -> Evaluation:
    rank, length = ranks.rank, ranks.length
    figures = {
        "examples": len(rank),
        "unknown_targets": ranks.unknown_targets,
        "exclude_seen": ranks.exclude_seen,
        **{
            f"{name}@{k}": float(metric(rank, k).mean())
            for name, metric in METRICS.items()
            for k in CUTOFFS
        },
        f"coverage@{DEPTH}": ranks.coverage,
        "intervals": {
            f"{name}@{DEPTH}": interval(metric(rank, DEPTH), ranks.visitor)
            for name, metric in METRICS.items()
        },
        "by_length": {
            label: headline(rank[(length >= shortest) & (length <= longest)])
            for label, (shortest, longest) in LENGTHS.items()
        },
        "by_target": {"repeat": headline(rank[ranks.repeat]), "new": headline(rank[~ranks.repeat])},
        "served": headline(ranks.served().served_rank),
    }
    return Evaluation.model_validate(figures)


def headline(rank: NDArray[np.float64]) -> Figures:
    """The metrics are None where there are no examples."""
    metrics = {
        f"{name}@{DEPTH}": float(METRICS[name](rank, DEPTH).mean()) if len(rank) else None
        for name in ("hr", "mrr")
    }
    return Figures(examples=len(rank), **metrics)


def interval(
    values: NDArray[np.float64],
    visitor: NDArray[np.int32],
    weights: NDArray[np.float64] | None = None,
) -> list[float]:
    """95% for the mean. Whole visitors are resampled, since their examples are not independent."""
    _, group = np.unique(visitor, return_inverse=True)
    sums = np.bincount(group, values if weights is None else values * weights)
    sizes = np.bincount(group, weights)
    random = np.random.default_rng(0)
    draws = (random.integers(len(sums), size=len(sums)) for _ in range(RESAMPLES))
    means = [sums[drawn].sum() / sizes[drawn].sum() for drawn in draws]
    return [float(bound) for bound in np.percentile(means, [2.5, 97.5])]
